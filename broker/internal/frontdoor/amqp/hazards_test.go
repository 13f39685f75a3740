package amqp

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	azure "github.com/Azure/go-amqp"

	codec "github.com/ferrymq/ferry/internal/transport/amqpcodec"
	"github.com/ferrymq/ferry/test/testwait"
)

func sourceQ() *codec.Source { return &codec.Source{Terminus: codec.Terminus{Address: "Q"}} }

func (r *rig) awaitConsumers(want int) {
	testwait.Until(r.t, func() error {
		if status, _ := r.QueueStatus("Q"); status.Inputs != want {
			return fmt.Errorf("Q has %d consumers", status.Inputs)
		}
		return nil
	})
}

func TestATransactionThatLacksOneOfItsMessagesDoesNotCommit(t *testing.T) {
	for name, send := range map[string]func(*peer, *codec.Transfer){
		"half sent": func(p *peer, transfer *codec.Transfer) {
			transfer.More = true
			p.send(transfer, encoded("B")[:4]...)
		},
		"on a detached link": func(p *peer, transfer *codec.Transfer) {
			refused := p.transfer(producer)
			refused.Settled, refused.MessageFormat = true, codec.Some(uint32(1))
			p.send(refused, encoded("x")...)
			p.expect(new(codec.Detach))
			p.send(transfer, encoded("B")...)
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "QLOCAL OUT")
			p, txn := transact(r, true)
			transfer := p.transfer(producer)
			transfer.State.TxnID = txn
			send(p, transfer)
			if state := p.request(coordinator, nil, value(&codec.Discharge{TxnID: txn})); state.Type != codec.DescRejected {
				t.Fatalf("the commit got %v", state.Type)
			}
			r.Holds("Q", "a b")
			r.Holds("OUT", "")
		})
	}
}

func TestAFullDiskRefusesADeadLetterAndNoRemoval(t *testing.T) {
	r := newRig(t, "QLOCAL FILL MAXDEPTH=999999")
	r.Put("Q", text("good"), text(strings.Repeat("x", 512<<10)))
	r.FS.SetCapacity(r.FS.Used() + 1<<20)
	for r.TryPut("FILL", text(strings.Repeat("x", 8<<10))) == nil {
	}
	p := r.peer(1<<20, 9)
	p.consume(0)
	p.credit(0, 9)
	p.expect(new(codec.Transfer))
	p.expect(new(codec.Transfer))
	p.write(slices.Concat(
		frameOf(&codec.Disposition{Role: codec.RoleReceiver, Settled: true, State: codec.DeliveryState{Type: codec.DescAccepted}}),
		frameOf(&codec.Disposition{Role: codec.RoleReceiver, First: 1, Settled: true, State: codec.Rejected(nil)}),
		frameOf(&codec.Detach{Closed: true}),
	))
	p.expect(new(codec.Detach))
	if left := r.Messages("Q"); len(left) != 1 || len(left[0].Content) < 512<<10 {
		t.Fatalf("%d messages are left", len(left))
	}
}

func TestALostConnectionDoesNotPassMessagesAmongItsSessions(t *testing.T) {
	r := newRig(t)
	for round := range 20 {
		r.fill("a")
		p := r.peer(4096, 99)
		p.consume(0)
		p.credit(0, 9)
		p.expect(new(codec.Transfer))
		for channel := uint16(1); channel < 9; channel++ {
			for _, body := range []performative{
				&codec.Begin{IncomingWindow: 99, HandleMax: 9},
				&codec.Attach{Name: fmt.Sprint(channel), Role: codec.RoleReceiver, Source: sourceQ(), SenderSettleMode: codec.SenderSettled},
				&codec.Flow{IncomingWindow: 99, Handle: codec.Some(uint32(0)), LinkCredit: codec.Some(uint32(9))},
			} {
				out, frame := codec.BeginFrame(nil, codec.FrameAMQP, channel)
				p.write(frame.End(body.Append(out)))
			}
		}
		r.awaitConsumers(9)
		must(t, p.socket.Close())
		r.eventuallyHolds("Q", "a")
		if count, err := r.Catalog.Clear("Q"); count != 1 {
			t.Fatalf("round %d: %d messages, %v", round, count, err)
		}
	}
}

func TestAPresettledLinkRemovesOnlyWhatItHasCreditFor(t *testing.T) {
	r := newRig(t)
	p := r.peer(4096, 99)
	p.attach(codec.Attach{Role: codec.RoleReceiver, Source: sourceQ(), SenderSettleMode: codec.SenderSettled})
	p.credit(0, 99)
	p.quiet()
	p.credit(0, 1)
	p.quiet()
	r.Put("Q", text("a"), text("b"), text("c"))
	p.expect(new(codec.Transfer))
	r.eventuallyHolds("Q", "b c")
}

func TestALostTransactedConsumersMessagesKeepTheirOrder(t *testing.T) {
	r := newRig(t)
	for range 20 {
		r.Put("Q", text("1"), text("2"), text("3"))
		p := r.peer(4096, 99)
		p.attach(codec.Attach{Handle: coordinator, Role: codec.RoleSender, Coordinator: &codec.Coordinator{}})
		p.consume(consumer)
		txn := p.request(coordinator, nil, value(&codec.Declare{})).DeclaredID
		p.credit(consumer, 9)
		for range 3 {
			p.expect(new(codec.Transfer))
		}
		p.send(&codec.Disposition{Role: codec.RoleReceiver, Settled: true, State: codec.DeliveryState{Type: codec.DescAccepted, TxnID: txn}})
		standby := r.receiver("Q", &azure.ReceiverOptions{Credit: 9})
		must(t, p.socket.Close())
		for _, want := range []string{"1", "2", "3"} {
			must(t, standby.AcceptMessage(r.ctx, r.receive(standby, want, 1)))
		}
		must(t, standby.Close(r.ctx))
	}
}

func TestASessionWithAClosedWindowTakesNothing(t *testing.T) {
	r := newRig(t)
	r.fill("a")
	p := r.peer(512, 0)
	p.consume(0)
	p.credit(0, 9)
	p.quiet()
	r.receive(r.receiver("Q", nil), "a", 0)
	r.fill("b")
	p.window = 1
	p.send(p.flow(codec.Flow{}))
	p.expect(new(codec.Transfer))
}

func TestAPeerThatStopsReadingIsDropped(t *testing.T) {
	t.Parallel()
	r := serve(t, Config{IdleTimeout: 500 * time.Millisecond})
	r.fill("a")
	p := r.peer(4096, 9)
	p.consume(0)
	p.credit(0, 1)
	p.expect(new(codec.Transfer))
	echoes := slices.Repeat(frameOf(p.flow(codec.Flow{Echo: true})), 2000)
	go func() {
		for range 500 {
			_, _ = p.socket.Write(echoes)
		}
	}()
	r.eventuallyHolds("Q", "a")
}
