package amqp

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/amqpmap"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/transport/amqpcodec"
	"github.com/ferrymq/ferry/internal/transport/tcpinfo"
)

// connection is one peer's socket. Its run goroutine reads, and alone uses the fields above the lock.
type connection struct {
	server *Server
	logger hclog.Logger
	socket net.Conn
	in     *intake

	// user is set by the login, and acting is the server's context with it.
	user      *auth.Principal
	admission auth.Login
	acting    context.Context
	refusal   error            // Why a user who has logged in may not connect, which only the open can tell.
	elsewhere *amqpcodec.Error // A standby's answer to the open.

	container      string
	publication    message.Publication // What each of its publications starts with.
	origin         amqpmap.Origin
	peerFrameSize  uint32 // Fixed once the connection is open.
	peerChannelMax uint16
	qpidJMS        bool   // Fixed likewise.
	token          []byte // Tells its send ids from another connection's.
	sessions       map[uint16]*session
	links          int
	assembling     int           // Bytes of messages that have not arrived whole.
	lastHeard      tcpinfo.Heard // Set once the connection has ended.
	transactions   transactions
	work           pipeline

	mu       sync.Mutex
	out      []byte        // Frames that the writer has not taken yet.
	writing  bool          // The writer will look at out again without being woken.
	writable chan struct{} // Wakes it.
	opened   map[*link]qmgr.Handle
	stalled  []*session // Those whose transfers wait for out to shrink.
	relieved sync.Cond  // Broadcast when out is taken, and when a commit ends.

	holding          int        // Messages that its links hold.
	repeatedSuspects int        // Those of them with which two consumers were lost.
	heldBack         []*sending // Links whose next message waits for others to be settled.
}

var (
	errPeerClosed = errors.New("the peer closed the connection")
	errPeerFailed = errors.New("the peer closed the connection with an error")
	errSilent     = errorf(amqpcodec.CondResourceLimitExceeded, "the idle time-out passed with no frame: send empty frames to keep a connection")
	errDeaf       = errorf(amqpcodec.CondResourceLimitExceeded, "the idle time-out passed with nothing read: read the connection")
)

func newConnection(s *Server, socket net.Conn) *connection {
	c := &connection{
		server: s, logger: s.Logger.With("client", socket.RemoteAddr().String()), socket: socket, in: newIntake(socket),
		origin:        amqpmap.Origin{QMgr: s.QMgr},
		peerFrameSize: amqpcodec.MinMaxFrameSize,
		sessions:      make(map[uint16]*session),
		opened:        make(map[*link]qmgr.Handle),
		writable:      make(chan struct{}, 1),
	}
	c.relieved.L = &c.mu
	c.work.connection, c.transactions.connection = c, c
	return c
}

func (c *connection) run() {
	defer c.hangUp()
	defer context.AfterFunc(c.server.ctx, func() { c.abort(errStopping) })()
	if err := c.greet(); err != nil {
		c.report(err)
		return
	}
	keepAlive, err := c.open()
	if err == nil { // Before the peer hears that it is connected.
		defer c.list()()
		defer c.admission.AfterEnd(func() { c.abort(toAMQP(auth.ErrEnded)) })()
	}
	var writer sync.WaitGroup
	writer.Go(func() { c.write(keepAlive) })
	if err == nil {
		err = c.serve()
	}
	c.abort(err)
	c.report(err)
	c.finish(err)
	close(c.writable)
	writer.Wait()
}

// abort ends the reading, and gives the writing a little longer. Any goroutine may call it.
func (c *connection) abort(cause error) {
	c.in.interrupt(cause)
	_ = c.socket.SetWriteDeadline(time.Now().Add(parting))
}

func (c *connection) report(err error) {
	_, stranger := errors.AsType[strangerError](err)
	_, fault := errors.AsType[*amqpcodec.Error](err)
	if stranger || fault && c.elsewhere == nil && !errors.Is(err, errStopping) {
		c.logger.Warn("connection ended", "error", err)
	} else {
		c.logger.Debug("connection ended", "cause", err)
	}
}

// finish lets what was received whole take effect, gives back the rest, and says why the connection ends.
func (c *connection) finish(cause error) {
	c.lastHeard = tcpinfo.LastHeard(c.socket)
	var links []*link
	for _, s := range c.sessions {
		links = s.silence(links)
	}
	c.closeLinks(links, c.departureFor(cause))
	if c.container != "" {
		c.server.registry.leave(c.scoped(c.container))
	}
	fault, _ := errors.AsType[*amqpcodec.Error](cause)
	_ = c.socket.SetWriteDeadline(time.Now().Add(parting))
	c.mu.Lock()
	defer c.mu.Unlock()
	c.send(0, &amqpcodec.Close{Error: fitted(fault, c.peerFrameSize)})
}

// hangUp reads on until the peer has gone: closing with unread input would reset the connection, and could
// destroy the last frames.
func (c *connection) hangUp() {
	if tcp, ok := c.socket.(interface{ CloseWrite() error }); ok && tcp.CloseWrite() == nil {
		_ = c.socket.SetReadDeadline(time.Now().Add(parting))
		_, _ = io.Copy(io.Discard, c.socket)
	}
	_ = c.socket.Close()
}

// serve handles frames, and commits what they ask for whenever it would have to wait for more.
func (c *connection) serve() error {
	for {
		if !c.in.Ready() || c.work.full() {
			c.work.submit()
			c.awaitRoom()
		}
		frame, err := c.in.next()
		if err != nil {
			return err
		}
		if len(frame.Body) == 0 {
			continue
		}
		if err := c.handle(frame); err != nil {
			return err
		}
	}
}

// awaitRoom holds back a peer whose messages outrun the disk, or which does not read its answers.
func (c *connection) awaitRoom() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.work.committingBytes > maxCommittingBytes {
		c.relieved.Wait()
	}
	if len(c.out) > answerBacklog {
		defer time.AfterFunc(c.server.IdleTimeout, func() { c.abort(errDeaf) }).Stop()
		for len(c.out) > answerBacklog {
			c.relieved.Wait()
		}
	}
}

func (c *connection) handle(frame amqpcodec.Frame) error {
	kind, value, payload, err := frame.Performative()
	switch {
	case err != nil:
		return err
	case frame.Type != amqpcodec.FrameAMQP || kind == amqpcodec.DescOpen:
		return errorf(amqpcodec.CondIllegalState, "%s came on a connection that is open", kind)
	case kind == amqpcodec.DescClose:
		return closeCause(value)
	case kind == amqpcodec.DescBegin:
		return c.begin(frame.Channel, value)
	}
	s := c.sessions[frame.Channel]
	if s == nil {
		return errorf(amqpcodec.CondIllegalState, "%s came on channel %d, which has no session", kind, frame.Channel)
	}
	if kind == amqpcodec.DescEnd {
		return s.endedByPeer(value)
	}
	if s.ended {
		s.doomIgnored(kind, value)
		return nil
	}
	if err = s.handle(kind, value, payload); err != nil {
		if fault, ok := errors.AsType[sessionError](err); ok {
			c.logger.Warn("session ended", "error", err)
			s.end(fault.cause, endedByFerry)
			return nil
		}
	}
	return err
}

func closeCause(value amqpcodec.Value) error {
	var frame amqpcodec.Close
	if frame.Decode(value) != nil || frame.Error != nil {
		return errPeerFailed
	}
	return errPeerClosed
}

// begin answers on the channel that the peer chose.
func (c *connection) begin(channel uint16, value amqpcodec.Value) error {
	var begin amqpcodec.Begin
	switch err := begin.Decode(value); {
	case err != nil:
		return err
	case channel > min(maxChannel, c.peerChannelMax):
		return errorf(amqpcodec.CondFramingError, "channel %d is over channel-max, %d", channel, min(maxChannel, c.peerChannelMax))
	case c.sessions[channel] != nil:
		return errorf(amqpcodec.CondIllegalState, "channel %d has a session already", channel)
	case begin.RemoteChannel.Set:
		return errorf(amqpcodec.CondIllegalState, "this begin answers one that was never sent")
	}
	c.sessions[channel] = newSession(c, channel, &begin)
	return nil
}
