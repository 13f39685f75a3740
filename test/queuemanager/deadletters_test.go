package queuemanager

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/ferrytest"
)

const deadLetters = ferrytest.DeadLetterQueue

// startWithDeadLetters leaves on B the letters "lost", for the missing queue NOPE, and "late", for Q, which is full.
func startWithDeadLetters(t *testing.T) (a, b *ferrytest.Node) {
	a, b = startPair(t, senderC+startC, receiverC+"MRRTY(0)\nALTER QL(Q) MAXDEPTH(0)\nDEF QL(PARKED)")
	a.MustRun("lost", "put", "NOPE", "--qmgr=B")
	a.MustRun("late", "put", "FAR")
	b.AwaitDepth(deadLetters, 2)
	return a, b
}

func writeRules(t *testing.T, dir, rules string) string {
	path := filepath.Join(dir, "dlq.rules")
	if err := os.WriteFile(path, []byte(rules), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestDeadLettersAreListedAndMovedBySelection(t *testing.T) {
	_, b := startWithDeadLetters(t)
	b.Expect("", "dlq", 0, "for NOPE on B: no object has that name (2085", "for Q on B: the queue holds MAXDEPTH", "given up by channel C on B", "Found 2")
	b.Expect("", "dlq count --destination Q", 0, "1  for Q on B: the queue holds MAXDEPTH", "given up by channel C on B", "Counted 1 message")
	b.Expect("", "dlq list --reason MQRC_Q_FULL", 0, "Found 1")
	b.Expect("", "dlq discard", 1, "--all")
	b.Expect("", "dlq discard --destination=", 1, "is empty")
	b.Expect("", "dlq retry --all", 1, "2 messages left after failing", "is full")
	b.Expect("", "dlq forward "+deadLetters+" --all", 1, "leads back")

	b.MQSC("ALTER QL(Q) MAXDEPTH(1)")
	b.Expect("", "dlq retry --reason 2053", 0, "1 message retried")
	b.Expect("", "dlq forward PARKED --destination N?P*", 0, "1 message forwarded")
	if got := b.MustRun("", "get", "Q", "--json"); !strings.Contains(got, "late") || strings.Contains(got, "dead_letter") {
		t.Errorf("the retried message is %s", got)
	}
	b.Expect("", "dlq discard --all --queue PARKED --reason 2085", 1, "either")
	b.Expect("", "dlq discard --queue PARKED --reason 2085", 0, "1 message discarded")
	b.MustRun("no header", "put", deadLetters)
	b.Expect("", "dlq discard --no-header", 0, "1 message discarded")
	if left := b.Depth(deadLetters) + b.Depth("PARKED"); left != 0 {
		t.Errorf("%d are left", left)
	}
}

func TestRulesRunOnceFromTheTop(t *testing.T) {
	_, b := startWithDeadLetters(t)
	b.MustRun("no header", "put", deadLetters)
	b.Expect("ACTION(DISCARD)\nACTON(RETRY)", "dlq run - --once", 1, "line 2", "did you mean ACTION")
	const rules = "retryint(0)\r\n* Full queues get three tries.\r\nreason(mqrc_q_full) +\r\n\taction(retry) retry(3)\r\n" +
		"DESTQ(NO*) ACTION(IGNORE)\r\nACTION(FWD) FWDQ(PARKED) HEADER(NO)"
	b.Expect(rules, "dlq run - --once", 0, "1 message forwarded, 1 message ignored, 1 message left", "no dead-letter header")
	if got := b.MustRun("", "get", "PARKED"); got != "late\n" {
		t.Errorf("got %q", got)
	}
}

func TestTheNodesHandlerMovesEachLetterOnceThroughCrashes(t *testing.T) {
	a, b := startWithDeadLetters(t)
	b.Stop()
	writeRules(t, b.Configure(`dead_letter_handler { rules = "dlq.rules" }`), "DESTQ(MANY) ACTION(FWD) FWDQ(PARKED) HEADER(NO)")
	all := numbered(3000)
	for part := range slices.Chunk(all, 1000) {
		b.Start()
		a.MustRun(strings.Join(part, "\n"), "put", "MANY", "--qmgr=B")
		b.Kill()
	}
	b.Start().AwaitDepth("PARKED", len(all))
	if got := b.MustRun("", "get", "PARKED"); got != strings.Join(all, "\n")+"\n" || b.Depth(deadLetters) != 2 {
		t.Errorf("got %q", got)
	}
}

func TestRetriesOfOneLetterDoNotCountAgainstAnotherWithTheSameID(t *testing.T) {
	a, b := startPair(t, senderC+startC, receiverC+"\nDEF QL(NEW)")
	b.Background("dlq", "run", writeRules(t, t.TempDir(), "RETRYINT(0)\nACTION(FWD) FWDQ(Q)\nACTION(DISCARD)"))
	send := func(correlation byte) {
		duplicate := client.Message{Descriptor: client.Descriptor{MessageID: client.ID{1}, CorrelationID: client.ID{correlation}, PutTime: time.Unix(1e9, 0)}}
		if _, err := a.Client().Put(t.Context(), "NOPE", client.PutOptions{QMgr: "B"}, duplicate); err != nil {
			t.Fatal(err)
		}
	}
	send(1)
	b.AwaitDepth("Q", 1)
	b.MQSC("ALTER QMGR DEADQ(NEW)")
	send(2)
	b.AwaitDepth("Q", 2)
	send(2)
	b.AwaitLog("a dead letter stays")
	b.AwaitDepth("NEW", 1)
}

func TestALetterThatKeepsComingBackUsesUpItsTries(t *testing.T) {
	a, b := startPair(t, senderC+startC+"\nDEF CHL(BACK) CHLTYPE(RCVR)\nDEF QR(AWAY) RNAME(AWAY) RQMNAME(B)",
		receiverC+"\nDEF QL(A) USAGE(XMITQ)\nDEF CHL(BACK) CHLTYPE(SDR) XMITQ(A) CONNAME('@A')\nSTA CHL(BACK)\nDEF QR(AWAY) RNAME(AWAY) RQMNAME(A)")
	a.Background("dlq", "run", writeRules(t, t.TempDir(), "RETRYINT(0)\nACTION(RETRY) RETRY(99)"))
	interrupt := b.Background("dlq", "run", writeRules(t, t.TempDir(), "RETRYINT(0)\nACTION(RETRY) RETRY(3)\nACTION(FWD) FWDQ(Q)"))
	a.MustRun("round and round", "put", "AWAY")
	b.AwaitDepth("Q", 1)
	if output, code := interrupt(); code != 0 {
		t.Errorf("the handler ended with %d:\n%s", code, output)
	}
}
