package amqp

import (
	"errors"
	"strings"
	"sync"
	"testing"

	"github.com/ferrymq/ferry/internal/storage/journal/vfs/fakefs"
	codec "github.com/ferrymq/ferry/internal/transport/amqpcodec"
	"github.com/ferrymq/ferry/test/testwait"
)

var accepted = codec.DeliveryState{Type: codec.DescAccepted}

func (p *peer) settleFirst(state codec.DeliveryState) {
	p.send(&codec.Disposition{Role: codec.RoleReceiver, Settled: true, State: state})
}

// gets expects a transfer for each body.
func (p *peer) gets(bodies string) {
	p.t.Helper()
	for body := range strings.FieldsSeq(bodies) {
		if payload := p.expect(new(codec.Transfer)); !strings.HasSuffix(string(payload), body) {
			p.t.Fatalf("got %q, want %s", payload, body)
		}
	}
}

// prefetch connects a consumer with much credit.
func (r *rig) prefetch(product, bodies string) *peer {
	r.t.Helper()
	p := r.peerOf(product)
	p.consume(0)
	p.credit(0, 50)
	p.gets(bodies)
	return p
}

func (r *rig) lose(p *peer, left, past string) {
	r.t.Helper()
	p.quiet()
	must(r.t, p.socket.Close())
	r.eventuallyHolds("Q", left)
	r.HasBackoutCounts("Q", past)
}

func TestHowAConsumerLeavesDecidesWhatCounts(t *testing.T) {
	fault := codec.CondInternalError.Errorf("the client failed")
	sends := func(last performative) func(*rig, *peer) { return func(_ *rig, p *peer) { p.send(last) } }
	cut := func(_ *rig, p *peer) { _ = p.socket.Close() }
	for name, c := range map[string]struct {
		product string
		leave   func(*rig, *peer)
		// The past of a message that is held alone: after another was accepted, and as the link's first.
		later, first string
	}{
		"Qpid detaches":               {"QpidJMS", sends(&codec.Detach{Closed: true}), "0", "0"},
		"Qpid ends":                   {"QpidJMS", sends(&codec.End{}), "0", "0"},
		"Qpid closes":                 {"QpidJMS", sends(&codec.Close{}), "0r", "0r"},
		"Qpid detaches with an error": {"QpidJMS", sends(&codec.Detach{Closed: true, Error: fault}), "1r", "1r"},
		"Qpid ends with an error":     {"QpidJMS", sends(&codec.End{Error: fault}), "1r", "1r"},
		"Qpid closes with an error":   {"QpidJMS", sends(&codec.Close{Error: fault}), "1r", "1r"},
		"Qpid vanishes":               {"QpidJMS", cut, "1r", "1r"},
		"another detaches":            {"other", sends(&codec.Detach{Closed: true}), "0r", "1r"},
		"another ends":                {"other", sends(&codec.End{}), "0r", "1r"},
		"another closes":              {"other", sends(&codec.Close{}), "0r", "1r"},
		"another vanishes":            {"other", cut, "1r", "1r"},
		"Ferry stops":                 {"other", func(r *rig, _ *peer) { r.server.running.Cancel() }, "0r", "0r"},
	} {
		t.Run(name+" later", func(t *testing.T) {
			r := newRig(t)
			r.fill("done held")
			p := r.prefetch(c.product, "done held")
			p.settleFirst(accepted)
			p.quiet()
			c.leave(r, p)
			r.eventuallyHolds("Q", "held")
			r.HasBackoutCounts("Q", c.later)
		})
		t.Run(name+" at once", func(t *testing.T) {
			r := newRig(t)
			r.fill("held")
			c.leave(r, r.prefetch(c.product, "held"))
			r.eventuallyHolds("Q", "held")
			r.HasBackoutCounts("Q", c.first)
		})
		t.Run(name+" with several", func(t *testing.T) {
			r := newRig(t)
			r.fill("a b")
			c.leave(r, r.prefetch(c.product, "a b"))
			r.eventuallyHolds("Q", "a b")
			uncounted := strings.ReplaceAll(c.first, "1", "0")
			r.HasBackoutCounts("Q", uncounted+" "+uncounted)
		})
	}
}

// repeatedSuspects leaves "a b" on Q with two losses each, so that a link's delay is longer than a test's.
func repeatedSuspects(r *rig) {
	r.fill("a b")
	r.lose(r.prefetch("other", "a b"), "a b", "0r 0r")
	r.lose(r.prefetch("other", "a b"), "a b", "0r 0r") // The second comes when the link's delay ends.
}

func TestSuspectsComeOneAtATime(t *testing.T) {
	inFakeTime(t, Config{}, func(t *testing.T, r *rig) {
		repeatedSuspects(r)
		r.fill("c d")
		p := r.prefetch("other", "a")
		p.quiet()
		p.settleFirst(accepted)
		p.gets("b")
		r.lose(p, "b c d", "1r 0 0")
		p = r.prefetch("other", "b")
		p.settleFirst(accepted)
		p.gets("c d")
	})
}

func TestASuspectStaysAloneUntilItsTransactionEnds(t *testing.T) {
	inFakeTime(t, Config{}, func(t *testing.T, r *rig) {
		repeatedSuspects(r)
		p := r.prefetch("QpidJMS", "a")
		p.attach(codec.Attach{Handle: 1, Role: codec.RoleSender, Coordinator: &codec.Coordinator{}})
		p.settleFirst(codec.DeliveryState{Type: codec.DescAccepted, TxnID: p.request(1, nil, value(&codec.Declare{})).DeclaredID})
		r.lose(p, "a b", "1r 0r")
	})
}

func TestRepeatedSuspectsTakeTurnsAcrossAConnection(t *testing.T) {
	inFakeTime(t, Config{}, func(t *testing.T, r *rig) {
		repeatedSuspects(r)
		p := r.peerOf("other")
		p.consume(0)
		p.consume(1)
		p.credit(0, 1)
		p.gets("a")
		p.credit(1, 1)
		p.quiet()
		p.settleFirst(accepted)
		p.gets("b")
	})
}

func TestOneOfAProcesssConsumersIsNotBlamedForAnother(t *testing.T) {
	r := newRig(t)
	r.fill("a b")
	p := r.peerOf("other")
	for handle, body := range []string{"a", "b"} {
		p.consume(uint32(handle))
		p.credit(uint32(handle), 1)
		p.gets(body)
	}
	r.lose(p, "a b", "0r 0r")
}

func TestADrainGetsAnotherSuspectUntilThatHasLostAConsumerToo(t *testing.T) {
	drain := func(p *peer) {
		p.send(p.flow(codec.Flow{Handle: codec.Some(uint32(0)), DeliveryCount: codec.Some(p.received), LinkCredit: codec.Some(uint32(1)), Drain: true}))
	}
	r := newRig(t)
	r.fill("a b")
	r.lose(r.prefetch("other", "a b"), "a b", "0r 0r")
	p := r.peerOf("other")
	p.consume(0)
	for _, body := range []string{"a", "b"} {
		drain(p)
		p.gets(body)
	}
	r.lose(p, "a b", "0r 0r")

	p = r.prefetch("other", "a")
	drain(p)
	var answer codec.Flow
	p.expect(&answer)
	if answer.LinkCredit.Value != 0 || !answer.Drain {
		t.Fatalf("the drain got %+v", answer)
	}
	r.lose(p, "a b", "1r 0r")
}

// A JMS receive with a time-out drains its link each time that it finds nothing.
func TestAConsumerThatPollsGetsItsNextSuspectInTheEnd(t *testing.T) {
	inFakeTime(t, Config{}, func(t *testing.T, r *rig) {
		repeatedSuspects(r)
		p := r.prefetch("QpidJMS", "a")
		answer := codec.Flow{DeliveryCount: codec.Some(uint32(1))}
		testwait.Until(t, func() error {
			p.send(p.flow(codec.Flow{Handle: codec.Some(uint32(0)), DeliveryCount: answer.DeliveryCount, LinkCredit: codec.Some(uint32(1)), Drain: true}))
			frame, err := p.frames.Read()
			must(t, err)
			kind, value, payload, err := frame.Performative()
			must(t, err)
			if kind == codec.DescTransfer && strings.HasSuffix(string(payload), "b") {
				return nil
			}
			must(t, answer.Decode(value.Clone()))
			return errors.New("each drain finds nothing")
		})
	})
}

func TestAMessageThatWasSentInPartCountsOnlyIfItsConsumerIsLost(t *testing.T) {
	for past, leave := range map[string]func(*peer){
		"1r": func(p *peer) { _ = p.socket.Close() },
		"0":  func(p *peer) { p.send(&codec.Detach{Closed: true}) },
	} {
		t.Run(past, func(t *testing.T) {
			r := newRig(t)
			large := strings.Repeat("x", 2<<20)
			r.fill(large)
			p := r.peerOf("other")
			p.consume(0)
			p.window = 1
			p.credit(0, 1)
			var first codec.Transfer
			p.expect(&first)
			if !first.More {
				t.Fatal("the message came in one frame")
			}
			leave(p)
			r.eventuallyHolds("Q", large)
			r.HasBackoutCounts("Q", past)
		})
	}
}

func TestAnOutcomeAfterTheLinkHasEndedIsNotConfirmed(t *testing.T) {
	detached := func(t *testing.T) (*rig, *peer) {
		r := newRig(t)
		r.fill("a")
		p := r.prefetch("QpidJMS", "a")
		p.send(&codec.Detach{Closed: true})
		p.expect(new(codec.Detach))
		return r, p
	}
	t.Run("in a transaction", func(t *testing.T) {
		r, p := detached(t)
		p.attach(codec.Attach{Handle: 1, Role: codec.RoleSender, Coordinator: &codec.Coordinator{}})
		txn := p.request(1, nil, value(&codec.Declare{})).DeclaredID
		p.settleFirst(codec.DeliveryState{Type: codec.DescAccepted, TxnID: txn})
		state := p.request(1, nil, value(&codec.Discharge{TxnID: txn}))
		if refusal := state.Rejection(); refusal == nil || !strings.Contains(refusal.Description, "back on its queue") {
			t.Fatalf("the commit got %+v", state)
		}
		r.Holds("Q", "a")
	})
	t.Run("left unsettled", func(t *testing.T) {
		_, p := detached(t)
		p.send(&codec.Disposition{Role: codec.RoleReceiver, State: accepted})
		var answer codec.Disposition
		p.expect(&answer)
		if answer.State.Type != codec.DescReleased {
			t.Fatalf("it was settled as %s", answer.State.Type)
		}
	})
}

func TestAnExclusiveConsumerKeepsItsQueueUntilItsMessagesAreBack(t *testing.T) {
	r := newRig(t, "QLOCAL Q SHARE=NO")
	r.fill("a b")
	p := r.prefetch("other", "a b")
	disk := make(chan struct{})
	resume := sync.OnceFunc(func() { close(disk) })
	defer resume()
	r.FS.SetHook(func(fakefs.Kind, string) error { <-disk; return nil })
	p.settleFirst(accepted)
	must(t, p.socket.Close())
	testwait.Until(t, func() error {
		for _, connection := range r.connections.List() {
			if len(connection.Handles) > 0 {
				return errors.New("the link is still attached")
			}
		}
		return nil
	})
	_, session := r.dial(nil)
	_, err := session.NewReceiver(r.ctx, "Q", nil)
	wantCondition(t, err, "amqp:resource-locked", "2042")
	resume()
	r.eventuallyHolds("Q", "b")
}
