package repository_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/repository"
	"github.com/ferrymq/ferry/test/testwait"
)

func (n *node) waitLog(text string) {
	n.c.tb.Helper()
	testwait.Until(n.c.tb, func() error {
		for line := range strings.Lines(n.c.log.String()) {
			if strings.Contains(line, " "+n.name+": ") && strings.Contains(line, text) {
				return nil
			}
		}
		return fmt.Errorf("%s has not logged %q", n.name, text)
	})
}

func (n *node) neverWarns(text string) {
	n.c.tb.Helper()
	if s := n.Status(); warns(s, text) {
		n.c.tb.Errorf("%s warns of %q: %q", n.name, text, s.Warnings)
	}
}

// stopsWarning waits, since a warning outlives its cause until a full repository is sure of that.
func (n *node) stopsWarning(text string) {
	n.c.tb.Helper()
	n.waitStatus(fmt.Sprintf("no warning with %q", text), func(s repository.Status) bool { return !warns(s, text) })
}

// waitHosts waits until exactly these members have an instance of Q, whatever their liveness.
func (n *node) waitHosts(hosts ...*node) {
	n.c.tb.Helper()
	testwait.Until(n.c.tb, func() error {
		answer, err := n.Lookup(context.Background(), "Q")
		found := map[string]bool{}
		for _, instance := range answer.Instances {
			found[instance.Member.QMID] = true
		}
		for _, host := range hosts {
			if !found[host.qmid] || len(found) != len(hosts) {
				return fmt.Errorf("%s finds Q on %v, want %d hosts with %s (%w)", n.name, found, len(hosts), host.qmid, err)
			}
		}
		return nil
	})
}

func TestARecreatedFullRepositoryIsExplainedAndRejoins(t *testing.T) {
	t.Parallel()
	for _, restart := range []bool{false, true} {
		t.Run(fmt.Sprint("survivor restarts ", restart), func(t *testing.T) {
			c := newCluster(t, shortTimeouts)
			fulls := c.fulls("QM1", "QM2")
			survivor, old := fulls[0], fulls[1]
			asker := c.partial("QM3", survivor)
			asker.waitHosts(fulls...)
			old.kill()
			if restart {
				survivor.stop()
			}
			fresh := c.member("QM2", true, survivor)
			fresh.define("Q")
			if restart {
				c.waitGroup(fresh)
				survivor.start()
			}
			command := fmt.Sprintf("RESET CLUSTER(%s) ACTION(FORCEREMOVE) QMID('%s') on QM1;", c.name, old.qmid)
			for _, n := range []*node{survivor, fresh, asker} {
				n.waitWarning("QM2 was re-created")
				n.waitWarning(command)
				n.waitLog(command)
			}
			survivor.waitWarning("no quorum until the old QMID of QM2 is removed")
			fresh.neverWarns("published by themselves")

			survivor.remove(repository.Removal{QMID: old.qmid})
			c.waitGroup(survivor, fresh)
			for _, n := range []*node{survivor, fresh, asker} {
				n.waitHosts(survivor, fresh)
				n.neverWarns("re-created")
			}
		})
	}
}

func TestACopiedChannelNameStaysWithItsFirstOwner(t *testing.T) {
	c := newCluster(t, shortTimeouts)
	full := c.fulls("QM1")[0]
	// The copier is the older member: what counts is who had the channel name first.
	copier, first, asker := c.partial("QM2", full), c.partial("QM3", full), c.partial("QM4", full)
	first.define("Q")
	first.flush()
	copier.change(func(d *repository.Declaration) { d.Receivers[0].Channel = "TO.QM3" })
	copier.define("Q")
	copier.flush()
	warning := fmt.Sprintf("QM2 at %s has CLUSRCVR TO.QM3, which QM3 at %s had first", copier.address(), first.address())
	for _, n := range []*node{full, copier, asker} {
		n.waitWarning(warning)
		n.waitLog(warning)
	}
	first.suspend(true)
	first.flush()
	first.stop()
	c.soon("Q", "QM1 QM3(suspended)(down)", full, asker)
	full.stop()
	asker.stop()
	asker.start()
	asker.waitHosts(full, first)

	full.start()
	copier.change(func(d *repository.Declaration) { d.Receivers[0].Channel = "TO.QM2" })
	asker.waitHosts(full, first, copier)
	asker.stopsWarning("had first")
}

func TestAClashThatEndedUnderAnUnsureRepositoryIsForgottenWithNothingCached(t *testing.T) {
	c := newCluster(t, shortTimeouts)
	lone := c.member("QM1", true, c.add("ABSENT"))
	lone.waitWarning("stands alone")
	first, copier := c.partial("QM2", lone), c.partial("QM3", lone)
	copier.change(func(d *repository.Declaration) { d.Receivers[0].Channel = "TO.QM2" })
	first.waitWarning("had first")
	copier.change(func(d *repository.Declaration) { d.Receivers[0].Channel = "TO.QM3" })
	copier.flush()
	lone.stopsWarning("had first")
	first.waitStatus("the latest index", func(s repository.Status) bool { return s.Index == lone.Status().Index })

	lone.change(func(d *repository.Declaration) { d.Seeds = nil })
	first.stopsWarning("had first")
}

func TestANamesakeIsUsedOnlyWhileTheFirstIsAway(t *testing.T) {
	c := newCluster(t, shortTimeouts)
	full := c.fulls("QM1")[0]
	first, asker := c.partial("QM2", full), c.partial("QM3", full)
	first.define("Q")
	first.flush()
	second := c.partial("QM2", full)
	second.define("Q")
	second.flush()
	for _, n := range []*node{full, second} {
		n.waitWarning(fmt.Sprintf("QMID %s at %s was first, so QMID %s", first.qmid, first.address(), second.qmid))
	}
	asker.waitHosts(full, first)
	first.stop()
	asker.waitHosts(full, first, second)
	second.waitWarning("QM2 was re-created")
	first.start()
	asker.waitHosts(full, first)
	full.remove(repository.Removal{QMID: first.qmid})
	asker.waitHosts(full, second)
}

func TestARemovalIsExplainedAndOutlastsItsDeadline(t *testing.T) {
	settings := shortTimeouts
	settings.ProbeInterval = 5 * time.Second // The dead member seems to be up throughout.
	c := newCluster(t, settings)
	fulls := c.fulls("QM1", "QM2")
	asker := c.partial("QM3", fulls...)
	c.waitAllUp(fulls[0], fulls[1], asker)
	fulls[1].kill()
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	must(t, fulls[0].ForceRemove(ctx, repository.Removal{Name: "QM2"}))
	asker.waitWarning("QM2 was removed by force: DELETE CHANNEL(TO.QM2) here, or run REFRESH CLUSTER")
	c.waitGroup(fulls[0])
	for _, n := range []*node{fulls[0], asker} {
		n.waitLog("a member was removed by force")
		n.neverWarns("two groups")
	}
	c.soon("NONE", "", fulls[0], asker)
}
