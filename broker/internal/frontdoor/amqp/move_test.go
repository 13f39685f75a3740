package amqp

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ferrymq/ferry/broker/internal/cluster/balance"
	codec "github.com/ferrymq/ferry/internal/transport/amqpcodec"
)

const patience = 5 * time.Second

// onlyConnection is the one that has links.
func (r *rig) onlyConnection() (c *connection) {
	synctest.Wait()
	for _, l := range r.server.registry.links.Range {
		c = l.(*link).conn
	}
	return c
}

func (r *rig) startMove(urgent bool) <-chan error {
	c, result := r.onlyConnection(), make(chan error, 1)
	order := balance.Order{Member: "QM2", URL: "amqp://qm2:5672", Checked: c.State(), Patience: patience, Urgent: urgent}
	go func() { result <- c.Move(r.ctx, order) }()
	synctest.Wait()
	return result
}

func (p *peer) wantRedirect(result <-chan error) {
	p.t.Helper()
	p.wantClose(codec.CondConnectionRedirect, "amqp://qm2:5672")
	must(p.t, <-result)
}

func wantStalled(t *testing.T, result <-chan error) {
	t.Helper()
	if err := <-result; !errors.As(err, new(*balance.Obstacle)) {
		t.Fatalf("the move ended with %v", err)
	}
}

func (p *peer) accept(id uint32, txn []byte) {
	p.send(&codec.Disposition{Role: codec.RoleReceiver, First: id, Settled: true, State: codec.DeliveryState{Type: codec.DescAccepted, TxnID: txn}})
}

// flowOf skips to the next flow of a link for which wanted is true.
func (p *peer) flowOf(handle uint32, wanted func(codec.Flow) bool) codec.Flow {
	for {
		var flow codec.Flow
		p.expect(&flow)
		if flow.Handle == codec.Some(handle) && wanted(flow) {
			return flow
		}
	}
}

func isDrain(f codec.Flow) bool { return f.Drain }

func TestASlowConsumerMovesOnceItHasSettledAllThatItHas(t *testing.T) {
	inFakeTime(t, Config{}, func(t *testing.T, r *rig) {
		r.fill("a b c d")
		p := r.prefetch("QpidJMS", "a b c d")
		result := r.startMove(false)
		r.fill("e")
		for id := range uint32(4) {
			time.Sleep(3 * time.Second)
			p.accept(id, nil)
		}
		p.wantRedirect(result)
		r.Holds("Q", "e")
		if m := r.Messages("Q")[0]; m.Redelivered || m.BackoutCount > 0 {
			t.Fatalf("the move has marked a message: %+v", m)
		}
	})
}

func TestAConnectionThatDoesNotComeToRestCarriesOn(t *testing.T) {
	inFakeTime(t, Config{}, func(t *testing.T, r *rig) {
		r.fill("a")
		p := r.prefetch("QpidJMS", "a")
		result := r.startMove(true)
		r.fill("b")
		wantStalled(t, result)
		p.gets("b")
	})
}

func TestAMoveCompletesABatch(t *testing.T) {
	inFakeTime(t, Config{}, func(t *testing.T, r *rig) {
		r.Set("QLOCAL OUT")
		p, txn := transact(r, true)
		result := r.startMove(false)
		r.fill("c d")
		p.credit(consumer, 9)
		for i, body := range []string{"b", "c"} {
			p.gets(body)
			p.accept(uint32(i+1), txn)
		}
		p.request(coordinator, nil, value(&codec.Discharge{TxnID: txn}))
		p.wantRedirect(result)
		r.Holds("Q", "d")
		r.Holds("OUT", "A")
	})
}

func TestAProducerMovesOnlyWhenNoSendCanBeOnItsWay(t *testing.T) {
	inFakeTime(t, Config{}, func(t *testing.T, r *rig) {
		p := r.peerOf("QpidJMS")
		p.produce(producer, "Q")
		p.request(producer, nil, encoded("a"))

		result := r.startMove(false)
		p.flowOf(producer, isDrain)
		wantStalled(t, result)
		p.flowOf(producer, func(f codec.Flow) bool { return !f.Drain && f.LinkCredit.Value > 0 })

		result = r.startMove(false)
		drain := p.flowOf(producer, isDrain)
		crossing := frameOf(p.transfer(producer), encoded("b")...)
		drained := p.flow(codec.Flow{Handle: drain.Handle, DeliveryCount: codec.Some(drain.DeliveryCount.Value + drain.LinkCredit.Value), LinkCredit: codec.Some(uint32(0))})
		p.write(append(crossing, frameOf(drained)...))
		p.expect(new(codec.Disposition))
		p.wantRedirect(result)
		r.AfterPowerLoss().Holds("Q", "a b")
	})
}

// transactedProducer is a JMS session that has sent "a", and not committed it.
func (r *rig) transactedProducer() (p *peer, txn []byte) {
	p = r.peerOf("QpidJMS")
	p.attach(codec.Attach{Handle: coordinator, Role: codec.RoleSender, Coordinator: &codec.Coordinator{}})
	p.produce(producer, "Q")
	txn = p.request(coordinator, nil, value(&codec.Declare{})).DeclaredID
	p.request(producer, txn, encoded("a"))
	return p, txn
}

func (p *peer) commitAndDeclare(txn []byte) (next []byte) {
	p.request(coordinator, nil, value(&codec.Discharge{TxnID: txn}))
	return p.request(coordinator, nil, value(&codec.Declare{})).DeclaredID
}

func TestALongTransactionIsNotTakenForAPause(t *testing.T) {
	inFakeTime(t, Config{}, func(t *testing.T, r *rig) {
		p, txn := r.transactedProducer()
		result := r.startMove(false)
		for range 6 {
			time.Sleep(time.Second)
			txn = p.commitAndDeclare(txn)
			p.request(producer, txn, encoded("a"))
		}
		wantStalled(t, result)

		result = r.startMove(false)
		txn = p.commitAndDeclare(txn)
		time.Sleep(2 * minPause)
		p.request(producer, txn, encoded("a"))
		time.Sleep(time.Second)
		p.commitAndDeclare(txn)
		p.wantRedirect(result)
	})
}

// Spring's JmsTemplate opens a producer for each message.
func TestAMoveLetsATransactionFinishOnANewProducer(t *testing.T) {
	inFakeTime(t, Config{}, func(t *testing.T, r *rig) {
		p, txn := r.transactedProducer()
		result := r.startMove(true)
		time.Sleep(2*longPause + time.Second)
		const second = 9
		p.produce(second, "Q")
		p.request(second, txn, encoded("b"))
		p.commitAndDeclare(txn)
		p.wantRedirect(result)
		r.Holds("Q", "a b")
	})
}

// Qpid JMS would report a rollback of the transaction that has committed.
func TestAMoveDoesNotComeBetweenACommitAndItsDeclare(t *testing.T) {
	inFakeTime(t, Config{}, func(t *testing.T, r *rig) {
		p, txn := r.transactedProducer()
		result := r.startMove(true)
		time.Sleep(2*longPause + time.Second)
		p.request(coordinator, nil, value(&codec.Discharge{TxnID: txn}))
		time.Sleep(time.Second)
		p.request(coordinator, nil, value(&codec.Declare{}))
		p.wantRedirect(result)
		r.Holds("Q", "a")
	})
}

func TestAMoveEndsIfTheConnectionComesToUseMore(t *testing.T) {
	inFakeTime(t, Config{}, func(t *testing.T, r *rig) {
		r.fill("a")
		p := r.prefetch("QpidJMS", "a")
		result := r.startMove(false)
		p.attach(codec.Attach{Handle: 1, Role: codec.RoleSender, Target: &codec.Target{Terminus: codec.Terminus{Dynamic: true}}})
		p.accept(0, nil)
		if err := <-result; !errors.Is(err, errOutgrown) {
			t.Fatalf("the move ended with %v", err)
		}
		r.fill("b")
		p.gets("b")
	})
}

func TestAListedConsumerIsSentWhatItCanSoonFinish(t *testing.T) {
	inFakeTime(t, Config{}, func(t *testing.T, r *rig) {
		p := r.peer(4096, 999)
		p.consume(0)
		c := r.onlyConnection()
		c.mu.Lock()
		c.welcome.Listed = true
		c.mu.Unlock()
		p.credit(0, 500)
		some := strings.Repeat("x ", minPace)
		r.fill(strings.Repeat(some, 4))
		p.gets(some)
		p.quiet()
		began := time.Now()
		p.gets(some) // It has settled none, as if it collected a batch.
		if waited := time.Since(began); waited != paceInterval {
			t.Fatalf("more came after %v", waited)
		}
		p.quiet()
	})
}
