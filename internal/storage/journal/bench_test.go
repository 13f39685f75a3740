package journal

import (
	"bufio"
	"io"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/ferrymq/ferry/internal/storage/journal/vfs"
)

// fifo is the least that a queue needs: an operation with a body puts, one without gets.
type fifo struct {
	j    *Journal
	refs []BodyRef
}

func openFIFO(b *testing.B, dir string) *fifo {
	q := &fifo{j: New(Options{Dir: dir})}
	q.j.Register(storeTag, q)
	must(b, q.j.Open())
	b.Cleanup(func() { q.j.Close() })
	return q
}

func (q *fifo) Apply(op Op) error {
	if op.Body != 0 {
		q.j.Retain(op.Body)
		q.refs = append(q.refs, op.Body)
		return nil
	}
	_, err := q.j.Read(q.refs[0])
	q.j.Release(q.refs[0])
	q.refs = q.refs[1:]
	return err
}

func (q *fifo) AfterApply() {}

func (q *fifo) Checkpoint(w io.Writer) error {
	record := make([]byte, len(benchData))
	for _, ref := range q.refs {
		littleEndian.PutUint32(record, uint32(ref))
		if _, err := w.Write(record); err != nil {
			return err
		}
	}
	return nil
}

func (q *fifo) Restore(r *bufio.Reader) error {
	return eachRecord(r, len(benchData), func(record []byte) error {
		return q.Apply(Op{Body: BodyRef(littleEndian.Uint32(record))})
	})
}

var benchData, benchBody = make([]byte, 32), bodyOf(1, 1<<10)

// pump commits n entries with up to window of them in flight.
func (q *fifo) pump(b *testing.B, n, window int, build func(*Entry)) {
	idle := make(chan func(), window)
	for range window {
		var e Entry
		var submit func()
		done := func(error) { idle <- submit }
		submit = func() {
			e.Reset()
			build(&e)
			if err := q.j.Submit(&e, done); err != nil {
				b.Error(err)
				done(err)
			}
		}
		idle <- submit
	}
	for range n {
		(<-idle)()
	}
	if err := q.j.Commit(new(Entry)); err != nil {
		b.Error(err)
	}
}

func put(e *Entry) { e.AddWithBody(storeTag, benchData, benchBody) }
func get(e *Entry) { e.Add(storeTag, benchData[:12]) }

// BenchmarkLoneCommit takes turns with a bare write and sync into a file already written.
func BenchmarkLoneCommit(b *testing.B) {
	dir := b.TempDir()
	q := openFIFO(b, dir)
	const size = 8 << 20
	bare, err := vfs.OS{}.Create(filepath.Join(dir, "bare"))
	must(b, err)
	defer bare.Close()
	must(b, writeZeros(b.Context(), bare, size))

	var e Entry
	put(&e)
	var commits, writes time.Duration
	for at := int64(0); b.Loop(); at = (at + int64(len(benchBody))) % size {
		began := time.Now()
		must(b, q.j.Commit(&e))
		between := time.Now()
		_, err := bare.WriteAt(benchBody, at)
		must(b, err)
		must(b, bare.Sync())
		commits += between.Sub(began)
		writes += time.Since(between)
	}
	b.ReportMetric(float64(commits)/float64(b.N), "ns/op")
	b.ReportMetric(float64(writes)/float64(b.N), "bare-ns/op")
	b.ReportMetric(float64(commits)/float64(writes), "x-bare")
}

// BenchmarkPutGet commits each put and each get as an entry of its own.
func BenchmarkPutGet(b *testing.B) {
	q := openFIFO(b, b.TempDir())
	b.ReportAllocs()
	b.ResetTimer()
	var writers sync.WaitGroup
	for w := range 4 {
		writers.Go(func() {
			ops, i := []func(*Entry){put, get}, 0
			q.pump(b, (b.N+w)/4*2, 256, func(e *Entry) { ops[i%2](e); i++ })
		})
	}
	writers.Wait()
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "msg/s")
}

// BenchmarkRecovery opens a backlog of a million bodies. Close takes no checkpoint, so
// this is the work that follows a kill.
func BenchmarkRecovery(b *testing.B) {
	dir := b.TempDir()
	q := openFIFO(b, dir)
	q.pump(b, 1_000_000, 1024, put)
	must(b, q.j.Close())
	for b.Loop() {
		q = openFIFO(b, dir)
		must(b, q.j.Close())
	}
	b.ReportMetric(float64(q.j.writer.usage.logSince)/(1<<20), "MiB-replayed")
}

// BenchmarkBacklog fills a backlog of a million bodies and drains it from the disk.
func BenchmarkBacklog(b *testing.B) {
	const n = 1_000_000
	q := openFIFO(b, b.TempDir())
	for b.Loop() {
		began := time.Now()
		q.pump(b, n, 1024, put)
		b.ReportMetric(n/time.Since(began).Seconds(), "puts/s")

		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		b.ReportMetric(float64(m.HeapAlloc)/(1<<20), "MiB-heap")

		began = time.Now()
		q.pump(b, n, 1024, get)
		b.ReportMetric(n/time.Since(began).Seconds(), "gets/s")
	}
}
