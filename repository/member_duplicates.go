package repository

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// duplicateGuard is the loop that keeps two processes from being one member, as when a data directory or a whole
// machine is copied. Both would hand out the same messages, and cast the same vote. The younger process stops.
// Gossip only raises the suspicion: a direct call decides.
type duplicateGuard struct {
	*env
	client   *client
	backoff  backoff
	yielding sync.Once
	lastCopy atomic.Pointer[process] // the last copy of this member that has called it
}

// isOtherInstance reports that both processes are instances of a replicated queue manager, and not the same one.
func (p process) isOtherInstance(other process) bool {
	return p.Instance != other.Instance && p.Instance != "" && other.Instance != ""
}

func (g *duplicateGuard) isDuplicate(hello helloReply) bool {
	return hello.QMID == g.config.QMID && hello.Process.ID != g.client.self.ID && !g.client.self.isOtherInstance(hello.Process)
}

func (g *duplicateGuard) copyError(original helloReply, address string) error {
	return fmt.Errorf("%w: %s (QMID %s) has run at %s since %s, and this process, at %s, has a copy of its data directory. "+
		"Stop one of them, or give this one an empty directory and a name of its own",
		ErrCopy, original.Name, original.QMID, address, original.Process.Started.Format(time.RFC3339), g.client.self.Where)
}

// checkAtStart calls the address at which this member last ran, and any at which a full repository sees it.
// It delays a start only briefly; step finds what it misses.
func (g *duplicateGuard) checkAtStart(lastAddress string, members map[string]listing) error {
	if lastAddress == "" || g.config.Instance != "" { // A failover must not wait for the instance that is lost.
		return nil
	}
	addresses := []string{lastAddress}
	for _, l := range members {
		if l.Full {
			addresses = append(addresses, l.address())
		}
	}
	ctx, cancel := context.WithTimeout(g.tasks.Context(), g.settings.RequestTimeout/3)
	defer cancel()
	calls, ctx := errgroup.WithContext(ctx)
	for _, address := range addresses {
		calls.Go(func() error {
			hello, _ := g.client.hello(ctx, address)
			if hello.CallerAt != "" {
				address = hello.CallerAt
				hello, _ = g.client.hello(ctx, address)
			}
			if g.isDuplicate(hello) {
				return g.copyError(hello, address)
			}
			return nil
		})
	}
	return calls.Wait()
}

func (g *duplicateGuard) step(snap *snapshot) time.Duration {
	if snap.gossipPool == nil {
		return idle
	}
	suspects := slices.DeleteFunc(snap.gossipPool.Duplicates(), func(address string) bool { return address == snap.address })
	wait := g.backoff.remaining(len(suspects))
	if len(suspects) == 0 {
		return idle
	}
	if wait > 0 {
		return wait
	}
	for _, address := range suspects {
		hello, _ := g.client.hello(g.tasks.Context(), address)
		if g.isDuplicate(hello) && hello.Process.Started.Before(g.client.self.Started) {
			g.yieldTo(hello, address)
		}
	}
	return g.backoff.attempted(g.settings.RetryInterval)
}

// yieldTo tells the queue manager, once, that it is the copy and must stop.
func (g *duplicateGuard) yieldTo(original helloReply, address string) {
	g.yielding.Do(func() {
		err := g.copyError(original, address)
		g.log.Error(err.Error())
		if g.config.OnCopy != nil {
			g.config.OnCopy(err)
		}
	})
}

// noteCaller logs a warning, once for each, if a Hello comes from a younger copy of this member.
func (g *duplicateGuard) noteCaller(req request) {
	caller, self := req.Process, g.client.self
	isCopy := req.From == g.config.QMID && !self.isOtherInstance(caller)
	if isCopy && caller.Started.After(self.Started) {
		if last := g.lastCopy.Swap(&caller); last == nil || last.ID != caller.ID {
			g.log.Warn(g.warning())
		}
	}
}

// warning describes the last copy for an hour after its start, and is "" otherwise.
func (g *duplicateGuard) warning() string {
	last := g.lastCopy.Load()
	if last == nil || time.Since(last.Started) > time.Hour {
		return ""
	}
	return fmt.Sprintf("a copy of %s's data directory was started at %.200s (%s) while this one runs at %s, and was told to stop; delete the copy",
		g.config.Name, last.Where, last.Started.Format(time.RFC3339), g.client.self.Where)
}
