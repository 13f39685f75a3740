package repository_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/repository"
)

// Two full repositories and a gateway run their commands one at a time, in a shuffled order.
func TestFormsInAnyOrder(t *testing.T) {
	t.Parallel()
	for seed := range uint64(8) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			c := newCluster(t, shortTimeouts)
			qm1, qm2, qm3 := c.add("QM1"), c.add("QM2"), c.add("QM3")
			type command struct {
				on   *node
				edit func(*repository.Declaration)
			}
			var script []command
			for _, n := range []*node{qm1, qm2, qm3} {
				script = append(script, command{n, func(d *repository.Declaration) { d.Receivers = append(d.Receivers, n.receiver()) }})
			}
			for _, n := range []*node{qm1, qm2} {
				script = append(script,
					command{n, func(d *repository.Declaration) { d.Full = true }},
					command{n, func(d *repository.Declaration) { d.Objects = []repository.Object{{Name: "Q"}} }})
			}
			for _, pair := range [][2]*node{{qm1, qm2}, {qm2, qm1}, {qm3, qm1}, {qm3, qm2}} {
				script = append(script, command{pair[0], func(d *repository.Declaration) { d.Seeds = append(d.Seeds, pair[1].asSeed()) }})
			}
			rand.New(rand.NewPCG(seed, 0)).Shuffle(len(script), func(i, j int) { script[i], script[j] = script[j], script[i] })
			for _, step := range script {
				if step.on.Repository == nil {
					step.on.start()
				}
				step.on.change(step.edit)
				// Half of the runs let each command take effect. It may well have nowhere to go yet.
				if seed%2 == 0 {
					if err := step.on.flushOnce(); err != nil && !errors.Is(err, repository.ErrNoRepository) && !errors.Is(err, repository.ErrNoQuorum) {
						t.Fatal(err)
					}
				}
			}
			c.waitGroup(qm1, qm2)
			c.soon("Q", "QM1 QM2", qm1, qm2, qm3)
			c.soon("NONE", "", qm1, qm2, qm3)
			qm1.waitMembers("QM1 QM2 QM3")
			qm3.waitMembers("QM1 QM2 QM3")
			qm1.waitWarning("make a third")
		})
	}
}

func TestOnlyAPartialNamesBothFulls(t *testing.T) {
	c := newCluster(t, shortTimeouts)
	older := c.fulls("QM1")[0]
	newer := c.fulls("QM2")[0]
	group := older.Status().Group
	gateway := c.partial("QM3", older, newer)
	c.waitGroup(older, newer)
	c.soon("Q", "QM1 QM2", older, newer, gateway)
	if got := newer.Status().Group; got != group {
		t.Errorf("the merged group is %s, want the older one, %s", got, group)
	}
}

func TestMergeKeepsAbsentOwnersAndBans(t *testing.T) {
	c := newCluster(t, shortTimeouts)
	winners := c.fulls("A1", "A2")
	losers := c.fulls("B1", "B2")
	absent, banned := c.partial("ABSENT", losers[0]), c.partial("BANNED", losers[0])
	absent.define("R")
	banned.define("R")
	c.soon("R", "ABSENT BANNED", losers...)
	absent.stop()
	losers[0].remove(repository.Removal{Name: "BANNED"})
	c.waitGroup(losers...)

	winners[1].change(func(d *repository.Declaration) { d.Seeds = append(d.Seeds, losers[1].asSeed()) })
	all := slices.Concat(winners, losers)
	c.waitGroup(all...)
	c.soon("Q", "A1 A2 B1 B2", all...)
	winners[0].waitMembers("A1 A2 ABSENT B1 B2")
	banned.waitWarning("by force, by B1")
}

func TestLoneFullDoesNotDenyNamesBehindASeed(t *testing.T) {
	c := newCluster(t, shortTimeouts)
	real := c.fulls("QM1")[0]
	real.define("ELSEWHERE")
	real.flush()
	real.stop()

	lone := c.member("QM2", true, real)
	lone.define("HERE")
	asker := c.partial("QM3", lone)
	c.soon("HERE", "QM2", lone, asker)
	c.now("ELSEWHERE", nobody, lone, asker)
	lone.waitWarning("stands alone")

	real.start()
	c.soon("ELSEWHERE", "QM1", lone, asker)
	c.soon("NONE", "", lone, asker)
}

func TestSeedsThatAreSelfOrPartial(t *testing.T) {
	c := newCluster(t, shortTimeouts)
	first := c.member("QM1", true)
	first.change(func(d *repository.Declaration) { d.Seeds = []repository.Seed{first.asSeed()} })
	c.soon("NONE", "", first)
	middle := c.partial("QM2", first)
	last := c.member("QM3", true, middle)
	last.define("Q")
	c.waitGroup(first, last)
	c.soon("Q", "QM3", first, middle)
	last.waitStatus("the seed's name", func(s repository.Status) bool { return s.Seeds[0].Name == "QM2" })
}

func TestWrongSeedsAreExplainedAndJoinNothing(t *testing.T) {
	c := newCluster(t, shortTimeouts)
	full := c.fulls("QM1")[0]
	foreign, bare, unplugged := c.add("FOREIGN"), c.add("BARE"), c.add("UNPLUGGED")
	config := foreign.config()
	config.Cluster = "OTHER"
	var err error
	if foreign.Repository, err = repository.Open(config); err != nil {
		t.Fatal(err)
	}
	bare.start()
	c.cut(1, unplugged)

	n := c.member("QM2", false, foreign, bare, unplugged)
	n.change(func(d *repository.Declaration) {
		d.Seeds = append(d.Seeds, repository.Seed{Channel: "TO.QMI", Addresses: []string{full.address()}})
	})
	n.waitWarning("is not in cluster " + c.name + "; it is in OTHER")
	n.waitWarning("BARE at " + bare.address() + " has no CLUSRCVR channel in cluster")
	n.waitWarning("cannot reach " + unplugged.address())
	n.waitWarning("has no CLUSRCVR channel named TO.QMI; it has TO.QM1")
	c.now("Q", nobody, n)
	full.waitMembers("QM1")
	bare.waitWarning("until it has a CLUSRCVR")
	if _, err := bare.Lookup(t.Context(), "Q"); err == nil || !strings.Contains(err.Error(), "no CLUSRCVR") {
		t.Errorf("a look-up outside the cluster gave %v", err)
	}

	n.change(func(d *repository.Declaration) { d.Receivers[0].Addresses = []string{bare.address()} })
	n.waitWarning(bare.address() + " is the address of BARE")
}

func TestPromotionAndDemotion(t *testing.T) {
	c := newCluster(t, shortTimeouts)
	first := c.fulls("QM1")[0]
	second, third := c.partial("QM2", first), c.partial("QM3", first)
	c.soon("Q", "QM1", second, third)
	for _, n := range []*node{second, third} {
		n.change(func(d *repository.Declaration) { d.Full = true })
	}
	nodes := []*node{first, second, third}
	for len(nodes) > 1 {
		leader := c.waitGroup(nodes...)
		leader.change(func(d *repository.Declaration) { d.Full = false })
		leader.waitStatus("no Raft", func(s repository.Status) bool { return s.Raft == nil && s.Role == repository.Partial })
		nodes = without(nodes, leader)
	}
	c.waitGroup(nodes...)
	third.define("Q")
	c.soon("Q", "QM1 QM3", first, second, third)

	nodes[0].change(func(d *repository.Declaration) { d.Full = false })
	c.soon("NONE", nobody, first, second, third)
}

func TestWithdrawalAndReturn(t *testing.T) {
	c := newCluster(t, shortTimeouts)
	fulls := c.fulls("QM1", "QM2")
	partial := c.partial("QM3", fulls[0])
	partial.define("Q")
	c.soon("Q", "QM1 QM2 QM3", fulls...)

	// One withdraws while it runs, and the other's channel is gone when it starts again.
	fulls[1].change(func(d *repository.Declaration) { d.Receivers = nil })
	partial.stop()
	partial.declared.Receivers = nil
	partial.start()
	fulls[0].waitMembers("QM1")
	c.waitGroup(fulls[0])

	partial.change(func(d *repository.Declaration) { d.Receivers = []repository.Receiver{partial.receiver()} })
	c.soon("Q", "QM1 QM3", fulls[0], partial)
}

func TestEveryAddressChanges(t *testing.T) {
	c := newCluster(t, shortTimeouts)
	fulls := c.fulls("QM1", "QM2")
	group := fulls[0].Status().Group
	for _, n := range fulls {
		n.stop()
		n.mux = c.listen()
		t.Cleanup(c.stopAll)
		n.declared.Receivers = []repository.Receiver{n.receiver()}
	}
	fulls[1].declared.Seeds = []repository.Seed{fulls[0].asSeed()}
	for _, n := range fulls {
		n.start()
	}
	fulls[1].flush()
	c.waitGroup(fulls...)
	if got := fulls[0].Members()[1].Receivers[0].Addresses[0]; got != fulls[1].address() || fulls[0].Status().Group != group {
		t.Errorf("QM2 is at %s in group %s, want %s in %s", got, fulls[0].Status().Group, fulls[1].address(), group)
	}
}

func TestALeaderThatDiesWhileGivingUpItsVoteLeavesAGroupThatCanElect(t *testing.T) {
	t.Parallel()
	for name, fullAgain := range map[string]bool{"still demoted": false, "promoted again": true} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, shortProbes)
			nodes := c.fulls("QM1", "QM2")
			leader := c.waitGroup(nodes...)
			for {
				c.dropVoterChanges.Store(true)
				leader.change(func(d *repository.Declaration) { d.Full = false })
				leader.waitStatus("its removal under way", func(s repository.Status) bool { return c.droppedVoterChange.Load() || s.Raft == nil })
				if c.droppedVoterChange.Load() {
					break
				}
				// It has lost the lead first, as it may on a busy machine, and the other has removed it.
				c.dropVoterChanges.Store(false)
				leader.change(func(d *repository.Declaration) { d.Full = true })
				leader = c.waitGroup(nodes...)
			}

			leader.kill()
			c.dropVoterChanges.Store(false)
			leader.declared.Full = fullAgain
			leader.start()
			leader.define("R")
			c.soon("R", leader.name, nodes...)
			if fullAgain {
				c.waitGroup(nodes...)
			} else {
				c.waitGroup(without(nodes, leader)...)
			}
		})
	}
}
