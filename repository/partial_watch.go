package repository

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"slices"
	"time"
)

// These are in probe intervals.
const (
	// moveProbes is how long another full repository must be the better one before the stream moves to it. The full
	// repositories gain and lose their quorum together, but gossip tells of one at a time.
	moveProbes = 2
	// avoidProbes is how long a full repository comes last after a stream to it has ended or failed.
	avoidProbes = 30
)

// watchLoop keeps a partial repository's watch stream open, with all of the cache registered on it.
type watchLoop struct {
	*fetcher
	ended     map[string]time.Time // by the run of a full repository, when a stream to it last ended or failed
	misplaced time.Time            // since when the stream has been to a full repository other than the best
	backoff   backoff
}

func (l *watchLoop) step(snap *snapshot) time.Duration {
	avoidFor := avoidProbes * l.settings.ProbeInterval
	maps.DeleteFunc(l.ended, func(_ string, at time.Time) bool { return time.Since(at) > avoidFor })
	stream, sources := l.stream.Load(), snap.watchSources()
	if stream != nil && !stream.usable(snap, sources) {
		l.closeStream()
		stream = nil
	}
	if len(sources) == 0 {
		return idle
	}
	best := slices.MinFunc(sources, func(a, b peer) int { return l.compare(stream, a, b) })
	if stream == nil {
		return l.connect(snap, best)
	}
	if err := l.register(stream); err != nil {
		stream.close(err)
		return 0
	}
	if best.Run == stream.source.Run {
		l.misplaced = time.Time{}
		if len(l.ended) > 0 {
			return avoidFor
		}
		return idle
	}
	l.misplaced = cmp.Or(l.misplaced, time.Now())
	if wait := moveProbes*l.settings.ProbeInterval - time.Since(l.misplaced); wait > 0 {
		return wait
	}
	return l.connect(snap, best)
}

// watchSources returns the full repositories that this member may watch.
func (s *snapshot) watchSources() (sources []peer) {
	if s.replica != nil || s.ban != nil || s.gossipPool == nil {
		return nil
	}
	return s.watchablePeers()
}

func (s *snapshot) watchablePeers() []peer {
	return slices.DeleteFunc(slices.Clone(s.replicaPeers), func(p peer) bool { return !p.State.Watches })
}

// compare puts the better source first. Equals are ordered by a hash, which spreads the members evenly among them.
func (l *watchLoop) compare(stream *watchStream, a, b peer) int {
	rank := func(p peer) uint64 {
		behind := stream != nil && stream.source.Run == p.Run && !stream.authoritative.Load()
		switch {
		case p.State.Authoritative && !behind:
			return 1 << 63
		case p.State.Pending: // It holds uncommitted records.
			return 2*p.State.ReplicaAt.Index + 1
		}
		return 2 * p.State.ReplicaAt.Index
	}
	hash := func(p peer) uint64 {
		sum := sha256.Sum256([]byte(l.config.QMID + p.Member + p.Instance))
		return binary.BigEndian.Uint64(sum[:])
	}
	return cmp.Or(l.ended[a.Run].Compare(l.ended[b.Run]), cmp.Compare(rank(b), rank(a)), cmp.Compare(hash(a), hash(b)))
}

// connect replaces the stream, if there is one, with one to source.
func (l *watchLoop) connect(snap *snapshot, source peer) time.Duration {
	_, lastResort := l.ended[source.Run]
	if wait := l.backoff.remaining(); lastResort && wait > 0 {
		return wait
	}
	l.misplaced = time.Time{}
	stream, err := l.dialWatch(snap, source)
	if err == nil {
		l.closeStream()
		l.tasks.Go(stream.read)
		l.stream.Store(stream)
		if err = l.register(stream); err != nil {
			stream.close(err)
		}
	}
	if err == nil {
		l.backoff = backoff{}
	} else {
		l.log.Debug("cannot watch a full repository", "qmid", source.Member, "error", err)
		l.ended[source.Run] = time.Now()
		if lastResort {
			// Gossip does not tell of changes, so with no stream the cache is checked after each attempt.
			l.view.doubtCache()
			l.tracker.changed.Notify()
		}
	}
	l.backoff.attempted(l.settings.RetryInterval)
	return 0
}

func (l *watchLoop) closeStream() {
	stream := l.stream.Swap(nil)
	if stream == nil {
		return
	}
	stream.close(context.Canceled)
	select {
	case <-stream.drained:
	case <-l.tasks.Context().Done():
	}
	l.ended[stream.source.Run] = time.Now()
	l.log.Debug("stopped watching a full repository", "qmid", stream.source.Member, "error", context.Cause(stream.ctx))
}

// register asks on the stream for the cached names that it lacks, with their digests, and then says that it is ready.
func (l *watchLoop) register(stream *watchStream) error {
	for {
		q := l.view.unwatchedNames(&stream.state)
		if len(q.Names) == 0 && stream.answered.Load() {
			return stream.sendReady()
		}
		q.Blocked = l.tracker.current().admissions.blockedQMIDs()
		if _, err := stream.ask(l.tasks.Context(), q, l.settings.RequestTimeout); err != nil {
			return err
		}
	}
}
