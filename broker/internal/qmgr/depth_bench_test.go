package qmgr_test

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/internal/mq/message"
)

// backlog is a queue that is kept at one depth, and whose messages all have different correlation ids.
type backlog struct {
	producer
	b         *testing.B
	in        *qmgr.Input
	ids       []uint64 // Those on the queue, and some that gets in order have removed.
	gone      map[uint64]bool
	count     uint64
	perCommit int

	puts, gets, searches []time.Duration
}

func correlation(n uint64) (id message.ID) {
	binary.BigEndian.PutUint64(id[:], n)
	return id
}

func newBacklog(b *testing.B, depth int) *backlog {
	m := openOnDisk(b)
	in, err := m.OpenInput("Q", qmgr.InputOptions{})
	must(b, err)
	q := &backlog{producer: newProducer(b, m), b: b, in: in, gone: make(map[uint64]bool), perCommit: 1000}
	for range depth / q.perCommit {
		q.timed(q.putNext)
	}
	return q
}

func (q *backlog) timed(operation func()) time.Duration {
	began := time.Now()
	for range q.perCommit {
		operation()
	}
	must(q.b, q.unit.Commit())
	return time.Since(began)
}

func (q *backlog) putNext() {
	q.count++
	q.ids = append(q.ids, q.count)
	must(q.b, q.put(correlation(q.count)))
}

func (q *backlog) get(match queue.Match) uint64 {
	taken, err := q.in.Take(q.b.Context(), qmgr.TakeOptions{Want: queue.Want{Match: match}, Unseen: true})
	if len(taken) != 1 {
		q.b.Fatalf("got %d messages: %v", len(taken), err)
	}
	q.unit.Discard(taken[0].Hold)
	return binary.BigEndian.Uint64(taken[0].Message.CorrelationID[:])
}

func (q *backlog) pick(random *rand.Rand) uint64 {
	for {
		i, last := random.IntN(len(q.ids)), len(q.ids)-1
		id := q.ids[i]
		q.ids[i], q.ids = q.ids[last], q.ids[:last]
		if !q.gone[id] {
			return id
		}
		delete(q.gone, id)
	}
}

func (q *backlog) round(random *rand.Rand) {
	q.puts = append(q.puts, q.timed(q.putNext), q.timed(q.putNext))
	var got, wanted []uint64
	q.gets = append(q.gets, q.timed(func() { got = append(got, q.get(queue.Match{})) }))
	for _, id := range got {
		q.gone[id] = true
		wanted = append(wanted, 0)
	}
	for i := range wanted {
		wanted[i] = q.pick(random)
	}
	q.searches = append(q.searches, q.timed(func() {
		q.get(queue.Match{CorrelationID: correlation(wanted[0])})
		wanted = wanted[1:]
	}))
}

// BenchmarkDepth alternates between queues of 1,000 and of 1,000,000 persistent messages, and reports how much
// more a put, a get and a get by a random correlation id cost on the deep one. Batches show what a sync hides.
func BenchmarkDepth(b *testing.B) {
	shallow, deep := newBacklog(b, 1000), newBacklog(b, 1_000_000)
	random := rand.New(rand.NewPCG(1, 1))
	for _, perCommit := range []int{1, 100} {
		b.Run(fmt.Sprint(perCommit, " a commit"), func(b *testing.B) {
			for _, q := range []*backlog{shallow, deep} {
				q.b, q.perCommit, q.puts, q.gets, q.searches = b, perCommit, nil, nil, nil
			}
			for b.Loop() {
				shallow.round(random)
				deep.round(random)
			}
			b.ReportMetric(median(deep.puts)/median(shallow.puts), "put-ratio")
			b.ReportMetric(median(deep.gets)/median(shallow.gets), "get-ratio")
			b.ReportMetric(median(deep.searches)/median(shallow.searches), "search-ratio")
			b.ReportMetric(median(deep.searches)/float64(perCommit), "deep-search-µs")
		})
	}
}
