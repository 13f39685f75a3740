// Package session is the one way in for every front door. A Session is an application that has logged in. Its methods
// check the application's authority and limits, so those hold whichever protocol a door translates.
//
//   - login.go: who the application is, and when its login ends.
//   - permit.go: the checks of all that is open, which are repeated when authority changes.
//   - connections.go: the list behind DISPLAY CONN and STOP CONN. close.go has the Handle, and closes those left open.
//   - door.go: the state and the limits of the channel that governs the door.
//   - output.go, input.go, dynamic.go and topics.go: opening queues and topics, and putting.
//   - cluster_queues.go: browsing and counting all instances of a cluster queue.
//   - stored.go: reading and removing one message by its stored id.
//   - readers.go: who may read a queue, and which connection or lease a temporary queue belongs to.
//   - transaction.go: units of work that end with their connection.
//   - example_door_test.go: a whole door, to copy from.
//
// A protocol without lasting connections, such as HTTP, has a session for each request, and needs more:
//
//   - work.go: the table of units of work, holds and leases, which outlast a request and are named by ids.
//     unit.go, hold.go and lease.go open the three kinds, and commit.go ends them.
//   - requests.go: the connections that stand for such clients in DISPLAY CONN, with requests_status.go and
//     requests_stop.go. branches.go makes XA branches their work.
//   - outcomes.go: the stored record of which of them committed. The XA coordinator depends on it too.
//   - get.go: a get in one call. plain_get.go removes its messages once the door has sent them.
package session

import (
	"cmp"
	"context"
	"sync"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/channel"
	"github.com/ferrymq/ferry/broker/internal/cluster/through"
	"github.com/ferrymq/ferry/broker/internal/pubsub"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/amqpmap"
	"github.com/ferrymq/ferry/broker/internal/xa"
	"github.com/ferrymq/ferry/internal/background"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// Config has the parts on which sessions work. Connections and Logger may be left out, and so may Auth if
// there are no users.
type Config struct {
	QMgr        *qmgr.Manager
	Auth        *auth.Authority
	Topics      *pubsub.Engine
	Resource    *xa.ResourceManager
	Coordinator *xa.Coordinator
	Connections *Connections
	Channels    *channel.Manager // Without it, no channel limits a door.
	Through     *through.Manager // Without it, only local queues can be read.
	Logger      hclog.Logger
}

// Manager opens the sessions of one queue manager, and holds what they share.
type Manager struct {
	config      Config
	work        *workTable
	requests    *requestTable
	plainGets   plainGets
	permits     permitList
	reviewing   *background.Group
	temporaries sync.Map // The *Handle of each temporary queue that a session has made, by the queue's name.
}

// NewManager returns a manager, which must be closed before the queue manager is.
func NewManager(config Config) *Manager {
	config.Connections = cmp.Or(config.Connections, new(Connections))
	config.Logger = cmp.Or(config.Logger, hclog.NewNullLogger())
	m := &Manager{config: config, requests: newRequestTable(), reviewing: background.Start()}
	m.work = &workTable{outcomes: newOutcomes(config.QMgr), permits: &m.permits, open: map[string]*work{}}
	config.Connections.manager.Store(m)
	if authority := config.Auth; authority != nil {
		m.reviewing.Go(func(ctx context.Context) { m.permits.review(ctx, authority) })
		config.QMgr.UseOwnerCheck(func(owner, queue string) bool {
			return authority.PrincipalFor(owner, "").Has(auth.Put, auth.Queue, queue)
		})
	}
	return m
}

// Origin is a short digest of the QMID. It tells this queue manager's ids from another's.
func (m *Manager) Origin() string { return m.work.outcomes.origin }

func (m *Manager) QMgrName() string { return m.config.QMgr.Name() }

// NewAMQPOrigin returns what converts a connection's AMQP messages. It looks their reply-to queues up here.
func (m *Manager) NewAMQPOrigin() amqpmap.Origin { return amqpmap.Origin{QMgr: m.config.QMgr} }

// Session is an application's access to the queue manager. Every operation is refused until its login has
// succeeded, and after the login has ended.
type Session struct {
	*Login
	manager *Manager
	qm      *qmgr.Manager
	work    *workTable

	connection *connection // Nil if the session is for one request.
	// These are the units of its open transactions, and the size of their puts. One goroutine at a time may use them.
	transactions     map[*qmgr.Unit]struct{}
	transactionBytes int
}

// ForRequest returns the session of one request. DISPLAY CONN lists it once it gets messages or opens work.
func (m *Manager) ForRequest(login *Login) *Session {
	return &Session{Login: login, manager: m, qm: m.config.QMgr, work: m.work}
}

func (s *Session) MaxMessageLength() int {
	return object.MaxMsgLength.Of(s.qm.Catalog.QMgrDefinition())
}

// InvalidError is a mistake in a request for which IBM MQ has no reason code.
type InvalidError string

func (e InvalidError) Error() string { return string(e) }

// ErrStopping refuses work while the queue manager stops.
var ErrStopping = reason.Errorf(reason.QMgrQuiescing, "the queue manager is stopping")
