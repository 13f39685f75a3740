//go:build administer

package administer

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

// statusStop waits until a queue has a handle that shows the texts, and stops its connection.
func statusStop(n *ferrytest.Node, queue string, texts ...string) {
	output := n.AwaitMQSC("DIS QSTATUS("+queue+") TYPE(HANDLE) ALL", texts...)
	n.MQSC("STOP " + regexp.MustCompile(`CONN\([0-9A-F]{16}\)`).FindString(output))
}

func statusWant(t *testing.T, output string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(output, text) {
			t.Errorf("%q is missing from:\n%s", text, output)
		}
	}
}

func TestHTTPConsumersAreFoundAndStopped(t *testing.T) {
	t.Parallel()
	n := ferrytest.NewNode(t, "QM1").Start()
	n.MQSC("DEF QL(Q)\nDEF QA(ALIAS) TARGET(Q)\nDEF QL(SUBQ)\nDEF SUB(S) TOPICSTR('news') DEST(SUBQ)")

	for _, c := range []struct{ queue, command, shows string }{
		{"Q", "get ALIAS --follow", "APPLTAG(ferry get)"},
		{"Q", "get Q --follow --exclusive", "APPLTAG(ferry get)"},
		{"Q", "trigger-monitor Q", "APPLTAG(ferry trigger-monitor)"},
		{"SYSTEM.MANAGED.*", "sub news", "APPLTAG(ferry sub)"},
	} {
		ended := make(chan string, 1)
		go func() {
			output, code := n.Run("", strings.Fields(c.command)...)
			ended <- fmt.Sprint(output, "exit ", code)
		}()
		statusStop(n, c.queue, c.shows, "CHANNEL(SYSTEM.DEF.SVRCONN)", "CONNAME(127.0.0.1(", "HSTATE(ACTIVE)")
		statusWant(t, testwait.Receive(t, ended), "2009", "exit 1")
		n.Expect("DIS CONN(*)", "mqsc", 10, "no connection")
	}

	// A loop that is stopped while it handles a message ends at its next get.
	n.MustRun("one\n", "put", "Q")
	stopped, ended := make(chan struct{}), make(chan error, 1)
	go func() {
		ended <- n.Client().Consume(t.Context(), "Q", client.ConsumeOptions{}, func(context.Context, client.Message) error {
			<-stopped
			return nil
		})
	}()
	statusStop(n, "Q", "UOWGETS(1)")
	close(stopped)
	if err := testwait.Receive(t, ended); !errors.Is(err, client.ReasonConnectionBroken) {
		t.Errorf("the loop ended with %v", err)
	}
	got, err := n.Client().Get(t.Context(), "Q", client.GetOptions{})
	if err != nil || len(got) != 1 || got[0].BackoutCount != 0 {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestAnAMQPConsumersUnsettledMessagesAreShown(t *testing.T) {
	t.Parallel()
	n := ferrytest.NewNode(t, "QM1").Start()
	n.MQSC("DEF QL(Q)")
	n.MustRun("one\n", "put", "Q")
	receiver, err := n.AMQPSession().NewReceiver(t.Context(), "Q", nil)
	must(t, err)
	m, err := receiver.Receive(testwait.Context(t), nil)
	must(t, err)
	n.AwaitMQSC("DIS QSTATUS(Q) TYPE(HANDLE) ALL", "UOWGETS(1)", "CHANNEL(SYSTEM.DEF.AMQP)")
	must(t, receiver.AcceptMessage(t.Context(), m))
	n.AwaitMQSC("DIS QSTATUS(Q) TYPE(HANDLE) ALL", "UOWGETS(0)")
}

func TestDatesAndPreparedBranchesOutlastACrash(t *testing.T) {
	t.Parallel()
	n := ferrytest.NewNode(t, "QM1").Start()
	const define = "DEF QL(Q) REPLACE\nDEF TOPIC(T) TOPICSTR('t') REPLACE\nDEF SUB(S) TOPICSTR('t') DEST(Q) REPLACE\n" +
		"SET CHLAUTH(X) TYPE(ADDRESSMAP) ADDRESS('10.*') USERSRC(NOACCESS) ACTION(REPLACE)\nSET AUTHREC PROFILE(Q) OBJTYPE(QUEUE) GROUP('g') AUTHADD(GET)"
	const display = "DIS QL(Q) ALTDATE ALTTIME CRDATE CRTIME\nDIS QMGR ALTDATE ALTTIME CRDATE CRTIME\nDIS TOPIC(T) ALTDATE ALTTIME\nDIS SUB(S) ALTDATE ALTTIME\n" +
		"DIS CHLAUTH(X) ALTDATE ALTTIME\nDIS AUTHREC PROFILE(Q) ALTDATE ALTTIME"
	n.MQSC(define)
	before, defined := n.MQSC(display), time.Now()
	if dates := regexp.MustCompile(`ALTDATE\(\d{4}-\d\d-\d\d\)\s+ALTTIME\(\d\d\.\d\d\.\d\d\)`).FindAllString(before, -1); len(dates) != 6 {
		t.Fatalf("some have no date:\n%s", before)
	}
	branch := n.Client().Branch(client.XID{Format: 1, Global: "g", Branch: "b"})
	must(t, branch.Start(t.Context(), "", time.Hour))
	_, putErr := branch.Put(t.Context(), "Q", client.PutOptions{}, client.Message{})
	endErr := branch.End(t.Context(), "")
	_, prepareErr := branch.Prepare(t.Context())
	must(t, errors.Join(putErr, endErr, prepareErr))

	n.Kill()
	n.Start()
	testwait.Until(t, func() error {
		if time.Now().Unix() == defined.Unix() {
			return errors.New("a new date would look the same")
		}
		return nil
	})
	n.MQSC(define)
	if after := n.MQSC(display); after != before {
		t.Errorf("the dates were\n%s\nand are\n%s", before, after)
	}
	statusWant(t, n.MQSC("DIS CONN(*) WHERE(UOWSTATE EQ PREPARED) ALL"), "URTYPE(XA)", "UOWPUTS(1)", "EXTURID(XA_FORMATID[00000001] XA_GTRID[67] XA_BQUAL[62])")

	created, altered := n.MQSC("DIS QL(Q) CRDATE CRTIME"), n.MQSC("DIS QL(Q) ALTDATE ALTTIME")
	n.MQSC("ALTER QL(Q) MAXDEPTH(9)")
	if n.MQSC("DIS QL(Q) CRDATE CRTIME") != created || n.MQSC("DIS QL(Q) ALTDATE ALTTIME") == altered {
		t.Error("ALTER must change ALTTIME, and not CRTIME")
	}
}

func TestASecureClusterShowsItsChannelsAndConsumers(t *testing.T) {
	t.Parallel()
	nodes := ferrytest.NewCertAuthority(t).StartCluster(2, 1, "")
	host, other := nodes[0], nodes[1]
	statusWant(t, host.MQSC("DIS LSSTATUS(*)"), fmt.Sprintf("PORT(%d)", host.Port), fmt.Sprintf("PORT(%d)", host.HTTPPort), fmt.Sprintf("PORT(%d)", host.AMQPPort))
	cluster := regexp.MustCompile(`CLUSTER\((\w+)\)`).FindStringSubmatch(host.MQSC("DIS CLUSTER(*)"))[1]
	host.MQSC("DEF QL(Q) CLWLGET(YES) CLUSTER(" + cluster + ")")
	other.AwaitMQSC("DIS QSTATUS(Q)", "CURDEPTH(0)")
	other.MustRun("one\n", "put", "Q")
	host.AwaitDepth("Q", 1)
	secure := func(more ...string) []string {
		return append(more, "SECPROT(TLSV13)", "SSLCIPH(TLS_", "SSLCERTI(CN=", "STATUS(RUNNING)")
	}
	other.AwaitMQSC("DIS CHSTATUS(*) CHLTYPE(CLUSSDR) ALL", secure("SUBSTATE(MQGET)", "SSLPEER(CN="+host.Name)...)
	host.AwaitMQSC("DIS CHSTATUS(*) CHLTYPE(CLUSRCVR) ALL", secure("SUBSTATE(RECEIVE)", "SSLPEER(CN="+other.Name)...)
	output := other.AwaitMQSC("DIS QSTATUS(SYSTEM.CLUSTER.TRANSMIT.*) TYPE(HANDLE) ALL", "APPLTYPE(SYSTEM)", "APPLDESC(Ferry Channel)")
	other.Expect("STOP "+regexp.MustCompile(`CONN\(\w+\)`).FindString(output), "mqsc", 10, "STOP CHANNEL")

	ended := make(chan string, 1)
	go func() {
		output, _ := other.Run("", "get", "Q", "--follow")
		ended <- output
	}()
	host.AwaitDepth("Q", 0)
	host.AwaitMQSC("DIS CONN(*) WHERE(OBJNAME EQ Q) ALL", "CONN("+other.Name+")", "APPLTAG(ferry get)", "USERID(admin)")
	host.Await("STOP CONN("+other.Name+")", []string{"mqsc"}, "--member "+other.Name)
	other.AwaitMQSC("DIS CHSTATUS(SYSTEM.DEF.SVRCONN) ALL", "SUBSTATE(MQGET)", "SECPROT(TLSV13)", "RAPPLTAG(ferry get)")
	statusStop(other, "Q", "USERID(admin)")
	statusWant(t, testwait.Receive(t, ended), "an administrator stopped the connection")
	host.AwaitMQSC("DIS QSTATUS(Q) IPPROCS", "IPPROCS(0)")
}
