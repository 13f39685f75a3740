//go:build faults && linux

package faults

import (
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/ferrytest"
)

const largeMessage = 256 << 10

func isDiskFull(err error) bool {
	refusal, ok := errors.AsType[*client.Error](err)
	return ok && refusal.Status == http.StatusInsufficientStorage
}

// putUntilFull returns once puts have been refused, for lack of room, for that long.
func (g *diskGroup) putUntilFull(lasting time.Duration) {
	g.t.Helper()
	c := g.Client()
	for since := time.Now(); time.Since(since) < lasting; {
		if err := g.tryPut(c, largeMessage); err == nil {
			since = time.Now()
		} else if !isDiskFull(err) {
			g.t.Fatalf("a put ends with %v", err)
		} else {
			time.Sleep(100 * time.Millisecond) // Only to pace the puts.
		}
	}
}

func TestAnInstanceWhoseDiskAloneIsFullHandsOverAndLaterCatchesUp(t *testing.T) {
	t.Parallel()
	for name, leave := range map[string]int64{"to the last byte": 0, "nearly": 12 << 20} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := newDiskGroup(t, 96<<20)
			old, _, _ := g.start("")
			before, name := g.activations(), ferrytest.InstanceName(old)
			g.put(3, 0)
			g.disks[old].fill(leave)
			g.put(100, largeMessage) // More than the full instance can store, even as a standby.

			active := g.awaitOtherReady(old)
			g.Nodes[old].Await("", []string{"replication"}, "the disk of instance "+name+" is full")
			g.Nodes[active].Expect("", "replication switchover --to "+name, 1)
			if switches := g.activations() - before; switches != 1 {
				t.Errorf("the lead has moved %d times", switches)
			}
			g.disks[old].free()
			g.AwaitHealthy()
			g.Nodes[active].Await("", []string{"replication", "switchover", "--to", name, "--json"}, `"active":"`+name+`"`)
			g.expectAll()
		})
	}
}

func TestTheLeadStaysWhenAllDisksAreFullAndGetsGoOn(t *testing.T) {
	t.Parallel()
	g := newDiskGroup(t, 32<<20)
	active, _, _ := g.start("")
	before := g.activations()
	g.putUntilFull(8 * time.Second)
	if switches := g.activations() - before; switches != 0 {
		t.Errorf("the lead has moved %d times", switches)
	}

	// An election needs the disk too.
	for _, d := range g.disks {
		d.fill(0)
	}
	g.Nodes[active].Kill()
	g.awaitOtherReady(active)
	g.expectAll()
}

func TestPutsAreRefusedAndGetsGoOnWhenMostDisksAreFull(t *testing.T) {
	t.Parallel()
	for name, activeIsFull := range map[string]bool{"both standbys": false, "the active instance and a standby": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := newDiskGroup(t, 96<<20)
			active, second, third := g.start("")
			if activeIsFull {
				third = active
			}
			before := g.activations()
			g.disks[second].fill(16 << 20)
			g.disks[third].fill(16 << 20)
			g.putUntilFull(6 * time.Second)
			if switches := g.activations() - before; switches != 0 {
				t.Errorf("the lead has moved %d times", switches)
			}
			g.Nodes[active].Expect("", "doctor", 10, "is full")
			g.expectAll()
			g.put(3, largeMessage)
			g.expectAll()
		})
	}
}
