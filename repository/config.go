package repository

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/internal/transport/portmux"
)

var (
	// ErrNoRepository means that no full repository can say whether a name exists.
	ErrNoRepository = errors.New("no full repository can answer")
	// ErrNoQuorum means that a change must wait, because the full repositories cannot agree on it now.
	ErrNoQuorum = errors.New("the full repositories have no quorum")
	ErrNotFull  = errors.New("this queue manager is not a working full repository")
	// ErrCopy means that this process was started from a copy of the data of a member that is running.
	ErrCopy            = errors.New("this queue manager is running already")
	ErrUnknownMember   = errors.New("no such member")
	ErrAmbiguousMember = errors.New("several members have that name")
)

// Config describes one queue manager's place in one cluster.
type Config struct {
	Cluster string
	// Dir holds the cache and the Raft stores of this cluster alone. It is created if need be.
	Dir  string
	QMID string
	Name string
	// Instances has the "host:port" of each instance of a replicated queue manager, by name. Instance names this one.
	Instance  string
	Instances map[string]string
	Mux       *portmux.Mux
	Logger    hclog.Logger // may be nil
	Settings  Settings
	// Gate has the first rules for who is admitted; see [Repository.SetGate]. Nil admits all.
	Gate Gate
	// StoredState is what StoreState was last given, or nothing. It is a few hundred bytes, and on a full repository
	// some more for each member.
	StoredState []byte
	// StoreState returns once the bytes are as durable as the definitions. It is never called from Declare, nor twice at once.
	StoreState func([]byte) error
	// StoredShared has the last record of each key that StoreShared was given. StoreShared, if set, returns once the records
	// are as durable as the definitions. It is never called twice at once.
	StoredShared []*SharedRecord
	StoreShared  func([]*SharedRecord) error
	// OnShared, if set, is called after the set that Shared returns has changed. It must not wait.
	OnShared func()
	// OnChange, if set, is called after anything that routing can see has changed. Calls are coalesced.
	// OnChange and OnMemberUp run one at a time on a goroutine of the repository, with no lock held; Close waits for them.
	OnChange func()
	// OnSighting, if set, is called in the same way whenever what Sightings returns may have changed.
	OnSighting func()
	// OnMemberUp, if set, is called when gossip sees a member come up, come back or restart.
	OnMemberUp func(qmid string)
	// OnCopy, if set, is called once, with an error that wraps [ErrCopy], on finding that an older process is this
	// same member. The queue manager must then stop. The call must not wait for Close.
	OnCopy func(error)
	// DiskHung, if set, reports that the disk has stopped answering. A full repository then lets another lead.
	DiskHung func() bool

	standby bool // set by OpenStandby
}

// Settings are the repository's timings. Zero means the default.
type Settings struct {
	// CacheRefresh is the age at which a cache entry is asked for again: 30 days.
	CacheRefresh time.Duration
	// CacheExpiry is the age at which an entry that nobody confirms is dropped: 90 days. Ages count only running time.
	CacheExpiry time.Duration
	// Republish is how often an owner renews its records: 27 days.
	Republish time.Duration
	// MemberExpiry is how long a running full repository must see a member silent before it removes it: 90 days.
	MemberExpiry time.Duration

	// ElectionTimeout is how long a voter waits for a silent Raft leader: 500 ms.
	ElectionTimeout time.Duration
	// SnapshotEntries is how many Raft log entries lead to a snapshot, and how many are kept behind one: 1,024.
	SnapshotEntries int
	// ProbeInterval is how often gossip checks on one member: 1 s. Gossip's other timings scale with it.
	ProbeInterval time.Duration
	// RetryInterval is the longest wait before a seed, a lost member or a publication is tried again: 2 s.
	RetryInterval time.Duration
	// RequestTimeout bounds one request to another member: 3 s.
	RequestTimeout time.Duration
}

const day = 24 * time.Hour

// Check reports why Open would refuse the settings, with the defaults in place of those that are zero.
func (s Settings) Check() error {
	_, err := s.withDefaults()
	return err
}

func inDays(d time.Duration) string {
	if d%day == 0 {
		return fmt.Sprintf("%dd", d/day)
	}
	return d.String()
}

func (s Settings) withDefaults() (Settings, error) {
	for _, field := range []struct {
		name     string
		value    *time.Duration
		fallback time.Duration
	}{
		{"CacheRefresh", &s.CacheRefresh, 30 * day},
		{"CacheExpiry", &s.CacheExpiry, 90 * day},
		{"Republish", &s.Republish, 27 * day},
		{"MemberExpiry", &s.MemberExpiry, 90 * day},
		{"ElectionTimeout", &s.ElectionTimeout, 500 * time.Millisecond},
		{"ProbeInterval", &s.ProbeInterval, time.Second},
		{"RetryInterval", &s.RetryInterval, 2 * time.Second},
		{"RequestTimeout", &s.RequestTimeout, 3 * time.Second},
	} {
		const shortest = 10 * time.Millisecond
		*field.value = cmp.Or(*field.value, field.fallback)
		if *field.value < shortest {
			return s, fmt.Errorf("%s is %v; make it at least %v", field.name, *field.value, shortest)
		}
	}
	s.SnapshotEntries = cmp.Or(s.SnapshotEntries, 1024)
	switch {
	case s.SnapshotEntries < 0:
		return s, fmt.Errorf("SnapshotEntries is %d; make it positive", s.SnapshotEntries)
	case s.CacheExpiry <= s.CacheRefresh:
		return s, fmt.Errorf("CacheExpiry (%s) must be longer than CacheRefresh (%s), or entries would go before they are asked for again", inDays(s.CacheExpiry), inDays(s.CacheRefresh))
	case s.MemberExpiry <= s.Republish:
		return s, fmt.Errorf("MemberExpiry (%s) must be longer than Republish (%s), or members would go before they renew", inDays(s.MemberExpiry), inDays(s.Republish))
	}
	return s, nil
}
