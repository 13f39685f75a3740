package queuemanager

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

// With SHORTRTY(0) the first wait is LONGTMR, 20 minutes, which the default schedule reaches after a quarter of an hour.
func TestAChannelResumesSoonAfterItsMessageCanGoSomewhere(t *testing.T) {
	t.Parallel()
	const full, roomy = "\nALTER QL(" + deadLetters + ") MAXDEPTH(0)", "ALTER QL(" + deadLetters + ") MAXDEPTH(9)"
	for name, c := range map[string]struct{ onA, onB, cause, fixA, fixB string }{
		"the receiver's dead-letter queue gets room": {onB: full, cause: "2053", fixB: roomy},
		"the sender's dead-letter queue gets room":   {onA: "MAXMSGL(10)" + full, cause: "2053", fixA: roomy},
		"the receiver gets a dead-letter queue":      {onB: "\nALTER QMGR DEADQ(' ')", cause: "no dead-letter queue", fixB: "ALTER QMGR DEADQ(" + deadLetters + ")"},
		"the target is defined":                      {onB: "USEDLQ(NO)", cause: "USEDLQ(NO)", fixB: "DEF QL(NOPE)"},
	} {
		t.Run(name, func(t *testing.T) {
			a, b := startPair(t, senderC+"SHORTRTY(0) "+c.onA, receiverC+c.onB)
			a.MustRun("it cannot be delivered", "put", "NOPE", "--qmgr=B")
			a.MustRun("1\n2", "put", "FAR")
			a.MQSC(startC)
			a.AwaitMQSC(statusC, "STATUS(RETRYING)", c.cause)
			a.MQSC("PING QMGR\n" + c.fixA)
			b.MQSC("PING QMGR\n" + c.fixB)
			b.AwaitDepth("Q", 2)
			a.AwaitDepth("B", 0)
		})
	}
}

func TestASenderFindsAPartnerThatIsBackLongBeforeItsRetryIsDue(t *testing.T) {
	a, b := startPair(t, senderC+"SHORTRTY(0)", receiverC)
	b.Stop()
	a.MustRun("1", "put", "FAR")
	a.MQSC(startC)
	a.AwaitMQSC(statusC, "STATUS(RETRYING)")
	b.Start().AwaitDepth("Q", 1)
}

func TestDeletedChannelsLeaveNoGoroutines(t *testing.T) {
	t.Parallel()
	const channels = 40
	n := ferrytest.NewNode(t, "A").Start()
	before := goroutines(t, n)
	var define, remove strings.Builder
	for i := range channels {
		fmt.Fprintf(&define, "DEF CHL(S%d) CHLTYPE(SDR) XMITQ(X) CONNAME('%[2]s')\nDEF CHL(R%[1]d) CHLTYPE(RQSTR) CONNAME('%[2]s')\n", i, n.ConnName())
		fmt.Fprintf(&remove, "DELETE CHL(S%d)\nDELETE CHL(R%[1]d)\n", i)
	}
	n.MQSC("DEF QL(X) USAGE(XMITQ)\n" + define.String() + remove.String())
	testwait.Until(t, func() error {
		if after := goroutines(t, n); after > before+channels/4 {
			return fmt.Errorf("there are %d goroutines, and were %d", after, before)
		}
		return nil
	})
	n.MQSC(define.String() + "START CHL(S0)\nSTART CHL(R0)")
	n.AwaitMQSC("DIS CHS(S0)", "STATUS(RETRYING)")
	n.AwaitMQSC("DIS CHS(R0)", "STATUS(RETRYING)")
}

func goroutines(t *testing.T, n *ferrytest.Node) int {
	t.Helper()
	response, err := http.Get(n.URL() + "/metrics")
	must(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	found := regexp.MustCompile(`(?m)^go_goroutines (\d+)$`).FindSubmatch(text)
	if found == nil {
		t.Fatalf("the metrics do not count goroutines: %v\n%s", err, text)
	}
	count, _ := strconv.Atoi(string(found[1]))
	return count
}

func TestAMessageForATopicWaitsForAFullSubscriber(t *testing.T) {
	a, b := startPair(t, senderC+startC, receiverC+"\nALTER QL(Q) MAXDEPTH(0)\nDEF TOPIC(T) TOPICSTR('t')\nDEF QA(NEWS) TARGTYPE(TOPIC) TARGET(T)\nDEF SUB(S) TOPICOBJ(T) DEST(Q)")
	a.MustRun("1\n2", "put", "NEWS", "--qmgr=B")
	b.Await("", []string{"status"}, "2 messages must wait", "subscription S", "2053")
	b.MQSC("ALTER QL(Q) MAXDEPTH(9)")
	b.AwaitDepth("Q", 2)
}
