package auth

import (
	"sync/atomic"

	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/wake"
)

// changes tells those who remember the result of a check when to repeat it.
type changes struct {
	generation atomic.Uint64
	shown      atomic.Pointer[uint64] // The generation at which Together began. It is nil at other times.
	next       wake.Broadcast
}

// Changed says that a right may have been withdrawn. Call it once the checks see the change. It never blocks, and may
// be called under any lock. Whatever is open is checked again before its next use, or soon if it is idle.
func (c *changes) Changed() {
	c.generation.Add(1)
	c.next.Notify()
}

// Generation counts the calls of Changed. Read it before a check: the result holds for as long as it stays the same.
func (c *changes) Generation() uint64 {
	generation := c.generation.Load()
	if shown := c.shown.Load(); shown != nil {
		return *shown
	}
	return generation
}

// Together makes the changes of do count as one, at its end, so that a right which it takes away and gives back ends
// nothing that is open. New checks see each change at once. Calls must not overlap.
func (c *changes) Together(do func() error) error {
	c.shown.Store(new(c.generation.Load()))
	defer c.Changed()
	defer c.shown.Store(nil)
	return do()
}

// NextChange returns a channel that the next call of Changed closes.
func (c *changes) NextChange() <-chan struct{} { return c.next.Next() }

// definitionChanged follows the definitions that the checks read. It leaves out subscriptions and temporary queues,
// which applications make at a high rate, and the deletion of a local queue, which ends its handles by itself.
func (c *changes) definitionChanged(before, after object.Definition) {
	switch {
	case before.Type() == object.Sub || after.Type() == object.Sub:
	case before.Type() == "" && after.Type() == object.QLocal && object.DefType.Of(after) == object.TemporaryDynamic:
	case before.Type() == object.QLocal && after.Type() == "" && object.Usage.Of(before) != object.UsageXmitQ:
	default:
		c.Changed()
	}
}
