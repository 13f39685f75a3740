package amqp

import (
	"cmp"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/cluster/balance"
	"github.com/ferrymq/ferry/broker/internal/qmgr/amqpmap"
	"github.com/ferrymq/ferry/broker/internal/session"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/transport/amqpcodec"
	"github.com/ferrymq/ferry/internal/transport/tcpinfo"
	"github.com/ferrymq/ferry/internal/wake"
)

// connection is an open AMQP connection. Only its reader, the goroutine in run, uses the fields above the lock. A move
// takes the reader's place while that waits for input.
type connection struct {
	*transport
	server  *Server
	session *session.Session

	client         clientID
	publication    message.Publication // What each of its publications starts with.
	origin         amqpmap.Origin      // Fixed once the connection is open. See qpid.go for origin.JMS.
	peerChannelMax uint16
	peerIdle       time.Duration // The peer's idle time-out.
	sendIDToken    []byte        // Tells its send ids from another connection's.
	amqpSessions   map[uint16]*amqpSession
	links          int
	assembling     int              // Bytes of messages that have not arrived whole.
	lastInput      tcpinfo.Activity // When the peer's machine last sent anything. It is set once the connection has ended.
	transactions   transactions
	pipeline       pipeline
	identity       balance.Client
	welcome        balance.Welcome
	ended          chan struct{} // It is closed when the reader has stopped handling frames.

	// handling is held by the reader, except while it waits for input. It is taken before the lock below.
	handling sync.Mutex
	leaving  *move // Set while a move waits only for the right moment.
	left     error // What a move has ended the connection with.

	mu       sync.Mutex
	out      []byte         // Frames that the writer has not taken yet.
	writing  bool           // The writer will look at out again without being woken.
	writable wake.Signal    // Wakes the writer. Closing it ends the writer.
	stalled  []*amqpSession // Those whose transfers wait for out to shrink.
	progress sync.Cond      // Broadcast when the writer takes out, and when a commit ends.

	holding          int             // Messages that its links hold.
	repeatedSuspects int             // Those of them with which two consumers were lost.
	heldBack         []*consumerLink // Links whose next message waits for others to be settled.

	usage
	sendsStopped bool // A move has asked its producers to give up their credit.
}

// Causes of a connection's end.
var (
	errPeerClosed = errors.New("the peer closed the connection")
	errPeerFailed = errors.New("the peer closed the connection with an error")
	errIdle       = amqpcodec.CondResourceLimitExceeded.Errorf("the idle time-out passed with no frame: send empty frames to keep a connection")
	errNotReading = amqpcodec.CondResourceLimitExceeded.Errorf("the idle time-out passed with nothing read: read the connection")
	errStopping   = amqpcodec.CondConnectionForced.Errorf("the queue manager is stopping")
	errStopped    = amqpcodec.CondConnectionForced.Errorf("an administrator stopped the connection")
)

// admit checks the peer's open frame, and gives the connection its session.
func (s *Server) admit(h *handshake, peer *amqpcodec.Open) (*connection, error) {
	peerIdle := time.Duration(peer.IdleTimeout) * time.Millisecond
	if peerIdle > 0 && peerIdle < minPeerIdle {
		return nil, amqpcodec.CondInvalidField.Errorf("idle-time-out must be at least %v", minPeerIdle)
	}
	if err := s.sessions.Enter(h.login, h.socket.RemoteAddr().String()); err != nil {
		return nil, toAMQP(err)
	}
	h.peerFrameSize = min(peer.MaxFrameSize, 1<<20)
	id, user := cmp.Or(peer.ContainerID, rand.Text()), h.login.Principal()
	application := strings.ToValidUTF8(peer.ContainerID[:min(len(peer.ContainerID), 256)], "")
	identity := balance.Client{
		ID: balance.ClientID(user.User(), id), Application: balance.ApplicationName(application), Login: h.login.Prospect(),
		Sole: slices.Contains(peer.DesiredCapabilities, soleConnection),
	}
	welcome, err := s.welcome(h, identity, isQpidJMS(peer))
	if err != nil {
		return nil, err
	}
	if !s.registry.addConnection(clientID{user.User(), id}, identity.Sole) {
		refusal := amqpcodec.CondInvalidField.Errorf("client id %.100q is connected already: close that connection, or use another id", id)
		refusal.Info = symbolMap(symbolPair{"invalid-field", amqpcodec.AppendSymbol(nil, "container-id")})
		return nil, refusal
	}

	origin := s.sessions.NewAMQPOrigin()
	origin.User, origin.JMS, origin.Application = h.saslUser, isQpidJMS(peer), application
	if user != auth.System {
		origin.User, origin.UseMessageUserID = user.User(), true
	}
	client := session.Client{Protocol: "AMQP", Address: h.socket.RemoteAddr().String(), User: h.saslUser, Application: origin.Application}
	drop := func(cause error) { h.abort(closeErrorFor(cause)) }
	c := &connection{
		transport: h.transport, server: s, session: s.sessions.Connect(h.login, client, drop),
		client: clientID{user.User(), id}, publication: message.Publication{Publisher: id}, origin: origin,
		peerChannelMax: peer.ChannelMax, peerIdle: peerIdle, amqpSessions: make(map[uint16]*amqpSession), writable: wake.NewSignal(),
		identity: identity, welcome: welcome, ended: make(chan struct{}),
	}
	c.progress.L = &c.mu
	c.pipeline.connection = c
	c.transactions = transactions{connection: c, open: make(map[uint64]*transaction)}
	return c, nil
}

// run answers the peer's open frame, and serves the connection until it ends.
func (c *connection) run() {
	defer c.session.Close()
	c.lockAndSend(0, c.server.openFrame(c.listOf(c.server.alternates(c.welcome.Others))...))
	c.in.idleTimeout = c.server.IdleTimeout

	var writer sync.WaitGroup
	// The writer may be silent for two keep-alive periods, which is then half of the peer's time-out.
	writer.Go(func() { c.write(c.peerIdle / 4) })
	if balancer := c.server.Balancer; balancer != nil {
		defer balancer.Add(c.identity, c.session.ConnectionID(), c)()
	}
	err := c.serve()
	c.abort(err)
	c.logEnd(err)
	c.finish(err)
	close(c.writable)
	writer.Wait()
}

// closeErrorFor returns the error for the close frame of a connection whose session has ended.
func closeErrorFor(cause error) error {
	switch {
	case errors.Is(cause, session.ErrStopped):
		return errStopped
	case errors.Is(cause, session.ErrStopping):
		return errStopping
	}
	return toAMQP(cause)
}

// finish commits what was received whole, releases the rest, and tells the peer why the connection ends.
func (c *connection) finish(cause error) {
	c.lastInput = tcpinfo.LastActivity(c.socket)
	var links []*link
	for _, s := range c.amqpSessions {
		links = s.stopTraffic(links)
	}
	c.closeLinks(links, c.linkEndFor(cause))
	c.server.registry.removeConnection(c.client)
	_ = c.socket.SetWriteDeadline(time.Now().Add(closeTimeout))
	c.lockAndSend(0, c.closeFrame(cause))
}

// serve handles frames, and commits what they ask for whenever it would have to wait for more.
func (c *connection) serve() error {
	c.handling.Lock()
	defer c.handling.Unlock()
	defer close(c.ended)
	for {
		if !c.in.Ready() || c.pipeline.full() {
			c.pipeline.submit()
			c.awaitBackpressure()
		}
		frame, err := c.nextFrame()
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

// nextFrame lets a move end the connection while there is no frame to handle. A frame that comes after that is never
// handled, so the peer sends it again to the next member.
func (c *connection) nextFrame() (amqpcodec.Frame, error) {
	if c.in.Ready() {
		return c.in.next()
	}
	if c.leaving != nil && c.leaving.tryToLeave() {
		return amqpcodec.Frame{}, c.left
	}
	c.handling.Unlock()
	frame, err := c.in.next()
	c.handling.Lock()
	return frame, cmp.Or(c.left, err)
}

// awaitBackpressure stops reading from a peer whose messages come faster than the disk takes them, or which does not
// read its answers.
func (c *connection) awaitBackpressure() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.pipeline.committingBytes > maxCommittingBytes {
		c.progress.Wait()
	}
	if len(c.out) > answerBacklog {
		defer time.AfterFunc(c.server.IdleTimeout, func() { c.abort(errNotReading) }).Stop()
		for len(c.out) > answerBacklog {
			c.progress.Wait()
		}
	}
}

func (c *connection) handle(frame amqpcodec.Frame) error {
	kind, value, payload, err := frame.Performative()
	switch {
	case err != nil:
		return err
	case frame.Type != amqpcodec.FrameAMQP || kind == amqpcodec.DescOpen:
		return amqpcodec.CondIllegalState.Errorf("%s came on a connection that is open", kind)
	case kind == amqpcodec.DescClose:
		return closeCause(value)
	case kind == amqpcodec.DescBegin:
		return c.begin(frame.Channel, value)
	}
	s := c.amqpSessions[frame.Channel]
	if s == nil {
		return amqpcodec.CondIllegalState.Errorf("%s came on channel %d, which has no session", kind, frame.Channel)
	}
	if kind == amqpcodec.DescEnd {
		return s.endedByPeer(value)
	}
	if s.ended {
		s.failTransactionOf(kind, value)
		return nil
	}
	err = s.handle(kind, value, payload)
	if sessionErr, ok := errors.AsType[amqpSessionError](err); ok {
		c.logger.Warn("session ended", "error", err)
		s.end(sessionErr.cause, endedByFerry)
		return nil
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
