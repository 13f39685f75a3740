package console

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/ferrytest"
)

const deadQueue = ferrytest.DeadLetterQueue

// putDeadLetters puts as many with one header, which may be nil.
func putDeadLetters(t *testing.T, n *ferrytest.Node, count int, body string, header *client.DeadLetter) {
	t.Helper()
	letter := client.Message{Body: []byte(body), Descriptor: client.Descriptor{Format: "MQSTR", DeadLetter: header}}
	_, err := n.Client().Put(t.Context(), deadQueue, client.PutOptions{}, slices.Repeat([]client.Message{letter}, count)...)
	must(t, err)
}

func deadHeader(reason int, queue, qmgr string) *client.DeadLetter {
	return &client.DeadLetter{Reason: reason, Queue: queue, QMgr: qmgr, Cause: "queue " + queue + " refused it", PutApplName: "channel TO.QM1 on QM1", PutTime: time.Now()}
}

func checkDeadDepths(t *testing.T, n *ferrytest.Node, want map[string]int) {
	t.Helper()
	for queue, depth := range want {
		if got := n.Depth(queue); got != depth {
			t.Fatalf("%s has %d messages, not %d", queue, got, depth)
		}
	}
}

func TestDeadLettersAreFilteredAndOnlyThoseCountedAreTouched(t *testing.T) {
	parallel(t)
	n := ferrytest.NewNode(t, "QM1").Start()
	const long = "PAYMENTS.SETTLEMENT.EUROPE.INBOUND.REQUESTS.2027"
	n.MQSC("DEF QL(ORDERS) MAXDEPTH(58)\nDEF QL(PARKED)")
	putDeadLetters(t, n, 1, "<b>stray</b>", nil)
	putDeadLetters(t, n, 1, "odd", deadHeader(2085, "<img src=x>", ""))
	putDeadLetters(t, n, 3, `{"payment": 7}`, deadHeader(2087, long, "FAR"))
	putDeadLetters(t, n, 2, "unaddressed", deadHeader(2053, "ORDERS", ""))
	putDeadLetters(t, n, 60, "order", deadHeader(2053, "ORDERS", "QM1"))
	b := open(t, n, "#/dead-letters")
	b.see("67 messages", "The queue holds MAXDEPTH", "MQRC_Q_FULL", "channel TO.QM1 on QM1", long, "<b>stray</b>", "<img src=x>", "50 of 67")
	b.look("dead-letters")
	b.press("Next page")
	b.see("17 of 67")

	b.press("Show the 2 for ORDERS with reason 2053")
	b.reload()
	b.see("2 of 67 messages", "unaddressed")
	b.back()
	b.see("17 of 67")
	b.fill("Destination queue", "ORD*")
	b.see("62 of 67 messages")

	b.press("Retry the 60 for ORDERS on QM1")
	b.see("Retry 60 messages?")
	putDeadLetters(t, n, 1, "late", deadHeader(2053, "ORDERS", "QM1"))
	b.see("63 of 68 messages")
	b.press("Retry")
	b.see("58 messages retried. 2 failed, and stay on the queue.", "is full", "5 of 10 messages")
	checkDeadDepths(t, n, map[string]int{"ORDERS": 58, deadQueue: 10})

	b.press("Discard all 5")
	b.see("Discard 5 messages?")
	b.look("dead-letters-discard")
	putDeadLetters(t, n, 1, "later", deadHeader(2053, "ORDERS", "QM1"))
	b.press("Discard")
	b.see("That is not 5.")
	b.loseAnswer("POST", "discard")
	b.fill("Type 5 to confirm", "5")
	b.keys(kb.Enter)
	b.see("it is not known whether this was done", "1 of 6 messages")
	b.press("Discard")
	b.see("0 messages discarded. 5 had already left the queue.")
	b.see("later")
	checkDeadDepths(t, n, map[string]int{deadQueue: 6})

	b.press("Clear the filters")
	b.choose("Reason", "none")
	b.see("1 of 6 messages", "cannot be retried")
	if b.offers("Retry") {
		t.Error("a message with no header can be retried")
	}
	b.press("Discard the message with no header")
	b.press("Discard")
	b.see("1 message discarded.")
	b.see("The filters select none of the 5 messages.")

	b.choose("Reason", "2087")
	b.see("3 of 5 messages")
	b.toggle("Select all on this page")
	b.toggle("Select the message for " + long)
	b.see("2 selected")
	b.look("dead-letters-selected")
	b.press("Forward selected")
	b.fill("To queue", "PARKED")
	b.toggle("Remove the dead-letter header")
	b.press("Forward")
	b.see("2 messages forwarded to PARKED.")
	b.see("1 of 3 messages")
	n.Expect("", "dlq --queue PARKED --no-header", 0, "Found 2")

	b.press("Show another queue")
	b.fill("Queue", "PARKED")
	b.keys(kb.Enter)
	b.see("on PARKED", "2 messages", "No dead-letter header")
	b.press("Forward the 2 with no header")
	b.fill("To queue", deadQueue)
	n.Kill()
	n.Start()
	b.press("Forward")
	b.see("count again")
	checkDeadDepths(t, n, map[string]int{"PARKED": 2, deadQueue: 3})
}

func TestOneCopyOfAPublicationIsDiscardedAloneOnAnotherMember(t *testing.T) {
	parallel(t)
	nodes := ferrytest.StartCluster(t, 2, 1, "")
	home, other := nodes[0], nodes[1]
	home.MQSC("ALTER QMGR DEADQ(' ')")
	other.MQSC("DEF TOPIC(T) TOPICSTR('t') PMSGDLV(ALLAVAIL)\nDEF SUB(A) TOPICSTR('t') DEST(QA)\nDEF SUB(B) TOPICSTR('t') DEST(QB)\nDEF SUB(C) TOPICSTR('t') DEST(QC)")
	other.MustRun("news", "pub", "t")
	home.Await("", []string{"doctor"}, "dead letters")
	b := open(t, home, "#/dead-letters")
	b.see(home.Name+" has no dead-letter queue", "ALTER QMGR DEADQ(", "Other members have dead letters: "+other.Name)
	b.look("dead-letters-unset")
	b.press(other.Name)
	b.see("3 messages", "subscription B on "+other.Name)
	b.press("Discard the message for QB")
	b.press("Discard")
	b.see("1 message discarded.")
	b.seeNo("QB")
	other.Expect("", "dlq", 0, "for QA", "for QC", "Found 2")
	b.press("Read the message for QC")
	b.await(`location.hash.startsWith("#/messages/")`)
	b.see("news")
}

func TestAReaderSeesTheCountsOfDeadLettersAndNoContent(t *testing.T) {
	parallel(t)
	n := startSecure(t, "")
	n.MQSC("DEF QL(BACKOUT)")
	putDeadLetters(t, n, 2, "confidential", deadHeader(2053, "ORDERS", "QM1"))
	b := open(t, n, "#/dead-letters")
	b.logInAsReader()
	b.see("2 messages", "ORDERS on QM1", "You may not browse "+deadQueue)
	b.seeNo("confidential", "refused it")
	b.visit("#/dead-letters?queue=BACKOUT")
	b.see("You may not browse BACKOUT")

	n.MQSC(fmt.Sprintf("SET AUTHREC PROFILE(%s) OBJTYPE(QUEUE) PRINCIPAL('rob') AUTHADD(BROWSE)", deadQueue))
	b.press("Show the dead-letter queue")
	b.reload()
	b.see("confidential")
	if i := slices.IndexFunc([]string{"Retry", "Forward", "Discard", "Select"}, b.offers); i >= 0 {
		t.Errorf("a reader is offered control %d", i)
	}
}
