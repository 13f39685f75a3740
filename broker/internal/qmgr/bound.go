package qmgr

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
)

// boundOutputs counts the open handles that are bound to a cluster channel.
type boundOutputs struct {
	mu     sync.Mutex
	counts map[route.Request]int
}

func (o *Output) rebind(binding string) {
	if binding == o.request.Binding {
		return
	}
	before := o.request
	o.request.Binding = binding
	if !o.opened {
		return
	}
	b := &o.manager.bound
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.counts == nil {
		b.counts = make(map[route.Request]int)
	}
	b.counts[before]--
	if b.counts[before] <= 0 {
		delete(b.counts, before)
	}
	if binding != "" {
		b.counts[o.request]++
	}
}

// BoundTo counts, by the address that they opened, the bound handles whose next put would go to another member.
// A handle that would bind anew is not among them.
func (m *Manager) BoundTo(ctx context.Context, member string) map[route.Address]int {
	m.bound.mu.Lock()
	counts := maps.Clone(m.bound.counts)
	m.bound.mu.Unlock()
	bound := make(map[route.Address]int)
	for request, count := range counts {
		request.Explain = new(route.Explanation)
		if next, err := m.Resolve(ctx, request); err == nil && next.Member == member {
			bound[request.Address] += count
		}
	}
	return bound
}

// GroupsOn counts the persistent groups that are bound to one of the cluster channels, and whose last message is still to be put.
func (m *Manager) GroupsOn(channels []string) (int, error) {
	bindings, err := m.groups.table.All()
	count := 0
	for _, channel := range bindings {
		if slices.Contains(channels, channel) {
			count++
		}
	}
	return count, err
}
