package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/ferrymq/ferry/cmd/ferry/loadgen"
)

const (
	bodySize = 1024
	prefetch = 256
)

// clientCounts is how many clients a run has. Each has a connection of its own.
type clientCounts struct{ producers, window, consumers int }

// driver makes one run, and fails unless every message arrived once.
type driver func(b *bench, ctx context.Context, d *deployment, s clientCounts, duration time.Duration) (sample, error)

// library is a broker's usual Go client.
type library interface {
	newSender(context.Context) (sender, error)
	newReceiver(context.Context) (receiver, error)
	// checkEmpty fails if the queue still holds a message once the clients have gone.
	checkEmpty(context.Context, *loadgen.Tracker) error
}

type sender interface {
	io.Closer
	// send may use body until the confirmation has returned.
	send(ctx context.Context, body []byte) (confirmation, error)
}

// confirmation waits for a message to be confirmed.
type confirmation func(context.Context) error

type receiver interface {
	io.Closer
	// receive waits for a message, and acknowledges it.
	receive(context.Context) ([]byte, error)
}

// driveWithLibrary drives a broker through its library.
func (b *bench) driveWithLibrary(ctx context.Context, d *deployment, s clientCounts, duration time.Duration) (sample, error) {
	tracker := loadgen.NewTracker(s.producers, bodySize)
	result, err := runClients(ctx, d, s, duration, tracker)
	if err != nil {
		return sample{}, err
	}
	return result, errors.Join(d.library.checkEmpty(ctx, tracker), tracker.Check())
}

func runClients(ctx context.Context, d *deployment, s clientCounts, duration time.Duration, tracker *loadgen.Tracker) (sample, error) {
	var consuming, producing sync.WaitGroup
	defer consuming.Wait()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	for range s.consumers {
		r, err := d.library.newReceiver(ctx)
		if err != nil {
			return sample{}, err
		}
		consuming.Go(func() {
			defer r.Close()
			fail(consume(ctx, r, tracker))
		})
	}
	senders := make([]sender, s.producers)
	for i := range senders {
		var err error
		if senders[i], err = d.library.newSender(ctx); err != nil {
			return sample{}, err
		}
		defer senders[i].Close()
	}

	meter, err := startMeter(d)
	if err != nil {
		return sample{}, err
	}
	defer time.AfterFunc(duration+waitLimit, func() { fail(errors.Join(errors.New("the run does not end"), tracker.Check())) }).Stop()
	began := tracker.Now()
	for i, sender := range senders {
		producing.Go(func() {
			if err := produce(ctx, sender, tracker, i, s.window, began+duration); err != nil {
				fail(err)
			}
		})
	}
	producing.Wait()
	for tracker.Received() < tracker.Sent() && ctx.Err() == nil {
		time.Sleep(10 * time.Millisecond)
	}
	_, ended := tracker.Arrivals()
	result, err := meter.stop(tracker.Received(), (ended - began).Seconds())
	return result, errors.Join(context.Cause(ctx), err)
}

// produce sends until the tracker's clock reaches end. With a full window it waits for the oldest message.
func produce(ctx context.Context, s sender, tracker *loadgen.Tracker, number, window int, end time.Duration) (err error) {
	bodies, confirmations := make([][]byte, window), make([]confirmation, window)
	for i := range bodies {
		bodies[i] = tracker.NewBody()
	}
	for i, unconfirmed := 0, 0; ; i = (i + 1) % window {
		if confirmations[i] != nil {
			if err := confirmations[i](ctx); err != nil {
				return err
			}
			confirmations[i] = nil
			unconfirmed--
		}
		if now := tracker.Now(); now < end {
			tracker.Stamp(bodies[i], number, now)
			if confirmations[i], err = s.send(ctx, bodies[i]); err != nil {
				return err
			}
			unconfirmed++
		} else if unconfirmed == 0 {
			return nil
		}
	}
}

func consume(ctx context.Context, r receiver, tracker *loadgen.Tracker) error {
	for {
		body, err := r.receive(ctx)
		if err == nil {
			_, err = tracker.Arrive(body, tracker.Now())
		}
		if err != nil {
			return err
		}
	}
}

// driveWithFerryBench drives a broker with the command `ferry bench`.
func (b *bench) driveWithFerryBench(ctx context.Context, d *deployment, s clientCounts, duration time.Duration) (sample, error) {
	cmd := exec.CommandContext(ctx, b.client, "bench", "--json", "--duration", duration.String(),
		"--url", d.to.URL.String(), "--address", d.to.Address, "--from-url", d.from.URL.String(), "--from-address", d.from.Address,
		"--producers", strconv.Itoa(s.producers), "--window", strconv.Itoa(s.window), "--consumers", strconv.Itoa(s.consumers),
		"--prefetch", strconv.Itoa(prefetch), "--size", strconv.Itoa(bodySize), "--ca", d.caFile)
	var stderr strings.Builder
	cmd.Stderr, cmd.SysProcAttr = &stderr, childAttributes()
	meter, err := startMeter(d)
	if err != nil {
		return sample{}, err
	}
	output, err := cmd.Output()
	if err != nil {
		return sample{}, fmt.Errorf("%w: %s", err, strings.TrimSpace(stderr.String()))
	}
	var result loadgen.Result
	if err := json.Unmarshal(output, &result); err != nil {
		return sample{}, err
	}
	return meter.stop(result.Received, result.Seconds)
}
