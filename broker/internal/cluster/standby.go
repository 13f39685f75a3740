package cluster

import (
	"context"
	"sync"
	"time"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/table"
	"github.com/ferrymq/ferry/internal/background"
	"github.com/ferrymq/ferry/internal/wake"
	"github.com/ferrymq/ferry/repository"
)

// rulesInterval is how often a standby reads the rules for who is admitted, of which there may be thousands.
const rulesInterval = time.Second

// Standby keeps an instance that is not active voting in each cluster of which its queue manager is a full repository.
type Standby struct {
	site    Site
	name    string
	auth    *auth.Authority
	storage func() *qmgr.Storage
	tasks   *background.Group

	mu           sync.Mutex
	yielded      bool
	repositories map[string]*repository.Repository
	rules        map[string]*auth.ClusterGate // Those that each repository has.
	rulesRead    time.Time
	lastError    map[string]string // The last error logged for each cluster.
}

// StartStandby follows the replicated journal, which storage returns once there is one, and nil until then.
func StartStandby(site Site, name string, authority *auth.Authority, storage func() *qmgr.Storage) *Standby {
	s := &Standby{site: site, name: name, auth: authority, storage: storage}
	s.repositories, s.rules, s.lastError = map[string]*repository.Repository{}, map[string]*auth.ClusterGate{}, map[string]string{}
	s.tasks = background.Start(func(ctx context.Context) {
		for wake.Sleep(ctx, 200*time.Millisecond) {
			s.follow()
		}
	})
	return s
}

// follow gives each repository the state that the active instance has stored for it.
func (s *Standby) follow() {
	s.mu.Lock()
	defer s.mu.Unlock()
	storage := s.storage()
	if s.yielded || storage == nil {
		return
	}
	states, _ := table.Open[[]byte](storage.Tables(), table.ClusterOwnState).All() // The active instance writes again what cannot be read.
	rulesDue := time.Since(s.rulesRead) >= rulesInterval
	if rulesDue {
		s.rulesRead = time.Now()
	}
	for cluster, state := range states {
		var err error
		if r := s.repositories[cluster]; r != nil {
			if err = r.Follow(state); err == nil && rulesDue {
				err = s.updateGate(storage, cluster, state)
			}
		} else if repository.NeedsStandbys(state) {
			err = s.open(storage, cluster, state)
		}
		if err != nil && err.Error() != s.lastError[cluster] {
			s.lastError[cluster] = err.Error()
			s.site.Logger.Error("this instance cannot vote as a full repository", "cluster", cluster, "error", err)
		}
	}
}

func (s *Standby) open(storage *qmgr.Storage, cluster string, state []byte) error {
	rules, err := s.storedRules(storage.Tables(), state)
	if err != nil {
		return err
	}
	config := s.site.repositoryConfig(cluster, storage.QMID(), s.name)
	config.Gate = asGate(cluster, rules)
	r, err := repository.OpenStandby(config, state)
	if err == nil {
		s.repositories[cluster], s.rules[cluster] = r, rules
	}
	return err
}

func (s *Standby) updateGate(storage *qmgr.Storage, cluster string, state []byte) error {
	rules, err := s.storedRules(storage.Tables(), state)
	if err == nil && !rules.Equal(s.rules[cluster]) {
		s.rules[cluster] = rules
		s.repositories[cluster].SetGate(asGate(cluster, rules))
	}
	return err
}

// Yield closes the repositories, so that this instance can open them as the active one, until resume is called.
func (s *Standby) Yield() (resume func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.yielded = true
	for cluster, r := range s.repositories {
		if err := r.Close(); err != nil {
			s.site.Logger.Warn("cannot close a repository cleanly", "cluster", cluster, "error", err)
		}
	}
	clear(s.repositories)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.yielded = false
	}
}

func (s *Standby) Close() {
	s.tasks.Stop()
	s.Yield()
}
