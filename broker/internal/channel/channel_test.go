package channel

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/qmgrtest"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/storage/journal/vfs/fakefs"
	"github.com/ferrymq/ferry/internal/transport/portmux"
	"github.com/ferrymq/ferry/test/testwait"
)

func TestAMessageCrossesWithItsDescriptor(t *testing.T) {
	a, b := pair(t, "", "")
	sent := text("x", func(m *message.Message) { m.ReplyToQueue, m.CorrelationID = "R", message.ID{7} })
	a.Put("Q@B", sent, text("y", volatile))
	a.Put("Q@B", text("z", volatile))
	b.awaitDepth("Q", 3)
	b.Holds("Q", "x y z")
	if got := b.Messages("Q")[0]; got.MessageID != sent.MessageID || got.ReplyToQMgr != "A" || got.CorrelationID != sent.CorrelationID || got.Transmission != nil {
		t.Fatalf("got %+v", got)
	}
	a.awaitDepth("B", 0)
}

func TestWhatCannotBeDeliveredBecomesADeadLetter(t *testing.T) {
	a, b := pair(t, "", "MAXMSGL=10 MRRTY=1 MRTMR=1")
	b.Set("QLOCAL FULL MAXDEPTH=0", "QLOCAL SMALL MAXMSGL=1", "QLOCAL OFF PUT=DISABLED")
	a.Set("QREMOTE FAR RNAME=Q RQMNAME=C XMITQ=B")
	for _, to := range []string{"NOPE@B", "FULL@B", "SMALL@B", "OFF@B", "FAR", "Q@B"} {
		a.Put(to, text("body"))
	}
	a.Put("Q@B", text("far too long for it"), text("last"))
	a.awaitDepth("B", 0)
	b.Holds("Q", "body last")
	b.awaitDepth(deadLetters, 5)
	var got []string
	for _, m := range slices.Concat(b.Messages(deadLetters), a.Messages(deadLetters)) {
		got = append(got, fmt.Sprintf("%s@%s %d", m.DeadLetter.Queue, m.DeadLetter.QMgr, m.DeadLetter.Reason))
	}
	slices.Sort(got)
	if want := []string{"FULL@B 2053", "NOPE@B 2085", "OFF@B 2051", "Q@B 2218", "Q@C 2087", "SMALL@B 2030"}; !slices.Equal(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func TestWithoutADeadLetterQueueTheChannelEndsAndLosesNothing(t *testing.T) {
	onFakeTime(t, func(t *testing.T, n *network) {
		a, b := n.pair(t, "", "")
		b.Set("QMGR B DEADQ=")
		unit := a.Begin()
		for i, to := range []string{"Q", "LATER", "Q"} {
			must(t, unit.PutBatch(t.Context(), qmgr.Batch{To: route.Address{Queue: to, QMgr: "B"},
				Messages: []*message.Message{text(fmt.Sprint(i))}}))
		}
		must(t, unit.Commit())
		if status := a.await(Retrying); !strings.Contains(status.LastError, "has no dead-letter queue") || status.InDoubt > 0 {
			t.Fatalf("got %+v", status)
		}
		b.Holds("Q", "0")
		b.Set("QLOCAL LATER")
		a.awaitDepth("B", 0)
		b.Holds("Q", "0 2")
		b.Holds("LATER", "1")
	})
}

func TestABatchLargerThanItsQueueFlowsAsTheQueueDrains(t *testing.T) {
	onFakeTime(t, func(t *testing.T, n *network) {
		n.withoutFlow = "A"
		a, b := n.pair(t, "", "MRRTY=999999")
		b.Set("QLOCAL Q MAXDEPTH=3")
		var sent []*message.Message
		for i := range 40 {
			sent = append(sent, text(fmt.Sprint(i)))
		}
		a.Put("Q@B", sent...)
		in := b.Input("Q")
		for i := range sent {
			if i == 10 {
				// The receiver has committed part of a batch, and the sender must not send that part again.
				b.await(Paused)
				a.network.cut()
				a.await(Retrying)
				a.restartFrom(a.FS.AfterPowerLoss(0))
				a.network.heal()
			}
			got := b.Take(in, queue.Want{Wait: testwait.Timeout})
			if len(got) == 0 || qmgrtest.Body(got[0].Message) != fmt.Sprint(i) {
				t.Fatalf("message %d is %+v", i, got)
			}
			unit := b.Begin()
			must(t, errors.Join(unit.Consume(got[0]), unit.Commit()))
		}
		a.awaitDepth("B", 0)
		b.Holds("Q", "")
		b.Holds(deadLetters, "")
	})
}

func TestARoutingLoopEndsOnTheDeadLetterQueue(t *testing.T) {
	onFakeTime(t, func(t *testing.T, n *network) {
		a, b := n.pair(t, "", "")
		a.Set("RCVR B.A", "QREMOTE C RQMNAME=C XMITQ=B")
		b.Set("QLOCAL A USAGE=XMITQ", "SDR B.A XMITQ=A CONNAME=A", "QREMOTE C RQMNAME=C XMITQ=A")
		must(t, b.channels.Start("B.A"))
		a.Put("Q@C", text("lost"))
		b.awaitDepth(deadLetters, 1)
		if cause := b.Messages(deadLetters)[0].DeadLetter.Cause; !strings.Contains(cause, "loop") {
			t.Fatal(cause)
		}
	})
}

func TestStartAndStopLastAcrossRestarts(t *testing.T) {
	onFakeTime(t, func(t *testing.T, n *network) {
		a, b := n.pair(t, "", "")
		a.restartFrom(a.FS.AfterPowerLoss(0))
		a.await(Running)
		must(t, a.channels.Stop(t.Context(), "A.B", StopOptions{}))
		a.restartFrom(a.FS.AfterPowerLoss(0))
		a.await(Stopped)

		must(t, b.channels.Stop(t.Context(), "A.B", StopOptions{}))
		b.restartFrom(b.FS.AfterPowerLoss(0))
		a.Put("Q@B", text("x"))
		must(t, a.channels.Start("A.B"))
		if status := a.await(Retrying); !strings.Contains(status.LastError, "is stopped on B") {
			t.Fatalf("got %+v", status)
		}
		must(t, b.channels.Start("A.B"))
		b.awaitDepth("Q", 1)
	})
}

func TestAWrongNameOrAddressIsExplained(t *testing.T) {
	a, b := pair(t, "", "")
	for definition, want := range map[string]string{
		"SDR A.BB XMITQ=X CONNAME=B":   "did you mean A.B?",
		"SDR SELF XMITQ=X CONNAME=A":   "channel SELF is a SDR, and this sender needs a RCVR",
		"SDR AWAY XMITQ=X CONNAME=C":   "the network is down",
		"SDR NOXQ XMITQ=NO CONNAME=B":  "DEFINE QLOCAL('NO') USAGE(XMITQ)",
		"SDR TWICE XMITQ=B CONNAME=B":  "exclusive",
		"SDR PLAIN XMITQ=QL CONNAME=B": "is not a local queue with USAGE(XMITQ)",
	} {
		name := strings.Fields(definition)[1]
		a.Set("QLOCAL X USAGE=XMITQ", "QLOCAL QL", definition)
		must(t, a.channels.Start(name))
		testwait.Until(t, func() error {
			if status := a.channels.sender(name).status.read(); !strings.Contains(status.LastError, want) {
				return fmt.Errorf("got %+v, want %q", status, want)
			}
			return nil
		})
		must(t, a.channels.Stop(t.Context(), name, StopOptions{}))
	}
	b.await(Running)
}

func TestARestoredEndStopsTheChannelUntilItIsReset(t *testing.T) {
	for restored, gap := range map[string]string{"A": "has messages 2 to 3", "B": "once confirmed messages 2 to 3"} {
		t.Run(restored, func(t *testing.T) {
			a, b := pair(t, "", "")
			end := map[string]*node{"A": a, "B": b}[restored]
			a.Put("Q@B", text("1"))
			a.awaitDepth("B", 0)
			backup := end.FS.AfterKill()
			a.Put("Q@B", text("2"), text("3"))
			a.awaitDepth("B", 0)
			end.restartFrom(backup)
			a.Put("Q@B", text("new"))
			if status := a.await(Stopped); !strings.Contains(status.LastError, gap) {
				t.Fatalf("got %+v", status)
			}
			must(t, a.channels.Reset("A.B", 1))
			a.awaitDepth("B", 0)
			b.Holds("Q", map[string]string{"A": "1 2 3 new", "B": "1 new"}[restored])
		})
	}
}

func TestDoubtWithAPartnerThatWasReplacedBlocksNothing(t *testing.T) {
	for commit, want := range map[bool]string{true: "next", false: "next doubtful"} {
		t.Run(fmt.Sprint("commit ", commit), func(t *testing.T) {
			a, b := pair(t, "", "")
			leaveInDoubt(a, b, "doubtful")
			if err := a.channels.CheckDelete("A.B"); !errors.Is(err, reason.ChannelInDoubt) {
				t.Fatalf("got %v", err)
			}
			b.restartFrom(fakefs.New())
			b.Set("QLOCAL Q", "RCVR A.B")
			a.restartFrom(a.FS.AfterPowerLoss(0))
			a.network.heal()
			a.Put("Q@B", text("next"))
			b.awaitDepth("Q", 1)
			if status := a.await(Running); status.InDoubt != 1 {
				t.Fatalf("got %+v", status)
			}
			must(t, a.channels.Resolve("A.B", commit))
			a.awaitDepth("B", 0)
			b.Holds("Q", want)
		})
	}
}

func TestAPartnerThatReturnsAfterResolveCarriesOn(t *testing.T) {
	onFakeTime(t, func(t *testing.T, n *network) {
		a, b := n.pair(t, "", "")
		leaveInDoubt(a, b, "doubtful")
		must(t, a.channels.Resolve("A.B", true))
		a.restartFrom(a.FS.AfterPowerLoss(0))
		a.network.heal()
		a.Put("Q@B", text("next"))
		a.awaitDepth("B", 0)
		b.Holds("Q", "doubtful next")
	})
}

func TestSilenceEndsAConnectionAndHeartbeatsKeepOne(t *testing.T) {
	onFakeTime(t, func(t *testing.T, n *network) {
		a, b := n.pair(t, "HBINT=2 SHORTRTY=0", "HBINT=2") // A quick retry would replace the error.
		started := a.status().Started
		testwait.Until(t, func() error {
			if time.Since(started) < 5*time.Second {
				return errors.New("the connection has not outlived its limit of silence")
			}
			return nil
		})
		if a.status().Started != started || b.status().State != Running {
			t.Fatalf("an idle connection ended: %+v", a.status())
		}
		a.network.set(func() { a.network.dropReplies = true })
		if status := a.await(Retrying); !strings.Contains(status.LastError, "silent") {
			t.Fatalf("got %+v", status)
		}
	})
}

func TestAnIdleChannelDisconnectsAndReturnsForAMessage(t *testing.T) {
	onFakeTime(t, func(t *testing.T, n *network) {
		a, b := n.pair(t, "DISCINT=1", "")
		a.await(Inactive)
		b.await(Inactive)
		a.Put("Q@B", text("x"))
		b.awaitDepth("Q", 1)
	})
}

func TestAFailureAtTheSendingEndUsesUpTheRetries(t *testing.T) {
	for cause, definitions := range map[string][]string{
		"2016":                 {"QLOCAL B GET=DISABLED"},
		"USEDLQ(NO)":           {"SDR A.B USEDLQ=NO"},
		"is not a local queue": {"QREMOTE FAR RNAME=Q RQMNAME=B", "QMGR A DEADQ=FAR"},
	} {
		t.Run(cause, func(t *testing.T) {
			a, _ := pair(t, "MAXMSGL=5 SHORTRTY=1 SHORTTMR=0 LONGRTY=0", "")
			must(t, a.channels.Stop(t.Context(), "A.B", StopOptions{}))
			a.Set(definitions...)
			must(t, a.channels.Start("A.B"))
			a.Put("Q@B", text("far too long for it"))
			testwait.Until(t, func() error {
				if status := a.status(); status.State != Stopped || !strings.Contains(status.LastError, cause) || status.XmitQDepth != 1 {
					return fmt.Errorf("got %+v", status)
				}
				return nil
			})
		})
	}
}

func TestABatchClosesBeforeThePartnerGivesUp(t *testing.T) {
	onFakeTime(t, func(t *testing.T, n *network) {
		a, b := n.pair(t, "HBINT=1 BATCHINT=999999", "HBINT=1")
		a.Put("Q@B", text("x"))
		b.awaitDepth("Q", 1)
	})
}

func TestAnInactiveChannelStillSettlesItsDoubt(t *testing.T) {
	onFakeTime(t, func(t *testing.T, n *network) {
		a, b := n.pair(t, "", "")
		leaveInDoubt(a, b, "x")
		sender, _ := a.Catalog.Definition(object.Channels, "A.B")
		if err := a.Catalog.Define(object.XmitQ.With(sender, "OTHER")); !errors.Is(err, reason.ChannelInDoubt) {
			t.Fatalf("got %v", err)
		}
		must(t, a.channels.Stop(t.Context(), "A.B", StopOptions{Force: true, Inactive: true}))
		a.network.heal()
		a.awaitDepth("B", 0)
	})
}

func TestRetriesStartQuicklyAndThenFollowTheTimers(t *testing.T) {
	def := object.NewChannel(object.Sender, "C")
	def = object.LongRetryCount.With(object.ShortRetryCount.With(object.ShortRetryInterval.With(def, 1), 2), 1)
	var schedule retrySchedule
	var waits []string
	for wait, more := schedule.next(def); more; wait, more = schedule.next(def) {
		waits = append(waits, wait.String())
	}
	if got := strings.Join(waits, " "); got != "200ms 300ms 450ms 675ms 1s 1s 20m0s" {
		t.Fatal(got)
	}
}

func FuzzFramesToAReceiver(f *testing.F) {
	frame := func(kind frameKind, payload []byte) []byte {
		return append([]byte{0, 0, 0, byte(len(payload)), byte(kind)}, payload...)
	}
	m := text("x", func(m *message.Message) { m.Transmission = &message.Transmission{Queue: "NOPE", QMgr: "B"} })
	f.Add(slices.Concat(frame(frameBatch, batchHeader{id: "i", count: 1, recorded: true}.append(nil)), frame(frameMessage, append(m.AppendHeader(nil), m.Content...))))
	f.Add(frame(frameBatch, batchHeader{id: "i", count: 1, recorded: true, follows: checkpoint{"other", 9}}.append(nil)))
	f.Add([]byte{0xff, 0xff, 0xff, 0xff, byte(frameBatch)})
	f.Add(frame(99, nil))
	f.Fuzz(func(t *testing.T, frames []byte) {
		b := newNetwork().start(t, "B", fakefs.New())
		b.Set("RCVR A.B")
		socket, err := b.mux.Dial(t.Context(), "B:1", portmux.Preamble{Protocol: portmux.Channel})
		must(t, err)
		defer socket.Close()
		conn := newFrameConn(socket)
		must(t, sendJSON(conn, frameHello, hello{Channel: "A.B", QMgr: "A", QMID: "A_1", XmitQ: "B", Params: parameters{BatchSize: 5, MaxMessageLength: 99}}))
		_, err = readJSON[welcome](conn, frameWelcome)
		must(t, errors.Join(err, sendJSON(conn, frameBegin, numbering{})))
		_, _ = conn.out.Write(frames)
		must(t, errors.Join(conn.flush(), socket.Conn.(lossyConn).Conn.(interface{ CloseWrite() error }).CloseWrite()))
		for err == nil {
			_, err = conn.read(frameAck, maxControlFrame)
		}
		if last, ok := errors.AsType[remoteCloseError](err); !ok || !last.Final || last.Cause == "" {
			t.Fatalf("the receiver ended without naming a cause: %v", err)
		}
	})
}
