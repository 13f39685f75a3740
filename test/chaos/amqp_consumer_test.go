//go:build chaos && linux

package chaos

import (
	"errors"
	"math"
	"math/rand/v2"
	"os"
	"time"

	"github.com/ferrymq/ferry/internal/transport/amqpcodec"
	"github.com/ferrymq/ferry/internal/wake"
)

const (
	prefetch = 500
	// meanConnectionTime is how long a consumer stays connected, if nothing happens to it.
	meanConnectionTime = 10 * time.Second
)

// receiver is one connection of a consumer over AMQP. It has the queue manager confirm each removal.
type receiver struct {
	*consumer
	*session
	began             time.Time
	received, granted uint32
	hasSettled        bool
	lastFlow          time.Time
	latest            [priorities]int
	unconfirmed       map[uint32]acceptance
	held              []messageRef // Prefetched, and not settled.
}

type acceptance struct {
	messageRef
	asked time.Time
}

var (
	errKilled = errors.New("a poison message has killed the consumer")
	// However such a consumer closes, the queue manager cannot tell it from a program that fails on its first message.
	errNothingSettled = errors.New("the consumer leaves before it has settled a message")
)

func (c *consumer) receiveOverAMQP() {
	source := &amqpcodec.Source{Terminus: amqpcodec.Terminus{Address: c.queue}}
	if !hasManyConsumers(c.queue) {
		source.Capabilities = []string{"exclusive"}
	}
	for wake.Sleep(c.consuming, 50*time.Millisecond) {
		if c.absent.Load() {
			continue
		}
		began := time.Now()
		s, err := c.member.connect(amqpcodec.Attach{Role: amqpcodec.RoleReceiver, ReceiverSettleMode: amqpcodec.ReceiverSecond, Source: source, Target: new(amqpcodec.Target)})
		if err != nil {
			continue
		}
		r := &receiver{consumer: c, session: s, began: began, unconfirmed: map[uint32]acceptance{}}
		err = r.work()
		if err == nil {
			err = r.leave()
		}
		if errors.Is(err, errKilled) || errors.Is(err, errNothingSettled) || errors.Is(err, os.ErrDeadlineExceeded) { // Otherwise the queue manager ended it.
			r.noteLoss()
		}
		s.close()
		for _, a := range r.unconfirmed {
			a.noteGet(unknown)
		}
	}
}

// noteLoss is called before the consumer drops its connection without a close. That counts only against a message that it held alone.
func (r *receiver) noteLoss() {
	switch len(r.held) {
	case 0:
		r.noteUnseenFailure(r.destination)
	case 1:
		r.held[0].noteFailure()
	}
}

// work takes messages until it is time to leave.
func (r *receiver) work() error {
	until := time.Now().Add(time.Duration(rand.ExpFloat64() * float64(meanConnectionTime)))
	for r.consuming.Err() == nil && !r.absent.Load() && (!r.hasSettled || time.Now().Before(until) && !r.shortJobs.Load()) {
		if r.granted-r.received < prefetch/2 || time.Since(r.lastFlow) > 10*time.Second {
			r.grant()
		}
		if err := r.next(r.take); err != nil {
			return err
		}
	}
	return nil
}

func (r *receiver) grant() {
	r.granted, r.lastFlow = r.received+prefetch, time.Now()
	r.send(&amqpcodec.Flow{
		NextIncomingID: amqpcodec.Some(r.received), IncomingWindow: math.MaxInt32, OutgoingWindow: math.MaxInt32,
		Handle: amqpcodec.Some[uint32](workLink), DeliveryCount: amqpcodec.Some(r.received), LinkCredit: amqpcodec.Some[uint32](prefetch),
	}, nil)
}

// take accepts a healthy message. A poison one kills the consumers of BACK and JOBS, and the others report their failure.
func (r *receiver) take(id uint32, s messageRef) error {
	disposition := amqpcodec.Disposition{Role: amqpcodec.RoleReceiver, First: id}
	switch {
	case !s.poison:
		r.unconfirmed[id], disposition.State.Type = acceptance{s, time.Now()}, amqpcodec.DescAccepted
	case r.queue == "BACK" || r.queue == "JOBS":
		r.held = append(r.held, s)
		return errors.Join(errKilled, r.flush())
	default:
		s.noteFailure()
		disposition.Settled, disposition.State = true, amqpcodec.DeliveryState{Type: amqpcodec.DescModified, DeliveryFailed: true}
	}
	r.send(&disposition, nil)
	r.hasSettled = true
	return nil
}

func (r *receiver) hold(_ uint32, s messageRef) error {
	r.held = append(r.held, s)
	return nil
}

// next reads a frame, and passes a message in it on.
func (r *receiver) next(handle func(id uint32, s messageRef) error) error {
	var transfer amqpcodec.Transfer
	var d amqpcodec.Disposition
	switch kind, value, payload, err := r.read(); {
	case err != nil:
		return err
	case kind == amqpcodec.DescTransfer && transfer.Decode(value) == nil:
		r.received++
		got, count := fromAMQP(payload)
		s, ok := r.identify(got, r.destination, r.String())
		if !ok {
			return errors.New("garbled")
		}
		info := delivery{priority: got.priority, redelivered: count > 0, follows: r.latest[got.priority], by: r.consumer, asked: r.began}
		if count > 1 { // One may mean no more than that it was seen.
			info.failures = count
		}
		s.note(info)
		r.latest[got.priority] = max(r.latest[got.priority], s.number)
		return handle(transfer.DeliveryID.Or(0), s)
	case kind == amqpcodec.DescDisposition && d.Decode(value) == nil && d.Settled && d.State.Type == amqpcodec.DescAccepted:
		r.confirm(d.First, d.Last.Or(d.First))
	}
	return nil
}

func (r *receiver) confirm(first, last uint32) {
	earliest, count := time.Now(), 0
	for id := first; id <= last; id++ {
		if a, found := r.unconfirmed[id]; found {
			a.noteGet(committed)
			delete(r.unconfirmed, id)
			if count == 0 {
				earliest = a.asked
			}
			count++
		}
	}
	r.noteRemoval(earliest, count)
}

// leave waits for the outcome of all that it has accepted, while more is prefetched. Then it closes its link, or only its
// connection, or resets the socket.
func (r *receiver) leave() error {
	began := time.Now()
	for len(r.unconfirmed) > 0 && time.Since(began) < answerTimeout || len(r.held) < 2 && time.Since(began) < 100*time.Millisecond {
		if err := r.next(r.hold); err != nil {
			return err
		}
	}
	if !r.hasSettled {
		return errNothingSettled
	}
	way := rand.IntN(3)
	if way == 0 && (len(r.held) > 1 || len(r.held) == 1 && r.held[0].failures() == 0) {
		r.checker.count("consumers that vanished")
		r.noteLoss()
		return r.tcp.SetLinger(0)
	}
	if way == 1 {
		r.checker.count("consumers that closed their link")
		if err := r.end(&amqpcodec.Detach{Handle: workLink, Closed: true}); err != nil {
			return err
		}
	} else {
		r.checker.count("consumers that closed their connection")
	}
	return r.end(new(amqpcodec.Close))
}

// end sends a detach or a close, and waits for the answer.
func (r *receiver) end(frame interface{ Append([]byte) []byte }) error {
	r.send(frame, nil)
	for {
		if err := r.next(r.hold); errors.Is(err, errEndedByPeer) {
			return nil
		} else if err != nil {
			return err
		}
	}
}
