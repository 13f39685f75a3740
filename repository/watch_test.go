package repository_test

import (
	"fmt"
	"testing"

	"github.com/ferrymq/ferry/repository"
	"github.com/ferrymq/ferry/test/testwait"
)

func (n *node) cached(name, want string) error {
	if answer, ok := n.Cached(name); !ok || describe(answer.Instances) != want {
		return fmt.Errorf("%s caches %s at %q (%v), want %q", n.name, name, describe(answer.Instances), ok, want)
	}
	return nil
}

func (n *node) directoryConnections() uint64 {
	counts := n.Status().Connections
	return counts["lookup"] + counts["notice"] + counts["watch"]
}

func TestAWatcherHasEachChangeWhenItsCommandReturns(t *testing.T) {
	c := newCluster(t, longTimeouts)
	full := c.fulls("F")[0]
	owner, user := c.partial("OWNER", full), c.partial("USER", full)
	c.soon("Q", "F", user)
	c.soon("LATER", "", user)
	for _, step := range []struct {
		change     func()
		name, want string
	}{
		{func() { owner.define("Q") }, "Q", "F OWNER"},
		{func() { owner.define("LATER") }, "LATER", "OWNER"},
		{func() { owner.change(func(d *repository.Declaration) { d.Objects[0].PutInhibited = true }) }, "Q", "F OWNER(inhibited)"},
		{func() { owner.delete("Q") }, "Q", "F"},
		{func() { owner.delete("LATER") }, "LATER", ""},
	} {
		step.change()
		owner.flush()
		c.now(step.name, step.want, user)
	}
}

func TestAChangeNeedsNoConnectionOrLookUpAtAWatcher(t *testing.T) {
	c := newCluster(t, longTimeouts)
	full := c.fulls("F")[0]
	owner, user := c.partial("OWNER", full), c.partial("USER", full)
	c.soon("Q", "F", user)
	// The first rounds may see the connections with which the members join.
	testwait.Until(t, func() error {
		before := user.directoryConnections()
		owner.define("Q")
		owner.flush()
		must(t, user.cached("Q", "F OWNER"))
		owner.delete("Q")
		owner.flush()
		must(t, user.cached("Q", "F"))
		if more := user.directoryConnections() - before; more > 0 {
			return fmt.Errorf("the watcher had %d connections", more)
		}
		return nil
	})
}

func TestAWatcherCatchesUpWithWhatItMissedWhileCutOff(t *testing.T) {
	c := newCluster(t, shortTimeouts)
	full := c.fulls("F")[0]
	user := c.partial("USER", full)
	c.soon("Q", "F", user)
	c.soon("LATER", "", user)
	c.cut(1, user)
	testwait.Until(t, func() error { return user.sees("LATER", nobody) })
	full.define("LATER")
	full.delete("Q")
	full.flush()
	c.cut(0, user)
	testwait.Until(t, func() error { return user.cached("LATER", "F") })
	c.soon("Q", "", user)
}

func TestABlockEndsAnOpenWatchStream(t *testing.T) {
	c := newCluster(t, longTimeouts)
	full := c.fulls("F")[0]
	user := c.partial("USER", full)
	c.soon("Q", "F", user)
	user.waitStatus("a watch stream", func(s repository.Status) bool { return s.Connections["watch"] > 0 })
	full.setGate(blockName("USER"))
	full.delete("Q")
	full.flush()
	user.waitWarning("blocks")
	if answer, _ := user.Cached("Q"); len(answer.Instances) != 1 {
		t.Errorf("a blocked member was sent a change: %+v", answer)
	}
}
