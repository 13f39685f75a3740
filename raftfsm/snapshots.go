package raftfsm

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc64"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/internal/storage/atomicfile"
)

// Raft keeps a snapshot in snapshots/TERM-INDEX-TIME/, as meta.json and state.bin. It has no checksum for meta.json,
// which lists the voters, and skips a snapshot whose meta.json it cannot read. So meta.sum is added.
const (
	snapshotsDir = "snapshots"
	metaFile     = "meta.json"
	metaSumFile  = "meta.sum"
	stateFile    = "state.bin"
)

// snapshotStore is Raft's own, and adds meta.sum to each snapshot.
type snapshotStore struct {
	*raft.FileSnapshotStore
	dir string
}

func (s snapshotStore) Create(version raft.SnapshotVersion, index, term uint64, c raft.Configuration, cIndex uint64, t raft.Transport) (raft.SnapshotSink, error) {
	sink, err := s.FileSnapshotStore.Create(version, index, term, c, cIndex, t)
	if err != nil {
		return nil, err
	}
	return snapshotSink{sink, filepath.Join(s.dir, sink.ID())}, nil
}

type snapshotSink struct {
	raft.SnapshotSink
	dir string
}

func (s snapshotSink) Close() error {
	if err := s.SnapshotSink.Close(); err != nil {
		return err
	}
	sum, err := fileSum(filepath.Join(s.dir, metaFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil // Raft has removed it at once, since it has newer ones.
	} else if err != nil {
		return err
	}
	return atomicfile.Write(filepath.Join(s.dir, metaSumFile), []byte(sum))
}

type snapshotName struct {
	id          string
	term, index uint64
}

// checkSnapshots returns the index of the newest snapshot, or 0.
func checkSnapshots(path string) (index uint64, err error) {
	dir := filepath.Join(path, snapshotsDir)
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return 0, asDamage(dir, err)
	}
	var names []snapshotName
	for _, entry := range entries {
		name := snapshotName{id: entry.Name()}
		if _, err := fmt.Sscanf(name.id, "%d-%d-", &name.term, &name.index); err == nil && !strings.HasSuffix(name.id, ".tmp") {
			names = append(names, name)
		}
	}
	slices.SortFunc(names, func(a, b snapshotName) int {
		return cmp.Or(cmp.Compare(b.term, a.term), cmp.Compare(b.index, a.index), cmp.Compare(b.id, a.id))
	})
	// An older one may have been half removed at a crash.
	for _, name := range names[:min(len(names), keptSnapshots)] {
		if err := checkSnapshot(filepath.Join(dir, name.id), name); err != nil {
			return 0, err
		}
	}
	if len(names) == 0 {
		return 0, nil
	}
	return names[0].index, nil
}

func checkSnapshot(dir string, name snapshotName) error {
	crc, err := checkSnapshotMeta(dir, name)
	if err != nil {
		return asDamage(filepath.Join(dir, metaFile), err)
	}
	path := filepath.Join(dir, stateFile)
	data, err := os.ReadFile(path)
	if err == nil && !bytes.Equal(crc, binary.BigEndian.AppendUint64(nil, crc64.Checksum(data, ecma))) {
		err = errors.New("it fails its checksum")
	}
	if err == nil {
		_, err = unseal[State](data)
	}
	return asDamage(path, err)
}

// checkSnapshotMeta returns the checksum of the state.
func checkSnapshotMeta(dir string, name snapshotName) (crc []byte, err error) {
	path := filepath.Join(dir, metaFile)
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var meta struct {
		raft.SnapshotMeta
		CRC []byte
	}
	if err := json.Unmarshal(data, &meta); err != nil {
		return nil, err
	}
	if meta.Version != raft.SnapshotVersionMax || (snapshotName{meta.ID, meta.Term, meta.Index}) != name {
		return nil, errors.New("it does not describe this snapshot")
	}
	recorded, err := os.ReadFile(filepath.Join(dir, metaSumFile))
	if errors.Is(err, fs.ErrNotExist) { // After a crash, or from a version that wrote none.
		return meta.CRC, checkConfiguration(meta.Configuration)
	} else if err != nil {
		return nil, err
	}
	found, err := fileSum(path)
	if err == nil && found != string(recorded) {
		err = errors.New("it fails its checksum, in " + metaSumFile)
	}
	return meta.CRC, err
}
