package replication

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/internal/storage/journal"
)

func TestInitNeverHidesMessages(t *testing.T) {
	t.Parallel()
	ahead := standby
	ahead.Last.Index++
	for name, c := range map[string]struct {
		view              groupView
		refusal, ifForced string
	}{
		"all are empty":               {viewOf(empty, empty, empty), "", ""},
		"only this one has data":      {viewOf(alone, empty, empty), "", ""},
		"only another has data":       {viewOf(empty, alone, empty), "b has data that a lacks", "b has data that a lacks"},
		"one does not answer":         {viewOf(alone, empty), "c does not answer", ""},
		"another is damaged":          {viewOf(alone, damaged, empty), "instance b is damaged", ""},
		"this one is damaged":         {viewOf(damaged, empty, empty), "instance a is damaged", "instance a is damaged"},
		"this one is active":          {viewOf(active), "replicated already", "replicated already"},
		"another is active":           {viewOf(empty, active), "replicated already", "replicated already"},
		"the last survivor":           {viewOf(standby), "a is in a group already", ""},
		"a survivor that is behind":   {viewOf(standby, ahead), "a is in a group already", "b has data that a lacks"},
		"another is still in a group": {viewOf(alone, standby, empty), "b is in a group already", "b would stay in the old group"},
	} {
		for force, want := range map[bool]string{false: c.refusal, true: c.ifForced} {
			got := ""
			if err := c.view.checkInit(force); err != nil {
				got = err.Error()
			}
			if !matches(got, want) {
				t.Errorf("%s, force %t: got %q, want %q", name, force, got, want)
			}
		}
	}
}

func TestAnInitThatFailsRemembersThatTheInstanceRanAlone(t *testing.T) {
	t.Parallel()
	n := &Node{logger: hclog.NewNullLogger(), dir: dataDir{t.TempDir()}}
	l := new(localReplica)
	l.journal = journal.New(journal.Options{Dir: n.dir.journal(), Replicator: l})
	if err := l.journal.Open(); err != nil {
		t.Fatal(err)
	}
	defer l.journal.Close()
	if err := os.WriteFile(n.dir.aloneMark(), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	// A directory in its place keeps the voter's file from being written.
	if err := os.Mkdir(filepath.Join(n.dir.journal(), voterName), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := n.foundGroup(l); err == nil {
		t.Fatal("a group was founded without the voter's file")
	}
	if !exists(n.dir.aloneMark()) {
		t.Error("the mark is gone, so a copy from the former group could replace the journal")
	}
}
