package channel

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr/qmgrtest"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/storage/journal/vfs/fakefs"
	"github.com/ferrymq/ferry/test/testwait"
)

// numbered returns count messages that are numbered from zero, and their bodies as Holds takes them.
func numbered(count int) (messages []*message.Message, bodies string) {
	var texts []string
	for i := range count {
		messages, texts = append(messages, text(fmt.Sprint(i))), append(texts, fmt.Sprint(i))
	}
	return messages, strings.Join(texts, " ")
}

func moved(m *message.Message) { m.Moves = 1 }

// forward puts a message as the queue manager does, which may have moved it.
func (n *node) forward(queue string, m *message.Message) {
	n.FillDescriptor(&m.Descriptor)
	unit := n.BeginUnlimited()
	must(n.TB, unit.Forward(n.TB.Context(), route.Request{Address: route.Address{Queue: queue, QMgr: "B"}}, m))
	must(n.TB, unit.Commit())
}

func (n *node) awaitBacklog(want int) {
	n.TB.Helper()
	testwait.Until(n.TB, func() error {
		if got := n.channels.Backlog("B"); got != want {
			return fmt.Errorf("%d messages wait for the channel, want %d: %+v", got, want, n.status())
		}
		return nil
	})
}

func TestATargetWithoutRoomHoldsBackOnlyItsOwnMessages(t *testing.T) {
	for _, c := range []struct{ sending, receiving, blocked, cause string }{
		{"SDR CONNAME=B", "RCVR", "MAXDEPTH=0", "MAXDEPTH"},
		{"SDR CONNAME=B", "RCVR", "PUT=DISABLED", "PUT(ENABLED)"},
		{"SVR", "RQSTR CONNAME=A", "MAXDEPTH=0", "MAXDEPTH"},
	} {
		t.Run(c.sending+" "+c.blocked, func(t *testing.T) {
			onFakeTime(t, func(t *testing.T, n *network) {
				a, b := n.ends(t, c.sending+" BATCHSZ=5", c.receiving+" MRRTY=999999")
				b.Set("QLOCAL SLOW " + c.blocked)
				messages, bodies := numbered(3000)
				a.Put("SLOW@B", messages...)
				a.Put("Q@B", text("passes"))
				must(t, map[bool]*node{true: b, false: a}[c.sending == "SVR"].channels.Start("A.B"))
				b.awaitDepth("Q", 1)
				a.awaitDepth("B", 0)
				for _, end := range []*node{a, b} {
					end.awaitError("for SLOW@B: ")
					end.awaitError(c.cause)
				}
				if there := b.waitingDepth(); there > 5*window || a.status().XmitQDepth != len(messages)-there {
					t.Fatalf("%d messages wait at the receiver, and the sender has %+v", there, a.status())
				}

				b.Set("QLOCAL SLOW MAXDEPTH=9999 PUT=ENABLED")
				b.awaitDepth("SLOW", len(messages))
				b.Holds("SLOW", bodies)
				time.Sleep(time.Minute)
				if status := a.status(); status.LastError != "" || !a.channels.heldBack.Empty() || !b.channels.waiting.Empty() {
					t.Fatalf("something still waits: %+v", status)
				}
			})
		})
	}
}

func TestOnlyTheProducersOfAHeldTargetAreStopped(t *testing.T) {
	onFakeTime(t, func(t *testing.T, n *network) {
		a, b := n.pair(t, "", "MRRTY=999999")
		a.Set("QLOCAL B USAGE=XMITQ MAXDEPTH=10")
		b.Set("QLOCAL SLOW MAXDEPTH=0")
		for i := range 11 { // The first waits at the receiver.
			a.Put("SLOW@B", text(fmt.Sprint(i)))
			a.awaitDepth("B", 0)
		}
		n.cut()
		a.restartFrom(a.FS.AfterPowerLoss(0))
		unit := a.Begin()
		defer unit.Backout()
		wantRefusal(t, unit.PutTo(t.Context(), route.Address{Queue: "SLOW", QMgr: "B"}, text("more")), reason.QueueFull, "until SLOW@B has room")
		others, _ := numbered(9)
		a.Put("Q@B", others...)
		n.heal()
		b.awaitDepth("Q", len(others))
	})
}

func TestHeldMessagesKeepTheirPriority(t *testing.T) {
	onFakeTime(t, func(t *testing.T, n *network) {
		a, b := n.pair(t, "", "MRRTY=999999")
		b.Set("QLOCAL Q MAXDEPTH=0 MSGDLVSQ=FIFO")
		for _, m := range []*message.Message{text("first"), text("low"), text("high", qmgrtest.Priority(9))} {
			a.Put("Q@B", m)
			a.awaitDepth("B", 0)
		}
		b.Set("QLOCAL Q MAXDEPTH=9 MSGDLVSQ=FIFO")
		b.awaitDepth("Q", 3)
		b.Holds("Q", "first high low")
	})
}

func TestHeldMessagesWithNowhereToGoBecomeDeadLettersInTurn(t *testing.T) {
	onFakeTime(t, func(t *testing.T, n *network) {
		a, b := n.pair(t, "BATCHSZ=1 DISCINT=1", "MRRTY=2 MRTMR=1000")
		b.Set("QLOCAL Q MAXDEPTH=0")
		messages, bodies := numbered(12)
		a.Put("Q@B", messages...)
		time.Sleep(3 * time.Second)
		b.Holds(deadLetters, "0")
		time.Sleep(time.Minute)
		b.Holds(deadLetters, bodies)
		a.await(Inactive)
	})
}

func TestAMovedMessageNeverBecomesADeadLetter(t *testing.T) {
	for _, c := range []struct{ sending, before, cause string }{
		{"", "QLOCAL LATE MAXDEPTH=0", "is full"},
		{"", "QLOCAL LATE MAXMSGL=1", "MAXMSGL"},
		{"", "QLOCAL OTHER", "has no queue"},
		{"MAXMSGL=2", "QLOCAL LATE", "carries at most 2"},
	} {
		t.Run(c.cause, func(t *testing.T) {
			onFakeTime(t, func(t *testing.T, n *network) {
				a, b := n.pair(t, c.sending, "MRRTY=0")
				b.Set(c.before)
				a.forward("LATE", text("moved", moved))
				a.Put("Q@B", text("x"))
				b.awaitDepth("Q", 1)
				time.Sleep(time.Minute)
				if errs := a.status().LastError + b.status().LastError; !strings.Contains(errs, c.cause) {
					t.Fatalf("the ends say %q", errs)
				}
				b.Set("QLOCAL LATE MAXDEPTH=9 MAXMSGL=99")
				a.Set("SDR A.B XMITQ=B CONNAME=B MAXMSGL=99")
				n.cut()
				n.heal()
				b.awaitDepth("LATE", 1)
				a.Holds(deadLetters, "")
				b.Holds(deadLetters, "")
			})
		})
	}
}

// consume gets the first message of a queue.
func (n *node) consume(name string) {
	n.TB.Helper()
	in, unit := n.Input(name), n.Begin()
	defer in.Close()
	must(n.TB, errors.Join(unit.Consume(n.Take(in, queue.Want{})[0]), unit.Commit()))
}

func TestOnlyTheMessagesBehindOneThatIsTooLongWaitAndOnlyWhileItIsThere(t *testing.T) {
	onFakeTime(t, func(t *testing.T, n *network) {
		a, b := n.ends(t, "SDR CONNAME=B MAXMSGL=2", "RCVR")
		a.Put("Q@B", text("1"))
		a.forward("Q", text("moved", moved))
		a.Put("Q@B", text("2"))
		must(t, a.channels.Start("A.B"))
		time.Sleep(time.Minute + time.Millisecond) // The sender is then between two looks at the message.
		b.Holds("Q", "1")
		a.consume(a.channels.heldBack.From("B")[0].Queue)
		b.awaitDepth("Q", 2)
		b.Holds("Q", "1 2")
	})
}

func TestANewConnectionAddsNothingToWhatWaitsAtTheReceiver(t *testing.T) {
	onFakeTime(t, func(t *testing.T, n *network) {
		a, b := n.pair(t, "BATCHSZ=1", "MRRTY=999999")
		b.Set("QLOCAL Q MAXDEPTH=0")
		messages, _ := numbered(100)
		a.Put("Q@B", messages...)
		time.Sleep(time.Minute)
		before := b.waitingDepth()
		for range 5 {
			n.cut()
			n.heal()
			time.Sleep(time.Minute)
			a.await(Running)
		}
		if now := b.waitingDepth(); now != before {
			t.Fatalf("%d messages wait at the receiver, and %d did at first", now, before)
		}
	})
}

func TestATransmissionQueueStaysWhileItsMessagesAreHeldBack(t *testing.T) {
	onFakeTime(t, func(t *testing.T, n *network) {
		a, b := n.pair(t, "", "MRRTY=999999")
		b.Set("QLOCAL Q MAXDEPTH=0")
		for range 2 { // The first waits at the receiver.
			a.Put("Q@B", text("x"))
			a.awaitDepth("B", 0)
		}
		must(t, a.channels.Stop(t.Context(), "A.B", StopOptions{}))
		wantRefusal(t, a.channels.CheckDeleteXmitQ("B"), reason.QueueNotEmpty, "1 message for Q@B held back")
		wantRefusal(t, a.Catalog.Define(object.New(object.QLocal, "B")), reason.QueueNotEmpty, "CLEAR QLOCAL('SYSTEM.WAITING.")
		a.consume(a.channels.heldBack.From("B")[0].Queue)
		must(t, a.channels.CheckDeleteXmitQ("B"))
	})
}

func TestAGatewayMakesNoDeadLettersWhileTheQueueBeyondItIsBeingConsumed(t *testing.T) {
	onFakeTime(t, func(t *testing.T, n *network) {
		a, b := n.pair(t, "", "")
		c := n.start(t, "C", fakefs.New())
		c.Set("QLOCAL Q MAXDEPTH=1", "RCVR B.C")
		b.Set("QLOCAL C USAGE=XMITQ MAXDEPTH=8", "SDR B.C XMITQ=C CONNAME=C", "QREMOTE FAR RNAME=Q RQMNAME=C")
		must(t, b.channels.Start("B.C"))
		messages, _ := numbered(50)
		a.Put("FAR@B", messages...)
		for i := range messages {
			time.Sleep(5 * time.Second)
			b.Holds(deadLetters, "")
			c.Holds("Q", fmt.Sprint(i))
			c.consume("Q")
		}
	})
}

func TestAPartnerWithoutFlowControlWaitsAsAWhole(t *testing.T) {
	for _, old := range []string{"A", "B"} {
		t.Run(old, func(t *testing.T) {
			onFakeTime(t, func(t *testing.T, n *network) {
				n.withoutFlow = old
				a, b := n.pair(t, "", "MRRTY=999999")
				b.Set("QLOCAL SLOW MAXDEPTH=0")
				a.Put("SLOW@B", text("1"))
				a.Put("Q@B", text("2"))
				time.Sleep(time.Minute)
				b.await(Paused)
				a.awaitDepth("B", 2)
				b.Set("QLOCAL SLOW MAXDEPTH=1")
				b.awaitDepth("Q", 1)
				b.Holds("SLOW", "1")
			})
		})
	}
}

// putInTurn commits count messages, numbered from first, for each of those queues on B, alternating between the queues.
func (n *node) putInTurn(first, count int, queues ...string) {
	unit := n.Begin()
	for i := range count {
		for _, queue := range queues {
			must(n.TB, unit.PutTo(n.TB.Context(), route.Address{Queue: queue, QMgr: "B"}, text(fmt.Sprint(first+i))))
		}
	}
	must(n.TB, unit.Commit())
}

// Each round puts a backlog for two targets, and gives one of them room for a part of it. So messages are held back, and are
// sent from the waiting queue, while one end crashes at some write or sync.
func TestHeldMessagesArriveOnceAndInOrderWhateverCrashes(t *testing.T) {
	for seed := range 4 {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			onFakeTime(t, func(t *testing.T, n *network) {
				random := rand.New(rand.NewPCG(uint64(seed), 0))
				a, b := n.pair(t, fmt.Sprint("BATCHSZ=", 1+seed), "MRRTY=999999")
				const rounds, each = 30, 60
				for round := range rounds {
					n.cut()
					a.await(Retrying)
					a.putInTurn(round*each, each, "SLOW", "Q")
					b.Set(fmt.Sprint("QLOCAL SLOW MAXDEPTH=", random.IntN((round+2)*each)))

					victim := []*node{a, b}[random.IntN(2)]
					disk := victim.FS
					crashed := crashAt(disk, n, 1+random.Int32N(int32(each/(1+seed))), random.Uint64())
					n.heal()
					_ = a.channels.Start("A.B")
					select {
					case after := <-crashed:
						disk.SetHook(nil)
						if after != nil {
							victim.restartFrom(after)
						}
					case <-time.After(time.Minute): // Everything that could move took fewer writes.
						disk.SetHook(nil)
					}
				}
				n.heal()
				b.Set("QLOCAL SLOW MAXDEPTH=99999")
				_ = a.channels.Start("A.B")
				a.awaitBacklog(0)
				_, bodies := numbered(rounds * each)
				for _, queue := range []string{"Q", "SLOW"} {
					b.awaitDepth(queue, rounds*each)
					b.Holds(queue, bodies)
				}
			})
		})
	}
}

func FuzzRefusal(f *testing.F) {
	f.Add([]byte(`{"queue":"Q","qmgr":"B","cause":"full\n","hold":true,"idleFor":5}`))
	f.Add([]byte(`{"queue":7}`))
	f.Fuzz(func(t *testing.T, payload []byte) {
		inbox := refusalInbox{current: make(map[target]heldTarget), interrupt: func() {}}
		err := inbox.add(payload)
		for _, said := range inbox.current {
			if err != nil || strings.ContainsAny(said.cause, "\n\x1b") {
				t.Fatal(errors.Join(err, errors.New(said.cause)))
			}
		}
	})
}
