package repository_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/repository"
)

// Whatever happens, once the network heals every member's view must come to equal the owners' declarations.
func TestConvergesAfterRandomFaults(t *testing.T) {
	t.Parallel()
	for seed := range uint64(3) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			c := newCluster(t, shortTimeouts)
			nodes := c.fulls("QM1", "QM2", "QM3")
			nodes = append(nodes, c.partial("QM4", nodes[0]), c.partial("QM5", nodes[1]))
			random := rand.New(rand.NewPCG(seed, 1))
			names := []string{"Q", "R", "S"}
			for range 30 {
				n, name := nodes[random.IntN(len(nodes))], names[random.IntN(len(names))]
				disturb(t, random, n, name)
				// Either may fail just now. They fill the caches, and give the disturbance time to spread.
				ctx, cancel := context.WithTimeout(t.Context(), shortTimeouts.ElectionTimeout/2)
				_ = n.Flush(ctx)
				_, _ = nodes[random.IntN(len(nodes))].Lookup(ctx, name)
				cancel()
			}

			c.cut(0, nodes...)
			nodes[0].change(func(d *repository.Declaration) { d.Full = true })
			c.waitGroup(slices.DeleteFunc(slices.Clone(nodes), func(n *node) bool { return !n.declared.Full })...)
			for _, name := range names {
				var want []repository.Instance
				for _, n := range nodes {
					if n.has(name) {
						want = append(want, repository.Instance{Member: &repository.Member{Name: n.name, Suspended: n.declared.Suspended}})
					}
				}
				c.soon(name, describe(want), nodes...)
			}
		})
	}
}

func (n *node) has(name string) bool {
	return slices.ContainsFunc(n.declared.Objects, func(o repository.Object) bool { return o.Name == name })
}

func disturb(t *testing.T, random *rand.Rand, n *node, name string) {
	action := strings.Fields("define define define suspend role cut cut kill stop wipe refresh")[random.IntN(11)]
	fmt.Fprintln(&n.c.log, "--", action, n.name)
	switch action {
	case "define":
		if n.has(name) {
			n.delete(name)
		} else {
			n.define(name)
		}
	case "suspend":
		n.suspend(!n.declared.Suspended)
	case "role":
		n.change(func(d *repository.Declaration) { d.Full = !d.Full })
	case "cut":
		n.c.cut(random.IntN(2), n)
	case "kill":
		n.kill()
		n.start()
	case "stop":
		n.stop()
		n.start()
	case "wipe":
		n.kill()
		must(t, os.RemoveAll(n.dir))
		n.start()
	case "refresh":
		n.Refresh()
	}
}
