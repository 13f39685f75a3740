package channel

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/storage/journal/vfs/fakefs"
	"github.com/ferrymq/ferry/test/testwait"
)

// silentDirectory is full repositories that never answer.
type silentDirectory struct{ route.NoClusters }

func (silentDirectory) QMgrs(ctx context.Context, _ string) ([]route.Candidate, error) {
	<-ctx.Done()
	return nil, reason.Errorf(reason.ClusterResolutionError, "nobody answers")
}

// farAlias lets B resolve the queue manager FAR to itself, which takes no directory.
const farAlias = "QREMOTE FAR RQMNAME=B"

func (n *node) waitingDepth() (depth int) {
	for _, status := range n.channels.waiting.Statuses() {
		depth += status.Depth
	}
	return depth
}

func (n *node) awaitWaiting(want int) {
	n.TB.Helper()
	testwait.Until(n.TB, func() error {
		if got := n.waitingDepth(); got != want {
			return fmt.Errorf("%d messages wait, want %d: %+v", got, want, n.status())
		}
		return nil
	})
}

// unanswered is a pair in which A sends all to B, and B cannot learn where other queue managers are.
func unanswered(t *testing.T, n *network, receiverAttributes string) (a, b *node) {
	a, b = n.pair(t, "", receiverAttributes)
	must(t, a.Catalog.Define(object.DefXmitQ.With(a.Catalog.QMgrDefinition(), "B")))
	b.UseDirectory(silentDirectory{})
	return a, b
}

func TestManyNamesThatNobodyAnswersForHoldBackNoMessage(t *testing.T) {
	onFakeTime(t, func(t *testing.T, n *network) {
		a, b := unanswered(t, n, "")
		const names = 300 // A wait for each would outlast the test's time limit.
		for i := range names {
			a.Put(fmt.Sprint("Q@FAR", i), text("waits"))
		}
		b.awaitWaiting(names)
		b.await(Paused)
		a.Put("Q@B", text("passes"))
		b.awaitDepth("Q", 1)
		if status := b.await(Running); !strings.Contains(status.LastError, "299 other targets") {
			t.Fatalf("got %+v", status)
		}
		b.Holds(deadLetters, "")
	})
}

func TestAFullWaitingQueuePausesTheChannel(t *testing.T) {
	onFakeTime(t, func(t *testing.T, n *network) {
		a, b := unanswered(t, n, "MRRTY=0")
		a.Put("Q@FAR", text("1"))
		b.awaitWaiting(1)
		must(t, b.Catalog.Alter(object.Queues, b.channels.waiting.Statuses()[0].Queue, func(def object.Definition) object.Definition { return object.MaxDepth.With(def, 1) }))
		a.Put("Q@FAR", text("2"), text("3"))
		b.awaitError("no waiting queue takes the message")
		b.Set(farAlias)
		b.awaitDepth("Q", 3)
		b.Holds("Q", "1 2 3")
	})
}

func TestAWaitingMessageStaysWhileItCanBecomeNoDeadLetter(t *testing.T) {
	onFakeTime(t, func(t *testing.T, n *network) {
		a, b := unanswered(t, n, "USEDLQ=NO")
		a.Put("LATE@FAR", text("1"), text("2"))
		b.awaitWaiting(2)
		b.Set(farAlias)
		b.awaitError("USEDLQ(NO)")
		b.Set("QLOCAL LATE")
		b.awaitDepth("LATE", 2)
		b.Holds("LATE", "1 2")
	})
}

// Each round lets a backlog wait, and more follow as the name resolves. B loses power at some write or sync of that.
func TestWaitingMessagesArriveOnceAndInOrderWhateverCrashes(t *testing.T) {
	onFakeTime(t, func(t *testing.T, n *network) {
		a, b := unanswered(t, n, "")
		random := rand.New(rand.NewPCG(1, 0))
		var want []string
		put := func(count int) {
			var messages []*message.Message
			for range count {
				want = append(want, fmt.Sprint(len(want)))
				messages = append(messages, text(want[len(want)-1]))
			}
			a.Put("Q@FAR", messages...)
		}
		for range 12 {
			b.UseDirectory(route.NoClusters{Err: reason.Errorf(reason.ClusterResolutionError, "nobody answers")})
			put(100)
			b.awaitWaiting(100)
			b.Set(farAlias)

			disk, fate := b.FS, random.Uint64()
			var countdown atomic.Int32
			countdown.Store(1 + random.Int32N(4))
			crashed := make(chan *fakefs.FS, 1)
			disk.SetHook(func(kind fakefs.Kind, _ string) error {
				if (kind == fakefs.Write || kind == fakefs.Sync) && countdown.Add(-1) == 0 {
					n.cut()
					crashed <- disk.AfterPowerLoss(fate)
				}
				return nil
			})
			put(100)
			b.restartFrom(testwait.Receive(t, crashed))
			n.heal()
			b.awaitDepth("Q", len(want))
			must(t, b.Catalog.Delete(object.Queues, "FAR", false))
		}
		b.Holds("Q", strings.Join(want, " "))
	})
}
