package channel

import (
	"context"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/test/testwait"
)

const brief = 20 * time.Millisecond

func hang(ctx context.Context, _, _ string) (net.Conn, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

func TestAStartThatComesWhileBindingDoesNotOutliveTheConnection(t *testing.T) {
	t.Parallel()
	a, _ := ends(t, 0, "SDR CONNAME=B SHORTRTY=0", "RCVR")
	a.network.set(func() { // Dialling waits for this.
		must(t, a.channels.Start("A.B"))
		a.await(Binding)
		must(t, a.channels.Start("A.B"))
	})
	a.await(Running)
	a.network.cut()
	if status := a.await(Retrying); strings.Contains(status.LastError, "the network is down") {
		t.Fatalf("it dialled again before LONGTMR, and hid why the connection ended: %+v", status)
	}
}

func TestStopAlwaysEnds(t *testing.T) {
	const sender, receiver, requester = "SDR CONNAME=B", "RCVR MRRTY=999999", "RQSTR CONNAME=A MRRTY=999999"
	// Each problem starts the channel, and leaves the one message for B on its way.
	hangingDial := func(_, _, caller *node) {
		caller.mux.SetDialer(hang)
		must(caller.TB, caller.channels.Start("A.B"))
		caller.await(map[string]State{"A": Binding, "B": Requesting}[caller.Name()])
	}
	pausedReceiver := func(_, b, caller *node) {
		b.Set("QLOCAL Q MAXDEPTH=0")
		must(caller.TB, caller.channels.Start("A.B"))
		b.await(Paused)
	}
	frozenPartner := func(a, b, caller *node) {
		pausedReceiver(a, b, caller)
		a.network.set(func() { a.network.dropReplies = true })
	}
	for name, c := range map[string]struct {
		sending, receiving, stopped string
		problem                     func(a, b, caller *node)
	}{
		"a sender that dials":               {sender, receiver, "A", hangingDial},
		"a requester that dials":            {"SVR", requester, "B", hangingDial},
		"a sender to a paused receiver":     {sender, receiver, "A", pausedReceiver},
		"a server to a paused requester":    {"SVR", requester, "A", pausedReceiver},
		"a paused receiver":                 {sender, receiver, "B", pausedReceiver},
		"a sender that receives nothing":    {sender, receiver, "A", frozenPartner},
		"a receiver that cannot reply":      {sender, receiver, "B", frozenPartner},
		"a requester that receives nothing": {"SVR", requester, "B", frozenPartner},
	} {
		for _, options := range []StopOptions{{}, {Force: true}, {Inactive: true}} {
			t.Run(fmt.Sprintf("%s %+v", name, options), func(t *testing.T) {
				t.Parallel()
				a, b := ends(t, brief, c.sending, c.receiving)
				caller, stopped := a, map[string]*node{"A": a, "B": b}[c.stopped]
				if c.sending == "SVR" {
					caller = b
				}
				a.Put("Q@B", text("x"))
				c.problem(a, b, caller)
				ctx, cancel := context.WithTimeout(t.Context(), testwait.Timeout)
				defer cancel()
				must(t, stopped.channels.Stop(ctx, "A.B", options))
				if status := stopped.status(); (status.State == Stopped) == options.Inactive {
					t.Fatalf("got %+v", status)
				}

				caller.mux.SetDialer(a.network.dial)
				_ = caller.channels.Stop(ctx, "A.B", StopOptions{Force: true})
				a.network.cut()
				a.network.heal()
				b.Set("QLOCAL Q MAXDEPTH=9")
				_ = stopped.channels.Start("A.B")
				_ = caller.channels.Start("A.B")
				a.awaitDepth("B", 0)
				b.Holds("Q", "x")
			})
		}
	}
}

func TestAPausedReceiverEndsWhenItsSenderHasGone(t *testing.T) {
	onFakeTime(t, func(t *testing.T, n *network) {
		n.withoutFlow = "A"
		a, b := n.pair(t, "", "MRRTY=999999")
		b.Set("QLOCAL Q PUT=DISABLED")
		a.Put("Q@B", text("x"))
		b.await(Paused)
		must(t, a.channels.Stop(t.Context(), "A.B", StopOptions{Force: true}))
		b.await(Inactive)
		b.Set("QLOCAL Q PUT=ENABLED")
		must(t, a.channels.Resolve("A.B", false))
		must(t, a.channels.Start("A.B"))
		a.awaitDepth("B", 0)
		b.Holds("Q", "x")
	})
}

func TestPingChecksThePartnerAndMovesNothing(t *testing.T) {
	t.Parallel()
	a, b := ends(t, 0, "SDR CONNAME=NOWHERE,B", "RCVR")
	a.Set("SDR A.BB XMITQ=B CONNAME=B", "SVR AWAY XMITQ=B CONNAME=NOWHERE")
	a.Put("Q@B", text("x"))
	ping := func(name string, length int) error { return a.channels.Ping(t.Context(), name, length) }
	must(t, ping("A.B", 0))
	must(t, ping("A.B", longestPing))
	b.Holds("Q", "")
	wantRefusal(t, ping("A.B", longestPing+1), reason.AttributeValueError, "DATALEN")
	wantRefusal(t, ping("A.BB", 0), reason.UnknownChannelName, "did you mean A.B?")
	wantRefusal(t, ping("AWAY", 0), reason.HostNotAvailable, "the network is down")
	wantRefusal(t, b.channels.Ping(t.Context(), "A.B", 0), reason.ObjectTypeError, "sending end")
	must(t, b.channels.Stop(t.Context(), "A.B", StopOptions{}))
	wantRefusal(t, ping("A.B", 0), reason.CommandFailed, "is stopped on B")
	must(t, b.channels.Start("A.B"))
	must(t, a.channels.Start("A.B"))
	a.await(Running)
	wantRefusal(t, ping("A.B", 0), reason.ChannelInUse, "running")
}

func TestATriggerStartsAChannelUnlessItIsStopped(t *testing.T) {
	t.Parallel()
	a, b := ends(t, 0, "SDR CONNAME=B", "RCVR")
	a.Set("SVR A.A XMITQ=B")
	a.Put("Q@B", text("x"))
	must(t, a.channels.Stop(t.Context(), "A.B", StopOptions{}))
	must(t, a.channels.Trigger("A.B", "B"))
	if started, stopped := a.channels.ControlState("A.B"); started || !stopped {
		t.Fatal("a trigger overruled STOP")
	}
	must(t, a.channels.Stop(t.Context(), "A.B", StopOptions{Inactive: true}))
	must(t, a.channels.Trigger("", "B"))
	b.awaitDepth("Q", 1)
	must(t, a.channels.Trigger("", "B"))
	wantRefusal(t, a.channels.Trigger("", "OTHER"), reason.ChannelNotFound, "OTHER")
	wantRefusal(t, a.channels.Trigger("A.A", "B"), reason.ObjectTypeError, "CONNAME")
	wantRefusal(t, b.channels.Trigger("A.B", "B"), reason.ObjectTypeError, "SDR")
}

func TestResetAtEitherEndRenumbersBothAndSettlesDoubtAsEver(t *testing.T) {
	onFakeTime(t, func(t *testing.T, n *network) {
		a, b := n.pair(t, "SEQWRAP=100", "SEQWRAP=200")
		wantNumber := func(want uint64) {
			t.Helper()
			testwait.Until(t, func() error {
				if x, y := a.status(), b.status(); x.XmitQDepth > 0 || x.State != Running || x.Sequence != want || y.Sequence != want {
					return fmt.Errorf("want number %d: %+v and %+v", want, x, y)
				}
				return nil
			})
		}
		for _, c := range []struct {
			end        *node
			next, then int
		}{{a, 99, 1}, {b, 1, 3}, {b, 50, 52}} {
			leaveInDoubt(a, b, "d")
			must(t, c.end.channels.Reset("A.B", c.next))
			a.Put("Q@B", text("1"), text("2"), text("3"))
			a.network.heal()
			_ = a.channels.Start("A.B")
			wantNumber(uint64(c.then))
		}
		a.restartFrom(a.FS.AfterKill())
		wantNumber(52)
		b.Holds("Q", "d 1 2 3 d 1 2 3 d 1 2 3")
		wantRefusal(t, a.channels.Reset("A.B", 101), reason.AttributeValueError, "SEQWRAP")
	})
}

func TestResetAtAReceiverAcceptsAGapOnlyIfNothingCanArriveTwice(t *testing.T) {
	t.Run("the receiver was restored", func(t *testing.T) {
		a, b := pair(t, "", "")
		backup := b.FS.AfterKill()
		a.Put("Q@B", text("1"))
		a.awaitDepth("B", 0)
		leaveInDoubt(a, b, "doubtful")
		b.restartFrom(backup)
		a.Put("Q@B", text("new"))
		must(t, b.channels.Reset("A.B", 1))
		a.network.heal()
		a.await(Stopped)
		must(t, a.channels.Resolve("A.B", true))
		must(t, a.channels.Start("A.B"))
		a.awaitDepth("B", 0)
		b.Holds("Q", "new")
		if left := b.channels.controls.of("A.B").Reset; left != (pendingReset{}) {
			t.Fatalf("the pending reset would hide the next gap: %+v", left)
		}
	})
	t.Run("the sender was restored with a message that it has sent since", func(t *testing.T) {
		t.Parallel()
		a, b := ends(t, 0, "SDR CONNAME=B", "RCVR")
		a.Put("Q@B", text("1"))
		backup := a.FS.AfterKill()
		must(t, a.channels.Start("A.B"))
		a.awaitDepth("B", 0)
		a.restartFrom(backup)
		b.await(Inactive)
		must(t, b.channels.Reset("A.B", 1))
		must(t, a.channels.Start("A.B"))
		a.awaitError("checkpoints disagree")
		b.Holds("Q", "1")
	})
}

func TestNonPersistentMessagesAreInDoubtOnlyAtNormalSpeed(t *testing.T) {
	for speed, want := range map[string]string{"FAST": "", "NORMAL": "x"} {
		t.Run(speed, func(t *testing.T) {
			t.Parallel()
			n := newNetwork()
			n.withoutFlow = "A"
			a, b := n.pair(t, "", "MRRTY=999999 NPMSPEED="+speed)
			b.Set("QLOCAL Q PUT=DISABLED")
			a.Put("Q@B", text("x", volatile))
			b.await(Paused)
			a.network.cut()
			a.await(Retrying)
			b.await(Inactive)
			b.Set("QLOCAL Q PUT=ENABLED")
			a.network.heal()
			_ = a.channels.Start("A.B")
			a.awaitDepth("B", 0)
			b.Holds("Q", want)
		})
	}
}
