package main

import (
	"context"
	"fmt"
	"log"
	"net/url"
	"os"
	"slices"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/cmd/ferry/loadgen"
)

// The brokers.
const (
	ferry    = "Ferry"
	rabbitMQ = "RabbitMQ"
	nats     = "NATS"

	ferryCluster = "Ferry, cluster" // The layout throughMember.
)

// layout is how many nodes a broker has, and what for.
type layout int

const (
	singleNode    layout = iota
	twoNodes             // What is sent to one node is forwarded to another.
	throughMember        // Two members of a cluster. The consumers use the one that has no instance of the queue.
	replicated           // Three nodes hold the queue.
	encrypted            // One node, with TLS.
)

// deployment is one broker, running with fresh data, and the queue that carries the load.
type deployment struct {
	name      string
	dir       string
	processes []*process // In the order of their start.
	to, from  loadgen.Endpoint
	endpoints []loadgen.Endpoint // Of each node, if it is replicated.
	caFile    string             // The certificate authority's file. It is blank without TLS.
	library   library
	// stopSignal is SIGKILL for the other brokers, whose data is thrown away. Ferry gets time to write a profile.
	stopSignal os.Signal
	admin      *client.Client // Only Ferry has one.
}

func (b *bench) deploy(ctx context.Context, broker string, nodes layout) (d *deployment, err error) {
	d = &deployment{name: broker, stopSignal: os.Kill}
	if d.dir, err = os.MkdirTemp(b.work, broker); err != nil {
		return nil, err
	}
	switch broker {
	case ferry:
		err = b.startFerry(ctx, d, nodes)
	case rabbitMQ:
		err = b.startRabbitMQ(ctx, d, nodes)
	case nats:
		err = b.startNATS(ctx, d, nodes)
	}
	if err != nil {
		err = d.withLogs(err)
		d.stop()
		return nil, err
	}
	log.Printf("%s is up: process %d, %s", broker, d.last().running.Pid, d.to.URL.Host)
	return d, nil
}

func (d *deployment) start(p *process) error {
	if err := p.start(); err != nil {
		return err
	}
	d.processes = append(d.processes, p)
	return nil
}

// last is the node that producers send to.
func (d *deployment) last() *process { return d.processes[len(d.processes)-1] }

func (d *deployment) stop() {
	for _, p := range slices.Backward(d.processes) {
		p.end(d.stopSignal)
	}
	_ = os.RemoveAll(d.dir)
}

// withLogs adds the logs to an error, since stop removes them.
func (d *deployment) withLogs(err error) error {
	logs := ""
	for _, p := range d.processes {
		logs += "\n" + p.logTail()
	}
	return fmt.Errorf("%s: %w%s", d.name, err, logs)
}

// collect takes the tracker's outstanding messages off the queue, and fails unless each has then arrived once.
func (d *deployment) collect(ctx context.Context, tracker *loadgen.Tracker, consumers int) error {
	_, err := generate(ctx, loadgen.Config{From: d.from, Consumers: consumers, Prefetch: prefetch, Tracker: tracker})
	return err
}

// generate runs the engine of `ferry bench` in this process.
func generate(ctx context.Context, config loadgen.Config) (loadgen.Result, error) {
	config.Persistent, config.Timeout = true, waitLimit
	load, err := loadgen.Connect(ctx, config)
	if err != nil {
		return loadgen.Result{}, err
	}
	type outcome struct {
		result loadgen.Result
		err    error
	}
	done := make(chan outcome, 1)
	go func() {
		result, err := load.Run(ctx)
		done <- outcome{result, err}
	}()
	select {
	case o := <-done:
		return o.result, o.err
	case <-ctx.Done(): // Run would empty the queue first.
		return loadgen.Result{}, ctx.Err()
	}
}

func endpoint(scheme string, user *url.Userinfo, port int, address string) loadgen.Endpoint {
	return loadgen.Endpoint{URL: &url.URL{Scheme: scheme, User: user, Host: loopback(port)}, Address: address}
}
