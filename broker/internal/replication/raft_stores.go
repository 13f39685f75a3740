package replication

import (
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/internal/storage/journal"
)

// stores presents the journal as Raft's log, state machine and snapshot store, and the voter's file as its stable store.
type stores struct{ *localReplica }

var logTypes = []raft.LogType{journal.Changes: raft.LogCommand, journal.Members: raft.LogConfiguration, journal.Filler: raft.LogNoop}

func (s stores) bounds() (first, last uint64) {
	if p := s.journal.Progress(); p.First <= p.Last.Index {
		return p.First, p.Last.Index
	}
	return 0, 0
}

func (s stores) FirstIndex() (uint64, error) {
	first, _ := s.bounds()
	return first, nil
}

func (s stores) LastIndex() (uint64, error) {
	_, last := s.bounds()
	return last, nil
}

// GetLog treats a record that cannot be read as gone, so that a follower that needs it is sent a copy of the journal.
func (s stores) GetLog(index uint64, log *raft.Log) error {
	r, err := s.journal.Record(index)
	if err != nil {
		return raft.ErrLogNotFound
	}
	*log = raft.Log{Index: r.Index, Term: r.Term, Type: logTypes[min(r.Kind, journal.Filler)], Data: r.Data}
	return nil
}

func (s stores) StoreLog(log *raft.Log) error { return s.StoreLogs([]*raft.Log{log}) }

func (s stores) StoreLogs(logs []*raft.Log) error {
	records := make([]journal.Record, len(logs))
	for i, log := range logs {
		kind := slices.Index(logTypes, log.Type)
		if kind < 0 {
			return fmt.Errorf("a record of type %s was %w", log.Type, journal.ErrNewer)
		}
		records[i] = journal.Record{Mark: journal.Mark{Index: log.Index, Term: log.Term}, Kind: journal.RecordKind(kind), Data: log.Data}
	}
	s.transport.storing.Store(true)
	defer s.transport.storing.Store(false)
	return s.journal.Store(records)
}

// DeleteRange has nothing to do: without snapshots, Raft deletes only what the StoreLogs that follows replaces.
func (stores) DeleteRange(_, _ uint64) error { return nil }

// ApplyBatch ignores the error, because a failure stops the journal, and that stops the replica.
func (s stores) ApplyBatch(logs []*raft.Log) []any {
	_ = s.journal.ApplyThrough(logs[len(logs)-1].Index)
	return make([]any, len(logs))
}

func (s stores) Apply(log *raft.Log) any { return s.ApplyBatch([]*raft.Log{log})[0] }

var errNoSnapshots = errors.New("a journal is copied outside of Raft")

func (stores) Snapshot() (raft.FSMSnapshot, error) { return nil, errNoSnapshots }
func (stores) Restore(io.ReadCloser) error         { return errNoSnapshots }

func (stores) Create(raft.SnapshotVersion, uint64, uint64, raft.Configuration, uint64, raft.Transport) (raft.SnapshotSink, error) {
	return nil, errNoSnapshots
}

// List presents the applied state as a snapshot. That state is durable, since it follows from the checkpoint and the log.
func (s stores) List() ([]*raft.SnapshotMeta, error) {
	p := s.journal.Progress()
	meta := &raft.SnapshotMeta{Version: raft.SnapshotVersionMax, Index: p.Applied.Index, Term: p.Applied.Term, ConfigurationIndex: p.Members.Index}
	if p.Members.Index > 0 {
		meta.Configuration = raft.DecodeConfiguration(p.Members.Data)
	}
	return []*raft.SnapshotMeta{meta}, nil
}

func (s stores) Open(string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	list, err := s.List()
	return list[0], io.NopCloser(strings.NewReader("")), err
}

func (s stores) Get(key []byte) ([]byte, error) { return s.voter.text(string(key)), nil }

func (s stores) GetUint64(key []byte) (uint64, error) { return s.voter.number(string(key)), nil }

func (s stores) Set(key, value []byte) error {
	return s.exitOnError(s.voter.change(func() { s.voter.Texts[string(key)] = string(value) }))
}

func (s stores) SetUint64(key []byte, value uint64) error {
	if s.voter.number(string(key)) == value {
		return nil
	}
	return s.exitOnError(s.voter.change(func() { s.voter.Numbers[string(key)] = value }))
}

// exitOnError ends the goroutine of Raft's main loop, and stops the replica. Raft itself would panic on the error.
func (s stores) exitOnError(err error) error {
	if err != nil {
		s.voteFailure = err
		s.stop()
		runtime.Goexit()
	}
	return nil
}
