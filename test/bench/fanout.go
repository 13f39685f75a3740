package main

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"log"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/cmd/ferry/loadgen"
	"github.com/ferrymq/ferry/internal/mq/topic"
)

// fanOutLead is how many publications the publisher may be ahead of the subscribers, on average, so that no backlog builds.
const fanOutLead = 256

// subscriber names one durable subscription's queue.
func subscriber(broker string, i int) string {
	if broker == rabbitMQ {
		return fmt.Sprint("/queues/s", i)
	}
	return fmt.Sprint("S", i)
}

// rabbitMQFanOut returns the definitions of quorum queues that are bound to the fanout exchange.
func rabbitMQFanOut(subscribers int) (queues, bindings string) {
	var all []string
	for i := range subscribers {
		queues += fmt.Sprintf(`, {"name": "s%d", "vhost": "/", "durable": true, "auto_delete": false, "arguments": {"x-queue-type": "quorum"}}`, i)
		all = append(all, fmt.Sprintf(`{"source": "prices", "vhost": "/", "destination": "s%d", "destination_type": "queue", "routing_key": "", "arguments": {}}`, i))
	}
	return queues, strings.Join(all, ", ")
}

func (b *bench) compareFanOut(ctx context.Context, w workload) error {
	b.subscribers = w.clients.consumers
	defer func() { b.subscribers = 0 }()
	return b.compareRates(ctx, w)
}

// driveFanOut counts deliveries, and fails unless each subscriber gets each publication once and in order.
func (b *bench) driveFanOut(ctx context.Context, d *deployment, s clientCounts, duration time.Duration) (sample, error) {
	var consuming sync.WaitGroup
	defer consuming.Wait()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var delivered atomic.Int64
	for i := range s.consumers {
		end := d.from
		end.Address = subscriber(d.name, i)
		r, err := newAMQPReceiver(ctx, end)
		if err != nil {
			return sample{}, err
		}
		consuming.Go(func() {
			defer r.Close()
			fail(receiveInOrder(ctx, r, &delivered))
		})
	}
	began := time.Now()
	return publish(ctx, d, s.consumers, delivered.Load, func(number int) []byte {
		if time.Since(began) >= duration {
			return nil
		}
		return binary.BigEndian.AppendUint64(make([]byte, bodySize-8, bodySize), uint64(number))
	})
}

// driveFanOutWithFerryBench uses the consumers of `ferry bench`, which must know the publications beforehand: 600 for each second.
func (b *bench) driveFanOutWithFerryBench(ctx context.Context, d *deployment, s clientCounts, duration time.Duration) (sample, error) {
	sent, bodies := loadgen.NewTracker(1, bodySize), make([][]byte, int(600*duration.Seconds()), int(600*duration.Seconds())+1)
	for i := range bodies {
		bodies[i] = sent.NewBody()
		sent.Stamp(bodies[i], 0, 0)
	}
	trackers, failures := make([]*loadgen.Tracker, s.consumers), make([]error, s.consumers)
	var consuming sync.WaitGroup
	for i := range trackers {
		trackers[i] = sent.Twin()
		config := loadgen.Config{From: d.from, Consumers: 1, Prefetch: prefetch, Timeout: waitLimit, Tracker: trackers[i]}
		config.From.Address = subscriber(d.name, i)
		load, err := loadgen.Connect(ctx, config)
		if err != nil {
			return sample{}, err
		}
		consuming.Go(func() { _, failures[i] = load.Run(ctx) })
	}
	delivered := func() (count int64) {
		for _, tracker := range trackers {
			count += tracker.Received()
		}
		return count
	}
	result, err := publish(ctx, d, s.consumers, delivered, func(number int) []byte { return append(bodies, nil)[number] })
	consuming.Wait()
	return result, errors.Join(err, cmp.Or(failures...))
}

// publish sends until body returns nil, and measures until every subscriber has had it all.
func publish(ctx context.Context, d *deployment, subscribers int, delivered func() int64, body func(number int) []byte) (sample, error) {
	ctx, cancel := context.WithTimeout(ctx, 3*waitLimit)
	defer cancel()
	publisher := *d
	publisher.to.Address = "topic://prices"
	if d.name == rabbitMQ {
		publisher.to.Address = "/exchanges/prices"
	}
	out, err := goAMQP{&publisher}.newSender(ctx)
	if err != nil {
		return sample{}, err
	}
	defer out.Close()
	meter, err := startMeter(d)
	if err != nil {
		return sample{}, err
	}
	began := time.Now()
	var confirmations []confirmation
	awaitLead := func(lead int) {
		for delivered() < int64((len(confirmations)-lead)*subscribers) && ctx.Err() == nil {
			time.Sleep(time.Millisecond)
		}
	}
	for next := body(0); next != nil && err == nil; next = body(len(confirmations)) {
		var r confirmation
		r, err = out.send(ctx, next)
		confirmations = append(confirmations, r)
		awaitLead(fanOutLead)
	}
	for i := 0; err == nil && i < len(confirmations); i++ {
		err = confirmations[i](ctx)
	}
	if err != nil {
		return sample{}, errors.Join(err, context.Cause(ctx))
	}
	awaitLead(0)
	result, err := meter.stop(delivered(), time.Since(began).Seconds())
	return result, errors.Join(context.Cause(ctx), err)
}

func receiveInOrder(ctx context.Context, r receiver, delivered *atomic.Int64) error {
	for next := uint64(0); ; next++ {
		body, err := r.receive(ctx)
		if err != nil {
			return err
		}
		if got := binary.BigEndian.Uint64(body[bodySize-8:]); got != next {
			return fmt.Errorf("a subscriber got publication %d in place of %d", got, next)
		}
		delivered.Add(1)
	}
}

// measureMatching publishes on each subscription's topic in turn, so that a large tree does not stay in the cache.
func (b *bench) measureMatching(_ context.Context, _ workload) error {
	for _, size := range []int{100, 100_000} {
		var tree topic.Tree[int]
		var topics strings.Builder
		for i := range size {
			tree.Add(topic.Pattern{Text: fmt.Sprintf("prices/exchange%d/stock%06d/%s", i%10, i, []string{"bid", "bid", "+", "#"}[i%4])}, i)
		}
		const published = 100_000
		for i := range published {
			fmt.Fprintf(&topics, "prices/exchange%d/stock%06d/bid ", i*7919%size%10, i*7919%size)
		}
		texts, matched, began := strings.Fields(topics.String()), 0, time.Now()
		rounds := 0
		for ; time.Since(began) < b.duration; rounds++ {
			for _, text := range texts {
				tree.Match(text, func(int) { matched++ })
			}
		}
		if matched != rounds*published {
			return fmt.Errorf("%d publications matched %d subscriptions", rounds*published, matched)
		}
		each := float64(time.Since(began).Nanoseconds()) / float64(matched)
		log.Printf("M: %.0f ns for a match among %d subscriptions", each, size)
		b.report.matching = append(b.report.matching, each)
	}
	return nil
}
