package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"os"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ferrymq/ferry/cmd/ferry/loadgen"
	"github.com/ferrymq/ferry/internal/wake"
)

const warmUp = time.Second

type workload struct {
	name, title string
	brokers     []string
	clients     clientCounts
	nodes       layout
	drive       driver
	run         func(*bench, context.Context, workload) error
}

var workloads = func() map[string]workload {
	all, amqp := []string{ferry, rabbitMQ, nats}, []string{ferry, rabbitMQ}
	library, ferryBench, rates := (*bench).driveWithLibrary, (*bench).driveWithFerryBench, (*bench).compareRates
	c := clientCounts{producers: 4, window: 256, consumers: 4}
	byName := make(map[string]workload)
	for _, w := range []workload{
		{name: "A", title: "1 producer, window 1", brokers: all, clients: clientCounts{1, 1, 1}, drive: library, run: rates},
		{name: "B", title: "32 producers, window 1", brokers: all, clients: clientCounts{32, 1, 4}, drive: library, run: rates},
		{name: "C", title: "4 producers, window 256", brokers: all, clients: c, drive: library, run: rates},
		{name: "L", title: "C by ferry bench", brokers: amqp, clients: c, drive: ferryBench, run: rates},
		{name: "H", title: "C through a second node", brokers: amqp, clients: c, nodes: twoNodes, drive: library, run: rates},
		{name: "G", title: "C through a member with no instance", brokers: []string{ferry}, clients: c, drive: library, run: against(twoNodes, throughMember, ferryCluster)},
		{name: "B3", title: "B on three nodes", brokers: all, clients: clientCounts{32, 1, 4}, nodes: replicated, drive: library, run: rates},
		{name: "C3", title: "C on three nodes", brokers: all, clients: c, nodes: replicated, drive: library, run: rates},
		{name: "K", title: "failover", brokers: []string{ferry}, clients: c, run: (*bench).measureFailover},
		{name: "T", title: "L with TLS", brokers: []string{ferry}, clients: c, drive: ferryBench, run: against(singleNode, encrypted, "Ferry, TLS")},
		{name: "P", title: "fan-out to 100 durable subscribers", brokers: amqp, clients: clientCounts{consumers: 100}, drive: (*bench).driveFanOut, run: (*bench).compareFanOut},
		{name: "R", title: "P by ferry bench's consumers", brokers: amqp, clients: clientCounts{consumers: 100}, drive: (*bench).driveFanOutWithFerryBench, run: (*bench).compareFanOut},
		{name: "M", title: "matching", brokers: []string{ferry}, run: (*bench).measureMatching},
		{name: "F", title: "backlog", brokers: amqp, clients: c, run: (*bench).compareBacklogs},
		{name: "S", title: "L beside idle clients", brokers: []string{ferry}, clients: c, drive: ferryBench, run: (*bench).measureScale},
	} {
		byName[w.name] = w
	}
	return byName
}()

func (b *bench) compareRates(ctx context.Context, w workload) error {
	var deployments []*deployment
	for _, broker := range b.brokersOf(w) {
		d, err := b.deploy(ctx, broker, w.nodes)
		if err != nil {
			return err
		}
		defer d.stop()
		deployments = append(deployments, d)
	}
	return b.interleave(ctx, w, deployments)
}

// against compares two layouts of Ferry. The second is reported under the given name.
func against(usual, other layout, name string) func(*bench, context.Context, workload) error {
	return func(b *bench, ctx context.Context, w workload) error {
		if len(b.brokersOf(w)) == 0 {
			return nil
		}
		var pair []*deployment
		for _, nodes := range []layout{usual, other} {
			d, err := b.deploy(ctx, ferry, nodes)
			if err != nil {
				return err
			}
			defer d.stop()
			pair = append(pair, d)
		}
		pair[1].name = name
		return b.interleave(ctx, w, pair)
	}
}

// interleave warms each deployment up, then runs them in turn. Each round begins with the next, so that none always goes first.
func (b *bench) interleave(ctx context.Context, w workload, deployments []*deployment) error {
	for _, d := range deployments {
		if _, err := w.drive(b, ctx, d, w.clients, min(warmUp, b.duration)); err != nil {
			return d.withLogs(err)
		}
	}
	samples := make([][]sample, len(deployments))
	for round := range b.rounds {
		for turn := range deployments {
			i := (round + turn) % len(deployments)
			d := deployments[i]
			s, err := w.drive(b, ctx, d, w.clients, b.duration)
			if err != nil {
				return d.withLogs(err)
			}
			log.Printf("%s, round %d, %s: %.0f/s; broker %.1f µs, client %.1f µs", w.name, round+1, d.name, s.rate, s.brokerCPU, s.clientCPU)
			samples[i] = append(samples[i], s)
		}
	}
	for i, d := range deployments {
		b.report.addRates(w, d.name, samples[i])
	}
	return nil
}

func (b *bench) compareBacklogs(ctx context.Context, w workload) error {
	for _, broker := range b.brokersOf(w) {
		d, err := b.deploy(ctx, broker, singleNode)
		if err != nil {
			return err
		}
		if err = b.measureBacklog(ctx, w, d); err != nil {
			err = d.withLogs(err)
		}
		d.stop()
		if err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) measureBacklog(ctx context.Context, w workload, d *deployment) error {
	tracker := loadgen.NewTracker(w.clients.producers, bodySize)
	fill, err := generate(ctx, loadgen.Config{To: d.to, Producers: w.clients.producers, Window: w.clients.window, Count: b.backlog, Tracker: tracker})
	if err != nil {
		return err
	}
	full, err := d.settledUsage()
	if err != nil {
		return err
	}
	log.Printf("%s, %s: filled at %.0f/s; %.0f MiB", w.name, d.name, fill.Rate, full.resident)

	node, killed := d.last(), tracker.Now()
	node.end(os.Kill)
	if err := node.start(); err != nil {
		return err
	}
	var collected error
	err = node.await(ctx, func() error {
		collected = d.collect(ctx, tracker, w.clients.consumers)
		if tracker.Received() == 0 {
			return collected // It is not up yet.
		}
		return nil
	})
	if err != nil || collected != nil {
		return cmp.Or(err, collected)
	}
	first, last := tracker.Arrivals()
	log.Printf("%s, %s: first message %.2f s after the kill; all in %.1f s more", w.name, d.name, (first - killed).Seconds(), (last - first).Seconds())
	b.report.backlogs = append(b.report.backlogs, backlogRow{d.name, full.resident, (first - killed).Seconds()})
	return nil
}

// measureScale compares a queue manager that has many queues and idle consumers with one that has none.
func (b *bench) measureScale(ctx context.Context, w workload) error {
	if len(b.brokersOf(w)) == 0 {
		return nil
	}
	var pair []*deployment
	for range 2 {
		d, err := b.deploy(ctx, ferry, singleNode)
		if err != nil {
			return err
		}
		defer d.stop()
		pair = append(pair, d)
	}
	crowded := pair[1]
	crowded.name = crowdedFerry
	idleConsumers := make([]amqpReceiver, b.idle)
	defer closeAll(idleConsumers)
	if err := b.addIdleLoad(ctx, crowded, idleConsumers); err != nil {
		return crowded.withLogs(err)
	}
	if err := b.interleave(ctx, w, pair); err != nil {
		return err
	}
	for _, consumer := range idleConsumers {
		if err := consumer.Err(); err != nil {
			return crowded.withLogs(fmt.Errorf("an idle connection was lost: %w", err))
		}
	}
	return nil
}

// addIdleLoad defines the queues, then attaches each idle consumer to one, and measures the idle cost of each step.
func (b *bench) addIdleLoad(ctx context.Context, d *deployment, idleConsumers []amqpReceiver) error {
	queue := func(i int) string { return fmt.Sprint("IDLE.", i%b.queues) }
	for _, step := range []struct {
		state string
		count int
		watch time.Duration
		add   func(i int) error
	}{
		{"just started", 0, b.duration, nil},
		{fmt.Sprintf("with %d queues", b.queues), b.queues, b.duration, func(i int) error { return d.mqsc(ctx, "DEFINE QLOCAL("+queue(i)+")") }},
		// At the default length of a run, the measurement is long enough to include a heartbeat of every connection.
		{fmt.Sprintf("and %d idle connections", b.idle), b.idle, 10 * b.duration, func(i int) (err error) {
			idleConsumers[i], err = newAMQPReceiver(ctx, loadgen.Endpoint{URL: d.from.URL, Address: queue(i)})
			return err
		}},
	} {
		began := time.Now()
		group, adding := errgroup.WithContext(ctx)
		group.SetLimit(8)
		for i := 0; i < step.count && adding.Err() == nil; i++ {
			group.Go(func() error { return step.add(i) })
		}
		if err := group.Wait(); err != nil {
			return err
		}
		if err := b.measureIdle(ctx, d, step.state, time.Since(began), step.watch); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) measureIdle(ctx context.Context, d *deployment, state string, setUp, watch time.Duration) error {
	before, err := d.settledUsage()
	if err != nil {
		return err
	}
	if !wake.Sleep(ctx, watch) {
		return ctx.Err()
	}
	after, err := d.usage()
	if err == nil {
		b.report.idleRows = append(b.report.idleRows, idleRow{state, setUp.Seconds(), after.resident, (after.cpu - before.cpu) / watch.Seconds()})
	}
	return err
}

func closeAll(receivers []amqpReceiver) {
	var closing sync.WaitGroup
	for _, r := range receivers {
		if r.Conn != nil {
			closing.Go(func() { _ = r.Close() })
		}
	}
	closing.Wait()
}
