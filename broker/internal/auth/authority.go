// Package auth decides who may connect, and what each may do: users and their logins, authority records and
// channel authentication records.
//
// The configuration file alone says who the users are, and the most that each may do. Records, which scripts set,
// work within that. Without users, applications on loopback are not checked at all.
package auth

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/table"
	"github.com/ferrymq/ferry/internal/transport/certs"
)

// Config is what an Authority is built on.
type Config struct {
	QMgr   *qmgr.Manager
	Topics Topics
	Policy Policy
	Certs  *certs.Store // Nil without TLS.
	Logger hclog.Logger
	Audit  hclog.Logger // May be nil.
}

// Authority is one queue manager's. It is safe for concurrent use. A nil one admits every connection.
type Authority struct {
	qm     *qmgr.Manager
	certs  *certs.Store
	logger hclog.Logger
	audit  hclog.Logger
	policy atomic.Pointer[policy]
	topics Topics

	recordTable table.Table[Record]
	ruleTable   table.Table[Rule]
	changing    sync.Mutex // Held across a commit.
	mu          sync.RWMutex
	records     map[holding][]Record // Each in order of specificity.
	recordCount int
	rules       []Rule // In order of precedence. It is replaced, never changed.

	logins   logins
	refusals atomic.Uint64
	logged   *lru.Cache[string, time.Time]
}

// ForStandby goes by the file alone, and so can only log users in and check their roles. It needs neither QMgr nor Topics.
func ForStandby(config Config) *Authority {
	a := &Authority{certs: config.Certs, logger: config.Logger, audit: config.Audit, logins: newLogins()}
	a.logged, _ = lru.New[string, time.Time](maxLogged) // It fails only for a size below one.
	a.policy.Store(newPolicy(config.Policy, new(policy)))
	return a
}

// Open loads the records, and from then on refuses definitions that ask for TLS which the node lacks.
func Open(config Config) (*Authority, error) {
	a := ForStandby(config)
	a.qm, a.topics = config.QMgr, config.Topics
	a.recordTable = table.Open[Record](a.qm.Tables(), table.AuthorityRecords)
	a.ruleTable = table.Open[Rule](a.qm.Tables(), table.ChannelAuthRecords)
	a.qm.Guard(a.guard)
	return a, errors.Join(a.loadRecords(), a.loadRules())
}

// Topics is the topic tree.
type Topics interface {
	// ObjectsAbove names the topic objects at and above a topic string, nearest first.
	ObjectsAbove(text string) []string
	TopicString(object string) (text string, found bool)
	// Feeding gives the part before any wildcard of the subscription whose managed queue has that name.
	Feeding(queue string) (text string, found bool)
}

// HasUsers reports whether clients must log in.
func (a *Authority) HasUsers() bool { return a != nil && len(a.policy.Load().Users) > 0 }

// Knows reports whether the file has that user.
func (a *Authority) Knows(name string) bool { return a.policy.Load().byName[name] != nil }

// GroupsOf lists the groups that a user is in.
func (a *Authority) GroupsOf(user string) []Entity {
	groups := []Entity{{everybody, true}}
	for _, name := range a.policy.Load().groupsOf(user) {
		groups = append(groups, Entity{name, true})
	}
	return groups
}

// Certs returns the node's certificates, or nil.
func (a *Authority) Certs() *certs.Store { return a.certs }

// maxLogged bounds the different refusals that are logged in a minute, so that a client cannot fill the disk.
const maxLogged = 1024

// Refusals counts them since the start.
func (a *Authority) Refusals() uint64 { return a.refusals.Load() }

// warn logs each refusal once a minute.
func (a *Authority) warn(message, key string, details ...any) {
	a.refusals.Add(1)
	last, _ := a.logged.Peek(message + key)
	_, oldest, _ := a.logged.GetOldest()
	if time.Since(last) > time.Minute && (a.logged.Len() < maxLogged || time.Since(oldest) > time.Minute) {
		a.logged.Add(message+key, time.Now())
		a.logger.Warn(message, details...)
	}
}
