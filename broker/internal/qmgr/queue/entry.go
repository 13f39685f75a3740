package queue

import (
	"hash/crc32"
	"math"
	"time"

	"github.com/ferrymq/ferry/internal/mq/message"
)

// Key identifies a message, and is its place in its queue: the priority, inverted, above a serial number. Lower keys are
// delivered first. No key is zero.
type Key uint64

const (
	serialBits = 60
	levels     = 1 << (64 - serialBits)
)

func makeKey(priority message.Priority, serial uint64) Key {
	return Key(uint64(message.MaxPriority-priority)<<serialBits | serial)
}

// level numbers the priorities from the highest, which is level 0.
func (k Key) level() int { return int(k >> serialBits) }

func (k Key) serial() uint64 { return uint64(k) & (1<<serialBits - 1) }

// entry is all that memory holds for a message: 32 bytes, and no pointer for the collector to follow.
type entry struct {
	key             Key
	state           state
	body            uint32 // A journal.BodyRef or, with inMemory, a slot of Queue.memory.
	messageHash     uint32
	correlationHash uint32
	putSecond       uint32
}

// state packs, from the lowest bit, 8 flags, a 12-bit count, the expiry in Unix milliseconds, and the flag parked. The count is
// the number of failures, plus one if the message is marked.
type state uint64

const (
	persistent state = 1 << iota
	delayed          // The message waits for its time in Queue.notBefore.
	inMemory
	held // The message is taken by a consumer, or in doubt on a channel.
	// marked says on disk that an application may have the message, so that handing it out needs no write.
	marked
	reportsDelivery
	reportsExpiry
	// seen says that an application may really have had the message. Recovery treats every marked message as seen.
	seen

	// parked says that an available message waits for the owner of its group. See groups.go.
	parked state = 1 << 63

	volatileFlags = inMemory | held | parked

	countShift  = 8
	maxCount    = 1<<12 - 1
	expiryShift = 20
	maxExpiry   = 1<<(63-expiryShift) - 1
)

// never stands for no deadline.
const never = math.MaxInt64

func (s state) has(flags state) bool { return s&flags != 0 }

func (s state) available() bool { return !s.has(held | delayed) }

func (s state) count() int { return int(s >> countShift & maxCount) }

func (s state) backouts() int {
	if s.has(marked) {
		return max(s.count()-1, 0)
	}
	return s.count()
}

// setCounts copies the backout count and the redelivered flag, which are not in the stored body, to a loaded message.
func (s state) setCounts(loaded *message.Message) {
	loaded.BackoutCount, loaded.Redelivered = s.backouts(), s.has(seen) || s.backouts() > 0
}

func (s state) addCount(delta int) state {
	count := min(max(s.count()+delta, 0), maxCount)
	return s&^(maxCount<<countShift) | state(count)<<countShift
}

func (s state) mark() state {
	if s.has(marked) {
		return s
	}
	return s.addCount(+1) | marked
}

func (s state) expiry() int64 {
	if expiry := int64(s >> expiryShift & maxExpiry); expiry != 0 {
		return expiry
	}
	return never
}

func expiryState(expires time.Time) state {
	if expires.IsZero() {
		return 0
	}
	return state(min(max(expires.UnixMilli(), 1), maxExpiry)) << expiryShift
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// hashID is part of the disk format. Zero stands for no id.
func hashID(id *message.ID) uint32 {
	if id.IsZero() {
		return 0
	}
	return max(crc32.Checksum(id[:], castagnoli), 1)
}
