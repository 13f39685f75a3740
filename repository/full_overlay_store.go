package repository

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"sync"
	"time"

	"github.com/ferrymq/ferry/internal/storage/atomicfile"
	"github.com/ferrymq/ferry/raftfsm"
)

const (
	overlayFileName = "uncommitted.json"
	overlayFormat   = 1
)

var errOverlayDamaged = errors.New("the uncommitted changes are damaged")

type overlayFile struct {
	Format  int      `json:"format"`
	Changes *overlay `json:"changes,omitempty"`
}

// readOverlayFile returns nil if there is no file, and with any error.
func readOverlayFile(dir string) (*overlay, error) {
	path := filepath.Join(dir, overlayFileName)
	data, err := atomicfile.ReadChecked(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case errors.Is(err, fs.ErrPermission):
		return nil, err
	case err != nil:
		return nil, fmt.Errorf("%w: %w", errOverlayDamaged, err)
	}
	var file overlayFile
	if err := json.Unmarshal(data, &file); file.Format > overlayFormat {
		return nil, fmt.Errorf("%s has format %d, from a newer Ferry; run that version or a later one", path, file.Format)
	} else if err != nil {
		return nil, fmt.Errorf("%w: %s: %w", errOverlayDamaged, path, err)
	}
	return file.Changes, nil
}

// overlayStore takes changes into a full repository's overlay. Each is on disk before it is served or acknowledged, because
// its owner may be gone by the time that it can be committed.
type overlayStore struct {
	*env
	tracker *tracker
	mu      sync.Mutex // held from reading a snapshot until the next one has the change
}

// open must run before the Raft stores open, so that the replica is never served without the overlay.
func (s *overlayStore) open() error {
	stored, err := readOverlayFile(s.config.Dir)
	if errors.Is(err, errOverlayDamaged) {
		s.log.Error("starting without the uncommitted changes; the running members give theirs again, and forced removals must be repeated", "error", err)
		return s.write(nil)
	}
	s.tracker.inputs.overlay.Store(stored)
	return err
}

func (s *overlayStore) write(next *overlay) error {
	if err := atomicfile.WriteChecked(filepath.Join(s.config.Dir, overlayFileName), encode(overlayFile{overlayFormat, next})); err != nil {
		return fmt.Errorf("%s cannot store uncommitted changes: %w", s.config.Name, err)
	}
	s.tracker.inputs.overlay.Store(next)
	s.tracker.refresh()
	return nil
}

// hold serves a Publish, Remove or Merge ahead of Raft. Its outcome is the one that a commit would give.
func (s *overlayStore) hold(req request) (raftfsm.Outcome, error) {
	if s.config.DiskHung != nil && s.config.DiskHung() {
		return raftfsm.Outcome{}, fmt.Errorf("the disk of %s does not answer", s.config.Name)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	snap := s.tracker.current()
	if snap.replica == nil || snap.raft.Group != req.Group {
		return raftfsm.Outcome{}, fmt.Errorf("%s has no replica of group %s", s.config.Name, req.Group)
	}
	more, outcome, err := overlayOf(req, snap.replica, time.Now().UTC())
	if next := snap.overlay.plus(more.beyond(snap.committed, snap.raft.Servers)); next != snap.overlay {
		err = s.write(next)
	}
	return outcome, err
}

// overlayOf returns what a request adds to the directory that is served, or nil if that refuses it.
func overlayOf(req request, served *raftfsm.State, now time.Time) (*overlay, raftfsm.Outcome, error) {
	unchanged := raftfsm.Outcome{From: served.Index, Index: served.Index}
	switch {
	case req.Publish != nil:
		if err := preparePublish(req); err != nil {
			return nil, unchanged, err
		}
		next, outcome := served.Preview(raftfsm.Command{At: now, Publish: req.Publish})
		if outcome.Refusal != "" {
			return nil, outcome, nil
		}
		return &overlay{Owners: map[string]*raftfsm.Owner{req.From: next.Owners[req.From]}}, outcome, nil
	case served.IsBanned(req.From, req.Incarnation):
		return nil, unchanged, refusedError(req.From + " was removed from the cluster by force")
	case req.Remove != nil:
		next, _ := served.Preview(raftfsm.Command{At: now, Remove: req.Remove})
		ban, banned := next.Bans[req.Remove.QMID]
		if !banned { // The member has taken a new incarnation since.
			return nil, unchanged, nil
		}
		ban.KeepObjects = req.Remove.KeepObjects
		return &overlay{Bans: map[string]raftfsm.Ban{req.Remove.QMID: ban}}, unchanged, nil
	}
	return (*overlay)(req.Merge), unchanged, nil
}

// prune stores the overlay without what Raft has committed, and without all of it if it is still equal to done.
func (s *overlayStore) prune(done *overlay) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	rest := s.tracker.current().overlay
	if rest == done {
		rest = nil
	}
	if rest == s.tracker.inputs.overlay.Load() {
		return nil
	}
	return s.write(rest)
}

// publish handles another member's Publish. If it cannot be committed it is held all the same, since a member of an
// earlier release never asks for that. The error makes that member try again.
func (s *server) publish(ctx context.Context, req request) (outcome raftfsm.Outcome, err error) {
	err = fmt.Errorf("%s knows of no leader", s.config.Name)
	s.tracker.awaitCommitOf(ctx, req.From)
	if !s.tracker.current().self.NoQuorum {
		outcome, err = s.client.toLeader(ctx, req)
	}
	if err == nil || isRefusal(err) || req.Forwarded || s.tracker.current().anyPeerAuthoritative() {
		return outcome, err
	}
	if held, holdErr := s.overlay.hold(req); holdErr == nil && held.Refusal != "" {
		return held, nil
	}
	return outcome, err
}

// awaitCommitOf lets the overlay's part on an owner be committed before anything else of that owner. Otherwise the
// owner's claims to names would be dated again, and a clash could end differently from how it has been served.
func (t *tracker) awaitCommitOf(ctx context.Context, qmid string) {
	t.waitAtMost(ctx, t.settings.RequestTimeout/2, func(snap *snapshot) bool {
		_, waits := snap.uncommitted[qmid]
		return !waits || snap.self.NoQuorum
	})
}
