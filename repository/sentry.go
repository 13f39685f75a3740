package repository

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// process tells one run of a member from another.
type process struct {
	ID       string    `json:"id"`
	Started  time.Time `json:"started"`
	Where    string    `json:"where"`
	Instance string    `json:"instance,omitempty"`
}

func (p process) isSibling(other process) bool {
	return p.Instance != other.Instance && p.Instance != "" && other.Instance != ""
}

func whereabouts(config Config) string {
	host, _ := os.Hostname()
	return fmt.Sprintf("%s on host %s", config.Mux.Addr(), host)
}

// sentry keeps two processes from being one member, as when a data directory or a whole machine is copied. Both
// would hand out the same messages, and cast the same vote. Gossip only raises the suspicion: a direct call decides.
type sentry struct {
	r       *Repository
	self    process
	backoff backoff[int]
	giving  sync.Once
	copied  atomic.Pointer[process] // The last copy that has called.
}

func (s *sentry) isTwin(hello greeting) bool {
	return hello.QMID == s.r.config.QMID && hello.Process.ID != s.self.ID && !s.self.isSibling(hello.Process)
}

func (s *sentry) refusal(original greeting, address string) error {
	return fmt.Errorf("%w: %s (QMID %s) has run at %s since %s, and this process, at %s, has a copy of its data directory. "+
		"Stop one of them, or give this one an empty directory and a name of its own",
		ErrCopy, original.Name, original.QMID, address, original.Process.Started.Format(time.RFC3339), s.self.Where)
}

// lookBeforeJoining calls the address at which this member last ran, and any at which a full repository sees it.
// It holds up a start only briefly; what it misses, step finds.
func (s *sentry) lookBeforeJoining() error {
	r := s.r
	last := r.ledger.read().Address
	if last == "" || r.config.Instance != "" { // A failover must not wait for the instance that is lost.
		return nil
	}
	ctx, cancel := context.WithTimeout(r.tasks.ctx, r.settings.RequestTimeout/3)
	defer cancel()
	addresses := append(s.fullAddresses(), last)
	calls, ctx := errgroup.WithContext(ctx)
	for _, address := range addresses {
		calls.Go(func() error {
			hello, _ := r.hello(ctx, address)
			if hello.CallerAt != "" {
				address = hello.CallerAt
				hello, _ = r.hello(ctx, address)
			}
			if s.isTwin(hello) {
				return s.refusal(hello, address)
			}
			return nil
		})
	}
	return calls.Wait()
}

func (s *sentry) fullAddresses() (addresses []string) {
	for _, l := range s.r.view.knownMembers() {
		if l.Full {
			addresses = append(addresses, l.party().Address)
		}
	}
	return addresses
}

func (s *sentry) step(w *world) time.Duration {
	if w.pool == nil {
		return idle
	}
	twins := slices.DeleteFunc(w.pool.Twins(), func(address string) bool { return address == s.r.ownAddress(w.own) })
	if wait := s.backoff.remaining(len(twins)); len(twins) == 0 {
		return idle
	} else if wait > 0 {
		return wait
	}
	for _, address := range twins {
		if hello, _ := s.r.hello(s.r.tasks.ctx, address); s.isTwin(hello) && hello.Process.Started.Before(s.self.Started) {
			s.giveWay(hello, address)
		}
	}
	return s.backoff.attempted(s.r.settings.RetryInterval)
}

func (s *sentry) giveWay(original greeting, address string) {
	s.giving.Do(func() {
		err := s.refusal(original, address)
		s.r.log.Error(err.Error())
		if s.r.config.OnCopy != nil {
			s.r.config.OnCopy(err)
		}
	})
}

func (s *sentry) greetedBy(req request) {
	if caller := req.Process; req.From == s.r.config.QMID && caller.Started.After(s.self.Started) && !s.self.isSibling(caller) {
		if last := s.copied.Swap(&caller); last == nil || last.ID != caller.ID {
			s.r.log.Warn(s.warning())
		}
	}
}

// warning lasts for an hour after the copy's start.
func (s *sentry) warning() string {
	copied := s.copied.Load()
	if copied == nil || time.Since(copied.Started) > time.Hour {
		return ""
	}
	return fmt.Sprintf("a copy of %s's data directory was started at %.200s (%s) while this one runs at %s, and was told to stop; delete the copy",
		s.r.config.Name, copied.Where, copied.Started.Format(time.RFC3339), s.self.Where)
}
