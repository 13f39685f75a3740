//go:build faults && linux

package faults

import (
	"testing"

	"github.com/ferrymq/ferry/test/ferrytest"
)

// What fills the small disk is the journal itself, so nobody can free any space there.
func TestAnInstanceWithASmallDiskCatchesUpOnceTheBacklogHasGone(t *testing.T) {
	t.Parallel()
	g := &diskGroup{Group: ferrytest.NewGroup(t, "QM1", 3), t: t}
	for i, size := range []int64{48 << 20, 128 << 20, 128 << 20} {
		g.Nodes[i].Dir = newDisk(t, size).dataDir()
	}
	g.start("")
	g.put(200, 256<<10)
	g.Nodes[0].Await("", []string{"replication"}, "the disk of instance a is full")
	g.expectAll()
	g.put(3, 100)
	g.AwaitHealthy()
	g.Nodes[0].Await("", []string{"replication", "switchover", "--to", "a"}, "active")
	if active := g.AwaitHealthy(); active != 0 {
		t.Fatalf("instance %s is active", ferrytest.InstanceName(active))
	}
	g.expectAll()
}
