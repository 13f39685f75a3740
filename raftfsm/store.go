package raftfsm

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/internal/storage/atomicfile"
	"github.com/ferrymq/ferry/internal/transport/raftnet"
)

// A node's directory holds:
//
//	voter.json           the identity; replacing this file is what switches from one set of stores to another
//	SUFFIX/raft.db       that voter's log and stable store
//	SUFFIX/closed        the checksum of raft.db, after a clean stop
//	SUFFIX/snapshots/
const (
	identityFile  = "voter.json"
	databaseFile  = "raft.db"
	keptSnapshots = 2
)

// keyApplied holds the index of the last applied command. Raft itself forgets what was committed, and without this a
// voter that restarts with no quorum could answer only from its last snapshot.
var keyApplied = []byte("FerryApplied")

type identity struct {
	Format   int     `json:"format"`
	Voter    VoterID `json:"voter"`
	Group    Group   `json:"group"`
	CaughtUp bool    `json:"caughtUp"`
}

func readIdentity(dir string) (identity, error) {
	var id identity
	path := filepath.Join(dir, identityFile)
	data, err := atomicfile.ReadChecked(path)
	if errors.Is(err, fs.ErrNotExist) {
		return id, err
	} else if err != nil {
		return id, asDamage(path, err)
	}
	err = json.Unmarshal(data, &id)
	switch {
	case id.Format > format:
		return id, fmt.Errorf("%s has format %d: %w", identityFile, id.Format, ErrNewerFormat)
	case err != nil || id.Group.ID == "" || !filepath.IsLocal(id.Voter.Suffix()):
		return id, fmt.Errorf("%w: %s is malformed", ErrDamaged, identityFile)
	}
	return id, nil
}

func (id identity) write(dir string) error {
	data, _ := json.Marshal(id) // It holds nothing that can fail.
	return atomicfile.WriteChecked(filepath.Join(dir, identityFile), data)
}

// Erase removes the stores in dir, which no open node may be using.
func Erase(dir string) error {
	// The identity goes first, so that a crash cannot leave a voter that has forgotten some of its log or votes.
	if err := removeDurably(dir, identityFile); err != nil {
		return err
	}
	return os.RemoveAll(dir)
}

// removeDurably removes a file, if there is one, so that no crash can bring it back.
func removeDurably(dir, name string) error {
	if err := os.Remove(filepath.Join(dir, name)); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return atomicfile.SyncDir(dir)
}

func removeOldStores(dir string, id identity) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.IsDir() && entry.Name() != id.Voter.Suffix() {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}

type stores struct {
	*database
	path      string
	snapshots snapshotStore
	logger    hclog.Logger
}

// openStores opens stores that are new, or have passed checkStores.
func openStores(path string, logger hclog.Logger) (*stores, error) {
	snapshots, err := raft.NewFileSnapshotStoreWithLogger(path, keptSnapshots, raftnet.Quiet(logger))
	if err != nil {
		return nil, err
	}
	// The checksum from the last stop must be gone before the database is next written.
	if err := removeDurably(path, closedFile); err != nil {
		return nil, err
	}
	db, err := openDatabase(filepath.Join(path, databaseFile))
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", databaseFile, err)
	}
	return &stores{database: db, path: path, snapshots: snapshotStore{snapshots, filepath.Join(path, snapshotsDir)}, logger: logger}, nil
}

func (s *stores) Close() error {
	transaction, err := s.close()
	if err != nil {
		return err
	}
	// A full disk must not fail a stop. The next start then checks the stores as after a crash.
	if err := markClosed(s.path, transaction); err != nil {
		s.logger.Warn("cannot record the checksum of the Raft stores", "error", err)
	}
	return nil
}

// StoreLogs reports a failure itself, because Raft's own log is shown only when debugging.
func (s *stores) StoreLogs(entries []*raft.Log) error {
	err := s.database.StoreLogs(entries)
	if err != nil {
		s.logger.Error("cannot write the Raft log; check the disk", "error", err)
	}
	return err
}

// bootstrap makes the stores those of a group of one, whose log holds commands, already committed.
func (s *stores) bootstrap(config *raft.Config, commands []Command) error {
	alone := raft.Configuration{Servers: []raft.Server{{ID: config.LocalID, Address: raft.ServerAddress(config.LocalID)}}}
	// This writes index 1 in term 1. The transport is needed only by obsolete protocol versions.
	if err := raft.BootstrapCluster(config, s, s, s.snapshots, nil, alone); err != nil {
		return err
	}
	index := uint64(1)
	for _, command := range commands {
		data, err := seal(&command)
		if err != nil {
			return err
		}
		index++
		if err := s.StoreLog(&raft.Log{Index: index, Term: 1, Type: raft.LogCommand, Data: data}); err != nil {
			return err
		}
	}
	return s.SetUint64(keyApplied, index)
}

// replay brings f to where it was when the node last ran.
func (s *stores) replay(f *fsm) error {
	from, err := s.restoreSnapshot(f)
	if err != nil {
		return err
	}
	applied, err := s.GetUint64(keyApplied)
	if err != nil {
		return err
	}
	for index := from + 1; index <= applied; index++ {
		var entry raft.Log
		if err := s.GetLog(index, &entry); err != nil {
			return fmt.Errorf("%w: log entry %d: %w", ErrDamaged, index, err)
		}
		if entry.Type == raft.LogCommand {
			f.Apply(&entry)
		}
	}
	return f.err()
}

func (s *stores) restoreSnapshot(f *fsm) (index uint64, err error) {
	list, err := s.snapshots.List()
	if err != nil || len(list) == 0 {
		return 0, err
	}
	_, source, err := s.snapshots.Open(list[0].ID)
	if err != nil {
		return 0, fmt.Errorf("%w: snapshot %s: %w", ErrDamaged, list[0].ID, err)
	}
	defer source.Close()
	return list[0].Index, f.Restore(source)
}
