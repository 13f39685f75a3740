package queue

import (
	"hash/crc32"
	"math"
	"time"

	"github.com/ferrymq/ferry/internal/mq/message"
)

// Key is a message's logical id and its place in its queue: the priority, inverted, above a serial number.
// Lower keys are delivered first. No key is zero.
type Key uint64

const (
	serialBits = 60
	lanes      = 1 << (64 - serialBits)
)

func makeKey(priority message.Priority, serial uint64) Key {
	return Key(uint64(message.MaxPriority-priority)<<serialBits | serial)
}

// lane numbers the priorities from the highest.
func (k Key) lane() int { return int(k >> serialBits) }

func (k Key) serial() uint64 { return uint64(k) & (1<<serialBits - 1) }

// entry is all that memory holds for a message: 32 bytes, and no pointer for the collector to follow.
type entry struct {
	key             Key
	marks           marks
	body            uint32 // A journal.BodyRef, or with inMemory a slot of the queue's memory.
	messageHash     uint32
	correlationHash uint32
	putSecond       uint32
}

// marks packs, from the lowest bit, 8 flags, a 12-bit count and the expiry in Unix milliseconds.
// The count is the failures, plus one if the message is marked.
type marks uint64

const (
	persistent marks = 1 << iota
	delayed          // Waits for the time in Queue.notBefore.
	inMemory
	held // Taken by a consumer, or in doubt on a channel.
	// marked says on disk that an application may have the message, so that handing it out needs no write.
	marked
	reportsDelivery
	reportsExpiry
	// seen says that one may indeed have had it. Recovery takes every marked message as seen.
	seen

	volatileMarks = inMemory | held

	countShift  = 8
	maxCount    = 1<<12 - 1
	expiryShift = 20
	maxExpiry   = 1<<(64-expiryShift) - 1
)

// never is the deadline of what has none.
const never = math.MaxInt64

func (m marks) has(flags marks) bool { return m&flags != 0 }

func (m marks) available() bool { return !m.has(held | delayed) }

func (m marks) count() int { return int(m >> countShift & maxCount) }

// backouts counts the failures.
func (m marks) backouts() int {
	if m.has(marked) {
		return max(m.count()-1, 0)
	}
	return m.count()
}

func (m marks) redelivered() bool { return m.has(seen) || m.backouts() > 0 }

func (m marks) addCount(delta int) marks {
	count := min(max(m.count()+delta, 0), maxCount)
	return m&^(maxCount<<countShift) | marks(count)<<countShift
}

func (m marks) mark() marks {
	if m.has(marked) {
		return m
	}
	return m.addCount(+1) | marked
}

func (m marks) expiry() int64 {
	if m>>expiryShift == 0 {
		return never
	}
	return int64(m >> expiryShift)
}

func expiryMarks(expires time.Time) marks {
	if expires.IsZero() {
		return 0
	}
	return marks(min(max(expires.UnixMilli(), 1), maxExpiry)) << expiryShift
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// hashID is part of the disk format. Zero stands for no id.
func hashID(id *message.ID) uint32 {
	if id.IsZero() {
		return 0
	}
	return max(crc32.Checksum(id[:], castagnoli), 1)
}
