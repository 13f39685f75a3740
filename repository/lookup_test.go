package repository_test

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/repository"
	"github.com/ferrymq/ferry/test/testwait"
)

// waitAllUp waits until the nodes see each other in gossip.
func (c *cluster) waitAllUp(nodes ...*node) {
	c.tb.Helper()
	for _, n := range nodes {
		for _, other := range without(nodes, n) {
			testwait.Until(c.tb, func() error {
				if !strings.Contains(n.cameUp.String(), other.qmid+"\n") {
					return fmt.Errorf("%s has not seen %s", n.name, other.name)
				}
				return nil
			})
		}
	}
}

func (n *node) mustFlush() {
	n.c.tb.Helper()
	if err := n.flushOnce(); err != nil {
		n.c.tb.Fatal(err)
	}
}

func TestChangesCountOnceFlushed(t *testing.T) {
	c := newCluster(t, longTimeouts)
	fulls := c.fulls("QM1", "QM2")
	all := []*node{fulls[0], fulls[1], c.partial("QM3", fulls[0]), c.partial("QM4", fulls[1])}
	c.waitAllUp(all...)
	c.now("Q", "QM1 QM2", all...)
	for i, owner := range all {
		name := fmt.Sprint("NEW", i)
		c.now(name, "", all...)
		owner.define(name)
		owner.mustFlush()
		c.now(name, owner.name, all...)

		owner.change(func(d *repository.Declaration) { d.Objects[len(d.Objects)-1].PutInhibited = true })
		owner.mustFlush()
		c.now(name, owner.name+"(inhibited)", all...)

		owner.suspend(true)
		owner.mustFlush()
		c.now(name, owner.name+"(suspended)(inhibited)", all...)

		owner.suspend(false)
		owner.delete(name)
		owner.mustFlush()
		c.now(name, "", all...)
		c.now("Q", "QM1 QM2", all...)
	}

	before := all[2].changes.Load()
	all[3].define("Q")
	all[3].mustFlush()
	all[2].waitStatus("a call of OnChange", func(repository.Status) bool { return all[2].changes.Load() > before })
	all[3].stop()
	c.soon("Q", "QM1 QM2 QM4(down)", all[:3]...)
}

func TestAnswerCarriesRecordsAndNamedMembers(t *testing.T) {
	c := newCluster(t, shortTimeouts)
	full := c.fulls("QM1")[0]
	owner, asker := c.partial("QM2", full), c.partial("QM3", full)
	c.partial("UNUSED", full)
	alias := repository.Object{Name: "QM2", Kind: repository.QueueManagerAlias, Description: "<ü>", Bind: repository.BindOnGroup, DefaultPriority: 4, DefaultPersistent: true, Rank: 2, Priority: 3}
	full.change(func(d *repository.Declaration) { d.Objects = append(d.Objects, alias) })
	owner.change(func(d *repository.Declaration) {
		d.Receivers = append(d.Receivers, repository.Receiver{Channel: "TO.QM2.B", Addresses: []string{owner.address()}, NetPriority: 9, LongTimer: time.Hour})
	})
	testwait.Until(t, func() error {
		answer, err := asker.Lookup(t.Context(), "QM2")
		if err != nil || len(answer.Instances) != 1 || answer.Instances[0].Object != alias || !answer.Instances[0].Member.Full ||
			len(answer.Members) != 1 || !reflect.DeepEqual(answer.Members[0].Receivers, owner.declared.Receivers) || answer.Members[0].Updated.IsZero() {
			return fmt.Errorf("got %+v, %v", answer, fmt.Sprint(err))
		}
		return nil
	})
	// A partial repository holds only what it used.
	asker.waitMembers("QM1 QM2 QM3")
	if _, ok := asker.Cached("Q"); ok || len(asker.Objects()) != 1 || len(full.Objects()) != 2 {
		t.Errorf("the partial repository lists %v and the full one %v", asker.Objects(), full.Objects())
	}
}

func TestUnknownNamesAreBounded(t *testing.T) {
	c := newCluster(t, longTimeouts)
	asker := c.partial("QM2", c.fulls("QM1")...)
	c.now("Q", "QM1", asker)
	for i := range 1100 {
		c.now(fmt.Sprint("NONE", i), "", asker)
	}
	if size := len(asker.Status().Cache); size > 1025 {
		t.Errorf("the cache has %d entries", size)
	}
	for _, name := range []string{"Q", "NONE1099"} {
		if _, ok := asker.Cached(name); !ok {
			t.Errorf("%s is not cached", name)
		}
	}
}

func TestCacheOutlastsARestartWithNoFullRepository(t *testing.T) {
	c := newCluster(t, shortTimeouts)
	fulls := c.fulls("QM1", "QM2")
	asker := c.partial("QM3", fulls[0])
	c.soon("Q", "QM1 QM2", asker)
	c.soon("NONE", "", asker)
	for _, n := range fulls {
		n.stop()
	}
	c.soon("NONE", nobody, asker)
	asker.stop()
	asker.start()
	c.now("Q", "QM1 QM2", asker)
	c.now("NONE", nobody, asker)

	asker.define("MEANWHILE")
	c.now("MEANWHILE", "QM3", asker)
	if err := asker.flushOnce(); !errors.Is(err, repository.ErrNoRepository) {
		t.Errorf("Flush gave %v", err)
	}
	asker.waitWarning("unpublished changes")

	// The second is not among its seeds: it is remembered.
	fulls[1].declared.Objects = nil
	fulls[1].start()
	c.soon("MEANWHILE", "QM3", fulls[1])
	fulls[0].start()
	c.soon("NONE", "", asker)
	c.soon("MEANWHILE", "QM3", fulls...)
	c.soon("Q", "QM1", asker)
	asker.waitStatus("nothing unpublished", func(s repository.Status) bool { return s.Unpublished == 0 })
}

func TestCacheCatchesUpAfterAPartition(t *testing.T) {
	c := newCluster(t, shortTimeouts)
	full := c.fulls("QM1")[0]
	asker := c.partial("QM2", full)
	asker.define("R")
	c.soon("R", "QM2", full)
	c.soon("Q", "QM1", asker)
	c.soon("LATER", "", asker)
	c.cut(1, asker)
	full.delete("Q")
	full.define("LATER")
	c.soon("R", "QM2(down)", full)
	c.soon("Q", "QM1(down)", asker)
	c.cut(0, asker)
	c.soon("Q", "", asker)
	c.soon("LATER", "QM1", asker)
	c.soon("R", "QM2", full)
}

func TestSuspensionNeedsNoQuorum(t *testing.T) {
	settings := longTimeouts
	settings.ElectionTimeout = shortTimeouts.ElectionTimeout
	c := newCluster(t, settings)
	fulls := c.fulls("QM1", "QM2")
	owner, asker := c.partial("QM3", fulls[0]), c.partial("QM4", fulls[0])
	owner.define("R")
	c.soon("R", "QM3", asker, fulls[0])
	c.waitAllUp(fulls[0], owner, asker)
	fulls[1].stop()
	fulls[0].waitWarning("no quorum without QM2")

	owner.suspend(true)
	owner.mustFlush()
	c.now("R", "QM3(suspended)", asker, fulls[0])
	c.soon("Q", "QM1 QM2(down)", asker)
}

func TestQuickRestartIsSeen(t *testing.T) {
	c := newCluster(t, longTimeouts)
	full := c.fulls("QM1")[0]
	partial := c.partial("QM2", full)
	c.waitAllUp(full, partial)
	partial.kill()
	partial.start()
	full.waitStatus("a second call of OnReturn", func(repository.Status) bool { return strings.Count(full.cameUp.String(), partial.qmid) == 2 })
	// Gossip still takes the first run for alive; it must not hide the end of the second.
	partial.define("R")
	partial.flush()
	partial.stop()
	c.now("R", "QM2(down)", full)
}

func TestWorksWithUDPBlocked(t *testing.T) {
	c := newCluster(t, shortTimeouts)
	c.noUDP = true
	fulls := c.fulls("QM1", "QM2")
	asker := c.partial("QM3", fulls[0])
	c.soon("Q", "QM1 QM2", asker)
	fulls[1].suspend(true)
	c.soon("Q", "QM1 QM2(suspended)", asker)
	asker.waitWarning("open UDP port")
	c.soon("Q", "QM1 QM2(suspended)", asker, fulls[0])
	c.mu.Lock()
	c.noUDP = false
	c.mu.Unlock()
	asker.waitStatus("UDP open", func(s repository.Status) bool { return !s.UDPBlocked })
}

func TestCacheAges(t *testing.T) {
	settings := shortTimeouts
	settings.CacheRefresh, settings.CacheExpiry = 200*time.Millisecond, time.Hour
	c := newCluster(t, settings)
	full := c.fulls("QM1")[0]
	asker := c.partial("QM2", full)
	c.soon("Q", "QM1", asker)
	fetched := time.Now()
	asker.waitStatus("an entry confirmed again", func(s repository.Status) bool {
		return s.Cache[0].Age < time.Since(fetched)-2*settings.CacheRefresh
	})

	full.stop()
	asker.waitWarning("such as Q")
	c.soon("Q", "QM1(down)", asker)

	asker.stop()
	c.settings.CacheExpiry = 2 * time.Second
	asker.start()
	c.soon("Q", nobody, asker)
}

func TestSilentMembersExpireAndOthersRenew(t *testing.T) {
	settings := shortTimeouts
	settings.Republish, settings.MemberExpiry = 300*time.Millisecond, 3*time.Second
	c := newCluster(t, settings)
	full := c.fulls("QM1")[0]
	renewing := c.partial("QM2", full)
	silent := c.partial("QM3", full)
	silent.define("Q")
	c.soon("Q", "QM1 QM3", renewing)
	silent.stop()
	c.soon("Q", "QM1", full, renewing)
	full.waitMembers("QM1 QM2")

	silent.start()
	c.soon("Q", "QM1 QM3", full, renewing)
}

// It runs alone, because allocations are counted for the whole process.
func TestCachedHitAllocatesNothing(t *testing.T) {
	c := newCluster(struct{ testing.TB }{t}, longTimeouts)
	full := c.fulls("QM1")[0]
	for _, n := range []*node{full, c.partial("QM2", full)} {
		c.now("Q", "QM1", n)
		ctx := t.Context()
		if got := testing.AllocsPerRun(100_000, func() { _, _ = n.Lookup(ctx, "Q") }); got != 0 {
			t.Errorf("%s allocates %v times for each look-up", n.name, got)
		}
	}
}

func BenchmarkCachedLookup(b *testing.B) {
	c := newCluster(b, repository.Settings{})
	asker := c.partial("QM3", c.fulls("QM1", "QM2")...)
	c.soon("Q", "QM1 QM2", asker)
	b.ReportAllocs()
	for ctx := b.Context(); b.Loop(); {
		if _, err := asker.Lookup(ctx, "Q"); err != nil {
			b.Fatal(err)
		}
	}
}

// BenchmarkDefineAndFlush takes a change from one partial repository, through Raft, to the cache of another.
func BenchmarkDefineAndFlush(b *testing.B) {
	c := newCluster(b, repository.Settings{})
	fulls := c.fulls("QM1", "QM2")
	owner, asker := c.partial("QM3", fulls...), c.partial("QM4", fulls...)
	owner.define("R")
	c.soon("R", "QM3", asker)
	for b.Loop() {
		owner.change(func(d *repository.Declaration) { d.Objects[0].Rank++ })
		owner.mustFlush()
		if answer, _ := asker.Cached("R"); answer.Instances[0].Rank != owner.declared.Objects[0].Rank {
			b.Fatal("the change has not arrived")
		}
	}
}
