package repository

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/internal/transport/portmux"
)

// watchStream is a partial repository's end of a watch stream, which protocol_watch.go describes.
type watchStream struct {
	*fetcher
	source peer
	pool   *gossipPool // the one whose run the source knows this member by
	conn   *watchConn

	ctx     context.Context // ends with the stream
	close   context.CancelCauseFunc
	drained chan struct{} // closed once nothing more will be applied to the cache

	state         watchState  // guarded by the view's lock
	authoritative atomic.Bool // by the last summary
	answered      atomic.Bool
	ready         bool // used by the watchLoop

	slots   chan struct{} // one for each query in flight
	sending sync.Mutex    // keeps pending in the order in which the queries are sent
	pending chan pendingQuery
}

type pendingQuery struct {
	watchMessage
	reply chan queryResult
}

func (f *fetcher) dialWatch(snap *snapshot, source peer) (*watchStream, error) {
	ctx, cancel := context.WithTimeout(f.tasks.Context(), f.settings.RequestTimeout/2)
	defer cancel()
	conn, err := f.config.Mux.Dial(ctx, source.Address, portmux.Preamble{Protocol: portmux.Watch, Cluster: f.config.Cluster})
	if err != nil {
		return nil, err
	}
	s := &watchStream{
		fetcher: f, source: source, pool: snap.gossipPool, conn: newWatchConn(conn, f.settings.heartbeat()+f.settings.RequestTimeout),
		drained: make(chan struct{}), state: watchState{digests: map[string]string{}},
		slots: make(chan struct{}, queriesInFlight), pending: make(chan pendingQuery, queriesInFlight),
	}
	if conn.MayBeFull() {
		err = s.conn.send(watchMessage{Run: s.pool.Run()})
	} else {
		err = conn.NotAllowedError("a full repository")
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	s.ctx, s.close = context.WithCancelCause(f.tasks.Context())
	context.AfterFunc(s.ctx, func() { conn.Close() })
	return s, nil
}

func (s *watchStream) usable(snap *snapshot, sources []peer) bool {
	return s.ctx.Err() == nil && s.pool == snap.gossipPool && slices.ContainsFunc(sources, func(p peer) bool { return p.Run == s.source.Run })
}

// ask returns the reply to a query once the cache has taken it in. A reply that comes too late is still taken in.
func (s *watchStream) ask(ctx context.Context, q *query, limit time.Duration) (queryResult, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	slots, reply := s.slots, make(chan queryResult, 1)
	for {
		select {
		case slots <- struct{}{}:
			slots = nil
			s.sendQuery(q, reply)
		case result := <-reply:
			return result, nil
		case <-s.ctx.Done():
			return queryResult{}, fmt.Errorf("request to %s: %w", s.source.Address, context.Cause(s.ctx))
		case <-ctx.Done():
			return queryResult{}, fmt.Errorf("%s did not answer in time", s.source.Address)
		}
	}
}

func (s *watchStream) sendQuery(q *query, reply chan queryResult) {
	message := watchMessage{Query: q, Incarnation: s.client.fromSelf(request{}).Incarnation, Forget: s.view.droppedNames(&s.state)}
	s.sending.Lock()
	defer s.sending.Unlock()
	s.pending <- pendingQuery{message, reply}
	if err := s.conn.send(message); err != nil {
		s.close(err)
	}
}

func (s *watchStream) sendReady() error {
	if s.ready {
		return nil
	}
	s.ready = true
	return s.conn.send(watchMessage{Ready: true})
}

// read applies and acknowledges the frames until the stream ends.
func (s *watchStream) read(context.Context) {
	var err error
	for number := uint64(1); err == nil; number++ {
		if err = s.applyNextFrame(); err == nil {
			err = s.conn.send(watchMessage{Ack: number})
		}
	}
	s.close(err)
	s.view.doubtAbsences()
	close(s.drained)
	s.tracker.changed.Notify()
}

func (s *watchStream) applyNextFrame() error {
	var frame watchFrame[entryChange]
	if err := s.conn.receive(&frame); err != nil {
		return err
	}
	var asked pendingQuery
	if frame.Reply != nil {
		select {
		case asked = <-s.pending:
			<-s.slots
		default:
			return errors.New("the full repository has answered a query that was not sent")
		}
	} else if frame.At == (position{}) {
		return nil
	}
	if frame.Summary != nil {
		s.authoritative.Store(frame.Summary.Authoritative)
	}
	s.tracker.notify(s.view.applyFrame(&s.state, asked.watchMessage, frame))
	if frame.Reply != nil {
		s.answered.Store(true)
		asked.reply <- *frame.Reply
	}
	if frame.Summary != nil && frame.Summary.Withheld {
		return errors.New("this member was removed by force")
	}
	return nil
}
