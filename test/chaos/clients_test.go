//go:build chaos && linux

package chaos

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/wake"
)

const (
	batch = 100
	// maxBacklog holds a producer back, so that the disks stay small and the end comes soon. It is enough to fill a queue
	// and the transmission queue before it.
	maxBacklog = 12_000
)

// send puts a batch, and returns the outcome of each message.
type send func(f *flow, first int, contents []content) []outcome

func all(o outcome, contents []content) []outcome { return slices.Repeat([]outcome{o}, len(contents)) }

// startClients starts the producers and consumers. Each producer sends at most rate messages a second.
func (h *harness) startClients(rate int) {
	var starts []func()
	add := func(name string, ordered bool, put send, destinations ...string) {
		f := h.addFlow(name, ordered, destinations...)
		starts = append(starts, func() { h.produce(f, put, rate) })
	}
	keyedPuts := func(m *member, queue string) send {
		return h.keyed(func(key string, batch []client.Message) (client.PutResult, error) {
			return m.Put(h.checker, queue, client.PutOptions{IdempotencyKey: key}, batch...)
		})
	}
	p1, rep := h.member("P1"), h.member("REP")
	add("keyed puts through the gateway", false, keyedPuts(h.member("OUT"), "WORK"), "WORK")
	add("keyed puts to the only instance", true, keyedPuts(h.member("GW"), "SOLE"), "SOLE@P1")
	add("publications", true, h.keyed(func(key string, batch []client.Message) (client.PutResult, error) {
		return p1.Publish(h.checker, "news", client.PublishOptions{IdempotencyKey: key}, batch...)
	}), "NEWS@FR3", "NEWS@REP")
	add("units of work to the outside", true, h.inUnits(rep, "BACK", "OUT"), "BACK@OUT")
	add("AMQP sends to one member", true, h.overAMQP(h.member(sendsToP2), "LINE@P2"), "LINE@P2")
	add("AMQP sends to the replicated member", true, h.overAMQP(rep, "JOBS"), "JOBS@REP")
	add("AMQP transactions", false, h.inAMQPTransactions(rep, "STAGE"), "WORK")
	add("keyed puts to the shared queue", false, keyedPuts(h.member("GW"), "POOL"), "POOL")
	// GW has no instance of WORK. FR3 has none of POOL, and REP mostly none. POOL on P2 has no consumer.
	for _, at := range [inUnitsConsumers][2]string{{"FR1", "WORK"}, {"REP", "WORK"}, {"FR3", "POOL"}} {
		h.consumers.Go(h.addConsumer(at[0], at[1]).getInUnits)
	}
	for _, at := range [][2]string{
		{"P1", "WORK"}, {"P2", "WORK"}, {"GW", "WORK"}, {"P1", "POOL"}, {"REP", "POOL"},
		{"P1", "SOLE"}, {"P2", "LINE"}, {"OUT", "BACK"}, {"FR3", "NEWS"}, {"REP", "NEWS"}, {"REP", "JOBS"},
	} {
		h.consumers.Go(h.addConsumer(at[0], at[1]).receiveOverAMQP)
	}
	for _, start := range starts {
		h.producers.Go(start)
	}
	h.consumers.Go(func() { h.forward(rep) })
	h.startAuditors()
}

// addFlow must come before any client starts.
func (h *harness) addFlow(name string, ordered bool, destinations ...string) *flow {
	f := &flow{id: len(h.flows), name: name, ordered: ordered, atomic: !ordered, checker: h.checker, targets: map[string]*target{}}
	for _, destination := range destinations {
		f.targets[destination] = new(target)
	}
	h.flows = append(h.flows, f)
	return f
}

func (h *harness) produce(f *flow, put send, rate int) {
	for pause := time.Duration(0); wake.Sleep(h.producing, pause); {
		if f.backlog() > maxBacklog {
			pause = 20 * time.Millisecond
			continue
		}
		began := time.Now()
		first, contents := f.begin(1 + rand.IntN(2*batch))
		outcomes := put(f, first, contents)
		f.notePut(first, outcomes)
		pause = time.Duration(len(contents))*time.Second/time.Duration(rate) - time.Since(began)
		if !slices.Contains(outcomes, committed) {
			pause = max(pause, 100*time.Millisecond)
		}
	}
}

func (h *harness) acknowledged() (total int64) {
	for _, f := range h.flows {
		total += f.count()
	}
	return total
}

// isFinal reports that a queue manager has refused the call, rather than left it unanswered.
func isFinal(err error) bool {
	refusal, refused := errors.AsType[*client.Error](err)
	return refused && refusal.Status != 503 && !errors.Is(err, client.ErrOutcomeUnknown)
}

// retryUntilKnown repeats a call that is safe to repeat, until its outcome is known.
func (h *harness) retryUntilKnown(call func() error) outcome {
	for inDoubt := false; h.checker.Err() == nil; wake.Sleep(h.checker, 50*time.Millisecond) {
		err := call()
		inDoubt = inDoubt || errors.Is(err, client.ErrOutcomeUnknown)
		if err == nil {
			return committed
		} else if isFinal(err) || !inDoubt && h.producing.Err() != nil {
			return notCommitted
		}
	}
	return unknown
}

func (h *harness) keyed(put func(key string, batch []client.Message) (client.PutResult, error)) send {
	return func(_ *flow, first int, contents []content) []outcome {
		return all(h.retryUntilKnown(func() error {
			_, err := put(fmt.Sprint(first), asMessages(contents))
			return err
		}), contents)
	}
}

// endUnit commits most units whose work has succeeded, and backs out the rest.
func (h *harness) endUnit(unit *client.Unit, err error) outcome {
	if err != nil || rand.IntN(20) == 0 {
		_ = unit.Backout(h.checker) // Otherwise it times out.
		return notCommitted
	}
	return h.retryUntilKnown(func() error { return unit.Commit(h.checker) })
}

const unitTimeout = 5 * time.Second

func (h *harness) inUnits(m *member, queue, qmgr string) send {
	return func(_ *flow, _ int, contents []content) []outcome {
		unit, err := m.Begin(h.checker, unitTimeout)
		if err != nil {
			return all(notCommitted, contents)
		}
		_, err = unit.Put(h.checker, queue, client.PutOptions{QMgr: qmgr}, asMessages(contents)...)
		return all(h.endUnit(unit, err), contents)
	}
}

// forward gets and puts in one unit of work. It records nothing: a unit that is not whole loses or doubles a message.
func (h *harness) forward(m *member) {
	for wake.Sleep(h.consuming, 20*time.Millisecond) {
		unit, err := m.Begin(h.checker, unitTimeout)
		if err != nil {
			continue
		}
		got, err := unit.Get(h.checker, "STAGE", client.GetOptions{Max: 500, Wait: time.Second})
		if len(got) > 0 {
			_, err = unit.Put(h.checker, "WORK", client.PutOptions{}, got...)
		}
		h.endUnit(unit, err)
	}
}
