//go:build chaos && linux

package chaos

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/ferrymq/ferry/client"
)

const (
	batch = 100
	// mostBacklog holds a producer back, so that the disks stay small and the end comes soon. It is enough to fill a queue
	// and the transmission queue before it.
	mostBacklog = 12_000
)

// send puts a batch, and says what it was told of each message.
type send func(f *flow, first int, parcels []parcel) []outcome

func all(o outcome, parcels []parcel) []outcome { return slices.Repeat([]outcome{o}, len(parcels)) }

// startClients limits each producer to so many messages a second.
func (w *world) startClients(rate int) {
	var starts []func()
	add := func(name string, ordered bool, put send, destinations ...string) {
		f := w.addFlow(name, ordered, destinations...)
		starts = append(starts, func() { w.produce(f, put, rate) })
	}
	keyedPuts := func(m *member, queue string) send {
		return w.keyed(func(key string, batch []client.Message) (client.PutResult, error) {
			return m.Put(w.verdict, queue, client.PutOptions{IdempotencyKey: key}, batch...)
		})
	}
	p1, rep := w.member("P1"), w.member("REP")
	add("keyed puts through the gateway", false, keyedPuts(w.member("OUT"), "WORK"), "WORK")
	add("keyed puts to the only instance", true, keyedPuts(w.member("GW"), "SOLE"), "SOLE@P1")
	add("publications", true, w.keyed(func(key string, batch []client.Message) (client.PutResult, error) {
		return p1.Publish(w.verdict, "news", client.PublishOptions{IdempotencyKey: key}, batch...)
	}), "NEWS@FR3", "NEWS@REP")
	add("units of work to the outside", true, w.inUnits(rep, "BACK", "OUT"), "BACK@OUT")
	add("AMQP sends to one member", true, w.overAMQP(w.member(sendsToP2), "LINE@P2"), "LINE@P2")
	add("AMQP sends to the replicated member", true, w.overAMQP(rep, "JOBS"), "JOBS@REP")
	add("AMQP transactions", false, w.inAMQPTransactions(rep, "STAGE"), "WORK")
	for _, name := range []string{"FR1", "REP"} {
		w.consumers.Go(w.addConsumer(name, "WORK").getInUnits)
	}
	for _, at := range [][2]string{{"P1", "WORK"}, {"P2", "WORK"}, {"P1", "SOLE"}, {"P2", "LINE"}, {"OUT", "BACK"}, {"FR3", "NEWS"}, {"REP", "NEWS"}, {"REP", "JOBS"}} {
		w.consumers.Go(w.addConsumer(at[0], at[1]).receiveOverAMQP)
	}
	for _, start := range starts {
		w.producers.Go(start)
	}
	w.consumers.Go(func() { w.forward(rep) })
	w.startAuditors()
}

// addFlow must come before any client starts.
func (w *world) addFlow(name string, ordered bool, destinations ...string) *flow {
	f := &flow{id: len(w.flows), name: name, ordered: ordered, atomic: !ordered, verdict: w.verdict, places: map[string]*place{}}
	for _, destination := range destinations {
		f.places[destination] = new(place)
	}
	w.flows = append(w.flows, f)
	return f
}

func (w *world) produce(f *flow, put send, rate int) {
	for pause := time.Duration(0); rest(w.producing, pause); {
		if f.backlog() > mostBacklog {
			pause = 20 * time.Millisecond
			continue
		}
		began := time.Now()
		first, parcels := f.begin(1 + rand.IntN(2*batch))
		outcomes := put(f, first, parcels)
		f.told(first, outcomes)
		pause = time.Duration(len(parcels))*time.Second/time.Duration(rate) - time.Since(began)
		if !slices.Contains(outcomes, done) {
			pause = max(pause, 100*time.Millisecond)
		}
	}
}

func (w *world) acknowledged() (total int64) {
	for _, f := range w.flows {
		total += f.count()
	}
	return total
}

// isFinal reports that a queue manager has said no, as opposed to nothing.
func isFinal(err error) bool {
	refusal, refused := errors.AsType[*client.Error](err)
	return refused && refusal.Status != 503 && !errors.Is(err, client.ErrOutcomeUnknown)
}

// learn repeats a call that is safe to repeat, until its outcome is known.
func (w *world) learn(call func() error) outcome {
	for inDoubt := false; w.verdict.Err() == nil; rest(w.verdict, 50*time.Millisecond) {
		err := call()
		inDoubt = inDoubt || errors.Is(err, client.ErrOutcomeUnknown)
		if err == nil {
			return done
		} else if isFinal(err) || !inDoubt && w.producing.Err() != nil {
			return undone
		}
	}
	return unknown
}

func (w *world) keyed(put func(key string, batch []client.Message) (client.PutResult, error)) send {
	return func(_ *flow, first int, parcels []parcel) []outcome {
		return all(w.learn(func() error {
			_, err := put(fmt.Sprint(first), asMessages(parcels))
			return err
		}), parcels)
	}
}

// finish commits most units whose work has succeeded, and backs out the rest.
func (w *world) finish(unit *client.Unit, err error) outcome {
	if err != nil || rand.IntN(20) == 0 {
		_ = unit.Backout(w.verdict) // Otherwise it times out.
		return undone
	}
	return w.learn(func() error { return unit.Commit(w.verdict) })
}

const unitTimeout = 5 * time.Second

func (w *world) inUnits(m *member, queue, qmgr string) send {
	return func(_ *flow, _ int, parcels []parcel) []outcome {
		unit, err := m.Begin(w.verdict, unitTimeout)
		if err != nil {
			return all(undone, parcels)
		}
		_, err = unit.Put(w.verdict, queue, client.PutOptions{QMgr: qmgr}, asMessages(parcels)...)
		return all(w.finish(unit, err), parcels)
	}
}

// forward gets and puts in one unit of work. It records nothing: a unit that is not whole loses or doubles a message.
func (w *world) forward(m *member) {
	for rest(w.consuming, 20*time.Millisecond) {
		unit, err := m.Begin(w.verdict, unitTimeout)
		if err != nil {
			continue
		}
		got, err := unit.Get(w.verdict, "STAGE", client.GetOptions{Max: 500, Wait: time.Second})
		if len(got) > 0 {
			_, err = unit.Put(w.verdict, "WORK", client.PutOptions{}, got...)
		}
		w.finish(unit, err)
	}
}
