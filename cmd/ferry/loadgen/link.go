package loadgen

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/ferrymq/ferry/internal/transport/amqpcodec"
)

// optionalReplyTimeout is how long to wait for an answer that not every broker gives.
const optionalReplyTimeout = 2 * time.Second

var (
	accepted = amqpcodec.DeliveryState{Type: amqpcodec.DescAccepted}
	released = amqpcodec.DeliveryState{Type: amqpcodec.DescReleased}

	errHungUp = errors.New("the broker hung up")
)

// link is a connection with one session and one link, both numbered 0. Ids and counts wrap, as AMQP's serial numbers do.
type link struct {
	conn         net.Conn
	frames       *amqpcodec.FrameReader
	end          Endpoint
	maxFrameSize int
	idleTimeout  time.Duration
	ended        chan struct{} // Closed when listen returns.

	// mu guards what follows, and the state of the producer or consumer that owns the link.
	mu             sync.Mutex
	nextIncomingID uint32
	nextOutgoingID uint32
	outgoingLimit  uint32 // The first transfer id that the broker's session window does not allow.
	deliveryCount  uint32
	creditLimit    uint32 // The delivery count at which the credit is used up.
}

// handler is the producer or consumer that owns a link. Its methods run with the link's lock held.
type handler interface {
	// handle takes a frame that arrived at the given time.
	handle(d amqpcodec.Descriptor, v amqpcodec.Value, payload []byte, now time.Duration) error
	// caughtUp is called after the last of the frames that arrived together. It returns frames to write.
	caughtUp() []byte
}

type performative interface{ Append(dst []byte) []byte }

func appendFrame(dst []byte, frameType amqpcodec.FrameType, p performative) []byte {
	dst, frame := amqpcodec.BeginFrame(dst, frameType, 0)
	return frame.End(p.Append(dst))
}

// write needs no lock: a net.Conn keeps concurrent writes whole.
func (l *link) write(frames []byte) error {
	if len(frames) == 0 {
		return nil
	}
	_, err := l.conn.Write(frames)
	return err
}

// next reads a frame. A heartbeat has no descriptor, and the end of the link, session or connection is an error.
func (l *link) next() (d amqpcodec.Descriptor, v amqpcodec.Value, payload []byte, err error) {
	frame, err := l.frames.Read()
	if err != nil || len(frame.Body) == 0 {
		return 0, v, nil, err
	}
	if d, v, payload, err = frame.Performative(); err != nil {
		return 0, v, nil, err
	}
	var cause *amqpcodec.Error
	switch d {
	case amqpcodec.DescDetach:
		var detach amqpcodec.Detach
		err, cause = detach.Decode(v), detach.Error
	case amqpcodec.DescEnd:
		var end amqpcodec.End
		err, cause = end.Decode(v), end.Error
	case amqpcodec.DescClose:
		var closing amqpcodec.Close
		err, cause = closing.Decode(v), closing.Error
	default:
		return d, v, payload, nil
	}
	if cause != nil {
		return 0, v, nil, fmt.Errorf("the broker says: %w", cause)
	}
	return 0, v, nil, cmp.Or(err, errHungUp)
}

// readFlow decodes a flow, and applies the part that concerns the session.
func (l *link) readFlow(v amqpcodec.Value) (flow amqpcodec.Flow, err error) {
	if err = flow.Decode(v); err == nil {
		l.outgoingLimit = flow.NextIncomingID.Value + flow.IncomingWindow
	}
	return flow, err
}

// listen passes frames to the link's owner until the link ends.
func (l *link) listen(owner handler, clock *Tracker) error {
	defer close(l.ended)
	if l.idleTimeout > 0 {
		go l.keepAlive()
	}
	for {
		d, v, payload, err := l.next()
		now := clock.Now()
		l.mu.Lock()
		for err == nil {
			if err = owner.handle(d, v, payload, now); err != nil || !l.frames.Ready() {
				break
			}
			d, v, payload, err = l.next()
		}
		answer := owner.caughtUp()
		l.mu.Unlock()
		if err = cmp.Or(err, l.write(answer)); err != nil {
			return l.describe(err)
		}
	}
}

func (l *link) keepAlive() {
	empty, frame := amqpcodec.BeginFrame(nil, amqpcodec.FrameAMQP, 0)
	ticker := time.NewTicker(l.idleTimeout / 2)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			_ = l.write(frame.End(empty)) // The reader reports a broken connection.
		case <-l.ended:
			return
		}
	}
}

// close writes the last frames, and waits for the broker to have read them.
func (l *link) close(last []byte) {
	_ = l.conn.SetDeadline(time.Now().Add(optionalReplyTimeout))
	if l.write(appendFrame(last, amqpcodec.FrameAMQP, &amqpcodec.Detach{Closed: true})) == nil {
		<-l.ended
		_ = l.write(appendFrame(appendFrame(nil, amqpcodec.FrameAMQP, new(amqpcodec.End)), amqpcodec.FrameAMQP, new(amqpcodec.Close)))
		l.awaitClose()
	}
	_ = l.conn.Close()
	<-l.ended
}

func (l *link) awaitClose() {
	for {
		frame, err := l.frames.Read()
		if d, _, _, _ := frame.Performative(); err != nil || d == amqpcodec.DescClose {
			return
		}
	}
}

func (l *link) describe(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = errHungUp
	}
	return fmt.Errorf("%s at %s: %w", l.end.Address, l.end.URL.Host, err)
}

// remaining returns how far limit lies beyond n, in serial number arithmetic.
func remaining(limit, n uint32) int { return max(int(int32(limit-n)), 0) }
