// Package background runs the goroutines of a part until the part closes.
package background

import (
	"context"
	"sync"
)

// Group is a set of goroutines that share a context. It is safe for concurrent use.
type Group struct {
	ctx     context.Context
	cancel  context.CancelFunc
	mu      sync.Mutex // Keeps Go from adding a goroutine once Stop waits.
	running sync.WaitGroup
}

// Start returns a group that runs the given tasks.
func Start(tasks ...func(context.Context)) *Group {
	g := new(Group)
	g.ctx, g.cancel = context.WithCancel(context.Background())
	for _, task := range tasks {
		g.Go(task)
	}
	return g
}

// Context ends when the group is stopped.
func (g *Group) Context() context.Context { return g.ctx }

// Go runs one more task. Once the group is stopped, it runs nothing and reports false.
func (g *Group) Go(task func(context.Context)) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.ctx.Err() != nil {
		return false
	}
	g.running.Go(func() { task(g.ctx) })
	return true
}

// Cancel ends the context, and does not wait.
func (g *Group) Cancel() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.cancel()
}

// Stop ends the context, and waits for the tasks.
func (g *Group) Stop() {
	g.Cancel()
	g.running.Wait()
}
