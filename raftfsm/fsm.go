package raftfsm

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"sync/atomic"

	"github.com/hashicorp/raft"
)

var (
	ErrDamaged     = errors.New("the Raft stores are damaged")
	ErrNewerFormat = errors.New("the Raft stores were written by a newer Ferry; run that version or a later one")
)

// Commands and snapshots are sealed with a checksum, so that damage is found whether it happened on disk or on the way:
//
//	CRC-32C of the rest (4, big-endian) | format (1) | JSON
const (
	format   = 1
	sealSize = 5
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func seal[T Command | State](value *T) ([]byte, error) {
	body, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	data := append([]byte{0, 0, 0, 0, format}, body...)
	binary.BigEndian.PutUint32(data, crc32.Checksum(data[4:], castagnoli))
	return data, nil
}

func unseal[T Command | State](data []byte) (*T, error) {
	if len(data) < sealSize || binary.BigEndian.Uint32(data) != crc32.Checksum(data[4:], castagnoli) {
		return nil, fmt.Errorf("%w: wrong checksum", ErrDamaged)
	}
	if data[4] > format {
		return nil, fmt.Errorf("format %d: %w", data[4], ErrNewerFormat)
	}
	value := new(T)
	if err := json.Unmarshal(data[sealSize:], value); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return value, nil
}

// fsm is the raft.FSM. One goroutine changes it at a time; any may read it.
type fsm struct {
	state atomic.Pointer[State]
	// failure, once set, stops all applying: to skip an entry would make this replica differ from the others.
	failure atomic.Pointer[error]
	// changed is called after each change of state, configuration or failure.
	changed func()
}

func newFSM() *fsm {
	f := &fsm{changed: func() {}}
	f.state.Store(&State{})
	return f
}

func (f *fsm) err() error {
	if failure := f.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

// Apply returns an Outcome or an error. It skips entries that were replayed from the log when the node opened.
func (f *fsm) Apply(entry *raft.Log) any {
	if err := f.err(); err != nil {
		return err
	}
	state := f.state.Load()
	if entry.Index <= state.Applied {
		return Outcome{From: state.Index, Index: state.Index}
	}
	defer f.changed()
	command, err := unseal[Command](entry.Data)
	if err != nil {
		err = fmt.Errorf("log entry %d: %w", entry.Index, err)
		f.failure.Store(&err)
		return err
	}
	next, outcome := state.apply(entry.Index, *command)
	f.state.Store(next)
	return outcome
}

func (f *fsm) StoreConfiguration(uint64, raft.Configuration) { f.changed() }

func (f *fsm) Snapshot() (raft.FSMSnapshot, error) {
	return snapshot{f.state.Load()}, f.err()
}

func (f *fsm) Restore(source io.ReadCloser) error {
	data, err := io.ReadAll(source)
	if err != nil {
		return err
	}
	state, err := unseal[State](data)
	if err != nil {
		return fmt.Errorf("snapshot: %w", err)
	}
	// Replay at opening may have gone further than the snapshot, along the same committed log.
	if state.Applied > f.state.Load().Applied {
		f.state.Store(state)
		f.changed()
	}
	return nil
}

type snapshot struct{ state *State }

func (s snapshot) Persist(sink raft.SnapshotSink) error {
	data, err := seal(s.state)
	if err == nil {
		_, err = sink.Write(data)
	}
	if err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return sink.Close()
}

func (snapshot) Release() {}
