package loadgen

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// A body is a stamp, then random bytes that all the bodies of a run share:
//
//	magic (4)  run (8)  producer (4)  sequence number (8)  when it was due to be sent (8)
const (
	// MinSize is the size of the smallest body.
	MinSize = 32
	magic   = "FBN1"
	runEnd  = 12
)

var (
	// ErrForeign reports a message that no load generator sent.
	ErrForeign = errors.New("a message that this run did not send")
	// ErrOtherRun reports a message with another run's stamp.
	ErrOtherRun = errors.New("a message from another benchmark run")
)

// Tracker stamps messages and records their arrival, using one bit for each. It is safe for concurrent use.
type Tracker struct {
	epoch     time.Time
	template  []byte
	producers []producerRecord

	received, doubled, damaged atomic.Int64
	first, last                atomic.Int64 // Times of arrival, by Now.
}

type producerRecord struct {
	sent atomic.Uint64
	mu   sync.Mutex
	seen []uint64
}

// NewTracker begins a run whose bodies have size bytes, which is at least MinSize.
func NewTracker(producers, size int) *Tracker {
	template := make([]byte, size)
	_, _ = rand.Read(template) // It never fails.
	copy(template, magic)
	return &Tracker{epoch: time.Now(), template: template, producers: make([]producerRecord, producers)}
}

// Twin returns a tracker that expects the messages sent so far, for another subscriber to them.
func (l *Tracker) Twin() *Tracker {
	twin := &Tracker{epoch: l.epoch, template: l.template, producers: make([]producerRecord, len(l.producers))}
	for i := range l.producers {
		twin.producers[i].sent.Store(l.producers[i].sent.Load())
	}
	return twin
}

// Now reads the monotonic clock on which stamps and arrivals are timed.
func (l *Tracker) Now() time.Duration { return time.Since(l.epoch) }

// NewBody returns a body for Stamp. It can be reused.
func (l *Tracker) NewBody() []byte { return bytes.Clone(l.template) }

// Stamp makes body the producer's next message, and counts it as sent. It writes only the first MinSize bytes.
func (l *Tracker) Stamp(body []byte, producer int, due time.Duration) {
	copy(body, l.template[:runEnd])
	binary.BigEndian.PutUint32(body[12:], uint32(producer))
	binary.BigEndian.PutUint64(body[16:], l.producers[producer].sent.Add(1)-1)
	binary.BigEndian.PutUint64(body[24:], uint64(due))
}

// Arrive records a body's arrival, and returns its latency from when it was due to be sent. It fails only for a body
// that is not from this run.
func (l *Tracker) Arrive(body []byte, now time.Duration) (time.Duration, error) {
	switch {
	case len(body) < MinSize || string(body[:len(magic)]) != magic:
		return 0, ErrForeign
	case !bytes.Equal(body[:runEnd], l.template[:runEnd]):
		return 0, ErrOtherRun
	}
	producer, sequence := uint64(binary.BigEndian.Uint32(body[12:])), binary.BigEndian.Uint64(body[16:])
	if producer >= uint64(len(l.producers)) || sequence >= l.producers[producer].sent.Load() {
		l.damaged.Add(1)
		return 0, nil
	}
	if !bytes.Equal(body[MinSize:], l.template[MinSize:]) {
		l.damaged.Add(1)
	}
	if l.producers[producer].markSeen(sequence) {
		l.first.CompareAndSwap(0, int64(now))
		storeMax(&l.last, int64(now))
		l.received.Add(1)
	} else {
		l.doubled.Add(1)
	}
	return now - time.Duration(binary.BigEndian.Uint64(body[24:])), nil
}

// markSeen records a sequence number, and reports whether it is new.
func (a *producerRecord) markSeen(sequence uint64) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	word, bit := sequence/64, uint64(1)<<(sequence%64)
	for uint64(len(a.seen)) <= word {
		a.seen = append(a.seen, 0)
	}
	isNew := a.seen[word]&bit == 0
	a.seen[word] |= bit
	return isNew
}

func storeMax(highest *atomic.Int64, n int64) {
	for old := highest.Load(); n > old && !highest.CompareAndSwap(old, n); old = highest.Load() {
	}
}

// Sent counts the messages that were stamped.
func (l *Tracker) Sent() (n int64) {
	for i := range l.producers {
		n += int64(l.producers[i].sent.Load())
	}
	return n
}

// Received counts the distinct messages that have arrived.
func (l *Tracker) Received() int64 { return l.received.Load() }

// Arrivals returns when the first and the last message arrived.
func (l *Tracker) Arrivals() (first, last time.Duration) {
	return time.Duration(l.first.Load()), time.Duration(l.last.Load())
}

// Check fails unless every message that was sent has arrived once, unchanged.
func (l *Tracker) Check() error {
	sent, doubled, damaged := l.Sent(), l.doubled.Load(), l.damaged.Load()
	if missing := sent - l.Received(); missing != 0 || doubled != 0 || damaged != 0 {
		return fmt.Errorf("not every message arrived once: %d sent, %d missing, %d doubled, %d damaged", sent, missing, doubled, damaged)
	}
	return nil
}
