package httpapi

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

func (n *node) putDeadLetter(body, destination string) {
	n.t.Helper()
	letter := texts(body)[0]
	letter.DeadLetter = &client.DeadLetter{Reason: int(reason.QueueFull), Queue: destination, Cause: "cannot parse " + body}
	ok(n.Put(n.t.Context(), "Q", client.PutOptions{}, letter))(n.t)
}

func TestAnActionOnACountTouchesOnlyWhatWasCounted(t *testing.T) {
	n, ctx := withQueue(t, "ALTER QMGR DEADQ(Q)", "DEFINE QLOCAL(A)"), t.Context()
	n.putDeadLetter("held", "A")
	n.putDeadLetter("counted", "A")
	n.putDeadLetter("other", "B")
	hold := ok(n.Hold(ctx, "Q", 0, client.GetOptions{}))(t)
	unit := ok(n.Begin(ctx, 0))(t)
	uncommitted := texts("uncommitted")[0]
	uncommitted.DeadLetter = &client.DeadLetter{Reason: int(reason.QueueFull), Queue: "A"}
	ok(unit.Put(ctx, "Q", client.PutOptions{}, uncommitted))(t)

	selection := client.DeadLetterSelection{Destination: "A"}
	counts := ok(n.CountDeadLetters(ctx, selection))(t)
	if counts.Total != 3 || counts.Selected != 2 || counts.Held != 1 || len(counts.Groups) != 1 || counts.Groups[0].ReasonName != "MQRC_Q_FULL" {
		t.Fatalf("the counts are %+v", counts)
	}
	if answer := fmt.Sprint(counts); strings.Contains(answer, "cannot parse") {
		t.Errorf("the counts, which a reader may see, quote a message: %s", answer)
	}
	n.must(unit.Commit(ctx))
	n.putDeadLetter("late", "A")
	ok(n.CountDeadLetters(ctx, selection))(t)

	selection.Counted = counts.ID
	n.are(ok(n.DeadLetters(ctx, selection, ""))(t).Messages, "counted")
	if tally := ok(n.RetryDeadLetters(ctx, selection))(t); tally.Retried != 1 || tally.Failed != 1 || !strings.Contains(tally.Causes[0], "held") {
		t.Errorf("the retry did %+v", tally)
	}
	n.must(hold.Release(ctx))
	if tally := ok(n.DiscardDeadLetters(ctx, selection))(t); tally.Discarded != 1 || tally.Failed != 0 {
		t.Errorf("the discard did %+v", tally)
	}
	n.holds("other", "uncommitted", "late")

	n.restart()
	ok(n.CountDeadLetters(ctx, client.DeadLetterSelection{}))(t)
	n.refused(second(n.DiscardDeadLetters(ctx, selection)), reason.OptionsError)
	n.curl("POST /v1/dead-letters/discard?counted="+counts.ID, "").is(400, "all=true")
	n.holds("other", "uncommitted", "late")
}

func TestAMessageWithNoHeaderIsForwardedOrDiscardedOnlyByAnOperator(t *testing.T) {
	n, ctx := withQueue(t, "ALTER QMGR DEADQ(Q)", "DEFINE QLOCAL(PARKED)"), t.Context()
	n.put("first", "second")
	n.putDeadLetter("letter", "A")
	n.curl("GET /v1/dead-letters?no_header=true&preview=3&max=1", "").is(200, `"fir"`, `"more":true`)
	n.curl("POST /v1/dead-letters/discard?no_header=false", "").is(400, "takes true")

	headerless := client.DeadLetterSelection{NoHeader: true}
	if tally := ok(n.RetryDeadLetters(ctx, headerless))(t); tally.Failed != 2 || !strings.Contains(tally.Causes[0], "forward or discard it") {
		t.Errorf("the retry did %+v", tally)
	}
	first := client.DeadLetterSelection{StoredIDs: []string{n.browse("Q")[0].StoredID}}
	ok(n.ForwardDeadLetters(ctx, first, client.ForwardOptions{Queue: "PARKED"}))(t)
	n.are(n.browse("PARKED"), "first")
	ok(n.RunDeadLetterRules(ctx, []byte("DESTQ(B) ACTION(DISCARD)"), client.RulesOptions{Once: true}))(t)
	n.holds("second", "letter")
	ok(n.DiscardDeadLetters(ctx, headerless))(t)
	n.holds("letter")
}

func TestAMessageWithNoHeaderStaysUnlessItWasSeenOrAskedFor(t *testing.T) {
	n, ctx := withQueue(t, "DEFINE QLOCAL(PARKED)"), t.Context()
	n.put("order")
	all := client.DeadLetterSelection{Queue: "Q", All: true}
	byID := client.DeadLetterSelection{Queue: "Q", MessageIDs: []client.ID{n.browse("Q")[0].MessageID}}
	for _, selection := range []client.DeadLetterSelection{all, byID} {
		forwarded := ok(n.ForwardDeadLetters(ctx, selection, client.ForwardOptions{Queue: "PARKED"}))(t)
		for _, tally := range []client.DeadLetterTally{forwarded, ok(n.DiscardDeadLetters(ctx, selection))(t)} {
			if tally.Failed != 1 || !strings.Contains(tally.Causes[0], "--no-header") {
				t.Errorf("%+v did %+v", selection, tally)
			}
		}
	}
	all.Counted = ok(n.CountDeadLetters(ctx, all))(t).ID
	n.put("late")
	ok(n.DiscardDeadLetters(ctx, all))(t)
	n.holds("late")
}

// A member without users shows its messages to anybody whom the relay lets through.
func TestARelayAsksForTheRightToBrowseDeadLetters(t *testing.T) {
	n := withUsers(t)
	for _, query := range []string{"", "?queue=Q"} {
		n.curl("GET /v1/dead-letters"+query, "", "Authorization: Bearer reader", memberHeader+": QM2").is(403, "BROWSE")
	}
}

func TestAPPLNAMEIsTheSendersAndNotThatOfWhoGaveUp(t *testing.T) {
	n, ctx := withQueue(t, "ALTER QMGR DEADQ(Q)"), t.Context()
	for _, sender := range []string{"billing", "shop"} {
		letter := texts(sender)[0]
		letter.PutApplName = sender
		letter.DeadLetter = &client.DeadLetter{Reason: int(reason.BackedOut), Queue: "A", PutApplName: "application billing on QM1"}
		ok(n.Put(ctx, "Q", client.PutOptions{}, letter))(t)
	}
	ok(n.RunDeadLetterRules(ctx, []byte("APPLNAME('billing') ACTION(DISCARD)"), client.RulesOptions{Once: true}))(t)
	n.holds("shop")
}
