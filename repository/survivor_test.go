package repository_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/repository"
	"github.com/ferrymq/ferry/test/testwait"
)

const uncommitted = "will be committed"

// oneOfTwo is a cluster of two full repositories and two partial ones. The asker has cached Q, which all but it have.
type oneOfTwo struct {
	*cluster
	survivor, other, owner, asker *node
}

func newOneOfTwo(t *testing.T) oneOfTwo {
	c := newCluster(t, shortTimeouts)
	fulls := c.fulls("QM1", "QM2")
	s := oneOfTwo{c, fulls[0], fulls[1], c.partial("QM3", fulls...), c.partial("QM4", fulls...)}
	s.owner.define("Q", "OLD")
	s.owner.flush()
	s.asker.waitHosts(s.survivor, s.other, s.owner)
	c.soon("OLD", "QM3", s.asker, s.survivor, s.other)
	s.waitCommitted()
	return s
}

func (s oneOfTwo) stopOther() {
	s.other.stop()
	s.survivor.waitWarning("no quorum without QM2")
}

func (s oneOfTwo) waitCommitted() {
	s.tb.Helper()
	s.survivor.stopsWarning(uncommitted)
	s.waitGroup(s.survivor, s.other)
}

// changeOwner makes one change of each kind, which seeChanges then looks for.
func (s oneOfTwo) changeOwner() {
	s.owner.define("NEW")
	s.owner.delete("OLD")
	s.owner.change(func(d *repository.Declaration) {
		d.Objects = slices.Clone(d.Objects)
		d.Objects[0].PutInhibited = true
		d.Receivers = []repository.Receiver{s.owner.receiver()}
		d.Receivers[0].Weight = 7
	})
	s.owner.flush()
}

// hasChanges does not care who is up, which gossip may get wrong for a moment.
func (s oneOfTwo) hasChanges(n *node) error {
	host := func(name string) *repository.Instance {
		answer, _ := n.Lookup(s.tb.Context(), name)
		if i := slices.IndexFunc(answer.Instances, func(i repository.Instance) bool { return i.Member.QMID == s.owner.qmid }); i >= 0 {
			return &answer.Instances[i]
		}
		return nil
	}
	switch q := host("Q"); {
	case q == nil || !q.PutInhibited || q.Member.Receivers[0].Weight != 7:
		return errors.New(n.name + " lacks the changed queue or receiver")
	case host("NEW") == nil:
		return errors.New(n.name + " lacks the new queue")
	case host("OLD") != nil:
		return errors.New(n.name + " has the deleted queue")
	}
	return nil
}

func (s oneOfTwo) seeChanges(nodes ...*node) {
	s.tb.Helper()
	for _, n := range nodes {
		testwait.Until(s.tb, func() error { return s.hasChanges(n) })
	}
}

// keepChanges fails the test if a node ever lacks the changes, until stop is called.
func (s oneOfTwo) keepChanges(nodes ...*node) (stop func()) {
	stopping, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for ticks := time.Tick(2 * time.Millisecond); ; {
			for _, n := range nodes {
				if err := s.hasChanges(n); err != nil {
					s.tb.Errorf("older records came back: %v", err)
					return
				}
			}
			select {
			case <-ticks:
			case <-stopping:
				return
			}
		}
	}()
	return func() { close(stopping); <-stopped }
}

func TestTheSurvivorServesEveryKindOfChange(t *testing.T) {
	s := newOneOfTwo(t)
	s.stopOther()
	s.changeOwner()
	s.seeChanges(s.survivor, s.asker)
	s.survivor.waitWarning("the latest changes of QM3 are stored here and in effect")
	s.owner.waitWarning("the latest changes of this member are in effect")
	s.asker.waitWarning("the full repositories have no quorum")
	if got := s.owner.Status().Unpublished; got != 0 {
		t.Errorf("%d changes count as unpublished", got)
	}
	s.soon("NONE", nobody, s.survivor, s.asker)

	joiner := s.partial("QM5", s.survivor)
	joiner.define("Q")
	s.survivor.delete("Q")
	for _, n := range []*node{s.survivor, s.asker, joiner} {
		n.waitHosts(s.other, s.owner, joiner)
	}
	s.seeChanges(joiner)

	defer s.keepChanges(s.survivor, s.asker, joiner)()
	s.other.start()
	s.waitCommitted()
	s.other.waitHosts(s.other, s.owner, joiner)
	s.soon("OLD", "", s.survivor, s.other, s.asker)
	s.owner.stopsWarning(uncommitted)
}

func TestUncommittedChangesOutliveRestartsAndTheirOwner(t *testing.T) {
	s := newOneOfTwo(t)
	s.stopOther()
	s.changeOwner()
	s.owner.stop()
	s.owner.start()
	s.owner.define("LATER")
	s.owner.flush()
	s.seeChanges(s.asker)
	s.owner.kill()

	defer s.keepChanges(s.asker)()
	s.survivor.kill()
	s.survivor.start()
	must(t, s.hasChanges(s.survivor))
	s.other.start()
	s.waitCommitted()
	s.survivor.stop()
	s.seeChanges(s.other)
	if answer, _ := s.other.Cached("LATER"); len(answer.Instances) != 1 {
		t.Errorf("the change from after the owner's restart is lost: %+v", answer)
	}
}

func TestTheOtherFullRepositoryReturnsWhileTheSurvivorIsDown(t *testing.T) {
	s := newOneOfTwo(t)
	s.stopOther()
	s.changeOwner()
	s.seeChanges(s.asker)
	defer s.keepChanges(s.asker)()
	s.owner.stop()
	s.survivor.stop()
	s.other.start()
	s.soon("QM2", "", s.asker) // The asker has now heard from the replica that lacks the changes.
	s.owner.start()
	s.seeChanges(s.other)
}

func TestFullRepositoriesThatAreCutOffFromEachOtherBothServeChanges(t *testing.T) {
	s := newOneOfTwo(t)
	s.sever(s.survivor, s.other)
	for _, n := range []*node{s.survivor, s.other} {
		n.waitStatus("no quorum", func(s repository.Status) bool { return !s.Raft.Quorum })
	}
	s.changeOwner()
	s.seeChanges(s.survivor, s.other, s.asker)
	s.survivor.delete("Q")
	s.asker.waitHosts(s.owner, s.other)
	defer s.keepChanges(s.survivor, s.other, s.asker)()
	s.sever()
	s.waitCommitted()
	s.other.waitHosts(s.owner, s.other)
}

func TestAClashEndsAsTheSurvivorHasServedIt(t *testing.T) {
	s := newOneOfTwo(t)
	s.stopOther()
	first := s.partial("TWIN", s.survivor)
	first.define("Q")
	first.flush()
	first.stop() // So only the second can publish when the quorum returns.
	second := s.member("TWIN", false, s.survivor)
	second.change(func(d *repository.Declaration) { d.Receivers[0].Channel = "TO.SECOND" })
	second.define("Q")
	second.flush()
	s.asker.waitWarning(second.qmid)
	s.asker.waitHosts(s.survivor, s.other, s.owner, first)

	s.other.start()
	s.waitCommitted()
	second.stopsWarning(uncommitted)
	for _, n := range []*node{s.survivor, s.other, s.asker} {
		n.waitHosts(s.survivor, s.other, s.owner, first)
	}
}

func TestTheSurvivorKeepsOutBannedAndBlockedMembers(t *testing.T) {
	s := newOneOfTwo(t)
	s.owner.stop()
	s.survivor.remove(repository.Removal{Name: "QM3"})
	s.waitCommitted()
	s.stopOther()
	s.survivor.setGate(blockName("QM5"))
	blocked := s.member("QM5", false, s.survivor)
	blocked.waitWarning("the name rule")
	s.owner.start()
	s.owner.define("NEW")
	s.owner.waitWarning("was removed from cluster")
	s.survivor.waitMembers("QM1 QM2 QM4")
	s.survivor.neverWarns(uncommitted)
}

func TestAMemberIsRemovedByForceWithoutAQuorum(t *testing.T) {
	t.Parallel()
	for name, refresh := range map[string]bool{"and stays out": false, "and is refreshed before the commit": true} {
		t.Run(name, func(t *testing.T) {
			s := newOneOfTwo(t)
			s.stopOther()
			s.changeOwner()
			s.owner.kill()
			epoch := s.survivor.Status().Epoch
			must(t, s.survivor.ForceRemove(t.Context(), repository.Removal{Name: "QM3"}))
			s.survivor.kill()
			s.survivor.start()
			s.survivor.waitWarning("the removal of QM3 by force is stored here and in effect")
			hosts := []*node{s.survivor, s.other}
			s.asker.waitHosts(hosts...)
			s.asker.waitLog("removed")
			if !s.asker.WasRemoved("", "TO.QM3") {
				t.Error("the asker does not know which channel was removed")
			}
			s.soon("QM3", "", s.survivor, s.asker)
			s.soon("NEW", nobody, s.survivor, s.asker)
			s.owner.start()
			s.owner.waitWarning("was removed from cluster")
			if refresh {
				s.owner.Refresh()
				s.owner.flush()
				hosts = append(hosts, s.owner)
				s.asker.waitHosts(hosts...)
				testwait.Until(t, func() error {
					if answer, err := s.asker.Lookup(t.Context(), "QM3"); len(answer.Members) != 1 {
						return errors.Join(errors.New("the member's name is still vacant"), err)
					}
					return nil
				})
			}

			s.other.start()
			s.waitCommitted()
			for _, n := range []*node{s.survivor, s.other, s.asker} {
				n.waitHosts(hosts...)
				n.waitStatus("the member's standing", func(repository.Status) bool { return n.WasRemoved(s.owner.qmid, "") != refresh })
			}
			if status := s.survivor.Status(); status.Epoch != epoch {
				t.Errorf("the epoch went from %d to %d", epoch, status.Epoch)
			}
		})
	}
}

func TestAMemberWithdrawsThroughTheSurvivor(t *testing.T) {
	s := newOneOfTwo(t)
	s.stopOther()
	s.owner.change(func(d *repository.Declaration) { d.Receivers = nil })
	s.owner.flush()
	s.owner.stop()
	s.asker.waitHosts(s.survivor, s.other)
	s.soon("QM3", "", s.survivor, s.asker)
	s.other.start()
	s.waitCommitted()
	s.other.waitMembers("QM1 QM2 QM4")
}

func TestSurvivorsShareWhatTheyHold(t *testing.T) {
	c := newCluster(t, shortTimeouts)
	fulls := c.fulls("QM1", "QM2", "QM3", "QM4")
	owner := c.partial("QM5", fulls[0])
	for _, n := range fulls[1:] {
		n.stop()
	}
	fulls[0].waitWarning("no quorum without")
	owner.define("NEW")
	owner.flush()
	owner.stop()
	fulls[1].start()
	fulls[1].waitWarning("the latest changes of QM5 are stored here")
}

func TestChangesGoOnThroughASurvivorThatLacksTheLastCommit(t *testing.T) {
	c := newCluster(t, shortTimeouts)
	fulls := c.fulls("QM1", "QM2", "QM3")
	survivor, others := fulls[0], fulls[1:]
	owner, asker, dead := c.partial("QM4", fulls...), c.partial("QM5", fulls...), c.partial("QM6", fulls...)
	survivor.waitMembers("QM1 QM2 QM3 QM4 QM5 QM6")
	survivor.waitHosts(fulls...)
	survivor.stop()
	owner.define("MISSED")
	dead.define("Q")
	owner.flush()
	dead.flush()
	asker.waitHosts(survivor, others[0], others[1], dead)
	for _, n := range []*node{dead, others[0], others[1]} {
		n.stop()
	}
	survivor.start()

	c.soon("MISSED", "QM4", survivor, asker)
	owner.define("Q")
	asker.waitHosts(survivor, others[0], others[1], dead, owner)
	survivor.remove(repository.Removal{Name: "QM6"})
	asker.waitHosts(survivor, others[0], others[1], owner)
	asker.waitStatus("the removal", func(repository.Status) bool { return asker.WasRemoved(dead.qmid, "") })
	c.soon("QM6", "", asker)

	for _, n := range others {
		n.start()
	}
	c.soon("NONE", "", asker)
	asker.waitHosts(survivor, others[0], others[1], owner)
}

func TestDamagedUncommittedChangesAreGivenAgain(t *testing.T) {
	s := newOneOfTwo(t)
	s.stopOther()
	s.changeOwner()
	s.survivor.stop()
	must(t, os.Truncate(filepath.Join(s.survivor.dir, "uncommitted.json"), 20))
	if damage, err := repository.Verify(s.survivor.dir); err != nil || len(damage) != 1 || !strings.Contains(damage[0], "uncommitted") {
		t.Errorf("Verify gave %q, %v", damage, err)
	}
	s.survivor.start()
	s.seeChanges(s.survivor)
}
