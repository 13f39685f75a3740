package loadgen

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/internal/transport/amqpcodec"
)

// Result is what a run measured.
type Result struct {
	Sent      int64 `json:"sent"`
	Confirmed int64 `json:"confirmed"`
	Refused   int64 `json:"refused"`
	Received  int64 `json:"received"`
	Doubled   int64 `json:"doubled"`
	Damaged   int64 `json:"damaged"`
	// Seconds run from the first send to the last arrival, and Rate counts arrivals. With no consumers, both go by confirmations.
	Seconds float64 `json:"seconds"`
	Rate    float64 `json:"messages_per_second"`

	ConfirmLatency  *Latency `json:"confirm_latency_us,omitempty"`
	EndToEndLatency *Latency `json:"end_to_end_latency_us,omitempty"`
}

// Load is a set of connected producers and consumers, good for one Run.
type Load struct {
	config    Config
	message   []byte
	producers []*producer
	consumers []*consumer
	began     time.Duration

	// When sending ends, the producers start nothing more and the consumers finish. When running ends, nobody waits for anything.
	sending, running         context.Context
	stopSending, stopRunning context.CancelFunc
	failure                  atomic.Pointer[error] // The first.

	confirmed, refused, lastConfirm atomic.Int64
}

// Connect attaches the consumers, then the producers. It fails before anything is sent if the queue holds somebody else's messages.
func Connect(ctx context.Context, config Config) (*Load, error) {
	l := &Load{config: config}
	l.running, l.stopRunning = context.WithCancel(context.Background())
	l.sending, l.stopSending = context.WithCancel(l.running)
	l.message = (&amqpcodec.Header{Durable: config.Persistent, NotDurable: !config.Persistent}).Append(nil)
	l.message = amqpcodec.AppendBinary(amqpcodec.AppendDescriptor(l.message, amqpcodec.DescData), config.Ledger.template)
	if err := l.attach(ctx); err != nil {
		l.close()
		return nil, err
	}
	return l, nil
}

func (l *Load) attach(ctx context.Context) error {
	for number := range l.config.Consumers {
		link, err := dial(ctx, l.config.From, amqpcodec.RoleReceiver, l.config.Patience)
		if err != nil {
			return err
		}
		c := newConsumer(l, link)
		l.consumers = append(l.consumers, c)
		go func() { l.abort(link.listen(c, l.config.Ledger)) }()
		if number == 0 && l.config.Producers > 0 {
			c.drain()
		}
		if err := l.err(); err != nil {
			return err
		}
	}
	for number := range l.config.Producers {
		link, err := dial(ctx, l.config.To, amqpcodec.RoleSender, l.config.Patience)
		if err != nil {
			return err
		}
		p := newProducer(l, link, number)
		l.producers = append(l.producers, p)
		go func() { l.abort(link.listen(p, l.config.Ledger)) }()
	}
	return l.err()
}

// Run sends, waits for the messages to arrive, and disconnects. When ctx ends, so does the sending, but what was sent is still
// taken off the queue. The result holds even with an error.
func (l *Load) Run(ctx context.Context) (Result, error) {
	defer context.AfterFunc(ctx, l.stopSending)()
	for _, c := range l.consumers {
		c.open()
	}
	l.began = l.config.Ledger.Now()
	if l.config.Duration > 0 {
		defer time.AfterFunc(l.config.Duration, l.stopSending).Stop()
	}
	sent := make(chan struct{})
	go func() {
		each(l.producers, (*producer).send)
		close(sent)
	}()
	l.watch(sent)
	each(l.consumers, (*consumer).drain) // A double may lie behind the last message.
	err := l.err()
	l.close()
	<-sent
	if len(l.consumers) > 0 && err == nil {
		err = l.config.Ledger.Check()
	}
	return l.result(), err
}

// Done counts the messages that have gone all the way. It may be called during Run.
func (l *Load) Done() int64 {
	if l.config.Consumers == 0 {
		return l.confirmed.Load()
	}
	return l.config.Ledger.Received()
}

// watch waits until all is sent and has arrived, or nothing moves any more.
func (l *Load) watch(sent <-chan struct{}) {
	ledger := l.config.Ledger
	patience := l.config.Patience
	if l.config.Rate > 0 {
		patience += time.Second / time.Duration(l.config.Rate)
	}
	ticker := time.NewTicker(20 * time.Millisecond)
	defer ticker.Stop()
	progress, movedAt := int64(0), time.Now()
	for sent != nil || (len(l.consumers) > 0 && ledger.Received() < ledger.Sent()-l.refused.Load()) {
		select {
		case <-sent:
			sent = nil
		case <-ticker.C:
		case <-l.running.Done():
			return
		}
		if now := l.confirmed.Load() + ledger.Received(); now != progress {
			progress, movedAt = now, time.Now()
		} else if time.Since(movedAt) > patience {
			l.abort(l.stall(sent == nil))
		}
	}
	if l.config.Producers > 0 && ledger.Sent() == 0 {
		l.abort(errors.New("nothing was sent: the run ended before the broker gave any credit"))
	}
}

func (l *Load) stall(allSent bool) error {
	if allSent {
		return fmt.Errorf("nothing has come from %s for %v, and %w", l.config.From.Address, l.config.Patience, l.config.Ledger.Check())
	}
	return fmt.Errorf("the broker has confirmed nothing for %v: %d sent, %d confirmed", l.config.Patience, l.config.Ledger.Sent(), l.confirmed.Load())
}

// windDown fails the run, but lets it take its own messages off the queue.
func (l *Load) windDown(err error) {
	l.failure.CompareAndSwap(nil, &err)
	l.stopSending()
}

func (l *Load) abort(err error) {
	l.windDown(err)
	l.stopRunning()
}

func (l *Load) err() error {
	if err := l.failure.Load(); err != nil {
		return *err
	}
	return nil
}

func (l *Load) close() {
	l.stopRunning()
	each(l.consumers, (*consumer).close)
	each(l.producers, func(p *producer) { p.close(nil) })
}

func (l *Load) result() Result {
	ledger := l.config.Ledger
	confirms, arrivals := newHistogram(), newHistogram()
	for _, p := range l.producers {
		confirms.counts.Merge(p.latency.counts)
	}
	for _, c := range l.consumers {
		arrivals.counts.Merge(c.latency.counts)
	}
	r := Result{
		Sent: ledger.Sent(), Confirmed: l.confirmed.Load(), Refused: l.refused.Load(),
		Received: ledger.Received(), Doubled: ledger.doubled.Load(), Damaged: ledger.damaged.Load(),
		ConfirmLatency: confirms.summary(), EndToEndLatency: arrivals.summary(),
	}
	_, ended := ledger.Arrivals()
	if len(l.consumers) == 0 {
		ended = time.Duration(l.lastConfirm.Load())
	}
	if ended > l.began {
		r.Seconds = (ended - l.began).Seconds()
		r.Rate = float64(l.Done()) / r.Seconds
	}
	return r
}

// each calls f on all the items at once, and waits.
func each[T any](items []T, f func(T)) {
	var group sync.WaitGroup
	for _, item := range items {
		group.Go(func() { f(item) })
	}
	group.Wait()
}
