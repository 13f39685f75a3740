package repository_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/repository"
	"github.com/ferrymq/ferry/test/testwait"
)

func (n *node) waitListed(member *node) {
	n.c.tb.Helper()
	testwait.Until(n.c.tb, func() error {
		if !strings.Contains(string(n.state.Load()), member.qmid) {
			return errors.New("the stored state does not list " + member.name)
		}
		return nil
	})
}

// restore restarts a node with only that stored state, as a restore does.
func (n *node) restore(state []byte) {
	n.stop()
	must(n.c.tb, errors.Join(os.RemoveAll(n.dir), n.state.Store(state)))
	n.start()
}

func (n *node) waitAwaited(names ...string) {
	n.c.tb.Helper()
	n.waitWarning("has not heard from " + strings.Join(names, ", ") + " since")
}

func TestALostDirectoryDeniesNoNameUntilEachMemberIsBackOrRemoved(t *testing.T) {
	c := newCluster(t, shortTimeouts)
	full := c.fulls("QM1")[0]
	away, gone, asker := c.partial("AWAY", full), c.partial("GONE", full), c.partial("ASKER", full)
	away.define("Q", "UNCACHED")
	full.define("DELETED")
	c.soon("Q", "AWAY QM1", asker)
	c.soon("DELETED", "QM1", asker)
	full.waitListed(asker)
	away.stop()
	gone.stop()

	// The second loss comes before the first is repaired.
	for range 2 {
		full.restore(full.state.Load())
		full.waitAwaited("AWAY", "GONE")
	}
	full.delete("DELETED")
	c.soon("DELETED", nobody, asker)
	c.now("Q", "AWAY(down) QM1", asker)
	c.now("UNCACHED", nobody, full, asker)
	for _, n := range []*node{full, asker} {
		if _, complete := n.CachedComplete("Q"); complete {
			t.Errorf("%s takes its instances of Q for all that there are", n.name)
		}
		if roster, complete := n.CheckedRoster(t.Context()); complete {
			t.Errorf("%s takes %v for all the members", n.name, roster)
		}
	}
	if asker.WasRemoved(away.qmid, "TO.AWAY") {
		t.Error("a member that is only away counts as removed")
	}

	away.start()
	c.soon("UNCACHED", "AWAY", full, asker)
	c.now("NONE", nobody, full, asker)
	full.remove(repository.Removal{Name: "GONE"})
	c.soon("NONE", "", full, asker)
	if !asker.WasRemoved(gone.qmid, "TO.GONE") || asker.WasRemoved("a later QMID", "TO.GONE") {
		t.Error("the removal does not go by QMID")
	}
}

func TestACacheTellsARestoredDirectoryOfAMemberThatJoinedAfterTheBackup(t *testing.T) {
	c := newCluster(t, shortTimeouts)
	full := c.fulls("QM1")[0]
	backup := full.state.Load()
	away, asker := c.partial("AWAY", full), c.partial("ASKER", full)
	away.define("R", "UNCACHED")
	c.soon("R", "AWAY", asker)
	away.stop()

	full.restore(backup)
	full.waitAwaited("AWAY")
	c.soon("R", "AWAY(down)", asker)
	c.now("UNCACHED", nobody, full, asker)
	away.declared.Objects = nil
	away.start()
	c.soon("R", "", full, asker)
}

func TestAnOldCopyOfTheOnlyVotersStoresStartsTheNextEpoch(t *testing.T) {
	c := newCluster(t, shortTimeouts)
	full := c.fulls("QM1")[0]
	owner := c.partial("QM2", full)
	full.stop()
	backup := t.TempDir()
	must(t, os.CopyFS(backup, os.DirFS(full.dir)))
	full.start()
	for _, name := range strings.Fields("A B C D E F") {
		owner.define(name)
		owner.flush()
	}
	full.stop()
	must(t, errors.Join(os.RemoveAll(full.dir), os.CopyFS(full.dir, os.DirFS(backup))))
	full.start()
	c.soon("F", "QM2", full)
	c.soon("NONE", "", full, owner)
}

func TestWithoutAQuorumNewNamesAreServedAndNoneIsDenied(t *testing.T) {
	c := newCluster(t, shortTimeouts)
	fulls := c.fulls("QM1", "QM2")
	owner, asker := c.partial("QM3", fulls...), c.partial("QM4", fulls...)
	c.soon("ON.FULL", "", asker)
	fulls[1].stop()
	c.soon("ON.FULL", nobody, fulls[0], asker)

	fulls[0].define("ON.FULL")
	owner.define("KEPT", "UNDONE")
	c.soon("ON.FULL", "QM1", owner, asker)
	c.soon("KEPT", "QM3", fulls[0], asker)
	c.soon("UNDONE", "QM3", fulls[0], asker)
	owner.delete("UNDONE")
	fulls[1].start()
	c.soon("UNDONE", "", fulls[0], asker)
	c.now("KEPT", "QM3", fulls[0], asker)
}

func TestVerifyNamesEachDamagedFile(t *testing.T) {
	c := newCluster(t, shortTimeouts)
	full := c.fulls("QM1")[0]
	full.stop()
	if damage, err := repository.Verify(full.dir); damage != nil || err != nil {
		t.Fatalf("sound files gave %q, %v", damage, err)
	}
	for _, file := range []string{"cache.json", "raft/voter.json"} {
		must(t, os.Truncate(filepath.Join(full.dir, file), 0))
	}
	damage, err := repository.Verify(full.dir)
	if err != nil || len(damage) != 2 || !strings.Contains(damage[0], "cache.json") || !strings.Contains(damage[1], "voter.json") {
		t.Errorf("got %q, %v", damage, err)
	}
}
