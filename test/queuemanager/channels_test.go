package queuemanager

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/test/ferrytest"
)

// startPair marks the test as parallel. It starts A, where FAR leads to the transmission queue B, and B, which has Q.
// The scripts define the channel C. In them, @A and @B stand for the two addresses, and @NOBODY for one that is unused.
func startPair(t *testing.T, onA, onB string) (a, b *ferrytest.Node) {
	t.Parallel()
	a, b = ferrytest.NewNode(t, "A").Start(), ferrytest.NewNode(t, "B").Start()
	addresses := strings.NewReplacer("@A", a.ConnName(), "@B", b.ConnName(), "@NOBODY", ferrytest.ConnName(ferrytest.FreePort(t)))
	b.MQSC("DEF QL(Q)\n" + addresses.Replace(onB))
	a.MQSC("DEF QL(B) USAGE(XMITQ)\nDEF QR(FAR) RNAME(Q) RQMNAME(B)\n" + addresses.Replace(onA))
	return a, b
}

const (
	senderC   = "DEF CHL(C) CHLTYPE(SDR) XMITQ(B) CONNAME('@B') "
	receiverC = "DEF CHL(C) CHLTYPE(RCVR) "
	startC    = "\nSTART CHL(C)"
	statusC   = "DIS CHS(C) ALL"
)

func TestARequesterFetchesFromAServerOrIsCalledBack(t *testing.T) {
	t.Parallel()
	for name, sending := range map[string]string{"server": "DEF CHL(C) CHLTYPE(SVR) XMITQ(B)", "sender": senderC} {
		t.Run(name, func(t *testing.T) {
			a, b := startPair(t, sending, "DEF CHL(C) CHLTYPE(RQSTR) CONNAME('@A')")
			a.MustRun("one\ntwo", "put", "FAR")
			b.MQSC(startC)
			b.AwaitDepth("Q", 2)
			a.AwaitDepth("B", 0)
			b.AwaitMQSC(statusC, "CHLTYPE(RQSTR)", "STATUS(RUNNING)", "MSGS(2)", "BYTSRCVD(")
		})
	}
}

func TestStopEndsInEveryModeWhileTheReceiverWaitsOnAFullQueue(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"QUIESCE", "FORCE", "TERMINATE"} {
		t.Run(mode, func(t *testing.T) {
			a, b := startPair(t, senderC+startC, receiverC+"MRRTY(999999) MRTMR(1000)\nALTER QL(Q) MAXDEPTH(1)")
			a.MustRun("1\n2\n3", "put", "FAR")
			b.AwaitMQSC(statusC, "STATUS(PAUSED)")
			wantMQSCOutput(t, a, "STOP CHL(C) MODE("+mode+")\n"+statusC, "STATUS(STOPPED)")
			b.MQSC("ALTER QL(Q) MAXDEPTH(9)")
			a.MQSC(startC)
			a.AwaitDepth("B", 0)
			b.AwaitDepth("Q", 3)
			if got := b.MustRun("", "get", "Q", "--count=3", "--wait=1m"); got != "1\n2\n3\n" {
				t.Errorf("got %q", got)
			}
		})
	}
}

func TestPingResetConnameListsAndDisconnection(t *testing.T) {
	a, b := startPair(t, "DEF CHL(C) CHLTYPE(SDR) XMITQ(B) CONNAME('@NOBODY,@B') DISCINT(1)", "")
	wantMQSCOutput(t, a, "PING CHL(C)", "B has no channel")
	b.MQSC(receiverC)
	a.MQSC("PING CHL(C) DATALEN(32768)\nRESET CHL(C) SEQNUM(100)" + startC)
	a.MustRun("one", "put", "FAR")
	a.AwaitMQSC(statusC, "CURSEQNO(100)", "STATUS(INACTIVE)")
	a.MustRun("two", "put", "FAR")
	b.AwaitDepth("Q", 2)
	wantMQSCOutput(t, a, "DEF CHL(SNA) CHLTYPE(RCVR) TRPTYPE(LU62)", "FRY0001E", "only TCP")
}

func TestWithoutUseDLQOnlyAFastNonPersistentMessageIsDropped(t *testing.T) {
	a, b := startPair(t, senderC+startC, receiverC+"USEDLQ(NO)")
	a.MustRun("dropped", "put", "NOPE", "--qmgr=B", "--non-persistent")
	a.AwaitDepth("B", 0)
	a.MQSC("STOP CHL(C)\nALTER CHL(C) NPMSPEED(NORMAL)" + startC)
	a.MustRun("kept", "put", "NOPE", "--qmgr=B", "--non-persistent")
	a.AwaitMQSC(statusC, "STATUS(RETRYING)", "NOPE")
	b.MQSC("DEF QL(NOPE)")
	a.AwaitDepth("B", 0)
	if got, dead := b.MustRun("", "get", "NOPE"), b.Depth(deadLetters); got != "kept\n" || dead != 0 {
		t.Errorf("got %q, and %d dead letters", got, dead)
	}
}

func wantCompressed(t *testing.T, sender *ferrytest.Node, channel string) {
	t.Helper()
	status := sender.AwaitMQSC("DIS CHS("+channel+") ALL", " MSGS(1)")
	if sent, _ := strconv.Atoi(regexp.MustCompile(`BYTSSENT\((\d+)`).FindStringSubmatch(status)[1]); sent == 0 || sent > 5000 {
		t.Errorf("100,000 equal bytes took %d", sent)
	}
}

func TestCompressionThroughAFurtherListener(t *testing.T) {
	port := ferrytest.FreePort(t)
	a, b := startPair(t, "DEF CHL(C) CHLTYPE(SDR) XMITQ(B) COMPMSG(ZLIBFAST) CONNAME('"+ferrytest.ConnName(port)+"')"+startC,
		receiverC+fmt.Sprintf("COMPMSG(ANY)\nDEF LSTR(MORE) TRPTYPE(TCP) PORT(%d)\nSTA LSTR(MORE)", port))
	b.MQSC(fmt.Sprintf("DEF LSTR(SAME) TRPTYPE(TCP) PORT(%d)\nSTA LSTR(SAME)\nDELETE LSTR(SAME)", b.Port))
	body := strings.Repeat("x", 100_000)
	a.MustRun(body, "put", "FAR")
	wantCompressed(t, a, "C")
	wantMQSCOutput(t, b, statusC, "COMPMSG(ZLIBFAST)")
	if b.MustRun("", "get", "Q") != body+"\n" {
		t.Error("the body has changed")
	}
}

func TestATriggerStartsAChannel(t *testing.T) {
	a, b := startPair(t, senderC+"\nALTER QL(B) TRIGGER TRIGDATA(C) INITQ(SYSTEM.CHANNEL.INITQ)", receiverC)
	a.MustRun("one", "put", "FAR")
	b.AwaitDepth("Q", 1)
}

func TestNamelistsPutQueuesAndChannelsInSeveralClusters(t *testing.T) {
	const join = "DEF NL(N) NAMES(X, Y)\nALTER QMGR REPOSNL(N) CLWLUSEQ(ANY)\nDEF CHL(TO.+QMNAME+) CHLTYPE(CLUSRCVR) CLUSNL(N) COMPMSG(LZ4FAST)\n" +
		"DEF QL(SHARED) CLUSNL(N) DEFBIND(NOTFIXED)\n"
	a, b := startPair(t, join+"DEF CHL(TO.B) CHLTYPE(CLUSSDR) CLUSNL(N) CONNAME('@B')", join+"ALTER QL(Q) CLUSTER(Y)")
	a.AwaitMQSC("DIS QC(Q)", "QUEUE(Q)")
	a.MustRun(strings.Repeat("x", 100_000), "put", "Q")
	wantCompressed(t, a, "TO.B")
	a.AwaitMQSC("DIS QC(SHARED) CLUSQMGR", "CLUSQMGR(B)")
	a.MustRun(strings.Repeat("m\n", 10), "put", "SHARED")
	b.AwaitDepth("SHARED", 5)

	wantMQSCOutput(t, b, "SUSPEND QMGR CLUSTER(X) MODE(FORCE)\nDIS CHS(TO.B)", "STATUS(RUNNING)")
	wantMQSCOutput(t, b, "SUSPEND QMGR CLUSNL(N) MODE(FORCE)\nDIS CHS(TO.B)", "STATUS(STOPPED)")
}
