package repository

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/internal/transport/certs"
	"github.com/ferrymq/ferry/internal/transport/portmux"
	"github.com/ferrymq/ferry/raftfsm"
)

// certifiedEnv returns the env of a member of cluster C with a certificate from the authority in dir.
func certifiedEnv(t *testing.T, dir, name string, full bool) *env {
	t.Helper()
	issued, err := certs.Issue(dir, certs.Request{Name: name, QMgr: true, Full: full, Lifetime: day})
	if err != nil {
		t.Fatal(err)
	}
	store, err := certs.Open(issued.Files, name)
	if err != nil {
		t.Fatal(err)
	}
	mux, err := portmux.ListenTLS("127.0.0.1:0", store, hclog.NewNullLogger())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { mux.Close() })
	return &env{config: Config{Cluster: "C", Name: name, Mux: mux}}
}

func TestASharedRecordIsTakenBackOnlyWithAFullRepositorysSignature(t *testing.T) {
	t.Parallel()
	dir, otherDir := t.TempDir(), t.TempDir()
	for _, authority := range []string{dir, otherDir} {
		if err := certs.Init(authority); err != nil {
			t.Fatal(err)
		}
	}
	full, partial, stranger := certifiedEnv(t, dir, "F", true), certifiedEnv(t, dir, "P", false), certifiedEnv(t, otherDir, "F", true)
	otherCluster := &env{config: Config{Cluster: "D", Name: "F", Mux: full.config.Mux}}
	for name, test := range map[string]struct {
		signer *env
		alter  func(*SharedRecord)
		taken  bool
	}{
		"signed":            {full, func(*SharedRecord) {}, true},
		"altered":           {full, func(r *SharedRecord) { r.Data = json.RawMessage("2") }, false},
		"made a tombstone":  {full, func(r *SharedRecord) { r.Deleted = true }, false},
		"made later":        {full, func(r *SharedRecord) { r.At = r.At.Add(1) }, false},
		"unsigned":          {full, func(r *SharedRecord) { r.Signer, r.Signature = "", nil }, false},
		"by a partial":      {partial, func(*SharedRecord) {}, false},
		"another authority": {stranger, func(*SharedRecord) {}, false},
		"another cluster":   {otherCluster, func(*SharedRecord) {}, false},
	} {
		record := &SharedRecord{Kind: "test", Name: "A", Version: 1, At: time.Now(), By: test.signer.config.Name, Data: json.RawMessage("1")}
		offered, err := test.signer.sign([]*SharedRecord{record})
		if err != nil {
			t.Fatal(err)
		}
		test.alter(record)
		if taken, err := full.proven(offered); (err == nil) != test.taken || (len(taken) > 0) != test.taken {
			t.Errorf("%s: %d records are taken, with the error %v", name, len(taken), err)
		}
	}
}

func TestSharedRecordsStayOffWhileAVoterDoesNotKnowThem(t *testing.T) {
	t.Parallel()
	snap := &snapshot{raft: raftfsm.Status{ID: "A/1", Servers: []raftfsm.Server{{ID: "A/1", Voting: true}, {ID: "B/1", Voting: true}}}}
	for _, processes := range [][]peer{nil, {{Member: "B", Up: true, State: gossipState{Voter: "1"}}}} {
		snap.processes = processes
		if err := snap.checkVotersShare(); err == nil || !strings.Contains(err.Error(), "upgrade B") {
			t.Errorf("with %+v in gossip, the check gives %v", processes, err)
		}
	}
	snap.processes[0].State.Shared = "digest"
	if err := snap.checkVotersShare(); err != nil {
		t.Error(err)
	}
}

func TestAFullSetOfSharedRecordsCanChangeAndCannotGrow(t *testing.T) {
	t.Parallel()
	held := map[string]*SharedRecord{}
	for i := range MaxSharedRecords {
		record := &SharedRecord{Kind: "test", Name: fmt.Sprint(i)}
		held[record.Key()] = record
	}
	added, deleted := &SharedRecord{Kind: "test", Name: "new"}, &SharedRecord{Kind: "test", Name: "0", Deleted: true}
	if checkSharedLimits(held, []*SharedRecord{added}) == nil {
		t.Error("a record over the limit is taken")
	}
	if err := checkSharedLimits(held, []*SharedRecord{added, deleted, {Kind: "test", Name: "1", Version: 2}}); err != nil {
		t.Error(err)
	}
}
