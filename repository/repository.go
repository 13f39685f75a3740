// Package repository is one cluster's directory as one queue manager sees it.
//
// The queue manager declares what it owns, and looks names up. A full repository answers from its replica of the
// Raft group's directory; a partial one asks a full one, and caches the names that it has used.
//
// Inside, everything known is gathered into an immutable world. A few loops each compare the latest world with how
// things should be and take one step to close the gap: the herald (gossip), contacts (seeds and lost members), the
// publisher (own records), the steward (Raft), the revalidator and archivist (cache), the sentry (copies of this
// member) and the crier (log). No step assumes that it saw every world.
package repository

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"golang.org/x/sync/singleflight"

	"github.com/ferrymq/ferry/internal/transport/portmux"
	"github.com/ferrymq/ferry/raftfsm"
)

// maxIdentifier bounds the names that travel in gossip.
const maxIdentifier = 96

// Repository is safe for concurrent use. It says nothing to the cluster before the first Declare.
type Repository struct {
	config   Config
	settings Settings
	log      hclog.Logger
	tasks    *tasks
	unhandle func()
	closing  sync.Once

	// gathering serialises the making of worlds.
	gathering sync.Mutex
	world     atomic.Pointer[world]
	changed   pulse

	declaring sync.Mutex
	own       atomic.Pointer[ownSet]
	ledger    *ledger
	view      *view
	fetches   singleflight.Group
	callbacks callbacks

	herald    herald
	contacts  contacts
	publisher publisher
	steward   steward
	archivist archivist
	sentry    sentry
}

// Open loads the cache and, if there are Raft stores, the replica, so that both answer at once.
func Open(config Config) (*Repository, error) {
	r, err := open(config)
	if errors.Is(err, ErrCopy) {
		return nil, err
	} else if err != nil {
		return nil, fmt.Errorf("open the repository of cluster %s in %s: %w", config.Cluster, config.Dir, err)
	}
	return r, nil
}

func open(config Config) (*Repository, error) {
	r, err := load(config)
	if err != nil {
		return nil, err
	}
	if err := r.sentry.lookBeforeJoining(); err != nil {
		return nil, err
	}
	r.unhandle, err = config.Mux.Handle(portmux.Service{Protocol: portmux.Lookup, Cluster: config.Cluster, Serve: r.serve})
	if err != nil {
		return nil, err
	}
	if err := r.steward.open(); err != nil {
		r.unhandle()
		r.tasks.stop()
		return nil, err
	}
	r.loop((&crier{r: r, removed: slices.Clone(r.view.knownDisputes().Removed)}).step)
	r.loop(r.herald.step)
	r.loop(r.contacts.step)
	if !config.standby {
		r.loop(r.publisher.step)
	}
	r.loop(r.steward.step)
	r.loop((&revalidator{r: r}).step)
	r.loop(r.archivist.step)
	r.loop(r.sentry.step)
	r.tasks.start(func() { r.callbacks.run(r.tasks.ctx, config) })
	return r, nil
}

func load(config Config) (*Repository, error) {
	if config.Dir == "" || config.Mux == nil || config.Ledger == nil {
		return nil, errors.New("the configuration needs Dir, Mux and Ledger")
	}
	for _, name := range []string{config.Cluster, config.QMID, config.Name} {
		if name == "" || len(name) > maxIdentifier {
			return nil, fmt.Errorf("the cluster name, QMID and name must each have 1 to %d bytes, unlike %q", maxIdentifier, name)
		}
	}
	if config.Logger == nil {
		config.Logger = hclog.NewNullLogger()
	}
	if config.DiskHung == nil {
		config.DiskHung = func() bool { return false }
	}
	r := &Repository{config: config, log: config.Logger.With("cluster", config.Cluster), tasks: newTasks()}
	var err error
	if r.settings, err = config.Settings.complete(); err != nil {
		return nil, err
	}
	if r.ledger, err = loadLedger(config.Ledger); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(config.Dir, 0o700); err != nil {
		return nil, err
	}
	file, err := readCacheFile(config.Dir)
	if errors.Is(err, errCacheDamaged) {
		r.log.Warn("the cache is damaged, and will be filled again from the full repositories", "error", err)
	} else if err != nil {
		return nil, err
	}
	r.view = newView(config, r.settings, file)
	r.callbacks.wake = make(chan struct{}, 1)
	r.herald.r, r.contacts.r, r.publisher.r, r.steward.r = r, r, r, r
	r.sentry.r, r.sentry.self = r, process{ID: rand.Text(), Started: time.Now().UTC(), Where: whereabouts(config), Instance: config.Instance}
	r.contacts.reached, r.steward.silences.owners = file.Reached, file.Silences
	r.archivist = archivist{r: r, reached: file.Reached, saved: time.Now()}
	r.world.Store(&world{})
	r.gather()
	return r, nil
}

// Close leaves gossip, so that the others see this member down at once, and stops. A voter stays a voter.
// It must not be called from a callback.
func (r *Repository) Close() (err error) {
	r.closing.Do(func() {
		r.unhandle()
		r.tasks.cancel()
		r.herald.close()
		r.tasks.stop()
		err = errors.Join(r.steward.close(), r.writeCacheFile())
	})
	return err
}

// Declare replaces all that this queue manager says about itself. Its own look-ups reflect that on return; the
// difference is published in the background until the group has it. Declare keeps no reference to d's slices.
func (r *Repository) Declare(d Declaration) {
	r.declaring.Lock()
	r.own.Store(newOwnSet(r.config, d, r.own.Load()))
	r.declaring.Unlock()
	r.contacts.hurry()
	r.gather()
}

// Flush returns nil once the group has the last declaration, and the live members have been told and have acted on it.
// When that cannot happen now it says why without waiting, after telling the live members of a suspension all the
// same. The declaration is published later either way.
func (r *Repository) Flush(ctx context.Context) error {
	own := r.own.Load()
	if own == nil {
		return nil
	}
	var done progress
	if err := r.await(ctx, func(*world) bool {
		done = r.publisher.progress()
		return done.generation >= own.generation && r.herald.announced.Load() >= own.generation
	}); err != nil {
		return err
	}
	return done.err
}

// Refresh takes a new incarnation, which ends a ban, and then publishes this member's records and asks for every
// cached name again. Cached names stay in use meanwhile. Flush waits for the publication.
func (r *Repository) Refresh() {
	r.declaring.Lock()
	if own := r.own.Load(); own != nil {
		renewed := *own
		renewed.generation++
		renewed.refreshes++
		r.own.Store(&renewed)
	}
	r.declaring.Unlock()
	r.view.doubt()
	r.contacts.hurry()
	r.gather()
}

func (r *Repository) banError(ban *raftfsm.Ban) error {
	return fmt.Errorf("%s was removed from cluster %s by force, by %s at %s; run REFRESH CLUSTER(%s) on it to rejoin",
		r.config.Name, r.config.Cluster, ban.By, ban.At.Format("2006-01-02 15:04:05 MST"), asTyped(r.config.Cluster))
}

// callbacks coalesces events for the goroutine that calls the queue manager.
type callbacks struct {
	wake     chan struct{}
	mu       sync.Mutex
	changed  bool
	returned map[string]bool
}

func (c *callbacks) post(changed bool, returned ...string) {
	if !changed && len(returned) == 0 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.changed = c.changed || changed
	if c.returned == nil {
		c.returned = map[string]bool{}
	}
	for _, qmid := range returned {
		c.returned[qmid] = true
	}
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

func (c *callbacks) run(ctx context.Context, config Config) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-c.wake:
		}
		c.mu.Lock()
		changed, returned := c.changed, c.returned
		c.changed, c.returned = false, nil
		c.mu.Unlock()
		if changed && config.OnChange != nil {
			config.OnChange()
		}
		if config.OnReturn != nil {
			for _, qmid := range slices.Sorted(maps.Keys(returned)) {
				config.OnReturn(qmid)
			}
		}
	}
}
