package loadgen

import (
	"fmt"
	"time"

	"github.com/ferrymq/ferry/internal/transport/amqpcodec"
	"github.com/ferrymq/ferry/internal/wake"
)

// envelopeBytes allows for what brokers add to a message. A longer message is not from this run, and is not kept.
const envelopeBytes = 64 << 10

// consumer accepts the run's own messages. It leaves any other message unsettled, so that the broker does not deliver
// it again at once, and releases it at the end.
type consumer struct {
	*link
	load    *Load
	latency histogram
	drained wake.Signal

	flowing bool // Whether to renew the credit.
	foreign []uint32
	// The deliveries from firstUnacked on wait for one disposition.
	firstUnacked, unacked uint32
	// A delivery of several frames is collected in partial.
	inDelivery bool
	id         uint32
	partial    []byte
	out        []byte
	flow       amqpcodec.Flow // These two are fields so that encoding them allocates nothing.
	settling   amqpcodec.Disposition
}

func newConsumer(load *Load, l *link) *consumer {
	l.creditLimit = l.deliveryCount
	return &consumer{link: l, load: load, latency: newHistogram(), drained: wake.NewSignal()}
}

func (c *consumer) handle(d amqpcodec.Descriptor, v amqpcodec.Value, payload []byte, now time.Duration) error {
	switch d {
	case amqpcodec.DescTransfer:
		var transfer amqpcodec.Transfer
		if err := transfer.Decode(v); err != nil {
			return err
		}
		c.receive(&transfer, payload, now)
	case amqpcodec.DescFlow:
		flow, err := c.readFlow(v)
		if flow.Handle.Set && flow.DeliveryCount.Set && !c.inDelivery {
			c.deliveryCount = flow.DeliveryCount.Value
		}
		c.noteDrained()
		return err
	}
	return nil
}

func (c *consumer) receive(transfer *amqpcodec.Transfer, payload []byte, now time.Duration) {
	c.nextIncomingID++
	if !c.inDelivery {
		c.id, c.partial = transfer.DeliveryID.Value, c.partial[:0]
	}
	if c.inDelivery || transfer.More {
		if len(c.partial) < len(c.load.message)+envelopeBytes {
			c.partial = append(c.partial, payload...)
		}
		payload = c.partial
	}
	c.inDelivery = transfer.More && !transfer.Aborted
	if c.inDelivery {
		return
	}
	c.deliveryCount++
	if !transfer.Aborted {
		c.take(payload, now)
	}
	c.noteDrained()
}

func (c *consumer) take(message []byte, now time.Duration) {
	latency, err := c.load.config.Tracker.Arrive(dataOf(message), now)
	if err != nil {
		c.foreign = append(c.foreign, c.id)
		err = c.describe(fmt.Errorf("found %w, and gave it back", err))
		// The consumer can hold a few foreign messages while the run gets its own, but not a whole queue of them.
		c.load.failAndDrain(err)
		if len(c.foreign) >= c.load.config.Prefetch {
			c.flowing = false
			c.load.abort(err)
		}
		return
	}
	c.latency.record(latency)
	if c.id != c.firstUnacked+c.unacked {
		c.acknowledge()
		c.firstUnacked = c.id
	}
	c.unacked++
}

// dataOf returns a message's body if that is one data section, and otherwise nil.
func dataOf(message []byte) []byte {
	sections, err := amqpcodec.SplitMessage(message)
	if err != nil || sections.Body.Type != amqpcodec.DescData || sections.Body.Count != 1 {
		return nil
	}
	data, _ := amqpcodec.Section(sections.Body.Raw).Value().Bytes()
	return data
}

func (c *consumer) acknowledge() {
	if c.unacked > 0 {
		c.out = c.appendDisposition(c.out, c.firstUnacked, c.firstUnacked+c.unacked-1, accepted)
		c.firstUnacked, c.unacked = c.firstUnacked+c.unacked, 0
	}
}

func (c *consumer) appendDisposition(out []byte, first, last uint32, state amqpcodec.DeliveryState) []byte {
	c.settling = amqpcodec.Disposition{Role: amqpcodec.RoleReceiver, First: first, Last: amqpcodec.Some(last), Settled: true, State: state}
	return appendFrame(out, amqpcodec.FrameAMQP, &c.settling)
}

func (c *consumer) caughtUp() []byte {
	c.acknowledge()
	if prefetch := c.load.config.Prefetch; c.flowing && remaining(c.creditLimit, c.deliveryCount) <= prefetch/2 {
		c.out = c.appendFlow(c.out, prefetch, false)
	}
	out := c.out
	c.out = c.out[:0] // The reader writes out before it handles more.
	return out
}

func (c *consumer) appendFlow(out []byte, credit int, drain bool) []byte {
	c.creditLimit = c.deliveryCount + uint32(credit)
	c.flow = amqpcodec.Flow{
		NextIncomingID: amqpcodec.Some(c.nextIncomingID), IncomingWindow: sessionWindow, OutgoingWindow: sessionWindow,
		Handle: amqpcodec.Some[uint32](0), DeliveryCount: amqpcodec.Some(c.deliveryCount), LinkCredit: amqpcodec.Some(uint32(credit)), Drain: drain,
	}
	return appendFrame(out, amqpcodec.FrameAMQP, &c.flow)
}

// open grants credit, so that messages start to arrive.
func (c *consumer) open() {
	c.mu.Lock()
	c.flowing = true
	flow := c.appendFlow(nil, c.load.config.Prefetch, false)
	c.mu.Unlock()
	_ = c.write(flow) // The reader reports a broken connection.
}

// drain asks the broker for what it has now, up to the remaining credit or one message, and leaves the link without
// credit.
func (c *consumer) drain() {
	c.mu.Lock()
	c.flowing = false
	flow := c.appendFlow(nil, max(remaining(c.creditLimit, c.deliveryCount), 1), true)
	c.drained = wake.NewSignal()
	drained := c.drained
	c.mu.Unlock()
	_ = c.conn.SetWriteDeadline(time.Now().Add(optionalReplyTimeout))
	_ = c.write(flow)
	_ = c.conn.SetWriteDeadline(time.Time{})
	select {
	case <-drained:
	case <-c.ended:
	case <-time.After(optionalReplyTimeout):
	}
}

func (c *consumer) noteDrained() {
	if !c.flowing && remaining(c.creditLimit, c.deliveryCount) == 0 {
		c.drained.Notify()
	}
}

// close releases the messages that are not from this run, and closes the link.
func (c *consumer) close() {
	c.mu.Lock()
	var last []byte
	for _, id := range c.foreign {
		last = c.appendDisposition(last, id, id, released)
	}
	c.mu.Unlock()
	c.link.close(last)
}
