package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
)

func newTraceCommand() *cobra.Command {
	var flags clientFlags
	command := &cobra.Command{
		Use:   "trace MSGID",
		Short: "Show where a message is, or where it went",
		Long: `Show where a message is, or where it went, across the members of the clusters and along channels.
MSGID is 48 hexadecimal digits, as 'ferry put --json' prints it, or a JMS or AMQP message id.
The exit code is 1 if no queue manager knows of the message.`,
		Args: func(command *cobra.Command, args []string) error {
			if len(args) != 1 || strings.TrimSpace(args[0]) == "" {
				return usageError(command, errors.New("give one message id"))
			}
			return nil
		},
		RunE: flags.withClient(func(command *cobra.Command, c *client.Client, args []string) error {
			trace, err := c.Trace(command.Context(), strings.TrimSpace(args[0]), client.TraceOptions{})
			if err != nil {
				return err
			}
			unknown := len(trace.Events)+len(trace.Now) == 0
			return cmp.Or(flags.print(command, trace, inColumns(printTrace, trace)), exitIf(unknown, 1))
		}),
	}
	flags.register(command)
	return command
}

func printTrace(w io.Writer, trace client.Trace) {
	fmt.Fprintf(w, "Message %s\n", trace.MessageID)
	for _, event := range trace.Events {
		fmt.Fprintf(w, "  %s\t%s\t%s\n", event.Time.Local().Format("2006-01-02 15:04:05.000"), event.QMgr, event.Text)
	}
	for _, event := range trace.Now {
		fmt.Fprintf(w, "Now at %s, %s\n", event.QMgr, event.Text)
	}
	var answered []string
	var since time.Time
	for _, searched := range trace.Searched {
		if searched.Error != "" {
			fmt.Fprintf(w, "No answer from %s: %s\n", searched.QMgr, searched.Error)
		} else {
			answered = append(answered, searched.QMgr)
			if searched.Since.After(since) {
				since = searched.Since
			}
		}
	}
	if len(trace.Now) == 0 {
		fmt.Fprintf(w, "It is on no queue of %s.\n", shortList(answered))
	}
	if len(trace.Events) == 0 {
		fmt.Fprintf(w, "No history mentions it; all reach back to %s.\n", since.Local().Format(time.DateTime))
	}
}
