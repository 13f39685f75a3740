package loadgen

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"time"

	"github.com/ferrymq/ferry/internal/transport/amqpcodec"
	"github.com/ferrymq/ferry/internal/wake"
)

// batchBytes is about the most that a producer writes at once.
const batchBytes = 128 << 10

// producer writes in one goroutine, while its link reads confirmations and credit in another.
type producer struct {
	*link
	load       *Load
	number     int
	wakeSender wake.Signal
	latency    histogram

	quota       int64
	started     int64
	unconfirmed int
	pending     []delivery // By delivery id, modulo a power of two.
	// A message is head, which ends in its stamp, then filler. What remains of the one being sent is in rest.
	head, filler []byte
	rest         [2][]byte
	tag          [4]byte
}

type delivery struct {
	id      uint32
	waiting bool
	due     time.Duration
}

func newProducer(load *Load, l *link, number int) *producer {
	config := &load.config
	p := &producer{link: l, load: load, number: number, wakeSender: wake.NewSignal(), latency: newHistogram(), quota: math.MaxInt64}
	if producers := int64(config.Producers); config.Count > 0 {
		p.quota = config.Count / producers
		if int64(number) < config.Count%producers {
			p.quota++
		}
	}
	p.pending = make([]delivery, 1<<bits.Len(uint(config.Window)))
	p.filler = config.Tracker.template[MinSize:]
	p.head = append([]byte(nil), load.message[:len(load.message)-len(p.filler)]...)
	return p
}

// send returns when the producer's messages are all written and confirmed, or the run is over.
func (p *producer) send() {
	var out []byte
	timer := time.NewTimer(time.Hour)
	defer timer.Stop()
	for stopping := p.load.sending.Done(); ; {
		p.mu.Lock()
		if p.load.sending.Err() != nil {
			p.quota, stopping = p.started, nil
		}
		var early time.Duration
		out, early = p.fill(out[:0], p.load.config.Tracker.Now())
		done := p.started == p.quota && p.unconfirmed == 0
		p.mu.Unlock()
		if done {
			return
		}
		if err := p.write(out); err != nil {
			<-p.load.running.Done() // The reader fails too, and may have the broker's reason.
			return
		}
		if len(out) >= batchBytes {
			continue
		}
		if early > 0 {
			timer.Reset(early)
		}
		select {
		case <-p.wakeSender:
		case <-timer.C:
		case <-stopping:
		case <-p.load.running.Done():
			return
		}
	}
}

// fill appends the frames that may be sent now. If the next message is not due yet, it also returns the time until it
// is.
func (p *producer) fill(out []byte, now time.Duration) (_ []byte, early time.Duration) {
	for len(out) < batchBytes && remaining(p.outgoingLimit, p.nextOutgoingID) > 0 {
		var transfer amqpcodec.Transfer
		if len(p.rest[0])+len(p.rest[1]) == 0 {
			if !p.mayStart() {
				break
			}
			due := p.due(now)
			if due > now {
				return out, due - now
			}
			transfer = p.start(due)
		}
		out = p.appendTransfer(out, &transfer)
	}
	return out, 0
}

func (p *producer) slot(id uint32) *delivery { return &p.pending[id&uint32(len(p.pending)-1)] }

func (p *producer) mayStart() bool {
	return p.started < p.quota && p.unconfirmed < p.load.config.Window &&
		remaining(p.creditLimit, p.deliveryCount) > 0 && !p.slot(p.deliveryCount).waiting
}

// due returns when the next message should be sent. A fixed rate keeps its schedule even if the broker falls behind, so
// that a stall counts in the latency of every message that it delayed.
func (p *producer) due(now time.Duration) time.Duration {
	config := &p.load.config
	if config.Rate == 0 {
		return now
	}
	position := p.started*int64(config.Producers) + int64(p.number)
	return p.load.began + time.Duration(float64(position)/float64(config.Rate)*float64(time.Second))
}

// start begins a delivery. The session has no other link, so the link's delivery count serves as its id.
func (p *producer) start(due time.Duration) amqpcodec.Transfer {
	id := p.deliveryCount
	p.deliveryCount++
	p.started++
	p.unconfirmed++
	*p.slot(id) = delivery{id: id, waiting: true, due: due}
	p.load.config.Tracker.Stamp(p.head[len(p.head)-MinSize:], p.number, due)
	p.rest = [2][]byte{p.head, p.filler}
	binary.BigEndian.PutUint32(p.tag[:], id)
	return amqpcodec.Transfer{DeliveryID: amqpcodec.Some(id), DeliveryTag: p.tag[:], MessageFormat: amqpcodec.Some[uint32](0)}
}

func (p *producer) appendTransfer(out []byte, transfer *amqpcodec.Transfer) []byte {
	out, frame := amqpcodec.BeginFrame(out, amqpcodec.FrameAMQP, 0)
	bodyStart := len(out)
	out = transfer.Append(out)
	transfer.More = frame.Len(out)+len(p.rest[0])+len(p.rest[1]) > p.maxFrameSize
	if transfer.More {
		out = transfer.Append(out[:bodyStart])
	}
	for i, part := range p.rest {
		n := min(len(part), p.maxFrameSize-frame.Len(out))
		out, p.rest[i] = append(out, part[:n]...), part[n:]
	}
	p.nextOutgoingID++
	return frame.End(out)
}

func (p *producer) handle(d amqpcodec.Descriptor, v amqpcodec.Value, _ []byte, now time.Duration) error {
	switch d {
	case amqpcodec.DescFlow:
		flow, err := p.readFlow(v)
		if flow.Handle.Set && flow.LinkCredit.Set {
			p.creditLimit = flow.DeliveryCount.Value + flow.LinkCredit.Value
		}
		return err
	case amqpcodec.DescDisposition:
		var disposition amqpcodec.Disposition
		if err := disposition.Decode(v); err != nil {
			return err
		}
		if state := disposition.State.Type; disposition.Settled || (state != 0 && state != amqpcodec.DescReceived) {
			p.settle(&disposition, now)
		}
	}
	return nil
}

func (p *producer) settle(disposition *amqpcodec.Disposition, now time.Duration) {
	first := disposition.First
	span := disposition.Last.Or(first) - first
	ok := disposition.State.Type == amqpcodec.DescAccepted
	settled := 0
	for i := range min(span, uint32(len(p.pending)-1)) + 1 {
		if slot := p.slot(first + i); slot.waiting && slot.id-first <= span {
			slot.waiting = false
			settled++
			if ok {
				p.latency.record(now - slot.due)
			}
		}
	}
	p.unconfirmed -= settled
	if ok {
		p.load.confirmed.Add(int64(settled))
		storeMax(&p.load.lastConfirm, int64(now))
	} else if settled > 0 {
		p.load.refused.Add(int64(settled))
		p.load.failAndDrain(p.describe(refusal(&disposition.State)))
	}
}

func refusal(state *amqpcodec.DeliveryState) error {
	if cause := state.Rejection(); cause != nil {
		return fmt.Errorf("the broker refused a message: %w", cause)
	}
	if state.Type == 0 {
		return errors.New("the broker settled a message without saying that it has it")
	}
	return fmt.Errorf("the broker refused a message, and gave no cause (%s)", state.Type)
}

func (p *producer) caughtUp() []byte {
	p.wakeSender.Notify()
	return nil
}
