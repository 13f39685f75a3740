package ldap

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ferrymq/ferry/broker/internal/auth"
)

const (
	// headStart is how long a server has to accept the service account before the next is tried as well.
	headStart = 400 * time.Millisecond
	// A server that has failed is skipped for downTime. While logins skip it, it is probed every probeInterval, and each
	// probe either ends that time or begins it again. So no login waits for a server that is known to be down.
	downTime      = 10 * time.Second
	probeInterval = time.Second
)

// servers chooses among the replicas of a directory.
type servers struct {
	life    context.Context // The probes end with it.
	timeout time.Duration   // Of a probe.
	connect func(context.Context, Server) (*connection, error)
	// probe searches as a login does, since a server can accept binds while its searches hang.
	probe func(*connection) error

	mu   sync.Mutex
	list []*serverState // The one that answered last is first.
}

type serverState struct {
	Server
	failure          error // Nil unless its last use failed.
	failedAt, probed time.Time
	probing          bool
}

// use runs work on a server that answers, and again on another if that one fails.
func (s *servers) use(ctx context.Context, work func(*connection) error) error {
	ctx, cancel := context.WithCancel(ctx) // It closes every connection that is made here.
	defer cancel()
	candidates := s.candidates()
	for len(candidates) > 0 && ctx.Err() == nil {
		server, c := s.connectToAny(ctx, candidates)
		if c == nil {
			break
		}
		err := work(c)
		c.close()
		if hasAnswered(err) {
			return err
		}
		s.failed(ctx, server, err)
		candidates = slices.DeleteFunc(candidates, func(other *serverState) bool { return other == server })
	}
	return s.failures()
}

// hasAnswered reports whether work that has ended with err shows that its server is up.
func hasAnswered(err error) bool {
	_, denied := errors.AsType[auth.Denial](err)
	return err == nil || denied || isAnswer(err)
}

// candidates returns the servers that are not known to be down, and probes the others.
func (s *servers) candidates() (up []*serverState) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, server := range s.list {
		if server.failure == nil || time.Since(server.failedAt) > downTime && !server.probing {
			up = append(up, server)
		} else {
			s.probeLocked(server)
		}
	}
	return up
}

// connectToAny returns the first connection that is ready, or nil once all have failed.
func (s *servers) connectToAny(ctx context.Context, candidates []*serverState) (*serverState, *connection) {
	type attempt struct {
		server *serverState
		c      *connection
	}
	attempts := make(chan attempt, len(candidates))
	for waiting := 0; waiting > 0 || len(candidates) > 0; {
		var next <-chan time.Time
		if len(candidates) > 0 {
			server := candidates[0]
			candidates, next = candidates[1:], time.After(headStart)
			waiting++
			go func() {
				c, err := s.connect(ctx, server.Server)
				if err != nil {
					s.failed(ctx, server, err)
				}
				attempts <- attempt{server, c}
			}()
		}
		select {
		case a := <-attempts:
			if a.c != nil {
				s.prefer(a.server)
				return a.server, a.c
			}
			waiting--
		case <-next:
		}
	}
	return nil, nil
}

func (s *servers) prefer(server *serverState) {
	s.mu.Lock()
	defer s.mu.Unlock()
	server.failure = nil
	s.list = slices.Insert(slices.DeleteFunc(s.list, func(other *serverState) bool { return other == server }), 0, server)
}

// failed marks a server as down, unless it was only given up. It is probed at once, since one slow login may be all that was wrong.
func (s *servers) failed(ctx context.Context, server *serverState, cause error) {
	if errors.Is(ctx.Err(), context.Canceled) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	server.record(ctx, cause)
	s.list = append(slices.DeleteFunc(s.list, func(other *serverState) bool { return other == server }), server)
	s.probeLocked(server)
}

func (server *serverState) record(ctx context.Context, failure error) {
	if failure != nil && ctx.Err() != nil {
		failure = errors.New("it does not answer")
	}
	server.failure, server.failedAt = failure, time.Now()
}

func (s *servers) probeLocked(server *serverState) {
	if server.probing || time.Since(server.probed) < probeInterval {
		return
	}
	server.probing, server.probed = true, time.Now()
	go func() {
		ctx, cancel := context.WithTimeout(s.life, s.timeout)
		defer cancel()
		c, err := s.connect(ctx, server.Server)
		if err == nil {
			if err = s.probe(c); hasAnswered(err) {
				err = nil
			}
			c.close()
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		server.probing = false
		server.record(ctx, err)
	}()
}

// failures says why each server cannot be used.
func (s *servers) failures() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var causes []string
	for _, server := range s.list {
		if server.failure != nil {
			causes = append(causes, fmt.Sprintf("%s: %v", server.Server, server.failure))
		}
	}
	if causes == nil {
		return errors.New("no server has answered")
	}
	return errors.New(strings.Join(causes, "; "))
}
