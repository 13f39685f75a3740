package repository

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/ferrymq/ferry/internal/transport/portmux"
	"github.com/ferrymq/ferry/internal/wake"
)

// silentTimeouts is for how many request time-outs a silent watcher is kept. Gossip should find it down first, since the
// owner of each change calls a live member that has no stream.
const silentTimeouts = 20

// watchServer is a full repository's end of the watch streams. protocol_watch.go describes them.
type watchServer struct {
	*env
	tracker *tracker
	queries *server

	mu    sync.Mutex // never held across I/O
	table watchTable
}

func newWatchServer(env *env, tracker *tracker) *watchServer {
	table := watchTable{env: env, snap: &snapshot{}, watchers: map[watcherKey]*watcher{}, names: map[string]*watchedName{}}
	return &watchServer{env: env, tracker: tracker, table: table}
}

// locked runs use with the table at the latest snapshot.
func (s *watchServer) locked(use func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.table.advance(s.tracker.current())
	use()
}

func (s *watchServer) step(*snapshot) time.Duration {
	s.locked(func() {})
	return idle
}

func (s *watchServer) serve(conn *portmux.Conn) {
	started := s.tasks.Go(func(ctx context.Context) {
		defer conn.Close()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(ctx, func() { conn.Close() })()
		err := s.run(ctx, cancel, newWatchConn(conn, s.settings.RequestTimeout))
		s.log.Debug("a watch stream has ended", "qmid", conn.Preamble.From.QMID, "error", err)
	})
	if !started {
		conn.Close()
	}
}

func (s *watchServer) run(ctx context.Context, cancel func(), conn *watchConn) (err error) {
	qmid := conn.Preamble.From.QMID
	if err := s.queries.checkSender(conn.Conn, request{From: qmid}); err != nil {
		return err
	}
	var first watchMessage
	if err := conn.receive(&first); err != nil {
		return err
	}
	if qmid == "" || max(len(qmid), len(first.Run)) > maxIdentifier {
		return errors.New("the watcher has not named itself")
	}
	conn.patience = s.settings.heartbeat() + silentTimeouts*s.settings.RequestTimeout
	w := &watcher{watcherKey: watcherKey{qmid, first.Run}, wake: wake.NewSignal(), close: cancel}
	s.locked(func() { err = s.table.add(w) })
	if err != nil {
		return err
	}
	queries := make(chan watchMessage, queriesInFlight)
	var reader sync.WaitGroup
	var readErr error
	reader.Go(func() {
		defer cancel()
		readErr = s.read(ctx, conn, w, queries)
	})
	err = s.write(ctx, conn, w, queries)
	s.locked(func() { s.table.remove(w) })
	reader.Wait()
	return errors.Join(err, readErr)
}

func (s *watchServer) read(ctx context.Context, conn *watchConn, w *watcher, queries chan<- watchMessage) error {
	for {
		var message watchMessage
		if err := conn.receive(&message); err != nil {
			return err
		}
		if message.Query != nil {
			select {
			case queries <- message:
			case <-ctx.Done():
				return nil
			}
			continue
		}
		s.mu.Lock()
		w.ready = w.ready || message.Ready
		if message.Ack > w.acked && message.Ack <= w.sent {
			w.acked, w.awaited = message.Ack, time.Now()
		}
		s.mu.Unlock()
		w.wake.Notify()
		w.acks.Notify()
	}
}

// write sends the stream's frames, until it fails or ctx ends.
func (s *watchServer) write(ctx context.Context, conn *watchConn, w *watcher, queries <-chan watchMessage) (err error) {
	heartbeat := time.NewTimer(s.settings.heartbeat())
	defer heartbeat.Stop()
	for beatDue := false; ; {
		var reply *queryResult
		var message watchMessage
		select {
		case <-ctx.Done():
			return nil
		case <-w.wake:
		case <-heartbeat.C:
			beatDue = true
		case message = <-queries:
			if reply, err = s.answer(ctx, w, message); err != nil {
				return err
			}
		}
		var frame any
		s.locked(func() {
			due := reply != nil || w.sent > 0 && w.acked == w.sent && (beatDue || w.hasNews())
			if !due || ctx.Err() != nil {
				return
			}
			if reply != nil {
				w.recordReply(message.Query, reply)
			}
			next := s.table.nextFrame(w, time.Now())
			next.Reply = reply
			frame = next
		})
		if frame == nil {
			continue
		}
		if err := conn.send(frame); err != nil {
			return err
		}
		beatDue = false
		heartbeat.Reset(s.settings.heartbeat())
	}
}

func (s *watchServer) answer(ctx context.Context, w *watcher, message watchMessage) (reply *queryResult, err error) {
	s.locked(func() {
		if err = ctx.Err(); err == nil {
			err = s.table.register(w, message)
		}
	})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, s.settings.RequestTimeout)
	defer cancel()
	result, err := s.queries.answerQuery(ctx, request{From: w.qmid, Incarnation: message.Incarnation, Query: message.Query})
	return &result, err
}

// settle waits until this full repository serves a change, and until the watchers that it concerns have applied it.
// It returns the gossip runs of its watchers, which then need no notice of the change.
// A watcher that has owed an acknowledgement for half a request time-out is not waited for.
func (s *watchServer) settle(ctx context.Context, change notice) (runs []string) {
	ctx, cancel := context.WithTimeout(ctx, s.settings.RequestTimeout*2/3)
	defer cancel()
	s.tracker.waitAtMost(ctx, s.settings.RequestTimeout/2, func(snap *snapshot) bool {
		return snap.serves(change) || snap.raft.Leader == "" || snap.self.ReplicaAt.Group != change.At.Group
	})
	var needed map[*watcher]uint64
	s.locked(func() {
		if s.table.snap.serves(change) {
			needed = s.table.framesNeeded()
		}
	})
	for w, frame := range needed {
		if s.awaitAck(ctx, w, frame) {
			runs = append(runs, w.run)
		}
	}
	return runs
}

// awaitAck reports false if the stream has ended before the watcher acknowledged the frame.
func (s *watchServer) awaitAck(ctx context.Context, w *watcher, frame uint64) bool {
	for {
		next, patience := w.acks.Next(), s.settings.RequestTimeout/2
		s.mu.Lock()
		acked, open := w.acked >= frame, s.table.watchers[w.watcherKey] == w
		if w.acked < w.sent {
			patience -= time.Since(w.awaited)
		}
		s.mu.Unlock()
		if acked || !open || patience <= 0 {
			return acked || open
		}
		select {
		case <-next:
		case <-time.After(patience):
		case <-ctx.Done():
			return true
		}
	}
}

// serves reports that the replica has a change.
func (s *snapshot) serves(change notice) bool {
	hasVersion := func() bool { return change.Owner == "" || s.versionOf(change.Owner).Compare(change.Version) >= 0 }
	return s.replica != nil && s.self.ReplicaAt.covers(change.At) && hasVersion()
}
