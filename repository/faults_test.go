package repository_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/internal/storage/atomicfile"
	"github.com/ferrymq/ferry/repository"
	"github.com/ferrymq/ferry/test/testwait"
)

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func TestLeaderDies(t *testing.T) {
	c := newCluster(t, shortTimeouts)
	fulls := c.fulls("QM1", "QM2", "QM3")
	owner := c.partial("QM4", fulls...)
	leader := c.waitGroup(fulls...)
	owner.define("DURING")
	leader.kill()
	owner.define("AFTER")
	owner.flush()
	c.soon("AFTER", "QM4", without(fulls, leader)...)

	leader.start()
	c.waitGroup(fulls...)
	c.soon("DURING", "QM4", fulls...)
	c.soon("AFTER", "QM4", fulls...)
	if epoch := leader.Status().Epoch; epoch != 1 {
		t.Errorf("the group is in epoch %d, though it never lost its quorum", epoch)
	}
}

func TestLeaderIsCutOffWhileDefinitionsChangeOnBothSides(t *testing.T) {
	c := newCluster(t, shortTimeouts)
	fulls := c.fulls("QM1", "QM2", "QM3")
	leader := c.waitGroup(fulls...)
	other := without(fulls, leader)[0]
	c.cut(1, leader)
	leader.define("MINORITY")
	other.define("MAJORITY")
	other.delete("Q")
	other.flush()
	c.cut(0, leader)

	c.soon("MINORITY", leader.name, fulls...)
	c.soon("MAJORITY", other.name, fulls...)
	c.waitGroup(fulls...)
	listing := func(n *node) (all []string) {
		for _, o := range n.Objects() {
			all = append(all, o.Name+"@"+o.Member.Name)
		}
		return all
	}
	for _, n := range fulls {
		if got := listing(n); len(got) != 4 || !slices.Equal(got, listing(leader)) {
			t.Errorf("%s holds %v, and %s %v", n.name, got, leader.name, listing(leader))
		}
	}
}

func TestCachesConvergeThoughEveryNoticeIsLost(t *testing.T) {
	c := newCluster(t, shortTimeouts)
	full := c.fulls("QM1")[0]
	owner, asker := c.partial("QM2", full), c.partial("QM3", full)
	c.soon("Q", "QM1", asker)
	c.dropNotices.Store(true)
	owner.define("Q", "UNUSED")
	full.delete("Q")
	owner.suspend(true)
	c.soon("Q", "QM2(suspended)", asker)
	if cache := asker.Status().Cache; len(cache) != 1 {
		t.Errorf("the cache holds more than was used: %+v", cache)
	}
}

func TestACopyThatStartedOutOfSightGivesWayWhenTheyMeet(t *testing.T) {
	c := newCluster(t, shortTimeouts)
	full := c.fulls("QM1")[0]
	original := c.partial("QM2", full)
	original.define("R")
	original.flush()

	duplicate := c.add("QM2")
	duplicate.qmid, duplicate.declared = original.qmid, original.declared
	duplicate.declared.Receivers = []repository.Receiver{duplicate.receiver()}
	must(t, duplicate.state.Store(original.state.Load()))
	if _, err := repository.Open(duplicate.config()); !errors.Is(err, repository.ErrCopy) {
		t.Fatalf("a copy in plain sight got %v", err)
	}
	c.cut(1, duplicate)
	duplicate.start()
	c.cut(0, duplicate)
	testwait.Until(t, func() error {
		if !strings.Contains(duplicate.copied.String(), original.address()) {
			return errors.New("the copy has not given way")
		}
		return nil
	})
	duplicate.stop()
	original.waitWarning("a copy of QM2's data directory")
	testwait.Until(t, func() error {
		if answer, _ := full.Cached("R"); describe(answer.Instances) != "QM2" || answer.Instances[0].Member.Receivers[0].Addresses[0] != original.address() {
			return fmt.Errorf("the directory has %s", describe(answer.Instances))
		}
		return nil
	})
	if told := original.copied.String(); told != "" {
		t.Errorf("the original was told: %s", told)
	}
}

func TestSnapshotsServeRestartsAndNewcomers(t *testing.T) {
	settings := shortTimeouts
	settings.SnapshotEntries = 4
	c := newCluster(t, settings)
	first := c.fulls("QM1")[0]
	owner := c.partial("QM2", first)
	for i := range 12 {
		owner.define(fmt.Sprint("R", i))
		owner.flush()
	}
	first.waitStatus("a snapshot", func(s repository.Status) bool { return s.Raft.SnapshotIndex > 12 })
	owner.define("LAST")
	owner.flush()
	owner.stop()
	first.stop()
	first.start()
	c.now("R0", "QM2", first)
	c.now("LAST", "QM2", first)

	second := c.member("QM3", true, first)
	c.waitGroup(first, second)
	if got := len(second.Objects()); got != 14 || second.Status().Raft.SnapshotIndex == 0 {
		t.Errorf("the newcomer has %d objects, want 14 from a snapshot: %+v", got, second.Status().Raft)
	}
}

func TestOneOfTwoAnswersAfterARestart(t *testing.T) {
	c := newCluster(t, shortTimeouts)
	fulls := c.fulls("QM1", "QM2")
	c.soon("Q", "QM1 QM2", fulls...)
	for _, n := range fulls {
		n.stop()
	}
	for _, n := range fulls {
		n.start()
		c.now("Q", "QM1 QM2", n)
		n.waitWarning("no quorum without")
		c.now("NONE", nobody, n)
		n.stop()
	}
}

func TestLostRaftStoresAreRebuilt(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]func(tb testing.TB, dir string){
		"wiped": func(tb testing.TB, dir string) { must(tb, os.RemoveAll(dir)) },
		"one command altered": func(tb testing.TB, dir string) {
			files, _ := filepath.Glob(filepath.Join(dir, "raft", "*", "raft.db"))
			data, err := os.ReadFile(files[0])
			must(tb, err)
			must(tb, os.WriteFile(files[0], bytes.ReplaceAll(data, []byte(`"name":"Q"`), []byte(`"name":"X"`)), 0o600))
			must(tb, os.WriteFile(filepath.Join(dir, "cache.json"), []byte("{torn"), 0o600))
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, shortProbes)
			fulls := c.fulls("QM1", "QM2")
			old := fulls[0].Status().Raft.Voters[1].ID
			fulls[1].stop()
			fulls[0].waitWarning("no quorum")
			damage(t, fulls[1].dir)
			fulls[1].start()
			c.waitGroup(fulls...)
			c.soon("Q", "QM1 QM2", fulls...)
			if fulls[0].Status().Raft.Voters[1].ID == old {
				t.Error("the new stores vote under the old id")
			}
		})
	}
}

func TestRestoredOwnerReplacesItsRecords(t *testing.T) {
	c := newCluster(t, shortProbes)
	fulls := c.fulls("QM1", "QM2")
	owner := fulls[1]
	owner.stop()
	backup, state, declared := t.TempDir(), owner.state.Load(), owner.declared
	must(t, os.CopyFS(backup, os.DirFS(owner.dir)))
	owner.start()
	old := owner.Status().Raft.Voters[1].ID
	owner.define("SINCE")
	owner.flush()
	c.soon("SINCE", "QM2", fulls[0])
	owner.stop()

	owner.dir, owner.declared = backup, declared
	t.Cleanup(c.stopAll)
	must(t, owner.state.Store(state))
	owner.start()
	c.soon("SINCE", "", fulls...)
	owner.waitStatus("a new voter id", func(s repository.Status) bool {
		return s.Raft != nil && len(s.Raft.Voters) == 2 && s.Raft.Voters[1].ID != old
	})
	c.waitGroup(fulls...)
	c.soon("Q", "QM1 QM2", fulls...)
}

func TestForceRemovePartial(t *testing.T) {
	c := newCluster(t, longTimeouts)
	fulls := c.fulls("QM1", "QM2")
	target, asker := c.partial("QM3", fulls[0]), c.partial("QM4", fulls[1])
	c.waitAllUp(fulls[0], fulls[1], target, asker)
	target.define("Q")
	target.mustFlush()
	c.now("Q", "QM1 QM2 QM3", asker, target)

	must(t, fulls[1].ForceRemove(t.Context(), repository.Removal{Name: "QM3"}))
	c.now("Q", "QM1 QM2", fulls[0], fulls[1], asker)
	target.waitWarning("REFRESH CLUSTER")
	target.waitMembers("QM3")

	// Neither a change nor a restart brings it back.
	target.stop()
	target.start()
	target.define("R")
	if err := target.flushOnce(); err == nil || !strings.Contains(err.Error(), "by force, by QM2") {
		t.Errorf("Flush gave %v", err)
	}
	c.now("R", "", fulls[0], asker)
	c.now("NONE", nobody, target)

	target.Refresh()
	target.flush()
	c.soon("Q", "QM1 QM2 QM3", fulls[0], asker, target)
	if banned := target.Status().Banned; banned != "" {
		t.Errorf("still banned: %s", banned)
	}
}

func TestForceRemoveNeedsOneClearTarget(t *testing.T) {
	c := newCluster(t, longTimeouts)
	full := c.fulls("QM1")[0]
	duplicate, other := c.partial("TWIN", full), c.partial("TWIN", full)
	duplicate.define("R")
	duplicate.mustFlush()
	for _, test := range []struct {
		on      *node
		removal repository.Removal
		is      error
		says    string
	}{
		{full, repository.Removal{Name: "TWIN"}, repository.ErrAmbiguousMember, other.qmid},
		{full, repository.Removal{Name: "QM9"}, repository.ErrUnknownMember, "QM1, TWIN"},
		{full, repository.Removal{Name: "QM1"}, nil, "itself"},
		{full, repository.Removal{Name: "TWIN", QMID: duplicate.qmid}, nil, "not both"},
		{duplicate, repository.Removal{Name: "QM1"}, repository.ErrNotFull, "run the command on one"},
	} {
		err := test.on.ForceRemove(t.Context(), test.removal)
		if err == nil || test.is != nil && !errors.Is(err, test.is) || !strings.Contains(err.Error(), test.says) {
			t.Errorf("%+v gave %v", test.removal, err)
		}
	}
	full.waitMembers("QM1 TWIN TWIN")

	must(t, full.ForceRemove(t.Context(), repository.Removal{QMID: duplicate.qmid, KeepObjects: true}))
	full.waitMembers("QM1 TWIN")
	c.now("R", "", full, other)
	if got := describe(full.Objects()); got != "QM1 TWIN(down)" {
		t.Errorf("the objects are at %q, want the kept one listed", got)
	}
	must(t, full.ForceRemove(t.Context(), repository.Removal{QMID: duplicate.qmid}))
	if got := describe(full.Objects()); got != "QM1" {
		t.Errorf("the objects are at %q", got)
	}
}

func TestForceRemoveLiveVoter(t *testing.T) {
	t.Parallel()
	for _, role := range []string{"leader", "follower"} {
		t.Run(role, func(t *testing.T) {
			c := newCluster(t, shortTimeouts)
			fulls := c.fulls("QM1", "QM2")
			target := c.waitGroup(fulls...)
			if role == "follower" {
				target = without(fulls, target)[0]
			}
			survivor := without(fulls, target)[0]
			survivor.remove(repository.Removal{Name: target.name})
			c.waitGroup(survivor)
			target.waitStatus("a ban and no Raft", func(s repository.Status) bool { return s.Banned != "" && s.Raft == nil })
			c.soon("Q", survivor.name, survivor)

			target.Refresh()
			c.waitGroup(fulls...)
			c.soon("Q", "QM1 QM2", fulls...)
		})
	}
}

func TestForceRemoveTheLostOneOfTwo(t *testing.T) {
	c := newCluster(t, shortTimeouts)
	fulls := c.fulls("QM1", "QM2")
	lost, survivor := fulls[0], fulls[1]
	asker := c.partial("QM3", lost)
	c.soon("Q", "QM1 QM2", asker)
	c.waitGroup(fulls...)
	lost.kill()
	asker.define("WAITING")
	must(t, survivor.ForceRemove(t.Context(), repository.Removal{Name: "QM1"}))
	if epoch := survivor.Status().Epoch; epoch != 2 {
		t.Errorf("the epoch is %d", epoch)
	}
	c.soon("Q", "QM2", survivor, asker)
	c.soon("WAITING", "QM3", survivor)
	c.soon("NONE", "", survivor, asker)

	lost.start()
	lost.waitStatus("a ban and no Raft", func(s repository.Status) bool { return s.Banned != "" && s.Raft == nil })
	c.soon("Q", "QM2", survivor, asker)
	lost.Refresh()
	c.waitGroup(fulls...)
	c.soon("Q", "QM1 QM2", lost, survivor, asker)
}

func TestTwoOfThreeLost(t *testing.T) {
	c := newCluster(t, shortTimeouts)
	fulls := c.fulls("QM1", "QM2", "QM3")
	fulls[0].stop()
	fulls[1].stop()
	fulls[2].remove(repository.Removal{Name: "QM1"})
	c.waitGroup(fulls[2])
	fulls[1].start()
	c.waitGroup(fulls[1:]...)
	c.soon("Q", "QM2 QM3", fulls[1:]...)
}

func TestEachRemovesTheOtherAcrossAPartition(t *testing.T) {
	c := newCluster(t, shortTimeouts)
	fulls := c.fulls("QM1", "QM2")
	c.cut(1, fulls[1])
	fulls[0].remove(repository.Removal{Name: "QM2"})
	fulls[1].remove(repository.Removal{Name: "QM1"})
	c.cut(0, fulls[1])
	fulls[1].waitWarning("by force, by QM1")
	fulls[1].Refresh()
	c.waitGroup(fulls...)
	c.soon("Q", "QM1 QM2", fulls...)
}

func TestOpenRefusesNewerDataAndBadSettings(t *testing.T) {
	c := newCluster(t, shortTimeouts)
	n := c.fulls("QM1")[0]
	n.stop()
	refused := func(config repository.Config, says string) {
		t.Helper()
		if r, err := repository.Open(config); err == nil {
			r.Close()
			t.Errorf("opened, want an error with %q", says)
		} else if !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want %q", err, says)
		}
	}
	newer := []byte(`{"format":2}`)
	for _, file := range []string{"cache.json", "raft/voter.json"} {
		path := filepath.Join(n.dir, file)
		good, err := os.ReadFile(path)
		must(t, err)
		must(t, atomicfile.WriteChecked(path, newer))
		refused(n.config(), "newer Ferry")
		if after, _ := atomicfile.ReadChecked(path); !bytes.Equal(after, newer) {
			t.Errorf("%s was changed to %s", file, after)
		}
		must(t, os.WriteFile(path, good, 0o600))
	}
	config := n.config()
	config.StoredState = newer
	refused(config, "newer Ferry")
	config = n.config()
	config.Settings.MemberExpiry = time.Hour
	refused(config, "longer than Republish")

	n.start()
	c.waitGroup(n)
}

func TestOversizedDeclarationIsRefused(t *testing.T) {
	c := newCluster(t, longTimeouts)
	n := c.fulls("QM1")[0]
	n.change(func(d *repository.Declaration) { d.Objects[0].Description = strings.Repeat("x", 8<<20) })
	if err := n.flushOnce(); err == nil || !strings.Contains(err.Error(), "over the limit") {
		t.Errorf("Flush gave %v", err)
	}
	n.delete("Q")
	n.mustFlush()
}
