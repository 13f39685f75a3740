package session

import (
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ferrymq/ferry/broker/internal/channel"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/internal/mq/txn"
)

// A protocol with a session for each request has no connection that could be shown or stopped, and its sockets are no
// substitute: a client may use a new one for each request, and a proxy shares one among clients. So a connection is one
// strand of a client's activity: a get, a stream, or a unit of work, hold, lease or XA branch, together with the requests that
// name that work. When all of that has ended, the connection is idle, and the same client's next strand takes it over. That
// keeps the id of a consumer that polls, and gives each of several consumers at a time an id of its own.

const (
	// idleLinger is how long an idle connection is kept.
	idleLinger = time.Minute
	// maxIdle bounds the idle connections. The others are bounded by the limits on sockets and on open work.
	maxIdle = 10_000
	// idleSearch bounds how many of a client's idle connections a request looks at.
	idleSearch = 64
	// maxLabel bounds, in bytes, what is kept of each name that a client chooses.
	maxLabel = 64
)

// Request describes where one request comes from.
type Request struct {
	Protocol, Address, Application string
	// ClientID, if the client gives one, tells it from others of the same user, host and application.
	ClientID string
	Socket   Socket // It may be nil.
}

// Socket is what a request has come on.
type Socket interface {
	// Abort cuts off a client that does not read its answer.
	Abort()
	IsClosed() bool
}

// requestState is the part of a login that is for one request. The table's lock guards what follows Request.
type requestState struct {
	Request
	connection *requestConnection // Nil until the request gets messages or opens work.
	reading    HandleStatus       // Zero unless it has a queue open for input.
	left       chan struct{}      // Unless it is nil, it is closed when the request ends.
	told       bool               // Its client learns from it that the connection was stopped.
	failed     bool               // Its get or open has failed, so its client is gone or is no consumer.
}

// clientKey is what the strands of one client have in common. The queue is blank unless a strand begins with a get.
type clientKey struct{ protocol, user, host, application, id, queue string }

// isVague reports that unrelated programs are likely to have the key, as all of a host's curl scripts do. Only a socket then
// shows that two strands are one client's.
func (k clientKey) isVague() bool { return k.id == "" && k.queue == "" }

// clientConnections are the connections with one key.
type clientConnections struct {
	key     clientKey
	count   int
	idle    []*requestConnection
	stopped []*requestConnection // Their clients have not been told yet.
}

type requestConnection struct {
	table  *requestTable
	client *clientConnections
	id     string
	since  time.Time

	// The table's lock guards these.
	address, channel string
	lastRead         HandleStatus
	idleSince        time.Time
	reused           bool
	keptSocket       Socket // Set if its last two requests came on one socket.
	requests         []*Login
	work             []ownedWork
	stopped, told    bool
	stoppedWithWork  bool
}

// ownedWork is a unit of work, a hold, a lease or an XA branch.
type ownedWork interface {
	// describe adds it to its connection's status. It does not wait for a request that is using it.
	describe(*ConnectionStatus)
	// stop ends it, unless it is prepared, and counts no failure against its messages.
	stop()
}

// requestTable has the connections of requests. Its lock is taken last: after those of work and of branches.
type requestTable struct {
	mu       sync.Mutex
	byID     map[string]*requestConnection
	byClient map[clientKey]*clientConnections
	byXID    map[txn.XID]*requestConnection
	idle     int
	pruned   time.Time
}

func newRequestTable() *requestTable {
	return &requestTable{byID: map[string]*requestConnection{}, byClient: map[clientKey]*clientConnections{}, byXID: map[txn.XID]*requestConnection{}}
}

func clipLabel(label string) string { return label[:min(len(label), maxLabel)] }

// join gives the session of a request a connection, unless it has one. It fails once for each of the client's connections that
// was stopped without its knowledge. reading, unless zero, is the queue that the request opens.
func (s *Session) join(queue string, reading HandleStatus) error {
	if err := s.Err(); err != nil || s.connection != nil {
		return err
	}
	r, t := &s.request, s.manager.requests
	host, _, _ := net.SplitHostPort(r.Address)
	key := clientKey{r.Protocol, s.Principal().User(), host, clipLabel(r.Application), clipLabel(r.ClientID), clipLabel(queue)}
	t.mu.Lock()
	defer t.mu.Unlock()
	if r.connection == nil {
		client := t.clientOf(key)
		if t.takeStopped(client, r.Address) {
			return ErrStopped
		}
		t.takeIdleOrNew(client, r.Address).add(s.Login)
	}
	r.connection.noteReading(r, reading)
	return nil
}

// joinForGet puts a get that names open work on that work's connection. One that names any other work will be refused.
func (s *Session) joinForGet(g *Get) error {
	reading := HandleStatus{Queue: clipLabel(g.Queue), Mode: ForInput}
	if s.connection != nil || s.request.connection != nil || g.In.IsZero() && g.Lease == "" {
		return s.join(g.Queue, reading)
	}
	var owner *requestConnection
	for _, id := range [...]string{g.Lease, g.In.ID} {
		if w := s.work.find(id); w != nil {
			owner = w.owner
		}
	}
	t := s.manager.requests
	if g.In.XID != nil {
		owner = t.ownerOf(*g.In.XID)
	}
	if owner != nil && owner.client.key.user != s.Principal().User() { // An administrator may work in another's branch.
		return s.join(g.Queue, reading)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case owner == nil || len(owner.work) == 0:
	case owner.stopped:
		owner.told = true
		return ErrStopped
	default:
		owner.add(s.Login)
		owner.noteReading(&s.request, reading)
	}
	return nil
}

// finishGet records how a get has ended, and returns the error for its client.
func (s *Session) finishGet(err error) error {
	s.place.instance.SetSubstate(channel.Sending)
	s.request.failed = err != nil
	if err != nil && s.wasStopped() {
		s.request.told = true
		return ErrStopped
	}
	return err
}

// ownerOf returns nil if the branch has no connection.
func (t *requestTable) ownerOf(xid txn.XID) *requestConnection {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.byXID[xid]
}

func (t *requestTable) clientOf(key clientKey) *clientConnections {
	client := t.byClient[key]
	if client == nil {
		for _, text := range []*string{&key.application, &key.id, &key.queue} {
			*text = strings.Clone(*text) // It may be a small part of a long header.
		}
		client = &clientConnections{key: key}
		t.byClient[key] = client
	}
	return client
}

// takeIdleOrNew prefers the connection that the same socket has used last, and then the oldest.
func (t *requestTable) takeIdleOrNew(client *clientConnections, address string) *requestConnection {
	best := -1
	for i := len(client.idle) - 1; i >= max(len(client.idle)-idleSearch, 0); i-- {
		if client.idle[i].address == address {
			best = i
			break
		}
		if !client.key.isVague() && (best < 0 || client.idle[i].since.Before(client.idle[best].since)) {
			best = i
		}
	}
	if best >= 0 {
		c := client.idle[best]
		client.idle = slices.Delete(client.idle, best, best+1)
		t.idle--
		c.reused = true
		return c
	}
	c := &requestConnection{table: t, client: client, id: qmgr.NewConnectionID(), since: time.Now()}
	t.byID[c.id] = c
	client.count++
	if c.since.Sub(t.pruned) > idleLinger {
		t.prune(c.since)
	}
	return c
}

func (c *requestConnection) add(l *Login) {
	l.request.connection, c.requests = c, append(c.requests, l)
	c.keptSocket = nil
	if c.address == l.request.Address {
		c.keptSocket = l.request.Socket
	}
	c.address = l.request.Address
	c.channel, _ = l.place.instance.MaxLength()
}

func (c *requestConnection) noteReading(r *requestState, reading HandleStatus) {
	if reading.Queue != "" && reading != c.lastRead {
		c.lastRead = reading
		c.lastRead.Queue = strings.Clone(reading.Queue)
	}
	if reading.Queue != "" {
		r.reading = reading
	}
}

// leave takes a request that has ended off its connection.
func (l *Login) leave() {
	r := &l.request
	c := r.connection
	if c == nil {
		return
	}
	c.table.mu.Lock()
	defer c.table.mu.Unlock()
	wasStream := r.reading.Topic != "" // A stream ends with its error, and is not followed by another.
	r.connection, c.requests, c.told = nil, without(c.requests, l), c.told || r.told || wasStream
	if r.left != nil {
		close(r.left)
	}
	c.settle(r.failed)
}

// own makes work the connection's, until release. A nil connection owns nothing.
func (c *requestConnection) own(w ownedWork) error {
	if c == nil {
		return nil
	}
	c.table.mu.Lock()
	defer c.table.mu.Unlock()
	if c.stopped {
		c.told = true
		return ErrStopped
	}
	c.work = append(c.work, w)
	if b, isBranch := w.(*ownedBranch); isBranch {
		c.table.byXID[b.xid] = c
	}
	return nil
}

// release may be repeated.
func (c *requestConnection) release(w ownedWork) {
	if c == nil {
		return
	}
	c.table.mu.Lock()
	defer c.table.mu.Unlock()
	if !slices.Contains(c.work, w) {
		return
	}
	c.work = without(c.work, w)
	if b, isBranch := w.(*ownedBranch); isBranch && c.table.byXID[b.xid] == c {
		delete(c.table.byXID, b.xid)
	}
	c.settle(false)
}

func without[T comparable](items []T, item T) []T {
	return slices.DeleteFunc(items, func(other T) bool { return other == item })
}

func (c *requestConnection) isIdle() bool { return len(c.requests)+len(c.work) == 0 }

// settle decides what becomes of a connection after a request or work has left it.
func (c *requestConnection) settle(failed bool) {
	t := c.table
	switch {
	case !c.isIdle():
	case failed || c.told || !c.stopped && t.idle >= maxIdle:
		t.forget(c)
	case c.stopped:
		delete(t.byID, c.id)
		c.idleSince, c.client.stopped = time.Now(), append(c.client.stopped, c)
	default:
		c.idleSince, c.client.idle = time.Now(), append(c.client.idle, c)
		t.idle++
		if client := c.client; client.key.isVague() && len(client.idle) > idleSearch { // No request would find the first.
			t.forget(client.idle[0])
			client.idle = slices.Delete(client.idle, 0, 1)
			t.idle--
		}
	}
}

// forget drops a connection that is on neither of its client's lists.
func (t *requestTable) forget(c *requestConnection) {
	delete(t.byID, c.id)
	c.client.count--
	if c.client.count == 0 {
		delete(t.byClient, c.client.key)
	}
}

// prune forgets what has been idle for too long. No timer calls it, so an idle queue manager does no work for it.
func (t *requestTable) prune(now time.Time) {
	t.pruned = now
	olderThan := func(limit time.Duration) func(*requestConnection) bool {
		return func(c *requestConnection) bool {
			if now.Sub(c.idleSince) <= limit {
				return false
			}
			t.forget(c)
			return true
		}
	}
	t.idle = 0
	for _, client := range t.byClient {
		client.idle = slices.DeleteFunc(client.idle, olderThan(idleLinger))
		client.stopped = slices.DeleteFunc(client.stopped, olderThan(MaxTimeout))
		t.idle += len(client.idle)
	}
}
