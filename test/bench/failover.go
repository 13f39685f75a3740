package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"os"
	"slices"
	"time"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/cmd/ferry/loadgen"
)

const instances = 3

// startFerryGroup starts a replicated queue manager. The first instance runs init, and so becomes active.
func (b *bench) startFerryGroup(ctx context.Context, d *deployment) error {
	ports := []int{freePort(), freePort(), freePort()}
	const block = "replication {\n instance = \"i%d\"\n instances = { i0 = %q, i1 = %q, i2 = %q }\n}\n"
	urls := ""
	for i, port := range ports {
		if err := b.startNode(d, "QM1", port, fmt.Sprintf(block, i, loopback(ports[0]), loopback(ports[1]), loopback(ports[2]))); err != nil {
			return err
		}
		d.endpoints, urls = append(d.endpoints, d.to), urls+d.admin.URL()+","
		if i == 0 {
			first := d.admin
			// By force, since the others have yet to start.
			if err := d.last().await(ctx, func() error { _, err := first.InitReplication(ctx, true); return err }); err != nil {
				return err
			}
		}
	}
	var err error
	if d.admin, err = client.New(client.Config{URL: urls}); err != nil {
		return err
	} else if _, err = d.awaitHealthy(ctx); err != nil {
		return err
	}
	return d.mqsc(ctx, defineFerryQueue)
}

// awaitHealthy waits until every instance is up to date, and has the deployment use the active one.
func (d *deployment) awaitHealthy(ctx context.Context) (active int, err error) {
	err = d.last().await(ctx, func() error {
		status, err := d.admin.Replication(ctx)
		active = slices.IndexFunc(status.Instances, func(i client.Instance) bool { return i.Name == status.Active })
		if active < 0 || slices.ContainsFunc(status.Instances, func(i client.Instance) bool {
			return i.Lag > 0 || i.Role != client.InstanceStandby && i.Role != client.InstanceActive
		}) {
			return cmp.Or(err, fmt.Errorf("the group is not healthy: %+v", status))
		}
		d.to, d.from = d.endpoints[active], d.endpoints[active]
		return nil
	})
	return active, err
}

// measureFailover times kills with an empty queue, and then with a backlog, all of which must then arrive.
func (b *bench) measureFailover(ctx context.Context, w workload) error {
	if len(b.brokersOf(w)) == 0 {
		return nil
	}
	d, err := b.deploy(ctx, ferry, replicated)
	if err != nil {
		return err
	}
	defer d.stop()
	tracker := loadgen.NewTracker(w.clients.producers, bodySize)
	err = d.mqsc(ctx, "DEFINE QLOCAL(PROBE)")
	for _, backlog := range []int64{0, b.backlog} {
		if err == nil && backlog > 0 {
			_, err = generate(ctx, loadgen.Config{To: d.to, Producers: w.clients.producers, Window: w.clients.window, Count: backlog, Tracker: tracker})
		}
		row := failoverRow{backlog: backlog}
		for round := 0; round < 2*b.rounds && err == nil; round++ {
			var took time.Duration
			took, err = d.failOver(ctx, fmt.Sprint(backlog, " ", round))
			log.Printf("%s, backlog of %d: %.2f s", w.name, backlog, took.Seconds())
			row.seconds = append(row.seconds, took.Seconds())
		}
		if err != nil {
			return d.withLogs(err)
		}
		slices.Sort(row.seconds)
		b.report.failovers = append(b.report.failovers, row)
	}
	if err := d.collect(ctx, tracker, w.clients.consumers); err != nil {
		return d.withLogs(err)
	}
	return nil
}

// failOver times the kill of the active instance until a put is acknowledged, and then restarts that instance.
func (d *deployment) failOver(ctx context.Context, key string) (time.Duration, error) {
	active, err := d.awaitHealthy(ctx)
	if _, usageErr := d.settledUsage(); cmp.Or(err, usageErr) != nil {
		return 0, cmp.Or(err, usageErr)
	}
	killed := time.Now()
	d.processes[active].end(os.Kill)
	_, err = d.admin.Put(ctx, "PROBE", client.PutOptions{IdempotencyKey: key}, client.Text(key))
	took := time.Since(killed)
	if err := cmp.Or(err, d.processes[active].start()); err != nil {
		return 0, err
	}
	_, err = d.awaitHealthy(ctx)
	return took, err
}
