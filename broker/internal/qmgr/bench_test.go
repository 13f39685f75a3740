package qmgr_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/qmgrtest"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/storage/journal/vfs"
)

var kibibyte, _ = message.NewContent(message.BinaryBody(make([]byte, 1024)), nil)

func openOnDisk(b *testing.B) *qmgr.Manager {
	r := qmgrtest.Open(b, qmgr.Config{Name: "QM1", Dir: b.TempDir()})
	r.Set("QLOCAL Q MAXDEPTH=999999999")
	return r.Manager
}

type producer struct {
	out  *qmgr.Output
	unit *qmgr.Unit
}

func newProducer(b *testing.B, m *qmgr.Manager) producer {
	out, err := m.OpenOutput(b.Context(), route.Address{Queue: "Q"})
	must(b, err)
	return producer{out, m.Begin()}
}

func (p producer) put(correlation message.ID) error {
	return p.unit.Put(context.Background(), p.out, &message.Message{
		Content: kibibyte, Descriptor: message.Descriptor{Persistence: message.Persistent, CorrelationID: correlation},
	})
}

func (p producer) commitOne() error {
	if err := p.put(message.ID{}); err != nil {
		return err
	}
	return p.unit.Commit()
}

// BenchmarkPutAndGet times persistent messages of 1 KiB from put to committed get. Each writer commits every
// message by itself. Four consumers take what is there, up to 256 at a time, with the delivery counted on disk.
func BenchmarkPutAndGet(b *testing.B) {
	for _, writers := range []int{1, 32, 256} {
		b.Run(fmt.Sprint(writers, " writers"), func(b *testing.B) { putAndGet(b, writers) })
	}
}

func putAndGet(b *testing.B, writers int) {
	m := openOnDisk(b)
	ctx, allGot := context.WithCancel(b.Context())
	defer allGot()
	running, ctx := errgroup.WithContext(ctx)
	var put, got atomic.Int64
	b.ResetTimer()
	for range writers {
		p := newProducer(b, m)
		running.Go(func() (err error) {
			for err == nil && put.Add(1) <= int64(b.N) {
				err = p.commitOne()
			}
			return err
		})
	}
	for range 4 {
		in, err := m.OpenInput("Q", qmgr.InputOptions{Prefetch: true})
		must(b, err)
		running.Go(func() (err error) {
			for unit := m.Begin(); err == nil && ctx.Err() == nil; {
				taken, _ := in.Take(ctx, qmgr.TakeOptions{Want: queue.Want{Max: 256, Wait: queue.Forever}})
				for _, delivery := range taken {
					unit.Discard(delivery.Hold)
				}
				err = unit.Commit()
				if got.Add(int64(len(taken))) >= int64(b.N) {
					allGot()
				}
			}
			return err
		})
	}
	must(b, running.Wait())
	b.ReportMetric(float64(got.Load())/b.Elapsed().Seconds(), "messages/s")
	b.ReportMetric(float64(got.Load())/float64(m.JournalStats().Syncs), "messages/sync")
}

// BenchmarkLoneCommit alternates one put and commit with a bare write and data sync into a file that is
// already written, and reports the medians and their ratio.
func BenchmarkLoneCommit(b *testing.B) {
	p := newProducer(b, openOnDisk(b))
	const size = 32 << 20
	path := filepath.Join(b.TempDir(), "bare")
	must(b, os.WriteFile(path, nil, 0o600))
	bare, err := vfs.OS{}.Open(path)
	must(b, err)
	defer bare.Close()
	for offset := int64(0); offset < size; offset += 4096 {
		_, err := bare.WriteAt(make([]byte, 4096), offset)
		must(b, err)
	}
	must(b, bare.Sync())

	var commits, bares []time.Duration
	for i := int64(0); b.Loop(); i++ {
		began := time.Now()
		must(b, p.commitOne())
		between := time.Now()
		_, err := bare.WriteAt(kibibyte[:1024], i*1024%size)
		must(b, err)
		must(b, bare.Sync())
		commits, bares = append(commits, between.Sub(began)), append(bares, time.Since(between))
	}
	b.ReportMetric(median(commits), "commit-µs")
	b.ReportMetric(median(bares), "bare-µs")
	b.ReportMetric(median(commits)/median(bares), "ratio")
}

func median(times []time.Duration) float64 {
	slices.Sort(times)
	return float64(times[len(times)/2]) / float64(time.Microsecond)
}
