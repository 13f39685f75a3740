package queuemanager

import (
	"fmt"
	"net"
	"regexp"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

func TestAnAdministratorsSession(t *testing.T) {
	t.Parallel()
	node, port := ferrytest.NewNode(t, "QM1").Start(), ferrytest.FreePort(t)
	node.MQSC(fmt.Sprintf(`alter qmgr chlauth(enabled) connauth(system.default.authinfo.idpwos) descr('kept') reposnl(both) force
def nl(both) names(east, west)
def lstr(extra) trptype(tcp) port(%d) control(qmgr)
sta lstr(extra)
sta lstr(extra) ignstate(yes)
start chinit
def chl(to.+qmname+) chltype(clusrcvr) clusnl(both) conname(+conname+)
def pro(bill) applicid('bill')
def ql(orders) clusnl(both) process(bill)
suspend qmgr clusnl(both)
end
this is never read`, port))
	node.Kill()
	node.Start()

	wantMQSCOutput(t, node, "DIS QMGR DESCR\nDIS LSSTATUS(*)\nDIS PRO(B*) WHERE(APPLICID EQ 'bill')\nDIS CLUSQMGR(QM1) SUSPEND QMTYPE\nDELETE LSTR(EXTRA)",
		"DESCR(kept)", fmt.Sprintf("PORT(%d)", port), "PROCESS(BILL)", "CHANNEL(TO.QM1)", "CLUSTER(EAST)", "CLUSTER(WEST)", "SUSPEND(YES)", "QMTYPE(REPOS)",
		"One valid MQSC command could not be processed.")
	node.MQSC("STOP LISTENER(EXTRA)\nDELETE LISTENER(EXTRA)")
	if conn, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", port)); err == nil {
		t.Error("the stopped listener's port is open", conn.Close())
	}
	wantMQSCOutput(t, node, "DEF SERVICE(S) STARTCMD('/bin/true')\nSTART SERVICE(S)", "AMQ8625I", "AMQ8135E")
}

func TestStopConnGivesBackWhatTheApplicationHeld(t *testing.T) {
	t.Parallel()
	node := ferrytest.NewNode(t, "QM1").Start()
	node.MQSC("DEF QL(ORDERS)")
	node.MustRun("one\n", "put", "ORDERS")
	receiver, err := node.AMQPSession().NewReceiver(t.Context(), "ORDERS", nil)
	if err == nil {
		_, err = receiver.Receive(t.Context(), nil)
	}
	must(t, err)

	output := wantMQSCOutput(t, node, "DIS QS(ORDERS) TYPE(HANDLE) ALL\nDIS CONN(*) WHERE(OBJNAME EQ ORDERS)", "INPUT(YES)", "OBJNAME(ORDERS)")
	node.MQSC("STOP " + regexp.MustCompile(`CONN\([0-9A-F]+\)`).FindString(output))
	testwait.Until(t, func() error {
		if output, code := node.Run("DIS CONN(*)", "mqsc"); code == 0 {
			return fmt.Errorf("still connected:\n%s", output)
		}
		return nil
	})
	if got := node.MustRun("", "get", "ORDERS"); !strings.Contains(got, "one") {
		t.Errorf("got %q", got)
	}
}
