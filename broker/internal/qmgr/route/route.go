// Package route decides where a put goes. resolve.go follows the local definitions, and resolve_cluster.go goes on into
// the clusters. There workload_balancer.go chooses among a cluster queue's instances, with the rules of IBM's workload
// algorithm in workload_algorithm.go, and group_homes.go keeps a message group on one of them.
// explain.go records all that for ferry route.
package route

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// Address is what an application names. A blank QMgr means here, or anywhere in the cluster.
type Address struct {
	Queue string
	QMgr  string
	Topic string // If it is set, Queue and QMgr are not.
}

func (a Address) String() string {
	if a.Topic != "" {
		return "topic " + a.Topic
	}
	if a.QMgr == "" {
		return a.Queue
	}
	return a.Queue + "@" + a.QMgr
}

// Route says where a message is stored, and where it goes from there.
type Route struct {
	// Queue is a local queue: the destination itself, or a transmission queue.
	Queue string
	// Topic is set, in place of Queue, if the message is published.
	Topic string
	// Onward is set if Queue is a transmission queue. Its Hops is zero.
	Onward *message.Transmission
	// Backlog says that Queue is a cluster destination's backlog, which is made when first needed.
	Backlog bool
	// Member is the queue manager that such a backlog leads to.
	Member string
	// Defaults come from the first definition on the way.
	Defaults Defaults
	// Lifetime, unless zero, is the least CAPEXPRY on the way.
	Lifetime time.Duration
	// Addressing says whether a queue manager was named on the way. If it is unknown, the message keeps its own.
	Addressing message.Addressing
	// Clustered says that the workload algorithm took part, so the next put may go elsewhere.
	Clustered bool
	// Binding, unless empty, goes in the Request for the handle's later puts.
	Binding string
	// GroupBinding, unless empty, goes in the Request for the later messages of this one's group.
	GroupBinding string
}

// Defaults are what a message takes if it names no priority or persistence.
type Defaults struct {
	Priority   message.Priority
	Persistent bool
}

type Request struct {
	Address
	// Binding keeps a handle on the queue instance that it has used, for as long as that exists.
	Binding string
	// Group is the message's group, if it has one, and GroupBinding says where that is bound to.
	Group        message.ID
	GroupBinding string
	// DryRun asks only whether there is a route, and does not advance the round robin.
	DryRun bool
	// Candidates, unless nil, is given the queue instances or members among which the workload algorithm chooses, if it does.
	Candidates *[]Candidate
	// Explain, unless nil, is filled in. The request is then a dry run that goes as the next put would.
	Explain *Explanation
	// FromCluster says that another member has chosen this one, which therefore prefers its own queue instance.
	FromCluster bool
	// Forwarded says that the message was put earlier. Whether QMgr was named or chosen was settled then.
	Forwarded bool
	// LocalFull says that the local queue instance has no room. The directory knows that only of the others.
	LocalFull bool
	Move      Move
	// Length is the size of a message that is being moved from its queue instance.
	Length int
}

// Move says where a message is that is being routed again. It is zero for an ordinary put.
type Move struct {
	FromChannel   string // It is in this cluster sender's backlog.
	MemberRemoved bool   // That sender's member was removed by force.
	FromDraining  bool   // It is on the local queue instance while this member drains.
	FromFull      bool   // It has arrived for the local queue instance, which does not take it.
	InTransit     bool   // It has been moved off one queue instance, and has yet to reach another.
}

func (m Move) leavesInstance() bool { return m.FromDraining || m.FromFull }

// ErrNoBetter answers a Move for which the workload algorithm finds no other candidate that is ready.
var ErrNoBetter = errors.New("no other instance can take it now")

// ErrTooLong answers a Move of a message that is longer than every other queue instance takes.
var ErrTooLong = errors.New("no other instance has the MAXMSGL for it")

type Catalog interface {
	QMgrDefinition() object.Definition
	Definition(ns object.Namespace, name string) (object.Definition, bool)
}

type Topics interface {
	// TopicString finds a topic object, here or in a cluster.
	TopicString(name string) (topic string, found bool)
	// Publishing returns a topic's defaults and CAPEXPRY, with an error if applications may not publish on it.
	Publishing(topic string) (defaults Defaults, lifetime time.Duration, refusal error)
}

// Directory tells what the clusters know. A name that nobody has gives no candidates; an error means that
// nobody could be asked. The local candidate, if any, comes first. Nobody changes a slice once it is returned, and
// returning the same one for as long as nothing changes spares the resolver its work.
type Directory interface {
	// Instances returns the candidates for the cluster queues of that name.
	Instances(ctx context.Context, name string) ([]Candidate, error)
	// KnownInstances is Instances without waiting: it returns what is known now, and looks up the rest for later.
	KnownInstances(name string) []Candidate
	// QMgrs returns the candidates for the members, and the clustered queue-manager aliases, of that name.
	QMgrs(ctx context.Context, name string) ([]Candidate, error)
}

// NoClusters is the Directory of a queue manager that is in no cluster or, with Err set, that has yet to join its own.
type NoClusters struct{ Err error }

func (n NoClusters) Instances(context.Context, string) ([]Candidate, error) { return nil, n.Err }
func (NoClusters) KnownInstances(string) []Candidate                        { return nil }
func (n NoClusters) QMgrs(context.Context, string) ([]Candidate, error)     { return nil, n.Err }

const backlogPrefix = "SYSTEM.CLUSTER.TRANSMIT."

// BacklogName names the transmission queue of a cluster-sender channel.
func BacklogName(channel string) string { return backlogPrefix + channel }

// BacklogChannel returns the channel that a queue is the backlog of, if it is one.
func BacklogChannel(queue object.Definition) (string, bool) {
	channel, found := strings.CutPrefix(queue.Name(), backlogPrefix)
	return channel, found && queue.Type() == object.QLocal && object.DefType.Of(queue) == object.PermanentDynamic
}

// IsUnknownName reports an error which says that an address, or a name that it leads to, does not exist.
func IsUnknownName(err error) bool {
	return errors.Is(err, reason.UnknownObjectName) || errors.Is(err, reason.UnknownRemoteQMgr) || errors.Is(err, reason.UnknownAliasBase)
}
