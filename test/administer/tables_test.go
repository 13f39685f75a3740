//go:build administer

package administer

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

// awaitTable waits until a command ends with the code, and its lines begin with the rows' words. A word _ matches any.
func awaitTable(t *testing.T, n *ferrytest.Node, command string, code int, rows ...string) {
	t.Helper()
	matches := func(line, row string) bool {
		got, want := strings.Fields(line), strings.Fields(row)
		return len(got) >= len(want) && slices.EqualFunc(got[:len(want)], want, func(g, w string) bool { return g == w || w == "_" })
	}
	testwait.UntilSlowly(t, func() error {
		output, got := n.Run("", strings.Fields(command)...)
		if got != code || !slices.EqualFunc(strings.Split(strings.TrimSpace(output), "\n"), rows, matches) {
			return fmt.Errorf("ferry %s ends with %d, and prints\n%s\nwant %d, and\n%s", command, got, output, code, strings.Join(rows, "\n"))
		}
		return nil
	})
}

func TestTablesOfQueuesAndChannels(t *testing.T) {
	t.Parallel()
	n := ferrytest.NewNode(t, "QM1").Start()
	awaitTable(t, n, "queues", 0, "Found no queues on this queue manager.")
	awaitTable(t, n, "members", 0, "The queue manager is in no cluster.")
	n.MQSC(`DEFINE QLOCAL(A) MAXDEPTH(999999999) GET(DISABLED)
		DEFINE QLOCAL(HQ) USAGE(XMITQ)
		DEFINE QALIAS(B) TARGET(A)
		DEFINE QREMOTE(R) RNAME(X) RQMNAME(HQ)
		DEFINE CHANNEL(TO.HQ) CHLTYPE(SDR) CONNAME('127.0.0.1(1)') XMITQ(HQ)`)
	n.MustRun("1\n", "put", "A")
	n.MustRun("1\n2\n", "put", "R")
	n.MustRun("1\n2\n3\n", "put", ferrytest.DeadLetterQueue)

	awaitTable(t, n, "queues", 0,
		"QUEUE TYPE DEPTH MAXDEPTH OLDEST CONSUMERS PRODUCERS CLUSTER NOTES",
		"A local 1 999999999 _ 0 0 - gets inhibited",
		"B alias - - - - - - to A",
		"HQ local 2 _ _ 0 0 - transmission queue",
		"R remote - - - - - - to X at HQ",
		ferrytest.DeadLetterQueue+" local 3")
	awaitTable(t, n, "queues --sort depth --where depth>0", 0, "QUEUE", ferrytest.DeadLetterQueue, "HQ", "A")
	awaitTable(t, n, "queues SYSTEM.DEFAULT.LOCAL*", 0, "QUEUE", "SYSTEM.DEFAULT.LOCAL.QUEUE")
	awaitTable(t, n, "queues H* --member *", 0, "QUEUE MEMBER", "HQ QM1 local 2")
	awaitTable(t, n, "channels TO*", 0, "CHANNEL TYPE STATE INSTANCES MESSAGES WAITING PARTNER", "TO.HQ SDR INACTIVE 0 0 2 127.0.0.1(1)")
	n.Expect("", "queues --system", 0, "SYSTEM.DEFAULT.LOCAL.QUEUE")
	n.Expect("", "queues --where dept>0", 1, "dept")
	n.Expect("", "queues A B", 1, "quotes")

	var q client.Queue
	must(t, json.Unmarshal([]byte(n.MustRun("", "queues", "A", "--json")), &q))
	if q.Name != "A" || q.Status.Depth != 1 || q.Attributes["max_message_length"] == nil {
		t.Errorf("the JSON gives %+v", q)
	}
}

func TestEveryMemberIsAskedThroughAPartialRepository(t *testing.T) {
	t.Parallel()
	nodes := ferrytest.StartCluster(t, 3, 1, "")
	full, other, asker := nodes[0], nodes[1], nodes[2]
	asker.Expect("DEFINE QLOCAL(Q)\nDISPLAY QLOCAL(Q)\n", "mqsc --member *", 0, "== "+full.Name+" ==", "== "+other.Name+" ==", "== "+asker.Name+" ==")
	other.MustRun("1\n2\n", "put", "Q")
	awaitTable(t, asker, "queues --member *", 0, "QUEUE MEMBER", "Q "+full.Name+" local 0", "Q "+other.Name+" local 2", "Q "+asker.Name+" local 0")

	if output := asker.MustRun("PING QMGR\n", "mqsc", "/dev/stdin", "--member", "*"); strings.Count(output, "AMQ8415I") != len(nodes) {
		t.Errorf("a script from a pipe has not run at every member:\n%s", output)
	}

	other.MQSC("DEFINE QLOCAL(ONE)")
	asker.Expect("DISPLAY QLOCAL(ONE)\n", "mqsc --member *", 10, "QUEUE(ONE)")
	var named []string
	for line := range strings.Lines(asker.MustRun("", "status", "--member", "*", "--json")) {
		var answer struct {
			Member string
			Result client.Status
		}
		must(t, json.Unmarshal([]byte(line), &answer))
		named = append(named, answer.Member, answer.Result.Name)
	}
	if want := []string{full.Name, full.Name, other.Name, other.Name, asker.Name, asker.Name}; !slices.Equal(named, want) {
		t.Errorf("the answers are from %v, want %v", named, want)
	}

	if found, _ := asker.Run("", "doctor", "--member", "*"); strings.Count(found, "Examined") != 1 {
		t.Errorf("the doctor says\n%s", found)
	}

	other.MustRun("", "suspend")
	awaitTable(t, asker, "members", 0, "MEMBER CLUSTER REPOSITORY STATE ADDRESS",
		full.Name+" _ full up "+full.Address(), other.Name+" _ partial up, suspended", asker.Name+" _ partial up")

	other.Stop()
	awaitTable(t, asker, "queues Q --member *", 1, "ferry queues: "+other.Name+":", "QUEUE", "Q "+full.Name, "Q "+asker.Name)
	asker.Expect("", "status --member *", 1, "Queue manager "+full.Name, other.Name+" must be running", "Queue manager "+asker.Name)
	other.Expect("PING QMGR\n", "mqsc --member *", 20, "no queue manager answers")
	other.Expect("PING QMGR\n", "mqsc --check --member *", 0, "1 honoured")
	full.Stop()
	asker.Expect("", "members", 1, "no full repository")
}
