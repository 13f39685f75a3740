//go:build administer

package administer

import (
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

// transferRecords reads a saved file without its header, and without what depends on where a message is stored.
func transferRecords(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	_, records, _ := strings.Cut(string(content), "\n")
	return regexp.MustCompile(`,"(stored_id|check)":"\w+"`).ReplaceAllString(records, "")
}

func TestSaveLoadAndMoveCommands(t *testing.T) {
	t.Parallel()
	n, dir := ferrytest.NewNode(t, "QM1").Start(), t.TempDir()
	first, second := filepath.Join(dir, "first"), filepath.Join(dir, "second")
	n.MQSC("DEF QL(A)\nDEF QL(B)\nDEF QL(C) MAXDEPTH(2)")
	n.MustRun(`{"message_id":"mine","put_time":"noon"}`+"\n", "put", "A", "-p", "region=north")
	sender, err := n.AMQPSession().NewSender(testwait.Context(t), "A", nil)
	must(t, err)
	for _, m := range []*amqp.Message{{Data: [][]byte{{0, 255}, {1}}}, {Value: map[string]any{"k": int8(1)}}, {Value: "text"}} {
		m.Header, m.Annotations, m.Footer = &amqp.MessageHeader{Durable: true, TTL: time.Hour}, amqp.Annotations{"x-opt-a": "b"}, amqp.Annotations{"sum": int32(3)}
		m.Properties = &amqp.MessageProperties{MessageID: uint64(7), CorrelationID: amqp.UUID{1}, Subject: new("subject"), GroupID: new("group"), UserID: []byte{0xff}}
		m.ApplicationProperties = map[string]any{"z": uint16(1), "a": []byte{2}, "when": time.UnixMilli(5)}
		must(t, sender.Send(testwait.Context(t), m, nil))
	}

	n.Expect("", "save A "+first, 0, "Saved 4 messages from A")
	if info, err := os.Stat(first); err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Error(info, err)
	}
	n.Expect("", "save B "+first, 1, "exists", "--replace")
	n.Expect("", "save NONE "+first+" --replace", 1, "2085")
	n.Expect("", "load B "+first, 0, "Loaded 4 messages to B.")
	n.Expect("", "load B "+first, 0, "Loaded 0 messages to B.", "4 messages that an earlier load", "--again")
	n.Expect("", "move B C", 1, "2053", "Moved 2 messages from B to C.", "Run the same command again")
	n.MQSC("ALTER QL(C) MAXDEPTH(9)")
	n.Expect("", "move B C --count 5", 0, "Moved 2 messages")
	n.Expect("", "save C "+second+" --json", 0, `"messages":4`)
	if before, after := transferRecords(t, first), transferRecords(t, second); before != after {
		t.Errorf("the records differ:\n%s\n%s", before, after)
	}
	if left, _ := os.ReadDir(dir); len(left) != 2 {
		t.Errorf("the directory has %v", left)
	}

	content, err := os.ReadFile(first)
	must(t, err)
	lines := strings.SplitAfter(string(content), "\n")
	n.Expect(strings.Join(lines[:4], ""), "load C -", 1, "line 5", "cut short", "Loaded 0 messages")
	n.Expect(lines[0]+lines[2]+lines[5], "load C -", 1, "line 3", "--edited")
	n.Expect(lines[0]+lines[2]+lines[5], "load C - --edited", 0, "Loaded 1 message")
	n.Expect("", "move A B --selector=", 1, "--selector is empty")
	n.Expect("", "move A B --count 0", 1, "above 0")

	listing := n.MustRun("", "browse", "A", "--json")
	n.Expect(listing, "put B --json", 1, "line 1", "ferry save", "--as-body")
	n.Expect(string(content), "put B", 1, "line 1", "ferry load")
	n.Expect(listing, "put B --as-body", 0, "Put 4 messages")
}

// The kill comes once a batch has been reported. Whether the rest is then under way or done, the repeat must complete it.
func TestTransfersSurviveAFailover(t *testing.T) {
	t.Parallel()
	const count = 12_000
	group, file := ferrytest.NewGroup(t, "QM1", 3).Configure("").Start(), filepath.Join(t.TempDir(), "file")
	active := group.Nodes[group.AwaitHealthy()]
	active.MQSC("DEF QL(A) MAXDEPTH(99999)\nDEF QL(B) MAXDEPTH(99999)\nDEF QL(C) MAXDEPTH(99999)")
	active.MustRun(ferrytest.Numbered(0, count), "put", "A", "--url", group.URLs())
	active.MustRun("", "save", "A", file, "--url", group.URLs())
	content, err := os.ReadFile(file)
	must(t, err)
	interrupt := func(transfer func(progress func(client.Transfer)) (client.Transfer, error)) {
		victim := group.Nodes[group.AwaitHealthy()]
		killed := false
		result, err := transfer(func(client.Transfer) {
			if !killed {
				killed = true
				victim.Kill()
			}
		})
		if err != nil || !killed || result.Put+result.Earlier != count {
			t.Fatalf("%+v: %v", result, err)
		}
		victim.Start()
	}
	interrupt(func(progress func(client.Transfer)) (client.Transfer, error) {
		return group.Client().Load(testwait.Context(t), "B", strings.NewReader(string(content)), client.LoadOptions{Progress: progress})
	})
	interrupt(func(progress func(client.Transfer)) (client.Transfer, error) {
		return group.Client().Move(testwait.Context(t), "B", "C", client.MoveOptions{IdempotencyKey: "k", Progress: progress})
	})
	active = group.Nodes[group.AwaitHealthy()]
	active.Expect("", "save B - --url "+group.URLs(), 0, "Saved 0 messages")
	active.MustRun("", "save", "C", file+"2", "--url", group.URLs())
	if transferRecords(t, file) != transferRecords(t, file+"2") {
		t.Error("the messages have changed, or their number or order has")
	}
}

func TestTransfersInACluster(t *testing.T) {
	t.Parallel()
	nodes, file := ferrytest.StartCluster(t, 2, 1, ""), filepath.Join(t.TempDir(), "file")
	host, other := nodes[0], nodes[1]
	host.MQSC("DEF QL(WORK) CLUSTER(C)\nDEF QL(ASIDE)")
	other.MQSC("DEF QL(LOCAL)")
	other.Await("1\n", []string{"put", "WORK"}, "Put 1 message")
	host.AwaitDepth("WORK", 1)
	host.MustRun("2\n3\n", "put", "WORK")

	other.Expect("", "save WORK "+file, 1, "no instance on QM2", "--member")
	other.Expect("", "save WORK "+file+" --member QM1", 0, "Saved 3 messages")
	host.Expect("", "load WORK "+file, 0, "Loaded 3 messages")
	other.Expect("", "load WORK "+file, 1, "would double", "--member QM2")
	other.Expect("", "load WORK "+file+" --member QM1", 1, "own HTTP address")
	other.Expect("", "load LOCAL "+file, 0, "Loaded 3 messages")

	host.Expect("", "move WORK WORK", 1, "leads back")
	host.MQSC("CLEAR QL(WORK)")
	host.Expect("", "load WORK "+file, 0, "Loaded 3 messages")
	host.Expect("", "load WORK "+file+" --again more", 0, "Loaded 3 messages")
	host.Expect("", "move WORK ASIDE --count 2 --idempotency-key k", 0, "Moved 2 messages")
	other.Expect("", "move WORK ASIDE --count 2 --member QM1 --idempotency-key k", 0, "Moved 2 messages", "an earlier try")
	other.Expect("", "move LOCAL WORK", 0, "Moved 3 messages")
	host.AwaitDepth("WORK", 7)
	if got := host.MustRun("", "browse", "WORK"); got != "3\n1\n2\n3\n1\n2\n3\n" {
		t.Error(got)
	}
}
