package main

import (
	"cmp"
	"crypto/rand"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
)

type mover struct {
	transferFlags
	options client.MoveOptions
}

func newMoveCommand() *cobra.Command {
	var m mover
	command := &cobra.Command{
		Use:   "move FROM TO",
		Short: "Move messages from one queue to another",
		Long: `Move the messages that are on a local queue to any other queue, with every field, property and byte.

The queue manager removes and puts each batch in one unit of work, so every message is on exactly one of the two queues,
whatever fails. The move stops at the first message that TO refuses.`,
		Example: `  ferry move ORDERS.BACKOUT ORDERS
  ferry move ORDERS ORDERS.NORTH --selector "region = 'north'" --count 100`,
		Args: twoArguments("name the queue to move from, and the one to move to"),
		RunE: func(command *cobra.Command, args []string) error { return m.run(command, args[0], args[1]) },
	}
	m.registerWithMember(command)
	m.registerRetry(command)
	m.registerSelection(command)
	set := command.Flags()
	set.StringVar(&m.options.QMgr, "qmgr", "", "the `name` of the queue manager that owns TO")
	set.BoolVar(&m.options.StripHeader, "strip-header", false, stripHeaderUsage)
	set.StringVar(&m.options.IdempotencyKey, "idempotency-key", "", "any `text` that names this move; a repeat with the same text goes on where it stopped")
	return command
}

func (m *mover) run(command *cobra.Command, from, to string) (err error) {
	options := m.options
	if options.Selection, err = m.readSelection(command); err != nil {
		return err
	}
	if err := checkNotEmpty(command, "qmgr", "idempotency-key"); err != nil {
		return usageError(command, err)
	}
	c, err := m.connectWithRetry(command)
	if err != nil {
		return advise(err)
	}
	options.IdempotencyKey = cmp.Or(options.IdempotencyKey, rand.Text()[:16])
	var toRepeat string // The flags that keep a repeat within the count.
	if options.Count > 0 && m.options.IdempotencyKey == "" {
		toRepeat = " --idempotency-key " + options.IdempotencyKey
	}
	if options.Count > 0 && m.member == "" {
		// A load balancer could send a repeat to another member, which does not know the key.
		login, err := c.WhoAmI(command.Context())
		if err != nil {
			return advise(err)
		}
		c, toRepeat = c.For(login.QMgr), toRepeat+" --member "+printable(login.QMgr)
	}
	cure := "Every message is on exactly one of the queues. Run the same command again to move the rest."
	if toRepeat != "" {
		cure = fmt.Sprintf("Every message is on exactly one of the queues. To move only the rest of the %d, run the command again with%s.", options.Count, toRepeat)
	}
	meter := newProgressMeter(command, "moving")
	options.Progress = func(t client.Transfer) {
		if toRepeat != "" { // A move of several batches says this early, since the program may be killed.
			fmt.Fprintf(command.ErrOrStderr(), "If this move is interrupted, run it again with%s.\n", toRepeat)
			toRepeat = ""
		}
		meter.show(t.Examined, t.Total)
	}
	result, err := c.Move(command.Context(), from, to, options)
	meter.end()
	summary := fmt.Sprintf("Moved %s from %s to %s.", messageCount(result.Earlier+result.Put), printable(from), printable(to))
	notes := append(unseenNotes(result.Held, result.Uncommitted), note{result.Earlier, "That includes %s that an earlier try had moved."})
	return m.finish(command, result, err, withNotes(summary, notes...), cure)
}
