package httpapi

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/storage/diskwatch"
)

// Standby is the handler of a replicated queue manager's instance, in every role. It answers for the instance itself,
// passes the rest to the queue manager while that is active here, and otherwise redirects.
type Standby struct {
	own    *Server
	active atomic.Pointer[guest]
}

// guest is a queue manager's server, and its requests under way.
type guest struct {
	api  *Server
	busy sync.RWMutex
}

// NewStandby needs Replica, Auth and Reload, and none of the queue manager's parts.
func NewStandby(config Config) *Standby {
	own := newServer(config)
	local := []string{"/healthz", "/metrics", "/v1/reload", "/v1/replication", "/v1/replication/init"}
	own.route(slices.DeleteFunc(own.endpoints(), func(e endpoint) bool { return !slices.Contains(local, e.path) }))
	return &Standby{own: own}
}

// Yield passes requests to api until resume, which closes api and gives those under way the time to finish.
func (s *Standby) Yield(api *Server, patience time.Duration) (resume func()) {
	g := &guest{api: api}
	s.active.Store(g)
	return func() {
		s.active.CompareAndSwap(g, nil)
		api.Close()
		idle, done := context.WithTimeout(context.Background(), patience)
		go func() {
			g.busy.Lock()
			done()
		}()
		<-idle.Done()
	}
}

func (s *Standby) pass(w http.ResponseWriter, r *http.Request) bool {
	g := s.active.Load()
	if g == nil || !s.own.config.Replica.Leased() || !g.busy.TryRLock() {
		return false
	}
	defer g.busy.RUnlock()
	g.api.ServeHTTP(w, r)
	return true
}

func (s *Standby) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	node := s.own.config.Replica
	w.Header().Set(client.InstanceHeader, node.Instance)
	if s.pass(w, r) {
		return
	}
	if _, pattern := s.own.mux.Handler(r); pattern != "/" && r.Header.Get(memberHeader) == "" {
		s.own.ServeHTTP(w, r)
		return
	}
	protect(w.Header())
	if err := s.redirect(w, r); err != nil {
		s.own.fail(&exchange{w: w, r: r}, err)
	}
}

func (s *Standby) redirect(w http.ResponseWriter, r *http.Request) error {
	node := s.own.config.Replica
	if r.URL.Path == "/readyz" {
		return notActive(node.Disk.HungFor())
	} else if err := s.own.guard(r, false); err != nil {
		return err
	}
	for {
		switch active, urls, err := node.AwaitActive(r.Context()); {
		case err != nil:
			return err
		case active != node.Instance:
			w.Header().Set("Location", urls.HTTP+r.URL.RequestURI())
			w.WriteHeader(http.StatusTemporaryRedirect)
			return nil
		case s.pass(w, r):
			return nil
		}
	}
}

func notActive(hungFor time.Duration) error {
	if hungFor > 0 {
		return reason.Errorf(reason.QMgrNotAvailable, "this instance is not the active one, and its disk %s", diskwatch.Describe(hungFor))
	}
	return reason.Errorf(reason.QMgrNotAvailable, "this instance is not the active one")
}
