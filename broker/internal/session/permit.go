package session

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/internal/wake"
)

// permit is a check of authority that has passed, and that is repeated whenever authority has changed. Once the check
// has failed, the permit is withdrawn for good. A nil permit is never withdrawn.
//
// Each use calls Err, so nothing is put or handed over after the change that forbids it has returned. What is idle or
// waiting is found by the permitList.
type permit struct {
	authority *auth.Authority
	check     func() error  // It must not wait, since a door may hold its locks.
	passedAt  atomic.Uint64 // A generation of the authority that was read before the check last passed.
	refusal   atomic.Pointer[error]
	notify    atomic.Pointer[func(error)] // Whoever takes it out calls it.
}

// Err says why the permit has been withdrawn, or is nil. Unless authority has changed, it takes no lock.
func (p *permit) Err() error {
	if p == nil {
		return nil
	}
	if generation := p.authority.Generation(); generation != p.passedAt.Load() && p.refusal.Load() == nil {
		p.repeat(generation)
	}
	if refusal := p.refusal.Load(); refusal != nil {
		return *refusal
	}
	return nil
}

func (p *permit) repeat(generation uint64) {
	if err := p.check(); err != nil {
		p.refusal.CompareAndSwap(nil, &err)
		p.announce()
	} else {
		p.passedAt.Store(generation)
	}
}

// afterWithdrawal has f called once, on a goroutine of its own, in place of any earlier function.
func (p *permit) afterWithdrawal(f func(cause error)) {
	if p != nil {
		p.notify.Store(&f)
		if p.Err() != nil {
			p.announce()
		}
	}
}

func (p *permit) announce() {
	if f := p.notify.Swap(nil); f != nil {
		go (*f)(*p.refusal.Load())
	}
}

// permitList has the permits of all that is open, and reviews them when authority has changed.
type permitList struct {
	watched sync.Map // Its keys are the *permit.
}

// watch adds a permit, and then looks at it, since a review may have passed between its check and now.
func (l *permitList) watch(p *permit) {
	if p != nil {
		l.watched.Store(p, nil)
		_ = p.Err() // It stays withdrawn, and its first use says so.
	}
}

func (l *permitList) forget(p *permit) {
	if p != nil {
		l.watched.Delete(p)
		p.notify.Store(nil)
	}
}

// review runs until ctx ends. It rests after each pass, so that a long script of changes takes only part of a processor.
func (l *permitList) review(ctx context.Context, authority *auth.Authority) {
	const restPerWork = 4
	for {
		changed, began := authority.NextChange(), time.Now()
		for p := range l.watched.Range {
			_ = p.(*permit).Err() // A withdrawal is announced to the permit's holder.
		}
		wake.Sleep(ctx, restPerWork*time.Since(began))
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

// newPermit runs a check, and keeps it. The permit of a session for one request depends on its login's too, since nothing
// else watches that.
func (s *Session) newPermit(check func() error) (*permit, error) {
	if err := s.Err(); err != nil {
		return nil, err
	}
	if s.admitted == nil { // A relayed request keeps nothing open.
		return nil, check()
	}
	p := &permit{authority: s.admitted.authority, check: check}
	if admitted := s.admitted; s.connection == nil {
		p.check = func() error {
			if err := admitted.Err(); err != nil {
				return err
			}
			return check()
		}
	}
	p.passedAt.Store(p.authority.Generation())
	if err := p.check(); err != nil {
		return nil, err
	}
	return p, nil
}
