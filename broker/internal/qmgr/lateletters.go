package qmgr

import (
	"context"
	"sync"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
)

// LateLetters moves messages of one queue that the dead-letter queue has refused, as soon as it takes them.
// They are not held meanwhile, so an administrator can get them. It is safe for concurrent use.
type LateLetters struct {
	manager *Manager
	queue   string

	mu      sync.Mutex
	letters []refusedLetter
}

type refusedLetter struct {
	Letter // Without its message.
	key    queue.Key
}

// NewLateLetters returns one that does nothing before Run.
func (m *Manager) NewLateLetters(queue string) *LateLetters {
	return &LateLetters{manager: m, queue: queue}
}

// Add releases a delivery, which its input does not see again.
func (l *LateLetters) Add(input *Input, d Delivery, letter Letter) {
	input.Shun(d.Hold)
	d.Release()
	letter.Message = nil
	l.mu.Lock()
	defer l.mu.Unlock()
	l.letters = append(l.letters, refusedLetter{letter, d.Key()})
}

// Run tries each second, until ctx ends.
func (l *LateLetters) Run(ctx context.Context) {
	for ticks := time.Tick(time.Second); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			for ctx.Err() == nil && l.moveFirst(ctx) {
			}
		}
	}
}

// moveFirst reports whether to go on. A letter that is refused again goes to the end, since it may be the only one that is.
func (l *LateLetters) moveFirst(ctx context.Context) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.letters) == 0 {
		return false
	}
	first := l.letters[0]
	l.letters = l.letters[1:]
	if err := l.move(ctx, first); err != nil {
		l.letters = append(l.letters, first)
		return false
	}
	return true
}

func (l *LateLetters) move(ctx context.Context, refused refusedLetter) (err error) {
	hold, found := l.manager.Claim(l.queue, refused.key)
	if !found {
		return nil
	}
	unit := l.manager.BeginFor(refused.By)
	refused.Message, err = hold.Load()
	if err == nil {
		err = unit.DeadLetter(ctx, refused.Letter)
	}
	if err != nil {
		hold.Release()
		return err
	}
	unit.Discard(hold)
	return unit.Commit()
}
