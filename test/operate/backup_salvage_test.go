package operate

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

// Each unit of work moves a message between two queues, so at any moment each message is on exactly one.
func TestABackupUnderLoadIsOfOneMoment(t *testing.T) {
	t.Parallel()
	const messages = 100
	n := ferrytest.StartCluster(t, 1, 1, "")[0]
	n.MQSC("DEF QL(A) CLUSTER(C)\nDEF QL(B)")
	var lines strings.Builder
	for i := range messages {
		fmt.Fprintln(&lines, i, strings.Repeat("x", 30_000))
	}
	n.MustRun(lines.String(), "put", "A")
	var moved atomic.Int64
	var stop atomic.Bool
	var moving sync.WaitGroup
	for _, way := range [][2]string{{"A", "B"}, {"B", "A"}} {
		moving.Go(func() {
			for c := n.Client(); !stop.Load(); moved.Add(1) {
				if err := move(t, c, way[0], way[1]); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	file := filepath.Join(t.TempDir(), "qm1.tar.gz")
	testwait.Until(t, func() error {
		n.MustRun("", "backup", file)
		if moved.Load() < messages {
			return fmt.Errorf("only %d moves", moved.Load())
		}
		return nil
	})
	stop.Store(true)
	moving.Wait()
	n.Expect("", "journal verify "+n.Dir, 1, "in use")
	n.Stop()

	n.Expect("", "restore "+file+" "+n.Dir, 1, "not empty")
	must(t, os.RemoveAll(n.Dir))
	whole, err := os.ReadFile(file)
	must(t, err)
	n.Expect(string(whole[:len(whole)-5]), "restore - "+n.Dir, 1, "cut short")
	n.Expect("", "restore "+file+" "+n.Dir, 0, "QM1 has 100 messages")
	seen := map[string]bool{}
	for line := range strings.Lines(n.Start().MustRun("", "get", "A") + n.MustRun("", "get", "B")) {
		seen[strings.Fields(line)[0]] = true
	}
	if len(seen) != messages {
		t.Errorf("%d different messages came back", len(seen))
	}
	n.MQSC("DEF QL(LATER) CLUSTER(C)")
	n.AwaitMQSC("DIS QCLUSTER(*)", "QUEUE(A)", "QUEUE(LATER)")
}

func move(t *testing.T, c *client.Client, from, to string) error {
	unit, err := c.Begin(t.Context(), testwait.Timeout)
	if err != nil {
		return err
	}
	got, err := unit.Get(t.Context(), from, client.GetOptions{Max: 10})
	if len(got) > 0 {
		_, err = unit.Put(t.Context(), to, client.PutOptions{}, got...)
	}
	if err != nil {
		return err
	}
	return unit.Commit(t.Context())
}

func body(i int) string { return fmt.Sprintf("message-%03d-%s", i, strings.Repeat("x", 100)) }

// stoppedWithMessages marks the test as parallel, and returns a stopped node with 60 messages on Q. They were put in batches
// of ten, 30 before a checkpoint and 30 after it.
func stoppedWithMessages(t *testing.T) *ferrytest.Node {
	t.Parallel()
	n := ferrytest.NewNode(t, "QM1").Start()
	n.MQSC("DEF QL(Q)")
	put := func(from int) {
		for i := from; i < from+30; i += 10 {
			var batch []client.Message
			for k := range 10 {
				batch = append(batch, client.Text(body(i+k)))
			}
			_, err := n.Client().Put(t.Context(), "Q", client.PutOptions{}, batch...)
			must(t, err)
		}
	}
	put(0)
	n.Churn(func() bool {
		info, err := os.Stat(filepath.Join(n.Dir, "journal", "checkpoint"))
		return err == nil && info.Size() > 1000
	})
	put(30)
	n.Stop()
	return n
}

// damage flips a bit in the journal, shift bytes from the first occurrence of the text.
func damage(t *testing.T, dir, pattern, text string, shift int) (undo func()) {
	files, _ := filepath.Glob(filepath.Join(dir, "journal", pattern))
	for _, path := range files {
		content, err := os.ReadFile(path)
		must(t, err)
		if at := bytes.Index(content, []byte(text)); at >= 0 {
			flip := func() {
				content[at+shift] ^= 0x10
				file, err := os.OpenFile(path, os.O_WRONLY, 0)
				must(t, err)
				defer file.Close()
				_, err = file.WriteAt(content[at+shift:][:1], int64(at+shift))
				must(t, err)
			}
			flip()
			return flip
		}
	}
	t.Fatalf("no file has %q", text)
	return nil
}

func TestSalvageLosesOnlyWhatIsDamaged(t *testing.T) {
	n := stoppedWithMessages(t)
	n.Expect("", "journal verify "+n.Dir, 0, "60 messages", "is intact")
	damage(t, n.Dir, "*.log", body(45), 20)
	n.Expect("", "serve --listen 127.0.0.1:0 --http 127.0.0.1:0 --data "+n.Dir, 1, "ferry journal salvage")
	n.Expect("", "journal verify "+n.Dir, 10, "59 messages", "message 46 of queue Q")
	damaged := n.Dir
	n.Dir += ".new"
	n.Expect("", "journal salvage "+damaged+" "+n.Dir, 10, "59 messages", "message 46 of queue Q")
	n.Expect("", "journal verify "+n.Dir, 0)
	var want strings.Builder
	for i := range 60 {
		if i != 45 {
			fmt.Fprintln(&want, body(i))
		}
	}
	n.Start().MustRun("after", "put", "Q")
	if got := n.MustRun("", "get", "Q"); got != want.String()+"after\n" {
		t.Errorf("got %s", got)
	}
}

func TestSalvageReportsTheLossFromAnyFlippedBitAndTheResultStarts(t *testing.T) {
	n, random := stoppedWithMessages(t), rand.New(rand.NewPCG(1, 2))
	info, err := os.Stat(filepath.Join(n.Dir, "journal", "checkpoint"))
	must(t, err)
	for round := range 24 {
		var undo func()
		if round%3 == 0 {
			undo = damage(t, n.Dir, "checkpoint", "FERRYJNL", random.IntN(int(info.Size())))
		} else {
			undo = damage(t, n.Dir, "*.log", body(30+10*random.IntN(3)), random.IntN(700)-500)
		}
		dir := filepath.Join(t.TempDir(), strconv.Itoa(round))
		found, err := broker.Salvage(n.Dir, dir)
		must(t, err)
		total := 0
		for name, depth := range found.Queues {
			if name != "CHURN" {
				total += depth
			}
		}
		if total < 30 || total != 60 && found.Damage == nil {
			t.Errorf("round %d: %+v", round, found)
		}
		node, err := broker.Start(broker.Config{DataDir: dir, Listen: "127.0.0.1:0", HTTP: "127.0.0.1:0"})
		must(t, err)
		must(t, node.Close())
		undo()
	}
}
