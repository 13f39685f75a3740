package qmgr

import (
	"context"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/broker/internal/qmgr/table"
	"github.com/ferrymq/ferry/internal/mq/message"
)

// maxGroupBindings is how many groups' instances are remembered. The least recently used is forgotten.
const maxGroupBindings = 100_000

// groupBindings keep each group that is put to a DEFBIND(GROUP) queue on one instance, whichever handles or
// channels its messages come by. A persistent group's binding lasts across restarts until its last message.
type groupBindings struct {
	table table.Table[string]
	known *lru.Cache[string, string]
}

func (g *groupBindings) load(tables *table.Store) error {
	g.table = table.Open[string](tables, table.GroupBindings)
	g.known, _ = lru.New[string, string](maxGroupBindings + 1) // It fails only on a size below one.
	stored, err := g.table.All()
	for key, channel := range stored {
		g.known.Add(key, channel)
	}
	return err
}

// resolveFor finds the destination of one message, which may have to follow its group.
func (u *Unit) resolveFor(ctx context.Context, request route.Request, m *message.Message) (destination, error) {
	if m.GroupID.IsZero() {
		return u.manager.resolve(ctx, request)
	}
	groups, key := &u.manager.groups, m.GroupID.String()+" "+request.String()
	request.Grouped = true
	request.GroupBinding, _ = groups.known.Get(key)
	to, err := u.manager.resolve(ctx, request)
	if err != nil || to.GroupBinding == "" {
		return to, err
	}
	if request.GroupBinding == "" {
		if _, raced, _ := groups.known.PeekOrAdd(key, to.GroupBinding); raced {
			return u.resolveFor(ctx, request, m)
		}
	}
	groups.known.Add(key, to.GroupBinding)
	if groups.known.Len() > maxGroupBindings {
		oldest, _, _ := groups.known.RemoveOldest()
		groups.table.Delete(&u.entry, oldest)
	}
	switch {
	case m.Persistence == message.NotPersistent:
	case m.Flags&message.FlagLastInGroup != 0:
		groups.table.Delete(&u.entry, key)
	default:
		groups.table.Set(&u.entry, key, to.GroupBinding)
	}
	return to, nil
}
