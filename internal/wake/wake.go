// Package wake has the three ways in which a goroutine waits for work: a signal, a broadcast and a sleep.
package wake

import (
	"context"
	"sync"
	"time"
)

// Signal wakes one goroutine, which receives from it. Notifications that it has not yet received count as one.
type Signal chan struct{}

// NewSignal returns a signal that has not been notified.
func NewSignal() Signal { return make(Signal, 1) }

// Notify never blocks. On a nil signal it does nothing.
func (s Signal) Notify() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Wait returns at the next notification. It reports false if ctx ended first.
func (s Signal) Wait(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-s:
		return true
	}
}

// Broadcast wakes every goroutine that waits for a change. Its zero value is ready for use.
type Broadcast struct {
	mu   sync.Mutex
	next chan struct{}
}

// Next returns a channel that the next Notify closes. Take it before reading the state, or a change can be missed.
func (b *Broadcast) Next() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.next == nil {
		b.next = make(chan struct{})
	}
	return b.next
}

// Notify never blocks.
func (b *Broadcast) Notify() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.next != nil {
		close(b.next)
		b.next = nil
	}
}

// Sleep reports false if ctx ended before d had passed.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
