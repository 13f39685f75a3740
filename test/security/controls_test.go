//go:build security

package security

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

const channelUnavailable = "MQRC_CHANNEL_NOT_AVAILABLE"

// startWithoutUsers marks the test as parallel, and starts QM1 with the HCL and the script.
func startWithoutUsers(t *testing.T, hcl, script string) *ferrytest.Node {
	t.Parallel()
	n := ferrytest.NewNode(t, "QM1")
	if hcl != "" {
		n.Configure(hcl)
	}
	n.Start().MQSC(script)
	return n
}

func failsWith(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want an error with %q", err, text)
	}
}

// waitingGet starts an HTTP get that waits, and returns once the channel shows it.
func waitingGet(t *testing.T, n *ferrytest.Node, channel, queue string) <-chan error {
	ended, c := make(chan error, 1), n.Client()
	go func() {
		_, err := c.Get(t.Context(), queue, client.GetOptions{Wait: testwait.Timeout})
		ended <- err
	}()
	n.AwaitMQSC("DIS QS("+queue+") IPPROCS", "IPPROCS(1)")
	n.AwaitMQSC("DIS CHS("+channel+")", "CONNAME(127.0.0.1(")
	return ended
}

func TestAStoppedChannelKeepsAMQPClientsOutAndCountsNoFailure(t *testing.T) {
	n := startWithoutUsers(t, `amqp_channel = "APP"`, "DEF QL(Q) BOTHRESH(1)\nDEF CHL(APP) CHLTYPE(AMQP)")
	ctx := testwait.Context(t)
	n.Expect("x", "put Q", 0)
	receiver, err := n.AMQPSession().NewReceiver(ctx, "Q", nil)
	must(t, err)
	_, err = receiver.Receive(ctx, nil)
	must(t, err)
	n.Expect("DIS CHS(*)", "mqsc", 0, "CHANNEL(APP)", "STATUS(RUNNING)", "CONNAME(127.0.0.1(")

	n.Expect("STOP CHL(SYSTEM.DEF.AMQP)", "mqsc", 10, "keep nobody out", "APP governs AMQP clients")
	n.Expect("DELETE CHL(APP)", "mqsc", 10, "STOP CHANNEL")
	n.MQSC("STOP CHL(APP)")
	_, err = receiver.Receive(ctx, nil)
	failsWith(t, err, "channel APP is stopped")
	n.AwaitMQSC("DIS QS(Q) ALL", "IPPROCS(0)", "CURDEPTH(1)")
	if got, err := n.Client().Get(ctx, "Q", client.GetOptions{}); len(got) != 1 || got[0].BackoutCount != 0 {
		t.Fatalf("got %+v, %v", got, err)
	}

	n.Kill()
	n.Start().Expect("DIS CHS(APP)", "mqsc", 0, "STATUS(STOPPED)")
	_, err = session(t, n)
	failsWith(t, err, "START CHANNEL('APP')")
	n.Expect("", "dump --brief", 0, "STOP CHANNEL('APP')")
	n.Expect("START CHL(APP)\nDIS CHS(APP)", "mqsc", 0, "STATUS(RUNNING)")
	s, err := session(t, n)
	must(t, err)

	receiver, err = s.NewReceiver(ctx, "Q", nil)
	must(t, err)
	n.MQSC("STOP CHL(APP) STATUS(INACTIVE)")
	_, err = receiver.Receive(ctx, nil)
	failsWith(t, err, "connect again")
	_, err = session(t, n)
	must(t, err)
}

func TestAStoppedChannelKeepsHTTPApplicationsOutOfANodeWithoutUsers(t *testing.T) {
	n := startWithoutUsers(t, "", "DEF QL(Q) BOTHRESH(1)\nDEF QL(EMPTY)")
	ctx, c := testwait.Context(t), n.Client()
	n.Expect("a", "put Q", 0)
	n.Expect("b", "put Q", 0)
	hold, err := c.Hold(ctx, "Q", time.Hour, client.GetOptions{})
	must(t, err)
	unit, err := c.Begin(ctx, time.Hour)
	must(t, err)
	_, err = unit.Get(ctx, "Q", client.GetOptions{})
	must(t, err)
	ended := waitingGet(t, n, "SYSTEM.DEF.SVRCONN", "EMPTY")

	n.MQSC("STOP CHL(SYSTEM.DEF.SVRCONN)")
	failsWith(t, <-ended, "is stopped")
	failsWith(t, hold.Ack(ctx), "released")
	failsWith(t, unit.Commit(ctx), "backed out")
	for _, command := range []string{"put Q", "get Q", "browse Q", "pub prices", "sub prices"} {
		n.Expect("x", command, 1, channelUnavailable, "START CHANNEL('SYSTEM.DEF.SVRCONN')")
	}
	for _, method := range []string{http.MethodPost, http.MethodGet, http.MethodDelete} {
		request, err := http.NewRequestWithContext(ctx, method, n.URL()+"/ibmmq/rest/v2/messaging/qmgr/QM1/queue/Q/message", nil)
		must(t, err)
		request.Header.Set("ibm-mq-rest-csrf-token", "1")
		answer, err := http.DefaultClient.Do(request)
		must(t, err)
		_ = answer.Body.Close()
		if answer.StatusCode != http.StatusServiceUnavailable {
			t.Errorf("IBM's %s gave %s", method, answer.Status)
		}
	}
	if output, _ := n.Run("", "doctor"); !strings.Contains(output, "applications are refused") {
		t.Errorf("doctor says %s", output)
	}
	_, err = session(t, n)
	must(t, err)

	n.Stop()
	n.Start().Expect("x", "put Q", 1, channelUnavailable)
	n.MQSC("START CHL(SYSTEM.DEF.SVRCONN)")
	if got, err := n.Client().Get(ctx, "Q", client.GetOptions{Max: 2}); len(got) != 2 || got[0].BackoutCount+got[1].BackoutCount != 0 {
		t.Fatalf("got %+v, %v", got, err)
	}
}

func TestWhoMayDoWhatWhileTheHTTPChannelIsStopped(t *testing.T) {
	users := user("app", `role = "application"`) + user("watcher", `role = "reader"`) + user("operator", "")
	n, _ := startSecured(t, "http_channel = \"APP\"\n"+users, `DEF QL(Q)
		DEF CHL(APP) CHLTYPE(SVRCONN)
		SET AUTHREC PROFILE(Q) OBJTYPE(QUEUE) PRINCIPAL('app') AUTHADD(PUT,DSP)
		SET AUTHREC OBJTYPE(QMGR) PRINCIPAL('operator') AUTHADD(CONNECT)
		SET AUTHREC PROFILE(APP) OBJTYPE(CHANNEL) PRINCIPAL('operator') AUTHADD(CTRL)`)
	as(n, "operator").MQSC("STOP CHL(APP)")
	for _, c := range []struct {
		who            *ferrytest.Node
		input, command string
		admitted       bool
	}{
		{as(n, "app"), "x", "put Q", false},
		{as(n, "app"), "DIS QL(Q)", "mqsc", false},
		{as(n, "watcher"), "DIS QL(Q)", "mqsc", true},
		{n, "x", "put Q", false},
		{n, "DEF QL(R)", "mqsc", true},
		{as(n, "operator"), "START CHL(APP)", "mqsc", true},
		{as(n, "app"), "x", "put Q", true},
	} {
		if output, code := c.who.Run(c.input, strings.Fields(c.command)...); (code == 0) != c.admitted || !c.admitted && !strings.Contains(output, "APP is stopped") {
			t.Errorf("%q, %s %q: exit code %d:\n%s", c.who.Login.User, c.command, c.input, code, output)
		}
	}
}

func TestMAXINSTAndMAXHANDSLimitClients(t *testing.T) {
	n := startWithoutUsers(t, "", "DEF QL(Q)\nDEF QL(EMPTY)\nALTER CHL(SYSTEM.DEF.AMQP) MAXINST(1)\nALTER QMGR MAXHANDS(1)")
	ctx := testwait.Context(t)
	conn, err := dial(t, n)
	must(t, err)
	s, err := conn.NewSession(ctx, nil)
	must(t, err)
	_, err = session(t, n)
	failsWith(t, err, "MAXINST(1)")
	sender, err := s.NewSender(ctx, "Q", nil)
	must(t, err)
	_, err = s.NewReceiver(ctx, "Q", nil)
	failsWith(t, err, "MAXHANDS(1)")
	must(t, sender.Send(ctx, amqp.NewMessage([]byte("x")), nil))
	must(t, conn.Close())
	testwait.Until(t, func() error {
		_, err := session(t, n)
		return err
	})

	ended := waitingGet(t, n, "SYSTEM.DEF.SVRCONN", "EMPTY")
	for _, limit := range []string{"MAXINST(1) MAXINSTC(5)", "MAXINSTC(1) MAXINST(5)"} {
		n.MQSC("ALTER CHL(SYSTEM.DEF.SVRCONN) " + limit)
		n.Expect("x", "put EMPTY", 1, channelUnavailable, strings.Fields(limit)[0])
	}
	n.MQSC("ALTER CHL(SYSTEM.DEF.SVRCONN) MAXINSTC(2)")
	n.Expect("x", "put EMPTY", 0)
	must(t, <-ended)
}

func TestAChannelsMAXMSGLLimitsBothDirectionsOnlyOnceItIsSet(t *testing.T) {
	n := startWithoutUsers(t, "", "ALTER QMGR MAXMSGL(8000000)\nDEF QL(Q) MAXMSGL(8000000) BOTHRESH(1) MSGDLVSQ(FIFO)")
	ctx, s, long := testwait.Context(t), n.AMQPSession(), strings.Repeat("x", 5_000_000)
	sender, err := s.NewSender(ctx, "Q", nil)
	must(t, err)
	n.Expect("short", "put Q", 0)
	n.Expect(long, "put Q", 0)
	must(t, sender.Send(ctx, amqp.NewMessage([]byte(long)), nil))

	n.MQSC("ALTER CHL(SYSTEM.DEF.AMQP) MAXMSGL(4194304)\nALTER CHL(SYSTEM.DEF.SVRCONN) MAXMSGL(100)")
	failsWith(t, sender.Send(ctx, amqp.NewMessage([]byte(long)), nil), "MAXMSGL(4194304) of channel SYSTEM.DEF.AMQP")
	n.Expect(long[:101], "put Q", 1, "MQRC_MSG_TOO_BIG_FOR_CHANNEL")
	if got, err := n.Client().Get(ctx, "Q", client.GetOptions{Max: 3}); len(got) != 1 {
		t.Fatalf("got %d messages, %v", len(got), err)
	}
	n.Expect("", "get Q", 1, "MAXMSGL(100)")
	n.Expect("", "browse Q", 1, "MAXMSGL(100)")
	receiver, err := n.AMQPSession().NewReceiver(ctx, "Q", nil)
	must(t, err)
	_, err = receiver.Receive(ctx, nil)
	failsWith(t, err, "MAXMSGL(4194304)")

	other := ferrytest.NewNode(t, "QM2").Start()
	other.MQSC(n.MustRun("", "dump", "--brief"))
	other.Expect("DIS CHL(SYSTEM.DEF.AMQP) MAXMSGL", "mqsc", 0, "MAXMSGL(4194304)")

	n.MQSC("ALTER CHL(SYSTEM.DEF.SVRCONN) MAXMSGL(0)")
	for range 2 {
		if got, err := n.Client().Get(ctx, "Q", client.GetOptions{}); len(got) != 1 || got[0].BackoutCount != 0 || got[0].Redelivered {
			t.Fatalf("got %d messages, or one that is marked: %v", len(got), err)
		}
	}
}

func TestAnAMQPConsumerCanSettleTheMessagesAheadOfOneThatIsTooLong(t *testing.T) {
	n := startWithoutUsers(t, "", "DEF QL(Q)\nALTER CHL(SYSTEM.DEF.AMQP) MAXMSGL(100)")
	ctx := testwait.Context(t)
	n.Expect("first\nsecond\n"+strings.Repeat("x", 101), "put Q", 0)
	receiver, err := n.AMQPSession().NewReceiver(ctx, "Q", &amqp.ReceiverOptions{Credit: -1})
	must(t, err)
	must(t, receiver.IssueCredit(10))
	var ahead []*amqp.Message
	for range 2 {
		m, err := receiver.Receive(ctx, nil)
		must(t, err)
		ahead = append(ahead, m)
	}
	must(t, receiver.DrainCredit(ctx, nil)) // The answer comes only after the link has met the long message.
	for _, m := range ahead {
		must(t, receiver.AcceptMessage(ctx, m))
	}
	must(t, receiver.IssueCredit(1))
	_, err = receiver.Receive(ctx, nil)
	failsWith(t, err, "MAXMSGL(100)")
	n.AwaitDepth("Q", 1)
}

func TestAListenerOnTheQueueManagersOwnPortCanBeDeletedAndNotStopped(t *testing.T) {
	n := startWithoutUsers(t, "", "DEF QL(Q)")
	start := fmt.Sprintf("DEF LSTR(OWN) TRPTYPE(TCP) PORT(%d)\nSTOP LSTR(OWN) IGNSTATE(YES)\nSTART LSTR(OWN)", n.Port)
	n.MQSC(start)
	n.Expect("STOP LSTR(OWN) IGNSTATE(YES)\nDIS LSSTATUS(OWN)", "mqsc", 10, "would stay open", "STATUS(RUNNING)")
	n.MQSC("DELETE LSTR(OWN)")
	n.Expect("DIS LSSTATUS(OWN)", "mqsc", 10, "no running listener")
	n.MQSC(start)
}

func TestTPROOTKeepsAMQPClientsBelowATopic(t *testing.T) {
	n := startWithoutUsers(t, "", `DEF QL(ALL)
		DEF SUB(ALL) TOPICSTR('#') DEST(ALL)
		DEF QM(SMALL) MAXDEPTH(7)`)
	ctx := testwait.Context(t)
	early, err := n.AMQPSession().NewReceiver(ctx, "topic://#", nil)
	must(t, err)
	n.MQSC("ALTER CHL(SYSTEM.DEF.AMQP) TPROOT(SHOP) TMPMODEL(SMALL)")
	_, err = early.Receive(ctx, nil)
	failsWith(t, err, "TPROOT")
	s := n.AMQPSession()
	_, err = s.NewSender(ctx, "topic://prices", nil)
	failsWith(t, err, "SHOP, which is not defined")
	waiting, err := s.NewReceiver(ctx, "", &amqp.ReceiverOptions{DynamicAddress: true})
	must(t, err)
	n.Expect("DIS QL(AMQ.*) MAXDEPTH", "mqsc", 0, "MAXDEPTH(7)")
	n.MQSC("DEF TOPIC(SHOP) TOPICSTR('apps/shop')")
	_, err = waiting.Receive(ctx, nil)
	failsWith(t, err, "TPROOT")

	s = n.AMQPSession()
	receiver, err := s.NewReceiver(ctx, "topic://#", nil)
	must(t, err)
	n.Expect("outside", "pub payroll", 0)
	n.Expect("inside", "pub apps/shop/news", 0)
	sender, err := s.NewSender(ctx, "topic://prices", nil)
	must(t, err)
	must(t, sender.Send(ctx, amqp.NewMessage([]byte("by link")), nil))
	relay, err := s.NewSender(ctx, "", nil)
	must(t, err)
	must(t, relay.Send(ctx, &amqp.Message{Properties: &amqp.MessageProperties{To: new("topic://stock")}, Data: [][]byte{{1}}}, nil))
	for _, want := range []string{"news", "prices", "stock"} {
		m, err := receiver.Receive(ctx, nil)
		must(t, err)
		must(t, receiver.AcceptMessage(ctx, m))
		if got := m.Annotations["x-opt-topic"]; got != want {
			t.Errorf("got a publication on %v, not %s", got, want)
		}
	}
	n.Expect("", "browse ALL --json", 0, `"payroll"`, `"apps/shop/prices"`, `"apps/shop/stock"`)
}

func TestAChannelWaitsForAQueueThatIsFullAtMAXFSIZE(t *testing.T) {
	to := startWithoutUsers(t, "", "DEF QL(Q) MAXFSIZE(20)")
	from, long := ferrytest.NewNode(t, "QM2").Start(), strings.Repeat("x", 4_000_000)
	for range 5 {
		to.Expect(long, "put Q", 0)
	}
	to.Expect(long, "put Q", 1, "MQRC_Q_FULL", "MAXFSIZE(20)")
	if output, _ := to.Run("", "doctor"); !strings.Contains(output, "queue Q is full: get its messages, or raise MAXFSIZE") {
		t.Errorf("doctor says %s", output)
	}
	channel := startChannel(from, to, "", "MRRTY(999999) MRTMR(50)")
	from.MQSC("DEF QR(Q) RNAME(Q) RQMNAME(QM1)")
	from.Expect(long, "put Q", 0)
	to.AwaitMQSC("DIS CHS("+channel+")", "PAUSED", "MAXFSIZE(20)")
	_, err := to.Client().Get(testwait.Context(t), "Q", client.GetOptions{})
	must(t, err)
	from.AwaitDepth("QM1", 0)
	to.AwaitDepth("Q", 5)
	to.AwaitDepth(deadLetters, 0)
}

func TestALaterRuleEndsTheRunningChannelsThatItBlocks(t *testing.T) {
	to, ca := startSecured(t, "", "DEF QL(Q)")
	from := ca.Enroll(ferrytest.NewNode(t, "QM2"), false)
	from.Configure(ca.HCL)
	channel := startChannel(from.Start(), to, "", "")
	for _, c := range []struct {
		at                 *ferrytest.Node
		block, allow, seen string
	}{
		{to, "SET CHLAUTH(%s) TYPE(QMGRMAP) QMNAME(QM2) USERSRC(NOACCESS)", "SET CHLAUTH(%s) TYPE(QMGRMAP) ACTION(REMOVEALL)", "QMGRMAP"},
		{to, "ALTER CHL(%s) SSLPEER('CN=OTHER')", "ALTER CHL(%s) SSLPEER('')", "CN=OTHER"},
		{from, "ALTER CHL(%s) SSLPEER('CN=THIRD')", "ALTER CHL(%s) SSLPEER('')", "CN=THIRD"},
	} {
		from.AwaitMQSC("DIS CHS("+channel+")", "STATUS(RUNNING)")
		c.at.MQSC(fmt.Sprintf(c.block, channel))
		from.AwaitMQSC("DIS CHS("+channel+")", "STATUS(RETRYING)", c.seen)
		c.at.MQSC(fmt.Sprintf(c.allow, channel))
	}
	from.AwaitMQSC("DIS CHS("+channel+")", "STATUS(RUNNING)")
	to.MQSC("ALTER CHL(" + channel + ") MCAUSER('limited')")
	to.AwaitMQSC("DIS CHS("+channel+") MCAUSER", "MCAUSER(limited)")
}

func TestACipherOfTLS13DemandsThatVersion(t *testing.T) {
	n, _ := startSecured(t, user("app", `role = "application"`), `ALTER CHL(SYSTEM.DEF.SVRCONN) SSLCIPH(ANY_TLS13) SSLCAUTH(OPTIONAL)
		ALTER CHL(SYSTEM.DEF.AMQP) SSLCIPH(TLS_AES_256_GCM_SHA384) SSLCAUTH(OPTIONAL)`)
	ctx := testwait.Context(t)
	for version, check := range map[uint16]func(error){
		tls.VersionTLS12: func(err error) { failsWith(t, err, "connect with TLS 1.3") },
		tls.VersionTLS13: func(err error) { must(t, err) },
	} {
		config := as(n, "app").ClientConfig()
		config.TLS = config.TLS.Clone()
		config.TLS.MaxVersion = version
		c, err := client.New(config)
		must(t, err)
		_, err = c.WhoAmI(ctx)
		check(err)
		conn, err := amqp.Dial(ctx, n.AMQPURL(), &amqp.ConnOptions{TLSConfig: config.TLS, SASLType: amqp.SASLTypePlain("app", password)})
		if err == nil {
			_, err = conn.NewSession(ctx, nil)
			_ = conn.Close()
		}
		if (err == nil) != (version == tls.VersionTLS13) { // With TLS 1.2, go-amqp may report only the end of the connection.
			t.Errorf("AMQP over %s gave %v", tls.VersionName(version), err)
		}
	}
	n.AwaitLog("SSLCIPH(TLS_AES_256_GCM_SHA384)")
}

func TestDeleteWithAUTHRECRemovesTheObjectsRecords(t *testing.T) {
	n := startWithoutUsers(t, "", `DEF QL(Q)
		SET AUTHREC PROFILE(Q) OBJTYPE(QUEUE) PRINCIPAL('exact') AUTHADD(GET)
		SET AUTHREC PROFILE('Q*') OBJTYPE(QUEUE) PRINCIPAL('generic') AUTHADD(GET)
		DELETE QL(Q) AUTHREC(YES)`)
	if records := n.MQSC("DIS AUTHREC"); strings.Contains(records, "exact") || !strings.Contains(records, "generic") {
		t.Error(records)
	}
}
