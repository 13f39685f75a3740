package amqp

import (
	"sync"
	"time"

	"github.com/ferrymq/ferry/internal/transport/amqpcodec"
)

const (
	// transferBacklog is how much may wait to be written before no more transfers are added.
	transferBacklog = 256 << 10
	// answerBacklog is how much may wait to be written before Ferry stops reading from the peer.
	answerBacklog = 4 << 20
)

// send queues a frame for the writer. The caller holds the lock.
func (c *connection) send(channel uint16, body performative) {
	c.out = c.appendFrame(c.out, channel, body)
	c.wakeWriter()
}

func (c *connection) lockAndSend(channel uint16, body performative) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.send(channel, body)
}

func (c *connection) wakeWriter() {
	if !c.writing {
		c.writing = true
		c.writable.Notify()
	}
}

// buffers are shared, so that an idle connection holds no large one.
var buffers = sync.Pool{New: func() any { return new([]byte) }}

// write runs until writable is closed. It sends an empty frame when nothing else was sent for a keep-alive period.
func (c *connection) write(keepAlive time.Duration) {
	ticks := time.Tick(keepAlive) // Nil if the peer has no idle time-out.
	for wrote := false; ; {
		select {
		case _, open := <-c.writable:
			if !open {
				return
			}
			c.flush()
			wrote = true
		case <-ticks:
			if !wrote {
				out, frame := amqpcodec.BeginFrame(nil, amqpcodec.FrameAMQP, 0)
				c.writeToSocket(frame.End(out))
			}
			wrote = false
		}
	}
}

func (c *connection) flush() {
	spare := buffers.Get().(*[]byte)
	c.mu.Lock()
	for len(c.out) > 0 {
		*spare, c.out = c.out, (*spare)[:0]
		c.resumeTransfers()
		c.progress.Broadcast()
		c.mu.Unlock()
		c.writeToSocket(*spare)
		c.mu.Lock()
	}
	// A small buffer stays for the next frames; a large one goes back to the pool.
	if cap(c.out) > largeBuffer {
		large := c.out
		c.out = nil
		buffers.Put(&large)
	}
	c.writing = false
	c.mu.Unlock()
	buffers.Put(spare)
}
