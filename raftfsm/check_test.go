package raftfsm

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	"go.etcd.io/bbolt"
)

func mustDo(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newStores(t *testing.T) *stores {
	t.Parallel()
	s, err := openStores(t.TempDir(), hclog.NewNullLogger())
	mustDo(t, err)
	t.Cleanup(func() { s.bolt.Close() })
	s.bolt.NoSync = true
	mustDo(t, s.SetUint64(keyCurrentTerm, 3))
	mustDo(t, s.Set([]byte("LastVoteCand"), []byte("QM/1")))
	return s
}

func storeEntries(t *testing.T, s *stores, first, last uint64, size int) {
	var entries []*raft.Log
	for index := first; index <= last; index++ {
		entries = append(entries, &raft.Log{Index: index, Term: 3, Type: raft.LogNoop, Data: make([]byte, size)})
	}
	mustDo(t, s.StoreLogs(entries))
}

func TestEveryStateThatTheDatabasePassesThroughPassesItsCheck(t *testing.T) {
	s := newStores(t)
	random := rand.New(rand.NewPCG(1, 2))
	var snapshot, last uint64
	for range 200 {
		switch cut := snapshot + random.Uint64N(last-snapshot+1); random.IntN(8) {
		case 0:
			mustDo(t, s.DeleteRange(0, cut))
			snapshot = cut
		case 1:
			mustDo(t, s.DeleteRange(cut+1, last))
			last = cut
		default:
			first := max(snapshot+1, last) // The last entry is replaced.
			last = first + random.Uint64N(40)
			storeEntries(t, s, first, last, 1<<random.IntN(14))
		}
		_, err := checkDatabase(filepath.Join(s.path, databaseFile), snapshot)
		mustDo(t, err)
	}
}

// checkedContent returns all that a database holds, unless it fails the check that follows a crash.
func checkedContent(file []byte) (map[string]string, error) {
	pairs, check := map[string]string{}, contentCheck{}
	transaction, err := readBolt(bytes.NewReader(file), int64(len(file)), func(bucket, key, value []byte) error {
		pairs[string(bucket)+string(key)] = string(value)
		return check.visit(bucket, key, value)
	})
	if err != nil {
		return nil, err
	}
	return pairs, check.finish(transaction)
}

func TestAfterACrashEveryFlippedBitOrCutIsFoundOrChangesNothing(t *testing.T) {
	s := newStores(t)
	storeEntries(t, s, 1, 5, 900)
	file, err := os.ReadFile(filepath.Join(s.path, databaseFile))
	mustDo(t, err)
	want, err := checkedContent(file)
	mustDo(t, err)
	try := func(damage string, file []byte) {
		if got, err := checkedContent(file); err == nil && !maps.Equal(got, want) {
			t.Fatalf("%s changed the content, and was not found", damage)
		}
	}
	for offset := range file {
		// Headers and keys are at the start of a page.
		if offset%os.Getpagesize() > 400 && offset%61 != 0 {
			continue
		}
		file[offset] ^= 1 << (offset % 7)
		try(fmt.Sprint("a flip at ", offset), file)
		file[offset] ^= 1 << (offset % 7)
		if offset%64 == 0 {
			try(fmt.Sprint("a cut at ", offset), file[:offset])
		}
	}
}

func TestAfterAStopDamageAnywhereInAnyFileIsFound(t *testing.T) {
	s := newStores(t)
	storeEntries(t, s, 5, 9, 10)
	_, transport := raft.NewInmemTransport("")
	sink, err := s.snapshots.Create(1, 4, 3, raft.Configuration{Servers: []raft.Server{{ID: "QM/1", Address: "QM/1"}}}, 1, transport)
	mustDo(t, err)
	mustDo(t, snapshot{&State{Applied: 4}}.Persist(sink))
	mustDo(t, s.Close())
	mustDo(t, checkStores(s.path))

	inSnapshot, _ := filepath.Glob(filepath.Join(s.path, snapshotsDir, "*", "*"))
	if len(inSnapshot) != 3 {
		t.Fatalf("the snapshot has the files %q", inSnapshot)
	}
	for _, path := range append(inSnapshot, filepath.Join(s.path, databaseFile), filepath.Join(s.path, closedFile)) {
		intact, err := os.ReadFile(path)
		mustDo(t, err)
		for offset := 0; offset < len(intact); offset += 1 + len(intact)/40 {
			flipped := bytes.Clone(intact)
			flipped[offset] ^= 1
			for _, damaged := range [][]byte{flipped, intact[:offset]} {
				mustDo(t, os.WriteFile(path, damaged, 0o600))
				if err := checkStores(s.path); !errors.Is(err, ErrDamaged) {
					t.Fatalf("damage at offset %d of %s gave %v", offset, path, err)
				}
			}
		}
		mustDo(t, os.WriteFile(path, intact, 0o600))
	}
	mustDo(t, os.RemoveAll(filepath.Join(s.path, snapshotsDir)))
	if err := checkStores(s.path); !errors.Is(err, ErrDamaged) {
		t.Errorf("a lost snapshot gave %v", err)
	}
}

func TestWritesByAVersionWithoutChecksumsAreNoDamage(t *testing.T) {
	s := newStores(t)
	storeEntries(t, s, 1, 3, 10)
	mustDo(t, s.Close())
	older, err := bbolt.Open(filepath.Join(s.path, databaseFile), 0o600, nil)
	mustDo(t, err)
	mustDo(t, older.Update(func(tx *bbolt.Tx) error { return tx.Bucket(stableBucket).Put(keyCurrentTerm, bigEndian(4)) }))
	mustDo(t, older.Close())

	mustDo(t, checkStores(s.path))
	s, err = openStores(s.path, hclog.NewNullLogger())
	mustDo(t, err)
	if term, err := s.GetUint64(keyCurrentTerm); term != 4 {
		t.Errorf("the term is %d: %v", term, err)
	}
	mustDo(t, s.Close())
	mustDo(t, checkStores(s.path))
}
