package shared

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/qmgr/table"
	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/wake"
)

// Block is a shared definition in a configuration file.
type Block struct {
	Cluster string
	Edit    Edit
	At      string // Its place in the file.
}

func (b Block) key() string { return fmt.Sprintf("%s %s/%s", b.Cluster, b.Edit.Kind, b.Edit.Name) }

// Digest is the same for blocks that say the same, wherever they stand.
func (b Block) Digest() string {
	text, _ := json.Marshal(b.Edit) // It holds only text.
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:6])
}

const (
	// A block is submitted again after these pauses, or when the shared records change.
	fileRetry, refusedFileRetry = time.Second, time.Minute
	// maxRequestBytes keeps a request within the limit on an administrative request's body.
	maxRequestBytes = 128 << 10
)

// fileSubmitter submits the file's blocks in the background, so that a node starts without a quorum. It submits a block only when
// that is new or has changed, which it knows from the digests that it keeps in the journal.
type fileSubmitter struct {
	service *Service
	digests table.Table[string] // Of the blocks that have been dealt with, by key.
	wake    wake.Signal

	mu       sync.Mutex
	path     string
	blocks   []Block
	failures map[string]string // Why a block is still to be submitted, by key.
	force    bool              // Blocks that differ from the cluster's definitions are submitted too.
	// version counts the files, and settled is the latest of which no block waits for a retry that may soon succeed.
	version, settled int
	attempted        wake.Broadcast
}

func newFileSubmitter(s *Service) *fileSubmitter {
	return &fileSubmitter{service: s, digests: table.Open[string](s.QMgr.Tables(), table.AppliedShared), wake: wake.NewSignal()}
}

// SetFile gives the service the blocks of the configuration file. A block that has left the file deletes nothing, since another
// member's file may still have it.
func (s *Service) SetFile(path string, blocks []Block) {
	s.file.set(path, blocks, false)
}

func (f *fileSubmitter) set(path string, blocks []Block, force bool) (version int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.path, f.blocks, f.force = path, blocks, force
	f.version++
	f.wake.Notify()
	return f.version
}

// SubmitFile is SetFile, and waits until the cluster has taken or refused the blocks, or ctx ends. With force, it also submits those
// that an administrator has overruled. failureOf says why a block has not been applied, or is blank.
func (s *Service) SubmitFile(ctx context.Context, path string, blocks []Block, force bool) (failureOf func(Block) string) {
	f := s.file
	version := f.set(path, blocks, force)
	for settled := false; !settled && ctx.Err() == nil; {
		next := f.attempted.Next()
		f.mu.Lock()
		settled = f.settled >= version
		f.mu.Unlock()
		if !settled {
			select {
			case <-next:
			case <-ctx.Done():
			}
		}
	}
	s.Await(ctx)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.force = false // It must not undo what an administrator does later.
	failures, settled := f.failures, f.settled >= version
	return func(block Block) string {
		_, _, isDue := f.editFor(block, force && !settled)
		switch cause := failures[block.key()]; {
		case settled:
			return cause
		case !isDue:
			return ""
		default:
			return "the cluster has not taken it yet: " + cmp.Or(cause, "no full repository has answered")
		}
	}
}

func (f *fileSubmitter) run(ctx context.Context) {
	for ctx.Err() == nil {
		changed := f.service.NextChange()
		var again <-chan time.Time
		if pause := f.submitAll(ctx); pause > 0 {
			again = time.After(pause)
		} else {
			changed = nil
		}
		select {
		case <-ctx.Done():
		case <-f.wake:
		case <-changed:
		case <-again:
		}
	}
}

// submitAll returns the pause before the next attempt, or 0 if none is needed.
func (f *fileSubmitter) submitAll(ctx context.Context) (pause time.Duration) {
	f.mu.Lock()
	path, blocks, force, version := f.path, f.blocks, f.force, f.version
	f.mu.Unlock()
	ctx = WithForwarder(auth.WithOrigin(auth.With(ctx, auth.System), path), f.service.Forward)
	failures, done := map[string]string{}, map[string]string{}
	due := f.dueBlocks(blocks, force, done)
	for _, clusterName := range slices.Sorted(maps.Keys(due)) {
		var err error
		for _, part := range split(due[clusterName]) {
			var outcomes []Outcome
			if err == nil {
				outcomes, err = f.service.submit(ctx, clusterName, requestFor(part), auth.Author{File: true})
			}
			for i, block := range part {
				switch {
				case errors.Is(err, reason.NotAuthorized):
					failures[block.key()] = "a full repository takes it only from its own file, or from an administrator: " + mqsc.Failure(err).Cause
				case err != nil:
					failures[block.key()], pause = mqsc.Failure(err).Cause, fileRetry
				case outcomes[i].Refusal != "":
					failures[block.key()] = outcomes[i].Refusal
				default:
					done[block.key()] = block.Edit.Block
				}
			}
		}
	}
	if err := f.digests.SaveAll(done); err != nil {
		f.service.Logger.Warn("cannot record the shared definitions of the file", "error", err)
		pause = fileRetry
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	defer f.attempted.Notify()
	f.failures = failures
	if pause == 0 {
		f.settled = version
	}
	if pause == 0 && len(failures) > 0 {
		return refusedFileRetry
	}
	return pause
}

// dueBlocks returns, by cluster, the blocks to submit, with their digests filled in. It adds to done those that are new or changed
// here, but that the cluster is known not to need.
func (f *fileSubmitter) dueBlocks(blocks []Block, force bool, done map[string]string) map[string][]Block {
	due := map[string][]Block{}
	for _, block := range blocks {
		if block, _, isDue := f.editFor(block, force); isDue {
			due[block.Cluster] = append(due[block.Cluster], block)
		} else if block.Edit.Block != block.Edit.PreviousBlock {
			done[block.key()] = block.Edit.Block
		}
	}
	return due
}

// editFor fills in a block's digests, and reports whether it is to be submitted.
func (f *fileSubmitter) editFor(block Block, force bool) (_ Block, old Definition, isDue bool) {
	digest := block.Digest()
	previous, _, _ := f.digests.Get(block.key()) // One that cannot be read makes the block new, which overwrites nothing.
	old = f.definitionOf(block)
	isDue = previous != digest && (previous != "" || old.Record == nil) && old.lastBlock() != digest
	if force && old.Record != nil && !block.agreesWith(old) {
		previous, isDue = cmp.Or(old.lastBlock(), digest), true // The cluster takes any block that follows its last.
	}
	block.Edit.Action, block.Edit.Block, block.Edit.PreviousBlock = Replace, digest, previous
	return block, old, isDue
}

func (f *fileSubmitter) definitionOf(block Block) Definition {
	repo, err := f.service.Clusters.Repository(block.Cluster)
	if err != nil {
		return Definition{}
	}
	return read(repo.Shared().Get(string(block.Edit.Kind), block.Edit.Name))
}

func (c Content) lastBlock() string {
	if len(c.Blocks) == 0 {
		return ""
	}
	return c.Blocks[len(c.Blocks)-1]
}

func split(blocks []Block) (parts [][]Block) {
	size := maxRequestBytes
	for _, block := range blocks {
		text, _ := json.Marshal(block.Edit)
		if size += len(text); size > maxRequestBytes {
			parts, size = append(parts, nil), len(text)
		}
		parts[len(parts)-1] = append(parts[len(parts)-1], block)
	}
	return parts
}

func requestFor(blocks []Block) Request {
	request := Request{MoreToCome: true}
	for _, block := range blocks {
		request.Edits = append(request.Edits, block.Edit)
	}
	return request
}

// Drift returns a sentence for each block of the file that differs from the cluster's definition, and for each leftover.
func (s *Service) Drift() []string {
	s.file.mu.Lock()
	blocks, failures := s.file.blocks, s.file.failures
	s.file.mu.Unlock()
	drift := s.driftOf(blocks, failures)
	for _, left := range s.Leftovers(blocks) {
		drift = append(drift, LeftoverText(left))
	}
	return drift
}

// DriftOf is Drift for the given blocks alone.
func (s *Service) DriftOf(blocks []Block) []string { return s.driftOf(blocks, nil) }

func (s *Service) driftOf(blocks []Block, failures map[string]string) (drift []string) {
	waiting := map[string][]Block{} // By cause.
	for _, block := range blocks {
		current := s.file.definitionOf(block)
		switch what := block.String(); {
		case failures[block.key()] != "":
			waiting[failures[block.key()]] = append(waiting[failures[block.key()]], block)
		case current.Record == nil || block.agreesWith(current):
		case current.Record.Deleted:
			drift = append(drift, fmt.Sprintf("%s is in the file, but has been deleted from cluster %s: remove the block at %s, or change it to define it again", what, block.Cluster, block.At))
		default:
			drift = append(drift, fmt.Sprintf("%s differs from the block at %s, and is kept as it is until that block changes: %s", what, block.At, current.describe(block.Cluster, block.Edit)))
		}
	}
	for _, cause := range slices.Sorted(maps.Keys(waiting)) {
		first := waiting[cause][0]
		drift = append(drift, fmt.Sprintf("shared definitions in the file (%d, such as %s at %s) wait to be applied: %s", len(waiting[cause]), first.Edit.Name, first.At, cause))
	}
	return drift
}

func (b Block) agreesWith(current Definition) bool {
	b.Edit.Action, b.Edit.Adopt = Replace, current.Adopt
	p, err := b.Edit.plan(b.Cluster, current, current.Author)
	return err == nil && p.change == nil
}
