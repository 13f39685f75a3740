package console

import (
	"fmt"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/ferrymq/ferry/test/ferrytest"
)

// startUnstartedSender returns two queue managers, and a queue REMOTE on the first that leads to IN on the second.
func startUnstartedSender(t *testing.T) (from, to *ferrytest.Node) {
	from, to = ferrytest.NewNode(t, "QM1").Start(), ferrytest.NewNode(t, "QM2").Start()
	to.MQSC("DEFINE QLOCAL(IN)\nDEFINE CHANNEL(TO.QM2) CHLTYPE(RCVR)")
	from.MQSC(fmt.Sprintf("DEFINE QLOCAL(QM2) USAGE(XMITQ)\nDEFINE QREMOTE(REMOTE) RNAME(IN) RQMNAME(QM2)\n"+
		"DEFINE CHANNEL(TO.QM2) CHLTYPE(SDR) XMITQ(QM2) CONNAME('%s')", to.ConnName()))
	return from, to
}

func TestChannelsArePingedStartedAndStopped(t *testing.T) {
	parallel(t)
	from, to := startUnstartedSender(t)
	from.MustRun("one\ntwo\nthree", "put", "REMOTE")
	status, err := from.Client().Status(t.Context())
	must(t, err)
	if len(status.Channels) != 1 || status.Channels[0].Waiting != 3 || status.Channels[0].State != "INACTIVE" {
		t.Errorf("the status has the channels %+v", status.Channels)
	}
	b := open(t, from, "#/channels")
	b.see("1 channel", "It has not been started.", " 3 ")
	b.look("channels")
	b.press("Ping TO.QM2")
	b.see("TO.QM2 has reached its partner.")
	b.press("Start TO.QM2")
	to.AwaitDepth("IN", 3)
	b.see("running")

	b.press("TO.QM2")
	b.see("Instances", "In doubt")
	if b.offers("Ping") {
		t.Error("a running channel is offered Ping, which it refuses")
	}
	b.look("channel")
	b.press("Stop TO.QM2")
	b.see("No persistent message is lost.")
	b.loseAnswer("POST", "/stop")
	b.press("Stop")
	b.see("it is not known whether this was done")
	b.press("Stop")
	b.see("TO.QM2 has been told to stop.", "stopped")
	from.AwaitMQSC("DISPLAY CHSTATUS(TO.QM2)", "STATUS(STOPPED)")

	b.press("Reset TO.QM2")
	b.fill("Next sequence number", "50")
	b.fill("to confirm", "TO.QM2")
	b.keys(kb.Enter)
	b.see("TO.QM2 is reset.")
	from.AwaitMQSC("DISPLAY CHSTATUS(TO.QM2) CURSEQNO", "CURSEQNO(49)")
	to.Kill()
	b.press("Ping TO.QM2")
	b.see("cannot reach")
}

func TestChannelsThatOthersCallOfferOnlyWhatCanWork(t *testing.T) {
	parallel(t)
	n := ferrytest.NewNode(t, "QM1").Start()
	n.MQSC("DEFINE QLOCAL(QM2) USAGE(XMITQ)\nDEFINE QREMOTE(REMOTE) RNAME(IN) RQMNAME(QM2)\nDEFINE QLOCAL(IN)\n" +
		"DEFINE CHANNEL(CALLED) CHLTYPE(SVR) XMITQ(QM2)\nDEFINE CHANNEL(UNUSED) CHLTYPE(SVRCONN)")
	n.MustRun("waits", "put", "REMOTE")
	_, err := n.AMQPSession().NewReceiver(t.Context(), "IN", nil)
	must(t, err)
	b := open(t, n, "#/channels")
	b.see("UNUSED", "it waits for its partner to call")
	for _, futile := range []string{"Start CALLED", "Ping CALLED", "Stop UNUSED"} {
		if b.offers(futile) {
			t.Errorf("%s is offered", futile)
		}
	}

	b.choose("Type", "AMQP")
	b.see("1 client")
	b.press("SYSTEM.DEF.AMQP")
	b.see("Application", "127.0.0.1(")
	b.seeNo("0 bytes")
	b.look("channel-clients")
	b.press("See who")
	b.see("1 connection")

	b.visit("#/channels/SYSTEM.DEF.SVRCONN")
	b.press("Stop SYSTEM.DEF.SVRCONN")
	b.see("This console can then start it")
	b.press("Stop")
	b.see("applications are refused", "None is running.")
	if output, code := n.Run("refused", "put", "REMOTE"); code == 0 {
		t.Errorf("a put through the stopped channel gave %s", output)
	}
	b.reload()
	b.press("Start SYSTEM.DEF.SVRCONN")
	b.see("has been told to start")
	n.MustRun("accepted", "put", "REMOTE")
}

// asAnEarlierRelease takes the fields that an earlier release lacks out of each answer.
const asAnEarlierRelease = `(real => {
	window.fetch = async (url, options) => {
		const response = await real(url, options);
		if (!/^v1\/(channels|trace)\//.test(url)) return response;
		const {state, waiting, rate, gaps, ...rest} = await response.json();
		return Response.json(rest);
	};
})(window.fetch)`

func TestWhatAnEarlierReleaseDoesNotSayIsNotMadeUp(t *testing.T) {
	parallel(t)
	from, _ := startUnstartedSender(t)
	from.MustRun("waits", "put", "REMOTE")
	b := open(t, from, "#/channels")
	b.see("TO.QM2")
	b.eval(asAnEarlierRelease)
	b.press("TO.QM2")
	b.see("inactive", "Waiting\nnot known")
	b.await(control("Start TO.QM2"))
	b.visit("#/explain?id=unknown")
	b.see("Asked: QM1")
}

func TestMessagesInDoubtAreResolved(t *testing.T) {
	parallel(t)
	from, to := startUnstartedSender(t)
	from.MQSC("START CHANNEL(TO.QM2)")
	from.AwaitMQSC("DISPLAY CHSTATUS(TO.QM2)", "STATUS(RUNNING)")
	from.SendUnanswered("TO.QM2", to, "IN", "QM2", "in doubt")
	to.Kill()
	b := open(t, from, "#/channels/TO.QM2")
	b.press("Stop TO.QM2")
	b.toggle("At once")
	b.press("Stop")
	b.see("stopped")
	b.press("Resolve TO.QM2")
	b.see("Resolve 1 message in doubt?")
	b.choose("Did the partner receive them?", "backout")
	b.fill("to confirm", "TO.QM2")
	b.keys(kb.Enter)
	b.see("TO.QM2 is resolved.")
	from.AwaitMQSC("DISPLAY CHSTATUS(TO.QM2) INDOUBT", "INDOUBT(NO)")
	from.AwaitDepth("QM2", 1)
}
