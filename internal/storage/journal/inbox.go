package journal

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/internal/wake"
)

const (
	// linger is how long a Deferrable entry waits to share another entry's sync.
	linger = 2 * time.Millisecond
	// maxGroupSize bounds a frame, unless one entry alone is larger.
	maxGroupSize = 1 << 20
)

type submission struct {
	entry *Entry
	done  func(error)
}

// inbox queues submitted entries for the writer, and refuses those that the disk has no room for.
type inbox struct {
	wakeWriter    wake.Signal
	wakeReclaimer wake.Signal

	mu          sync.Mutex
	pending     []submission
	bytes       int64 // in pending
	due         bool  // a pending entry is not Deferrable, or has waited long enough
	timer       *time.Timer
	refusal     error // if not nil, every new entry is refused with it
	segmentSize int64
	ownRoom     int64 // left on this disk for bodies, as of the last stored frame
	writeLimit  int64 // the limit on written that protects the other instances' disks
	written     *atomic.Int64
	room        int64 // the smaller of ownRoom and what writeLimit leaves
	setAside    int64 // the part of room that is set aside for entries not yet stored
	outOfRoom   bool  // an entry was refused for lack of room
	shortage    shortage
}

func newInbox(wakeReclaimer wake.Signal, written *atomic.Int64) *inbox {
	return &inbox{wakeWriter: wake.NewSignal(), wakeReclaimer: wakeReclaimer, refusal: ErrClosed, writeLimit: NoLimit, written: written}
}

func (in *inbox) open(segmentSize, room int64) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.segmentSize, in.ownRoom, in.refusal = segmentSize, room, nil
	in.updateRoom()
	in.timer = time.AfterFunc(linger, in.markDue)
	in.timer.Stop()
}

// shut refuses all further entries. The writer still takes those that are pending.
func (in *inbox) shut(why error) {
	in.mu.Lock()
	in.refusal = why
	in.mu.Unlock()
	in.wakeWriter.Notify()
}

func (in *inbox) markDue() {
	in.mu.Lock()
	in.due = len(in.pending) > 0
	in.mu.Unlock()
	in.wakeWriter.Notify()
}

func (in *inbox) groupLimit() int64 { return min(maxGroupSize, in.segmentSize/4) }

// cost is the most disk space that an entry can use up. Besides its own size, it may leave unused the end of a segment
// that was too small for it.
func (in *inbox) cost(e *Entry) int64 {
	size := e.Size() + frameHeaderSize
	return size + min(size, in.segmentSize)
}

func (in *inbox) add(s submission) error {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.refusal != nil {
		return in.refusal
	}
	cost := in.cost(s.entry)
	if s.entry.bodyBytes > 0 {
		if err := in.admit(s.entry, cost); err != nil {
			return err
		}
	}
	in.setAside += cost
	in.bytes += s.entry.Size()
	in.pending = append(in.pending, s)
	switch {
	case in.due:
	case !s.entry.Deferrable || in.bytes >= in.groupLimit():
		in.due = true
		in.wakeWriter.Notify()
	case len(in.pending) == 1:
		in.timer.Reset(linger)
	}
	return nil
}

// take appends the next frame's entries to group, if they are due. Once it returns an empty group and shut is true,
// nothing more will come.
func (in *inbox) take(group []submission) (_ []submission, shut bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	shut = in.refusal != nil
	if !in.due && !shut {
		return group, false
	}
	n, size := 0, int64(0)
	for _, s := range in.pending {
		if n > 0 && size+s.entry.Size() > in.groupLimit() {
			break
		}
		n, size = n+1, size+s.entry.Size()
	}
	group = append(group, in.pending[:n]...)
	clear(in.pending[:n])
	in.bytes -= size
	if n < len(in.pending) {
		in.pending = in.pending[n:]
	} else {
		in.pending, in.due = in.pending[:0], false
		in.timer.Stop()
	}
	return group, shut
}

func (in *inbox) releaseRoom(group []submission) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, s := range group {
		in.setAside -= in.cost(s.entry)
	}
}

func (in *inbox) setRoom(room int64) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.ownRoom = room
	in.updateRoom()
}

func (in *inbox) updateRoom() { in.room = min(in.ownRoom, max(in.writeLimit-in.written.Load(), 0)) }

// takeOutOfRoom reports whether an entry was refused for lack of room on this disk since the last call.
func (in *inbox) takeOutOfRoom() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	outOfRoom := in.outOfRoom && in.room == in.ownRoom
	in.outOfRoom = false
	return outOfRoom
}

func (in *inbox) waiting() (entries int, bytes int64) {
	in.mu.Lock()
	defer in.mu.Unlock()
	return len(in.pending), in.bytes
}
