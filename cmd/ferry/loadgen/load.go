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

// Load is a set of connected producers and consumers. It can be run once.
type Load struct {
	config    Config
	message   []byte
	producers []*producer
	consumers []*consumer
	began     time.Duration

	// When sending ends, the producers start no new message and the consumers finish. When running ends, everything
	// stops at once.
	sending, running         context.Context
	stopSending, stopRunning context.CancelFunc
	failed                   context.Context // Its cause is the first failure.
	fail                     context.CancelCauseFunc

	confirmed, refused, lastConfirm atomic.Int64
}

// Connect attaches the consumers, then the producers. If the queue holds other messages, it fails before anything is
// sent.
func Connect(ctx context.Context, config Config) (*Load, error) {
	l := &Load{config: config}
	l.running, l.stopRunning = context.WithCancel(context.Background())
	l.sending, l.stopSending = context.WithCancel(l.running)
	l.failed, l.fail = context.WithCancelCause(context.Background())
	l.message = (&amqpcodec.Header{Durable: config.Persistent, NotDurable: !config.Persistent}).Append(nil)
	l.message = amqpcodec.AppendBinary(amqpcodec.AppendDescriptor(l.message, amqpcodec.DescData), config.Tracker.template)
	if err := l.attach(ctx); err != nil {
		l.close()
		return nil, err
	}
	return l, nil
}

func (l *Load) attach(ctx context.Context) error {
	for number := range l.config.Consumers {
		link, err := dial(ctx, l.config.From, amqpcodec.RoleReceiver, l.config.Timeout)
		if err != nil {
			return err
		}
		c := newConsumer(l, link)
		l.consumers = append(l.consumers, c)
		go func() { l.abort(link.listen(c, l.config.Tracker)) }()
		if number == 0 && l.config.Producers > 0 {
			c.drain()
		}
		if err := context.Cause(l.failed); err != nil {
			return err
		}
	}
	for number := range l.config.Producers {
		link, err := dial(ctx, l.config.To, amqpcodec.RoleSender, l.config.Timeout)
		if err != nil {
			return err
		}
		p := newProducer(l, link, number)
		l.producers = append(l.producers, p)
		go func() { l.abort(link.listen(p, l.config.Tracker)) }()
	}
	return context.Cause(l.failed)
}

// Run sends, waits for the messages to arrive, and disconnects. When ctx ends the sending stops, but what was sent is
// still taken off the queue. The result is valid even with an error.
func (l *Load) Run(ctx context.Context) (Result, error) {
	defer context.AfterFunc(ctx, l.stopSending)()
	for _, c := range l.consumers {
		c.open()
	}
	l.began = l.config.Tracker.Now()
	if l.config.Duration > 0 {
		defer time.AfterFunc(l.config.Duration, l.stopSending).Stop()
	}
	sent := make(chan struct{})
	go func() {
		each(l.producers, (*producer).send)
		close(sent)
	}()
	l.watch(sent)
	each(l.consumers, (*consumer).drain) // A duplicate may follow the last message.
	err := context.Cause(l.failed)
	l.close()
	<-sent
	if len(l.consumers) > 0 && err == nil {
		err = l.config.Tracker.Check()
	}
	return l.result(), err
}

// Done counts the messages that have arrived or, without consumers, were confirmed. It may be called during Run.
func (l *Load) Done() int64 {
	if l.config.Consumers == 0 {
		return l.confirmed.Load()
	}
	return l.config.Tracker.Received()
}

// watch waits until everything is sent and has arrived, or until there is no more progress.
func (l *Load) watch(sent <-chan struct{}) {
	tracker := l.config.Tracker
	timeout := l.config.Timeout
	if l.config.Rate > 0 {
		timeout += time.Second / time.Duration(l.config.Rate)
	}
	ticker := time.NewTicker(20 * time.Millisecond)
	defer ticker.Stop()
	progress, movedAt := int64(0), time.Now()
	for sent != nil || (len(l.consumers) > 0 && tracker.Received() < tracker.Sent()-l.refused.Load()) {
		select {
		case <-sent:
			sent = nil
		case <-ticker.C:
		case <-l.running.Done():
			return
		}
		if now := l.confirmed.Load() + tracker.Received(); now != progress {
			progress, movedAt = now, time.Now()
		} else if time.Since(movedAt) > timeout {
			l.abort(l.stallError(sent == nil))
		}
	}
	if l.config.Producers > 0 && tracker.Sent() == 0 {
		l.abort(errors.New("nothing was sent: the run ended before the broker gave any credit"))
	}
}

func (l *Load) stallError(allSent bool) error {
	if allSent {
		return fmt.Errorf("nothing has come from %s for %v, and %w", l.config.From.Address, l.config.Timeout, l.config.Tracker.Check())
	}
	return fmt.Errorf("the broker has confirmed nothing for %v: %d sent, %d confirmed", l.config.Timeout, l.config.Tracker.Sent(), l.confirmed.Load())
}

// failAndDrain fails the run, but lets it take its own messages off the queue.
func (l *Load) failAndDrain(err error) {
	l.fail(err)
	l.stopSending()
}

func (l *Load) abort(err error) {
	l.failAndDrain(err)
	l.stopRunning()
}

func (l *Load) close() {
	l.stopRunning()
	each(l.consumers, (*consumer).close)
	each(l.producers, func(p *producer) { p.close(nil) })
}

func (l *Load) result() Result {
	tracker := l.config.Tracker
	confirms, arrivals := newHistogram(), newHistogram()
	for _, p := range l.producers {
		confirms.counts.Merge(p.latency.counts)
	}
	for _, c := range l.consumers {
		arrivals.counts.Merge(c.latency.counts)
	}
	r := Result{
		Sent: tracker.Sent(), Confirmed: l.confirmed.Load(), Refused: l.refused.Load(),
		Received: tracker.Received(), Doubled: tracker.doubled.Load(), Damaged: tracker.damaged.Load(),
		ConfirmLatency: confirms.summary(), EndToEndLatency: arrivals.summary(),
	}
	_, ended := tracker.Arrivals()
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
