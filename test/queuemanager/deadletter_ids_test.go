package queuemanager

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/ferrytest"
)

var storedID = regexp.MustCompile(`stored id ([0-9a-f]{32})\n`)

func storedIDs(t *testing.T, n *ferrytest.Node, want int, args ...string) (ids []string) {
	t.Helper()
	list := n.MustRun("", append([]string{"dlq"}, args...)...)
	for _, match := range storedID.FindAllStringSubmatch(list, -1) {
		ids = append(ids, match[1])
	}
	if len(ids) != want {
		t.Fatalf("want %d stored ids in:\n%s", want, list)
	}
	return ids
}

func TestOneCopyOfAPublicationIsRetriedOrDiscardedAlone(t *testing.T) {
	t.Parallel()
	n := ferrytest.NewNode(t, "QM1").Start()
	n.MQSC("DEF TOPIC(T) TOPICSTR('t') PMSGDLV(ALLAVAIL)\nDEF QL(Q) MAXDEPTH(0)\n" +
		"DEF SUB(A) TOPICSTR('t') DEST(Q)\nDEF SUB(B) TOPICSTR('t') DEST(Q)\nDEF SUB(C) TOPICSTR('t') DEST(Q)\nDEF SUB(D) TOPICSTR('t') DEST(Q)")
	n.MustRun("news", "pub", "t")
	ids := storedIDs(t, n, 4)
	n.Kill()
	n.Start().MQSC("ALTER QL(Q) MAXDEPTH(9)")

	n.Expect("", "browse --json "+deadLetters, 0, `"stored_id":"`+ids[3])
	n.Expect("", "dlq --stored-id "+ids[2]+","+ids[1], 0, ids[1], ids[2], "Found 2")
	n.Expect("", "dlq discard --stored-id "+ids[1], 0, "1 message discarded")
	n.Expect("", "dlq discard --stored-id "+ids[1], 1, "may have left the queue")
	n.Expect("", "dlq retry --stored-id "+ids[2], 0, "1 message retried")
	n.Expect("", "dlq discard --reason 2053 --stored-id=", 1, "is empty")
	n.Expect("", "dlq discard --stored-id 12", 1, "32 hexadecimal digits")
	if left := storedIDs(t, n, 2); left[0] != ids[0] || left[1] != ids[3] || n.Depth("Q") != 1 {
		t.Errorf("of %v, %v are left", ids, left)
	}
	messageID := strings.Fields(n.MustRun("", "dlq"))[0]
	n.Expect("", "dlq retry --message-id "+messageID, 0, "2 messages retried")
}

func TestAStoredIDNeverNamesALaterMessage(t *testing.T) {
	t.Parallel()
	n := ferrytest.NewNode(t, "QM1").Start()
	n.MQSC("DEF QL(Q)")
	putDuplicate := func(persistence client.Persistence) string {
		duplicate := client.Message{Descriptor: client.Descriptor{MessageID: client.ID{1}, PutTime: time.Unix(1e9, 0), Persistence: persistence}}
		duplicate.DeadLetter = &client.DeadLetter{Reason: 2053, Queue: "FULL"}
		if _, err := n.Client().Put(t.Context(), "Q", client.PutOptions{}, duplicate); err != nil {
			t.Fatal(err)
		}
		return storedIDs(t, n, 1, "--queue=Q")[0]
	}
	earlier := []string{putDuplicate(client.NonPersistent)}
	for _, step := range []struct {
		empty func()
		next  client.Persistence
	}{
		{func() { n.Kill(); n.Start() }, client.NonPersistent},
		{func() { n.Kill(); n.Start() }, client.Persistent},
		{func() { n.MQSC("DELETE QL(Q) PURGE\nDEF QL(Q)") }, client.Persistent},
	} {
		step.empty()
		id := putDuplicate(step.next)
		n.Expect("", "dlq discard --queue=Q --stored-id "+strings.Join(earlier, ","), 1, "No message was found")
		earlier = append(earlier, id)
	}
}

func TestARuleThatCanMatchNothingDiscardsNothing(t *testing.T) {
	_, b := startWithDeadLetters(t)
	for pattern, cause := range map[string]string{"DESTQ('NOPE\u00a0')": `'\u00a0'`, "DESTQ('NOPE,Q')": "not a list"} {
		rules := pattern + " ACTION(IGNORE)\nACTION(DISCARD)"
		b.Expect(rules, "dlq check -", 1, "line 1", cause)
		b.Expect(rules, "dlq run - --once", 1, cause)
	}
	b.Expect("", "dlq --destination NOPE,Q", 1, "not a list")
	if left := b.Depth(deadLetters); left != 2 {
		t.Errorf("%d dead letters are left", left)
	}
}
