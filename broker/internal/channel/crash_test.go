package channel

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ferrymq/ferry/broker/internal/qmgr/qmgrtest"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/storage/journal/vfs/fakefs"
)

// Each round puts a backlog, and then cuts the network at some write or sync of one end while the backlog moves.
// That end then loses power, or is killed, or only reconnects.
func TestMessagesArriveOnceAndInOrderWhateverCrashes(t *testing.T) {
	for seed, c := range []struct {
		sending, receiving string
	}{
		{"SDR CONNAME=B", "RCVR"},
		{"SDR CONNAME=B", "RCVR"},
		{"SDR CONNAME=B", "RCVR"},
		{"SDR CONNAME=B", "RCVR"},
		{"SDR CONNAME=B COMPMSG=LZ4FAST COMPHDR=SYSTEM", "RCVR COMPMSG=ANY COMPHDR=SYSTEM"},
		{"SDR CONNAME=B COMPMSG=ZLIBFAST", "RCVR COMPMSG=ANY"},
		{"SVR", "RQSTR CONNAME=A"},
		{"SVR COMPMSG=ZLIBFAST COMPHDR=SYSTEM", "RQSTR CONNAME=A COMPMSG=ANY COMPHDR=SYSTEM"},
	} {
		t.Run(fmt.Sprint("seed ", seed, " ", c.sending), func(t *testing.T) {
			onFakeTime(t, func(t *testing.T, n *network) {
				random := rand.New(rand.NewPCG(uint64(seed), 0))
				a, b := n.ends(t, fmt.Sprint(c.sending, " BATCHSZ=", 1+seed*2), c.receiving)
				caller, broken := a, Retrying
				if strings.HasPrefix(c.sending, "SVR") {
					caller, broken = b, Inactive
				}
				must(t, caller.channels.Start("A.B"))
				a.await(Running)
				var want [3][]string
				total, doubtful := 0, 0
				for range 30 {
					a.network.cut()
					a.await(broken)
					caller.await(Retrying)
					var backlog []*message.Message
					for range 150 {
						total++
						p := random.IntN(len(want))
						body := fmt.Sprint(total, strings.Repeat("-", total%100))
						want[p] = append(want[p], body)
						backlog = append(backlog, text(body, qmgrtest.Priority(message.Priority(p))))
					}
					a.Put("Q@B", backlog...)

					victim := []*node{a, b}[random.IntN(2)]
					disk, fate := victim.FS, random.Uint64()
					crashed := crashAt(disk, n, 1+random.Int32N(4), fate)
					n.heal()
					_ = caller.channels.Start("A.B")
					after := <-crashed
					disk.SetHook(nil)
					if after != nil {
						victim.restartFrom(after)
					}
					doubtful += a.await(broken).InDoubt
				}
				a.network.heal()
				_ = caller.channels.Start("A.B")
				a.awaitDepth("B", 0)
				b.Holds("Q", strings.Join(append(append(want[2], want[1]...), want[0]...), " "))
				if doubtful == 0 {
					t.Fatal("no crash left a message in doubt, so settlement went untested")
				}
			})
		})
	}
}

// crashAt cuts the network at the disk's nth write or sync, and then gives what the crash leaves of the disk. It
// gives nil if fate says that the node only reconnects.
func crashAt(disk *fakefs.FS, n *network, nth int32, fate uint64) <-chan *fakefs.FS {
	var countdown atomic.Int32
	countdown.Store(nth)
	crashed := make(chan *fakefs.FS, 1)
	disk.SetHook(func(kind fakefs.Kind, _ string) error {
		if (kind == fakefs.Write || kind == fakefs.Sync) && countdown.Add(-1) == 0 {
			n.cut()
			crashed <- []*fakefs.FS{nil, disk.AfterKill(), disk.AfterPowerLoss(fate), disk.AfterPowerLoss(0)}[fate%4]
		}
		return nil
	})
	return crashed
}
