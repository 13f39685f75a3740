// Package auth decides who may connect, and what each user may do.
//
// The configuration file alone says who the users are or which provider knows them, and the most that each may do (policy.go, rights.go).
// Authority records (authrec.go, profile.go) and channel authentication records (chlauth.go), which commands set, work
// within that. If the file has no users, only the OS user of an application on loopback is checked (os_users.go).
//
// A connection proves who it is (authenticate.go), passes its channel's rules (admission.go), and gets a Principal.
// password.go checks the file's secrets, provider.go and provider_login.go ask a company's provider, and sign_in.go
// sends a browser to it. cookie.go keeps logins, and throttle.go slows guesses.
// The principal's checks are in principal.go and messaging.go, and refusal.go explains and logs each refusal.
// events.go makes events of refusals and changes, and says who may read events.
package auth

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/event"
	"github.com/ferrymq/ferry/broker/internal/qmgr/table"
	"github.com/ferrymq/ferry/internal/transport/certs"
	"github.com/ferrymq/ferry/internal/transport/osuser"
)

type Config struct {
	QMgr    *qmgr.Manager
	Topics  Topics
	Policy  Policy
	Certs   *certs.Store // Nil without TLS.
	OSUsers *osuser.Gate // Who is served while there are no users. Nil admits everybody.
	Logger  hclog.Logger
	Audit   *AuditLog // May be nil.
}

// Authority holds one queue manager's users and security records. It is safe for concurrent use.
type Authority struct {
	changes
	qm      *qmgr.Manager
	certs   *certs.Store
	osUsers *osuser.Gate
	logger  hclog.Logger
	audit   *AuditLog
	events  *event.Log
	policy  atomic.Pointer[policy]
	topics  Topics

	isDraft     bool // See Draft.
	recordTable table.Table[storedRecord]
	ruleTable   table.Table[storedRule]
	changing    sync.Mutex // It is held across the commit of a change to either table.
	mu          sync.RWMutex
	records     map[recordKey][]Record // Each list has the most specific profile first.
	recordCount int
	rules       []Rule // In order of precedence. It is replaced, never changed.

	passwords *passwordChecker
	cookies   *lru.Cache[string, loginCookie] // By their secrets.
	refusals  atomic.Uint64
	logged    *lru.Cache[string, time.Time] // When each refusal was last logged.
}

// ForStandby returns an authority that has only the configuration file, and so can only log users in and check their
// roles. It needs neither QMgr nor Topics.
func ForStandby(config Config) *Authority {
	a := &Authority{certs: config.Certs, osUsers: config.OSUsers, logger: config.Logger, audit: config.Audit, passwords: newPasswordChecker()}
	a.cookies, _ = lru.New[string, loginCookie](maxCookies) // It fails only for a size below one.
	a.logged, _ = lru.New[string, time.Time](maxLogged)
	a.policy.Store(newPolicy(config.Policy, new(policy)))
	return a
}

// Open loads the records. From then on, the queue manager refuses definitions that need certificates which it lacks.
func Open(config Config) (*Authority, error) {
	a := ForStandby(config)
	a.qm, a.topics, a.events = config.QMgr, config.Topics, config.QMgr.Events
	a.recordTable = table.Open[storedRecord](a.qm.Tables(), table.AuthorityRecords)
	a.ruleTable = table.Open[storedRule](a.qm.Tables(), table.ChannelAuthRecords)
	a.qm.Catalog.Guard(a.checkDefinition)
	a.followConnAuth()
	a.qm.Catalog.Watch(a.definitionChanged)
	return a, errors.Join(a.loadRecords(), a.loadRules())
}

// Topics is what the checks need of the topic tree.
type Topics interface {
	// ObjectsAbove names the topic objects at and above a topic string, nearest first.
	ObjectsAbove(text string) []string
	// TopicString returns the topic string of a topic object.
	TopicString(object string) (text string, found bool)
	// ManagedQueueTopic finds the subscription whose managed queue has that name, and returns its topic up to any wildcard.
	ManagedQueueTopic(queue string) (text string, found bool)
}

// HasUsers reports whether clients must log in.
func (a *Authority) HasUsers() bool { return a.policy.Load().HasUsers() }

func (a *Authority) HasUser(name string) bool { return a.policy.Load().byName[name] != nil }

func (a *Authority) GroupsOf(user string) []Entity {
	groups := []Entity{{everybody, true}}
	for _, name := range a.policy.Load().groupsOf(user) {
		groups = append(groups, Entity{name, true})
	}
	return groups
}

// Certs returns the node's certificates, or nil.
func (a *Authority) Certs() *certs.Store { return a.certs }
