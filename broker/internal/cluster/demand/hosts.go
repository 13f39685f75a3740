package demand

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/ferrymq/ferry/broker/internal/cluster/peer"
	"github.com/ferrymq/ferry/internal/wake"
)

// Host is another member that has a queue instance, or an alias, of some name.
type Host struct {
	peer.Member
	Offered  bool // CLWLGET is in effect there. It never is on a member of an older release.
	Follows  bool // CLWLCONS is in effect there.
	Draining bool
	Down     bool
}

// Hosts returns the other members that have a local queue or an alias of that name. An error means that nobody could be asked.
func (m *Manager) Hosts(ctx context.Context, queue string) ([]Host, error) {
	return m.config.Clusters.Hosts(ctx, queue)
}

// hostWatcher follows the hosts of the queues that have a demand or a surplus. It reads only what the repositories have cached.
type hostWatcher struct {
	clusters Clusters
	unknown  wake.Signal // A queue's hosts are being looked up.

	mu     sync.Mutex
	queues map[string]*watchedQueue
}

type watchedQueue struct {
	hosts       []Host
	known       bool
	subscribers map[*func([]Host)]bool
}

// subscribe calls notify with a queue's hosts once they are known, and after each change, until stop. notify must not wait.
func (w *hostWatcher) subscribe(queue string, notify func([]Host)) (stop func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	q := w.queues[queue]
	if q == nil {
		q = &watchedQueue{subscribers: make(map[*func([]Host)]bool)}
		w.queues[queue] = q
	}
	w.refresh(queue, q)
	q.subscribers[&notify] = true
	if q.known {
		notify(q.hosts)
	}
	return sync.OnceFunc(func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(q.subscribers, &notify)
		if len(q.subscribers) == 0 {
			delete(w.queues, queue)
		}
	})
}

// refresh keeps the last hosts while the directory cannot tell. The caller holds mu.
func (w *hostWatcher) refresh(queue string, q *watchedQueue) {
	hosts, known := w.clusters.KnownHosts(queue)
	if !known {
		w.unknown.Notify()
		return
	}
	if q.known && slices.Equal(hosts, q.hosts) {
		return
	}
	q.hosts, q.known = hosts, true
	for notify := range q.subscribers {
		(*notify)(hosts)
	}
}

func (w *hostWatcher) run(ctx context.Context) {
	// A look-up may have been dropped, and a name that nobody reads may leave the cache.
	const lookUpAgain, keepCached = 500 * time.Millisecond, time.Minute
	for ctx.Err() == nil {
		changed, began := w.clusters.NextChange(), time.Now()
		w.refreshAll()
		rest(ctx, began)
		select {
		case <-changed:
		case <-time.After(keepCached):
		case <-w.unknown:
			select {
			case <-changed:
			case <-time.After(lookUpAgain):
			case <-ctx.Done():
			}
		case <-ctx.Done():
		}
	}
}

// refreshAll takes the lock for each queue, so that consumers can open meanwhile.
func (w *hostWatcher) refreshAll() {
	w.mu.Lock()
	queues := maps.Clone(w.queues)
	w.mu.Unlock()
	for name, q := range queues {
		w.mu.Lock()
		w.refresh(name, q)
		w.mu.Unlock()
	}
}
