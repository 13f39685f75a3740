package repository

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/ferrymq/ferry/raftfsm"
)

// This file has the way of a change to shared records: from the full repository that authorises it to the Raft leader.

// These limits keep two whole sets, as after a merge, within one message.
const (
	// MaxSharedRecords bounds the records that are not deleted, and MaxSharedNames those and the tombstones together.
	MaxSharedRecords, MaxSharedNames = 10_000, 20_000
	// MaxSharedRecordBytes bounds the Data of one record, and MaxSharedBytes that of all.
	MaxSharedRecordBytes, MaxSharedBytes = 16 << 10, 6 << 20
)

// ErrSharedConflict means that a record has changed since the set on which a change was based. Read it again, and repeat.
var ErrSharedConflict = errors.New("another change to the same shared record came first")

// SharedChange gives a shared record a new value.
type SharedChange struct {
	Kind, Name string
	// Data is any JSON, which the repository does not read. A deletion may have some too.
	Data   json.RawMessage
	Delete bool
	// Initial, for a record that the set lacks, makes the value yield to any other that comes to light.
	Initial bool
}

// sharedWrite asks the leader to commit records.
type sharedWrite struct {
	Records []*SharedRecord `json:"records"`
	// Bases has, by key, the record that each new one replaces, or nil. The map is nil for records that a group has committed before.
	Bases map[string]*SharedRecord `json:"bases,omitempty"`
}

// Shared returns the shared records that this member keeps.
func (r *Repository) Shared() *SharedSet { return r.tracker.inputs.shared.Load() }

// Joined reports that this queue manager is a member, and has not been removed by force. Only then does it follow Shared.
func (r *Repository) Joined() bool { return r.tracker.current().joined() }

// SharedSettled reports that this full repository's set can be taken for the cluster's: no member that may have later records
// is awaited.
func (r *Repository) SharedSettled() bool { return r.tracker.current().authoritative() }

// ChangeShared commits changes, all or none, on the authority of this full repository: the caller has checked who asks. base is the
// set, from Shared, that the caller has read. On return Shared has the changes, and AwaitShared waits for the other members.
// The error wraps ErrNotFull, ErrNoQuorum or ErrSharedConflict, or says what else stands in the way.
func (r *Repository) ChangeShared(ctx context.Context, base *SharedSet, changes ...SharedChange) error {
	r.tracker.waitAtMost(ctx, r.settings.RequestTimeout, func(snap *snapshot) bool { return !snap.shouldVote() || !snap.forming() })
	snap := r.tracker.current()
	if !snap.shouldVote() {
		return fmt.Errorf("%w of cluster %s", ErrNotFull, r.config.Cluster)
	}
	write := &sharedWrite{Bases: map[string]*SharedRecord{}}
	for _, change := range changes {
		old := base.Get(change.Kind, change.Name)
		record, err := change.replacing(old, r.config.Name, time.Now().UTC())
		if err != nil {
			return err
		}
		write.Records, write.Bases[record.Key()] = append(write.Records, record), old
	}
	if len(write.Bases) != len(changes) {
		return errors.New("one request changes a shared record twice")
	} else if len(changes) == 0 {
		return nil
	}
	var err error
	if write.Records, err = r.sign(write.Records); err != nil {
		return err
	}
	outcome, err := r.client.submit(ctx, snap, request{Share: write})
	if err != nil {
		return err
	}
	if outcome.Refusal != "" {
		r.tracker.waitAtMost(ctx, r.settings.RequestTimeout, func(*snapshot) bool { return r.Shared() != base })
		return ErrSharedConflict
	}
	return r.shared.keep(slices.Values(write.Records))
}

// replacing makes the record that follows old, which may be nil.
func (c SharedChange) replacing(old *SharedRecord, by string, now time.Time) (*SharedRecord, error) {
	record := &SharedRecord{Kind: c.Kind, Name: c.Name, Version: 1, At: now, By: by, Initial: c.Initial && old == nil, Deleted: c.Delete}
	if len(c.Data) > 0 {
		var err error
		if record.Data, err = json.Marshal(c.Data); err != nil { // This gives the bytes that every later encoding keeps.
			return nil, err
		}
	}
	if old != nil {
		record.Version = old.Version + 1
		if !now.After(old.At) {
			record.At = old.At.Add(time.Nanosecond)
		}
	}
	if c.Kind == signerKind {
		return nil, fmt.Errorf("the kind %q is the repository's own", c.Kind)
	}
	return record, checkShared(record)
}

func checkShared(record *SharedRecord) error {
	switch {
	case record == nil || record.Kind == "" || strings.Contains(record.Kind, "/") || len(record.Key()) > maxIdentifier || !utf8.ValidString(record.Key()):
		return fmt.Errorf("a shared record needs a kind without a slash, which has at most %d bytes together with its name", maxIdentifier)
	case len(record.Data) > MaxSharedRecordBytes:
		return fmt.Errorf("shared %s %s takes %d bytes, over the limit of %d", record.Kind, record.Name, len(record.Data), MaxSharedRecordBytes)
	}
	return nil
}

// shareAsLeader checks a write and commits it. The checks come before Raft, and not in the state machine, because the replica
// of a voter that has run an older release may lack records, and would decide differently.
func shareAsLeader(ctx context.Context, snap *snapshot, req request) (raftfsm.Outcome, error) {
	release, err := snap.raftNode.Exclusively(ctx)
	if err != nil {
		return raftfsm.Outcome{}, err
	}
	defer release()
	if snap, err = afterBarrier(ctx, snap); err != nil {
		return raftfsm.Outcome{}, err
	}
	write, held := req.Share, snap.replica.Shared
	for _, record := range write.Records {
		if err := checkShared(record); err != nil {
			return raftfsm.Outcome{}, refusedError(err.Error())
		}
	}
	switch {
	case snap.replica.IsBanned(req.From, req.Incarnation):
		err = errors.New(req.From + " was removed from the cluster by force")
	case write.Bases == nil:
	case write.conflictsWith(held):
		return raftfsm.Outcome{Refusal: raftfsm.WrongBase}, nil
	default:
		err = cmp.Or(snap.checkVotersShare(), checkSharedLimits(held, write.Records))
	}
	if err != nil {
		return raftfsm.Outcome{}, refusedError(err.Error())
	}
	return snap.raftNode.Apply(ctx, raftfsm.Command{Share: write.Records})
}

// conflictsWith reports that a record has changed since its base, other than by an earlier attempt at this write.
func (w *sharedWrite) conflictsWith(held map[string]*SharedRecord) bool {
	return slices.ContainsFunc(w.Records, func(record *SharedRecord) bool {
		present := held[record.Key()]
		return present != nil && present.Supersedes(w.Bases[record.Key()]) && hashOf(present) != hashOf(record)
	})
}

// checkVotersShare fails unless every server of the group knows shared records. Gossip tells that of a process that it has
// seen, and the member's record of any other.
func (s *snapshot) checkVotersShare() error {
	for _, server := range s.raft.Servers {
		record, _ := s.storedRecord(server.ID.QMID())
		knows := record.Shares
		if p, seen := s.processOf(server.ID); seen {
			knows = p.State.Shared != ""
		}
		if !knows && server.ID != s.raft.ID {
			return fmt.Errorf("shared definitions stay off until every full repository knows them: upgrade %s", server.ID.QMID())
		}
	}
	return nil
}

// checkSharedLimits lets a set that is over a limit, as after a merge, change in ways that do not make it larger.
func checkSharedLimits(held map[string]*SharedRecord, records []*SharedRecord) error {
	var live, size int
	count := func(record *SharedRecord, sign int) {
		if !record.Deleted && record.Kind != signerKind {
			live += sign
		}
		size += sign * len(record.Data)
	}
	for _, record := range held {
		count(record, 1)
	}
	liveBefore, sizeBefore, names := live, size, len(held)
	for _, record := range records {
		if old := held[record.Key()]; old != nil {
			count(old, -1)
		} else {
			names++
		}
		count(record, 1)
	}
	switch {
	case live > max(liveBefore, MaxSharedRecords):
		return fmt.Errorf("a cluster has at most %d shared definitions: delete some, or define this on its members", MaxSharedRecords)
	case names > max(len(held), MaxSharedNames):
		return fmt.Errorf("a cluster remembers at most %d names of shared definitions, deleted ones included: use one again, or define this on its members", MaxSharedNames)
	case size > max(sizeBefore, MaxSharedBytes) && live >= liveBefore:
		return fmt.Errorf("a cluster's shared definitions take at most %d MiB: delete some, or define this on its members", MaxSharedBytes>>20)
	}
	return nil
}
