package httpapi

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/broker/internal/frontdoor/ibmrest"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/broker/internal/ops/metrics"
	"github.com/ferrymq/ferry/broker/internal/replication"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/storage/diskwatch"
)

// Standby is the http.Handler of a replicated queue manager's instance, in every role. While the queue manager is active
// here, it passes every request to that Server. Otherwise it answers for the instance itself, and redirects the rest.
type Standby struct {
	replica *replication.Node
	router  *web.Router
	active  atomic.Pointer[activeServer]
}

type activeServer struct {
	*Server
	requests sync.RWMutex // Each request under way holds a read lock.
}

// NewStandby needs config.Replica.
func NewStandby(config ProcessConfig) *Standby {
	own := config.standbyRoutes(replyHealthy, metrics.StandbyHandler(config.Replica, config.Auth, config.Version, config.LastReload), config.Replica.QMgr.Name)
	router := config.newRouter(own, nil, ibmrest.LoginCookie)
	config.serveConsole(router)
	return &Standby{replica: config.Replica, router: router}
}

// Yield passes requests to a server until resume is called. That closes the server, and waits a short while for the
// requests under way.
func (s *Standby) Yield(server *Server) (resume func()) {
	active := &activeServer{Server: server}
	s.active.Store(active)
	return func() {
		s.active.CompareAndSwap(active, nil)
		server.Close()
		idle, done := context.WithTimeout(context.Background(), web.ShutdownTimeout)
		go func() {
			active.requests.Lock()
			done()
		}()
		<-idle.Done()
	}
}

// passToActive reports whether the queue manager is active here, and has answered the request.
func (s *Standby) passToActive(w http.ResponseWriter, r *http.Request) bool {
	active := s.active.Load()
	if active == nil || !s.replica.Leased() || !active.requests.TryRLock() {
		return false
	}
	defer active.requests.RUnlock()
	active.ServeHTTP(w, r)
	return true
}

func (s *Standby) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set(client.InstanceHeader, s.replica.Instance)
	r = admitOtherConsole(w, r, s.replica)
	if s.passToActive(w, r) {
		return
	}
	if s.answersItself(r) {
		s.router.ServeHTTP(w, r)
		return
	}
	web.SetSecurityHeaders(w.Header())
	if err := s.redirect(w, r); err != nil {
		s.router.Fail(w, r, err)
	}
}

// answersItself gives the console's page only to a browser, where its scripts can lead on to the active instance.
func (s *Standby) answersItself(r *http.Request) bool {
	if r.URL.Path == "/" && !strings.Contains(r.Header.Get("Accept"), "text/html") {
		return false
	}
	return s.router.HasPath(r) && r.Header.Get(memberHeader) == ""
}

// redirect waits for any election to end, and sends the client to the active instance, which may then be this one.
func (s *Standby) redirect(w http.ResponseWriter, r *http.Request) error {
	if r.URL.Path == "/readyz" {
		return notActive(s.replica.Disk.HungFor())
	}
	if err := s.router.Guard(r, false); err != nil {
		return err
	}
	for {
		switch active, urls, err := s.replica.AwaitActive(r.Context()); {
		case err != nil:
			return err
		case active != s.replica.Instance && web.IsInProcess(r): // Its connections lead to no other instance.
			return notActive(s.replica.Disk.HungFor())
		case active != s.replica.Instance:
			w.Header().Set("Location", urls.HTTP+r.URL.RequestURI())
			w.WriteHeader(http.StatusTemporaryRedirect)
			return nil
		case s.passToActive(w, r):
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
