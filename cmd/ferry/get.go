package main

import (
	"context"
	"errors"
	"fmt"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
)

// getter gets messages under a hold, writes them out, and only then acknowledges them.
type getter struct {
	messageReader
	wait   time.Duration
	follow bool
	hold   time.Duration

	wholeGroups, exclusive bool
	leaseID                string

	client *client.Client
	queue  string
	lease  *client.Lease // Nil unless the input is exclusive, or the queue is temporary or a non-durable subscription's.
	got    int
	pace   int // How many messages a pipe's reader is expected to take within batchTime.
}

func newGetCommand() *cobra.Command {
	var g getter
	command := &cobra.Command{
		Use:   "get QUEUE",
		Short: "Get messages from a queue, and print a line for each",
		Long: `Get messages from a queue until it is empty, and print a line for each.

A message leaves the queue only after it is in the file, or the next program has read it from the pipe. If that program
ends early, or the disk is full, the other messages stay on the queue and the exit code is 1.`,
		Example: `  ferry get ORDERS --count 1 --wait 10s
  ferry get ORDERS --follow --json
  ferry get ORDERS --selector "region = 'north'"
  ferry get SCANS --dir inbox`,
		Args: oneQueue,
		RunE: func(command *cobra.Command, args []string) error { return advise(g.run(command, args[0])) },
	}
	g.registerWaiting(command)
	set := command.Flags()
	set.BoolVar(&g.follow, "follow", false, "keep waiting for messages until interrupted")
	set.BoolVar(&g.wholeGroups, "whole-groups", false, "get only complete message groups, each in sequence order")
	set.BoolVar(&g.exclusive, "exclusive", false, "open the queue for exclusive input")
	set.StringVar(&g.leaseID, "lease", "", leaseUsage)
	command.MarkFlagsMutuallyExclusive("lease", "exclusive")
	command.MarkFlagsMutuallyExclusive("whole-groups", "message-id")
	command.MarkFlagsMutuallyExclusive("wait", "follow")
	g.registerOnQueue(command, "with --stored-id, the `name` of the queue manager that has the message, if it is not the one at --url")
	return command
}

func (g *getter) registerWaiting(command *cobra.Command) {
	g.register(command)
	g.registerRetry(command)
	command.Flags().DurationVarP(&g.wait, "wait", "w", 0, "how long to wait for the next message")
	command.Flags().DurationVar(&g.hold, "hold", 30*time.Second, "if this command dies, how soon the messages that it has not written return to the queue")
}

// prepare checks the flags, and connects.
func (g *getter) prepare(command *cobra.Command) (err error) {
	if g.wait < 0 || g.hold < time.Second {
		return usageError(command, errors.New("--wait must not be negative, and --hold must be 1s or more"))
	}
	if err := g.prepareOutput(command); err != nil {
		return err
	}
	signal.Ignore(syscall.SIGPIPE) // A closed pipe must be an error from write, and not end the process.
	g.client, err = g.connectWithRetry(command)
	return err
}

func (g *getter) run(command *cobra.Command, queue string) (err error) {
	if g.member != "" && g.storedID == "" {
		return usageError(command, errors.New("--member needs --stored-id: any other get of a cluster queue works through every member"))
	}
	if err := g.prepare(command); err != nil {
		return err
	}
	g.queue, g.lease = queue, g.client.Lease(g.leaseID)
	if g.exclusive {
		if g.lease, err = g.client.OpenExclusiveWhere(command.Context(), queue, g.selection.Selector, g.hold); err != nil {
			return err
		}
		defer releaseLease(command.Context(), g.lease)
	}
	return g.getAll(command.Context())
}

// batchTime limits how long a batch is written to a pipe before it is acknowledged. That limits how much a slow reader
// gets again after a restart of the queue manager.
const batchTime = 250 * time.Millisecond

func (g *getter) getAll(ctx context.Context) error {
	// With one message in a pipe at a time, a reader that stops early, such as head, has buffered no others.
	if g.dir == "" {
		g.pipe = stdoutPipe()
	}
	if g.pipe != nil {
		defer g.pipe.restore()
	}
	if g.storedID != "" {
		return g.getStored(ctx)
	}
	g.pace = 1
	for g.batchSize(g.got) > 0 && ctx.Err() == nil {
		hold, err := g.next(ctx)
		if err != nil && ctx.Err() != nil {
			break
		}
		if err != nil || len(hold.Messages) == 0 {
			return err
		}
		if err := g.deliver(ctx, hold); err != nil {
			return err
		}
	}
	if ctx.Err() != nil && !g.follow {
		return fmt.Errorf("%w after %s", errInterrupted, messageCount(g.got))
	}
	return nil
}

func (g *getter) isPaced() bool { return g.pipe != nil && !g.wholeGroups }

// next waits for messages for as long as the flags say, which may be longer than one request can.
func (g *getter) next(ctx context.Context) (*client.Hold, error) {
	options := client.GetOptions{
		Max: g.batchSize(g.got), MessageID: g.selection.MessageID, CorrelationID: g.selection.CorrelationID,
		CorrelationText: g.selection.CorrelationText, GroupID: g.selection.GroupID, Selector: g.selection.Selector,
		WholeGroup: g.wholeGroups, Lease: g.lease,
	}
	if g.isPaced() {
		options.Max = min(options.Max, g.pace)
	}
	if options.WholeGroup {
		options.Max = 0
	}
	for left := g.wait; ; left -= options.Wait {
		options.Wait = min(left, time.Minute)
		if g.follow {
			options.Wait = time.Minute
		}
		hold, err := g.client.Hold(ctx, g.queue, g.hold, options)
		if err != nil || len(hold.Messages) > 0 || (!g.follow && left == options.Wait) {
			return hold, err
		}
	}
}

// deliver writes the held messages out, acknowledges those that were written, and releases the others. Those do not
// count as backed out, because the output failed and not the messages.
func (g *getter) deliver(ctx context.Context, hold *client.Hold) error {
	began := time.Now()
	written, seen, writeErr := g.writeWhileHolding(ctx, hold)
	g.pace = 2 * max(written, 1)
	if time.Since(began) > batchTime {
		g.pace = max(written/2, 1)
	}
	if err := g.sync(); err != nil {
		written, writeErr = 0, errors.Join(writeErr, err)
	}
	if g.wholeGroups && written < len(hold.Messages) {
		written = 0 // The rest of the group would never be complete.
	}
	ctx, cancel := withGrace(ctx)
	defer cancel()
	if err := hold.Settle(ctx, written, seen); err != nil && written > 0 {
		again := "will"
		if errors.Is(err, client.ErrOutcomeUnknown) {
			again = "may"
		}
		return errors.Join(writeErr, fmt.Errorf("the last %s written out %s come again: %w", messageCount(written), again, err))
	}
	g.got += written
	if writeErr != nil {
		return fmt.Errorf("%w; got %s from %s, and the rest are still on the queue", writeErr, messageCount(g.got), g.queue)
	}
	return nil
}

// writeWhileHolding writes the messages, and extends the hold for as long as a slow reader takes. It returns how many
// were written, and how many may have been seen, which is at most one more.
//
// A write cannot be cancelled. One that is still blocked after an interrupt is abandoned, since the process is about to
// end.
func (g *getter) writeWhileHolding(ctx context.Context, hold *client.Hold) (written, seen int, err error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var whole atomic.Int64
	var partly bool // The next message was partly read. It is set before the send on done.
	done := make(chan error, 1)
	go func() {
		began := time.Now()
		for _, m := range hold.Messages {
			if ctx.Err() != nil || g.isPaced() && time.Since(began) > batchTime {
				break
			}
			if seen, err := g.write(m); err != nil {
				partly = seen
				done <- err
				return
			}
			whole.Add(1)
		}
		done <- nil
	}()

	grace, cancel := withGrace(ctx)
	defer cancel()
	renew := time.NewTicker(g.hold / 3)
	defer renew.Stop()
	for err == nil && grace.Err() == nil {
		select {
		case err = <-done:
			written = int(whole.Load())
			if partly {
				return written, written + 1, err
			}
			return written, written, err
		case <-grace.Done():
		case <-renew.C:
			err = errors.Join(hold.Extend(grace), g.lease.Extend(grace))
		}
	}
	stop()
	written = int(whole.Load())
	return written, min(written+1, len(hold.Messages)), err
}
