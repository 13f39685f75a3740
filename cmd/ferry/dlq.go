package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
)

type dlqFlags struct {
	clientFlags
	selection client.DeadLetterSelection
	ids       []string
}

func (f *dlqFlags) registerWithIDs(command *cobra.Command) {
	f.register(command)
	set := command.Flags()
	set.StringSliceVar(&f.selection.StoredIDs, "stored-id", nil, "select the dead letter with this stored `id`, which 'ferry dlq' shows (repeatable)")
	set.StringSliceVar(&f.ids, "message-id", nil, "select dead letters with this message `id`, which the copies of a publication share (repeatable)")
}

func (f *dlqFlags) register(command *cobra.Command) {
	f.registerWithMember(command)
	set := command.Flags()
	set.StringVar(&f.selection.Queue, "queue", "", "the dead-letter queue's `name` (default the queue manager's DEADQ)")
	set.StringVar(&f.selection.Reason, "reason", "", "select dead letters with this reason `code`, such as 2053 or MQRC_Q_FULL")
	set.StringVar(&f.selection.Destination, "destination", "", "select dead letters that were going to this `queue`; ? and * are wildcards")
	set.StringVar(&f.selection.DestinationQMgr, "destination-qmgr", "", "select dead letters that were going to the queue manager with this `name`")
	set.BoolVar(&f.selection.NoHeader, "no-header", false, "select messages that have no dead-letter header")
}

// connect completes the selection from the flags, and connects. narrowed reports whether the selection has any
// criterion.
func (f *dlqFlags) connect(command *cobra.Command) (c *client.Client, narrowed bool, err error) {
	criteria := []string{"stored-id", "message-id", "reason", "destination", "destination-qmgr"}
	criteria = slices.DeleteFunc(criteria, func(name string) bool { return command.Flag(name) == nil }) // A count takes no ids.
	if err := checkNotEmpty(command, append([]string{"queue"}, criteria...)...); err != nil {
		return nil, false, usageError(command, err)
	}
	narrowed = f.selection.NoHeader || slices.ContainsFunc(criteria, command.Flags().Changed)
	f.selection.MessageIDs = make([]client.ID, len(f.ids))
	for i, text := range f.ids {
		if err := f.selection.MessageIDs[i].UnmarshalText([]byte(text)); err != nil {
			return nil, false, usageError(command, err)
		}
	}
	c, err = f.clientFlags.connect()
	return c, narrowed, err
}

func newDLQCommand() *cobra.Command {
	command := newDLQListCommand("dlq", "List, count, retry, forward or discard dead letters")
	command.Example = `  ferry dlq
  ferry dlq count
  ferry dlq retry --reason MQRC_Q_FULL
  ferry dlq discard --stored-id 900000000000002a5c1f0e6a8f0b4d0e
  ferry dlq forward PARKED --destination 'APP.*'
  ferry dlq run rules.tbl --once`
	var to client.ForwardOptions
	forward := newDLQMoveCommand("forward QUEUE", "Move dead letters to another queue",
		func(c *client.Client, ctx context.Context, selection client.DeadLetterSelection) (client.DeadLetterTally, error) {
			return c.ForwardDeadLetters(ctx, selection, to)
		})
	forward.Args, forward.PreRun = oneQueue, func(_ *cobra.Command, args []string) { to.Queue = args[0] }
	forward.Flags().StringVar(&to.QMgr, "qmgr", "", "the `name` of the queue manager that owns QUEUE")
	forward.Flags().BoolVar(&to.StripHeader, "strip-header", false, "remove the dead-letter header")
	command.AddCommand(newDLQListCommand("list", "List the dead letters, with the reason and destination of each"), newDLQCountCommand(),
		newDLQMoveCommand("retry", "Put dead letters to their original destinations", (*client.Client).RetryDeadLetters), forward,
		newDLQMoveCommand("discard", "Delete dead letters permanently", (*client.Client).DiscardDeadLetters),
		newDLQRunCommand(), newDLQCheckCommand())
	return command
}

func newDLQListCommand(use, short string) *cobra.Command {
	var flags dlqFlags
	command := &cobra.Command{
		Use: use, Short: short, Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return advise(flags.list(command)) },
	}
	flags.registerWithIDs(command)
	return command
}

func (f *dlqFlags) list(command *cobra.Command) error {
	c, _, err := f.connect(command)
	if err != nil {
		return err
	}
	for cursor, seen := "", 0; ; {
		page, err := c.DeadLetters(command.Context(), f.selection, cursor)
		if err != nil {
			return err
		}
		if len(page.Messages) == 0 {
			if !f.json {
				fmt.Fprintf(command.ErrOrStderr(), "Found %s.\n", messageCount(seen))
			}
			return nil
		}
		for _, m := range page.Messages {
			text := fmt.Sprintf("%s  %d bytes  stored id %s\n    %s\n",
				m.MessageID, len(m.Body), m.StoredID, explainDeadLetter(m.DeadLetter, "\n    "))
			if err := f.print(command, m, text); err != nil {
				return err
			}
		}
		cursor, seen = page.Cursor, seen+len(page.Messages)
	}
}

type dlqMove func(*client.Client, context.Context, client.DeadLetterSelection) (client.DeadLetterTally, error)

func newDLQMoveCommand(use, short string, move dlqMove) *cobra.Command {
	var flags dlqFlags
	command := &cobra.Command{
		Use: use, Short: short, Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			c, narrowed, err := flags.connect(command)
			if err != nil {
				return err
			}
			if narrowed == flags.selection.All {
				return usageError(command, errors.New("either select with --stored-id, --message-id, --reason, --destination, --destination-qmgr or --no-header, or give --all"))
			}
			tally, err := move(c, command.Context(), flags.selection)
			done := tally.Retried + tally.Forwarded + tally.Discarded + tally.Failed
			if err == nil && done < len(flags.selection.StoredIDs) {
				tally.Causes = append(tally.Causes, "not every --stored-id is that of a selected message: it may have left the queue")
			} else if err == nil && done < len(flags.ids) {
				tally.Causes = append(tally.Causes, "not every --message-id is that of a selected message")
			}
			if err = flags.printTally(command, tally, err); err == nil && len(tally.Causes) > 0 {
				return &exitError{code: 1}
			}
			return err
		},
	}
	flags.registerWithIDs(command)
	command.Flags().BoolVar(&flags.selection.All, "all", false, "select every dead letter; a message with no dead-letter header stays")
	return command
}

// printTally prints the result of a call, and returns that call's error, err.
func (f *clientFlags) printTally(command *cobra.Command, tally client.DeadLetterTally, err error) error {
	switch {
	case errors.Is(err, client.ErrOutcomeUnknown):
		return fmt.Errorf("%w\nEach message has either moved or stayed: 'ferry dlq' shows those that stayed", err)
	case err != nil && tally.Error == nil:
		return advise(err)
	}
	var counts []string
	for i, n := range []int{tally.Retried, tally.Forwarded, tally.Discarded, tally.Ignored, tally.Failed} {
		if n > 0 {
			counts = append(counts, messageCount(n)+" "+[]string{"retried", "forwarded", "discarded", "ignored", "left after failing"}[i])
		}
	}
	lines := cmp.Or(strings.Join(counts, ", "), "No message was found") + ".\n"
	for _, cause := range tally.Causes {
		lines += "  " + printable(cause) + "\n"
	}
	return errors.Join(err, f.print(command, tally, lines))
}
