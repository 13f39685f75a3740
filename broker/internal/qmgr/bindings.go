package qmgr

import (
	"context"
	"maps"
	"slices"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/broker/internal/qmgr/table"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/storage/journal"
)

// maxGroupBindings is how many groups' bindings are remembered. Beyond it, the least recently used is forgotten.
const maxGroupBindings = 100_000

// Bindings records which cluster channel each open handle and each message group is bound to. A group that is put to a
// DEFBIND(GROUP) queue stays with one queue instance, whichever handles or channels its messages come by.
type Bindings struct {
	resolver     *route.Resolver
	groups       *lru.Cache[string, string] // The channel, by group id and address.
	storedGroups table.Table[string]        // The same for persistent groups, until their last message.

	mu      sync.Mutex
	handles map[route.Request]int
}

func loadBindings(tables *table.Store, resolver *route.Resolver) (*Bindings, error) {
	b := &Bindings{resolver: resolver, storedGroups: table.Open[string](tables, table.GroupBindings), handles: make(map[route.Request]int)}
	b.groups, _ = lru.New[string, string](maxGroupBindings + 1) // It fails only on a size below one.
	stored, err := b.storedGroups.All()
	for key, channel := range stored {
		b.groups.Add(key, channel)
	}
	return b, err
}

// bindGroup records the channel that m's group goes by, and adds what must be stored to entry.
func (b *Bindings) bindGroup(entry *journal.Entry, key, channel string, m *message.Message) {
	b.groups.Add(key, channel)
	if b.groups.Len() > maxGroupBindings {
		oldest, _, _ := b.groups.RemoveOldest()
		b.storedGroups.Delete(entry, oldest)
	}
	switch {
	case m.Persistence == message.NotPersistent:
	case m.Flags&message.FlagLastInGroup != 0:
		b.storedGroups.Delete(entry, key)
	default:
		b.storedGroups.Set(entry, key, channel)
	}
}

// moveHandle counts an open handle under its new binding, if it has one, in place of the old.
func (b *Bindings) moveHandle(before, after route.Request) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.handles[before]--
	if b.handles[before] <= 0 {
		delete(b.handles, before)
	}
	if after.Binding != "" {
		b.handles[after]++
	}
}

// HandlesBoundTo counts, by the address that they opened, the bound handles whose next put would go to the given
// member. A handle that would choose a new binding is not counted.
func (b *Bindings) HandlesBoundTo(ctx context.Context, member string) map[route.Address]int {
	b.mu.Lock()
	handles := maps.Clone(b.handles)
	b.mu.Unlock()
	bound := make(map[route.Address]int)
	for request, count := range handles {
		request.Explain = new(route.Explanation)
		if next, err := b.resolver.Resolve(ctx, request); err == nil && next.Member == member {
			bound[request.Address] += count
		}
	}
	return bound
}

// GroupsBoundTo counts the persistent groups that are bound to one of the channels, and still lack their last message.
func (b *Bindings) GroupsBoundTo(channels []string) (count int, err error) {
	bindings, err := b.storedGroups.All()
	for _, channel := range bindings {
		if slices.Contains(channels, channel) {
			count++
		}
	}
	return count, err
}
