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

	"github.com/HdrHistogram/hdrhistogram-go"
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
func (t *Tracker) Twin() *Tracker {
	twin := &Tracker{epoch: t.epoch, template: t.template, producers: make([]producerRecord, len(t.producers))}
	for i := range t.producers {
		twin.producers[i].sent.Store(t.producers[i].sent.Load())
	}
	return twin
}

// Now reads the monotonic clock on which stamps and arrivals are timed.
func (t *Tracker) Now() time.Duration { return time.Since(t.epoch) }

// NewBody returns a body for Stamp. It can be reused.
func (t *Tracker) NewBody() []byte { return bytes.Clone(t.template) }

// Stamp makes body the producer's next message, and counts it as sent. It writes only the first MinSize bytes.
func (t *Tracker) Stamp(body []byte, producer int, due time.Duration) {
	copy(body, t.template[:runEnd])
	binary.BigEndian.PutUint32(body[12:], uint32(producer))
	binary.BigEndian.PutUint64(body[16:], t.producers[producer].sent.Add(1)-1)
	binary.BigEndian.PutUint64(body[24:], uint64(due))
}

// Arrive records a body's arrival, and returns its latency from when it was due to be sent. It fails only for a body
// that is not from this run.
func (t *Tracker) Arrive(body []byte, now time.Duration) (time.Duration, error) {
	switch {
	case len(body) < MinSize || string(body[:len(magic)]) != magic:
		return 0, ErrForeign
	case !bytes.Equal(body[:runEnd], t.template[:runEnd]):
		return 0, ErrOtherRun
	}
	producer, sequence := uint64(binary.BigEndian.Uint32(body[12:])), binary.BigEndian.Uint64(body[16:])
	if producer >= uint64(len(t.producers)) || sequence >= t.producers[producer].sent.Load() {
		t.damaged.Add(1)
		return 0, nil
	}
	if !bytes.Equal(body[MinSize:], t.template[MinSize:]) {
		t.damaged.Add(1)
	}
	if t.producers[producer].markSeen(sequence) {
		t.first.CompareAndSwap(0, int64(now))
		storeMax(&t.last, int64(now))
		t.received.Add(1)
	} else {
		t.doubled.Add(1)
	}
	return now - time.Duration(binary.BigEndian.Uint64(body[24:])), nil
}

// markSeen records a sequence number, and reports whether it is new.
func (r *producerRecord) markSeen(sequence uint64) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	word, bit := sequence/64, uint64(1)<<(sequence%64)
	for uint64(len(r.seen)) <= word {
		r.seen = append(r.seen, 0)
	}
	isNew := r.seen[word]&bit == 0
	r.seen[word] |= bit
	return isNew
}

func storeMax(highest *atomic.Int64, n int64) {
	for old := highest.Load(); n > old && !highest.CompareAndSwap(old, n); old = highest.Load() {
	}
}

// Sent counts the messages that were stamped.
func (t *Tracker) Sent() (n int64) {
	for i := range t.producers {
		n += int64(t.producers[i].sent.Load())
	}
	return n
}

// Received counts the distinct messages that have arrived.
func (t *Tracker) Received() int64 { return t.received.Load() }

// Arrivals returns when the first and the last message arrived.
func (t *Tracker) Arrivals() (first, last time.Duration) {
	return time.Duration(t.first.Load()), time.Duration(t.last.Load())
}

// Check fails unless every message that was sent has arrived once, unchanged.
func (t *Tracker) Check() error {
	sent, doubled, damaged := t.Sent(), t.doubled.Load(), t.damaged.Load()
	if missing := sent - t.Received(); missing != 0 || doubled != 0 || damaged != 0 {
		return fmt.Errorf("not every message arrived once: %d sent, %d missing, %d doubled, %d damaged", sent, missing, doubled, damaged)
	}
	return nil
}

// Latency holds percentiles in microseconds, each within 1%.
type Latency struct {
	P50  int64 `json:"p50"`
	P90  int64 `json:"p90"`
	P99  int64 `json:"p99"`
	P999 int64 `json:"p99_9"`
	Max  int64 `json:"max"`
}

const longestLatency = 24 * time.Hour

type histogram struct{ counts *hdrhistogram.Histogram }

func newHistogram() histogram {
	return histogram{hdrhistogram.New(1, longestLatency.Microseconds(), 2)}
}

func (h histogram) record(d time.Duration) {
	_ = h.counts.RecordValue(min(max(d, 0), longestLatency).Microseconds()) // It fails only out of range.
}

// summary is nil if nothing was recorded.
func (h histogram) summary() *Latency {
	if h.counts.TotalCount() == 0 {
		return nil
	}
	at := h.counts.ValueAtPercentile
	return &Latency{P50: at(50), P90: at(90), P99: at(99), P999: at(99.9), Max: h.counts.Max()}
}
