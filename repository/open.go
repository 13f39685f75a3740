package repository

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/ferrymq/ferry/raftfsm"
)

// Open loads the cache and, if there are Raft stores, the replica, so that both answer at once.
func Open(config Config) (*Repository, error) {
	r, err := assemble(config)
	if err == nil {
		err = r.start()
	}
	if errors.Is(err, ErrCopy) {
		return nil, err
	} else if err != nil {
		return nil, fmt.Errorf("open the repository of cluster %s in %s: %w", config.Cluster, config.Dir, err)
	}
	return r, nil
}

// assemble reads the stored state and builds the parts, each from parts above it. It starts nothing.
func assemble(config Config) (*Repository, error) {
	env, err := newEnv(config)
	if err != nil {
		return nil, err
	}
	r := &Repository{env: env, ownState: &ownStateStore{store: config.StoreState}}
	if err := r.ownState.load(config.StoredState); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(config.Dir, 0o700); err != nil {
		return nil, err
	}
	saved, err := readCacheFile(config.Dir)
	if errors.Is(err, errCacheDamaged) {
		env.log.Warn("the cache is damaged, and will be filled again from the full repositories", "error", err)
	} else if err != nil {
		return nil, err
	}

	// What is known.
	r.view = newView(env, saved)
	r.seeds = &seedTable{results: map[string]seedResult{}, reachedInGroup: saved.Reached}
	silences := &silenceTable{owners: saved.Silences}
	r.tracker = newTracker(env, r.ownState, r.seeds, r.view, saved.Admission)
	r.admitter = &admitter{env: env, tracker: r.tracker, lastSeen: map[string]time.Time{}, open: map[*lastingStream]bool{}, counts: map[string]uint64{}, refusals: map[string]string{}}

	// What every member does.
	r.client = &client{env: env, tracker: r.tracker, ownState: r.ownState, admitter: r.admitter, self: newProcess(config)}
	r.guard = &duplicateGuard{env: env, client: r.client}
	r.contacts = &contactLoop{env: env, tracker: r.tracker, seeds: r.seeds, view: r.view, client: r.client, guard: r.guard, moveTo: r.moveTo}
	r.checks = &checkLoop{env: env, tracker: r.tracker, seeds: r.seeds, view: r.view, client: r.client, admitter: r.admitter, pruned: time.Now()}
	r.overlay = &overlayStore{env: env, tracker: r.tracker}
	members := &memberRecorder{env: env, ownState: r.ownState, client: r.client}
	r.publisher = &publisher{env: env, tracker: r.tracker, ownState: r.ownState, view: r.view, client: r.client, overlay: r.overlay, members: members}
	r.gossip = &gossipLoop{env: env, tracker: r.tracker, ownState: r.ownState, publisher: r.publisher, admitter: r.admitter}
	r.shared = &sharedKeeper{env: env, tracker: r.tracker, view: r.view, client: r.client}

	// What a full repository does.
	r.overlayLoop = &overlayLoop{env: env, tracker: r.tracker, client: r.client, store: r.overlay}
	stores := &raftStores{env: env, tracker: r.tracker, ownState: r.ownState, view: r.view}
	r.raft = &raftLoop{env: env, tracker: r.tracker, stores: stores, publisher: r.publisher, client: r.client, silences: silences, clock: r.view.clock}

	// What a partial repository does.
	r.fetcher = &fetcher{env: env, tracker: r.tracker, seeds: r.seeds, view: r.view, client: r.client}
	r.cacheWriter = &cacheWriter{env: env, admitter: r.admitter, admissions: r.admitter.current(), view: r.view, seeds: r.seeds, silences: silences, reached: r.seeds.reachedSeeds(), saved: time.Now()}
	return r, nil
}

// start makes sure that this member is not running elsewhere, and then serves requests and runs the loops.
func (r *Repository) start() (err error) {
	if r.removeGate, err = r.config.Mux.Guard(r.config.Cluster, r.admitter); err != nil {
		return err
	}
	defer func() {
		if err != nil {
			r.removeGate()
		}
	}()
	if err := r.guard.checkAtStart(r.ownState.read().Address, r.view.allMembers()); err != nil {
		return err
	}
	if err := r.overlay.open(); err != nil {
		return err
	}
	watches := newWatchServer(r.env, r.tracker)
	notices := &noticeSender{env: r.env, tracker: r.tracker, client: r.client, watches: watches}
	r.tracker.broadcast = notices.broadcast
	server := &server{env: r.env, watches: watches, overlay: r.overlay, shared: r.shared, tracker: r.tracker, guard: r.guard, client: r.client, admitter: r.admitter}
	if r.stopServing, err = server.listen(); err != nil {
		return err
	}
	if err := r.raft.stores.open(); err != nil {
		r.stopServing()
		r.tasks.Stop()
		return err
	}
	warnings := &warningLog{env: r.env, view: r.view, removals: slices.Clone(r.view.exclusions().Removed)}
	r.tracker.run(warnings.step)
	r.tracker.run(r.gossip.step)
	r.tracker.run(r.contacts.step)
	if !r.config.standby {
		r.tracker.run(r.publisher.step)
		r.tracker.run(r.shared.step)
	}
	r.tracker.run(r.raft.step)
	r.tracker.run(r.overlayLoop.step)
	r.tracker.run(r.tracker.timeElection)
	r.tracker.run(watches.step)
	r.tracker.run(notices.step)
	watching := &watchLoop{fetcher: r.fetcher, ended: map[string]time.Time{}}
	r.tracker.run(watching.step)
	revalidator := &revalidator{fetcher: r.fetcher}
	r.tracker.run(revalidator.step)
	r.tracker.run(r.cacheWriter.step)
	r.tracker.run(r.guard.step)
	reports := &reportLoop{env: r.env, view: r.view, client: r.client, admitter: r.admitter}
	r.tracker.run(reports.step)
	r.tracker.run(r.checks.step)
	r.tracker.run(r.tracker.runCallbacks)
	return nil
}

// Verify reads the cache, the overlay and the Raft stores in the Dir of a repository that is not open, and changes nothing.
// It returns a line for each that is damaged. Open starts without those, and gets their content again.
func Verify(dir string) (damage []string, err error) {
	_, cacheErr := readCacheFile(dir)
	_, overlayErr := readOverlayFile(dir)
	for _, found := range []error{cacheErr, overlayErr, raftfsm.Verify(filepath.Join(dir, raftDir))} {
		switch {
		case errors.Is(found, errCacheDamaged), errors.Is(found, errOverlayDamaged), errors.Is(found, raftfsm.ErrDamaged):
			damage = append(damage, found.Error())
		case !errors.Is(found, fs.ErrNotExist):
			err = errors.Join(err, found)
		}
	}
	return damage, err
}
