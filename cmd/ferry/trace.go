package main

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
)

// exitTraceUnknown is the exit code if a trace cannot tell where the message is or went.
const exitTraceUnknown = 3

func newTraceCommand() *cobra.Command {
	var flags clientFlags
	var correlationID, correlationText string
	command := &cobra.Command{
		Use:   "trace {MSGID | --correlation-id ID}",
		Short: "Show where a message is, or where it went",
		Long: `Show where a message is, or where it went and who got it, across the members of the clusters and along channels.
MSGID is 48 hexadecimal digits, as 'ferry put --json' prints it, or a JMS or AMQP message id.
With --correlation-id, a request is shown together with its replies.
The exit code is 0 if the message is on a queue or was seen to leave it, 1 if no queue manager has ever had it,
and 3 if that is not known, as when a member is down or has lost its history.`,
		Args: func(command *cobra.Command, args []string) error {
			given := slices.DeleteFunc(append([]string{correlationID, correlationText}, args...), func(id string) bool { return strings.TrimSpace(id) == "" })
			if len(given) != 1 || len(args) > 1 {
				return usageError(command, errors.New("give one message id, or one correlation id"))
			}
			return nil
		},
		RunE: flags.withClient(func(command *cobra.Command, c *client.Client, args []string) error {
			id, options := strings.TrimSpace(correlationID), client.TraceOptions{ByCorrelation: true}
			if correlationText != "" {
				id = "ID:AMQP_STRING:" + correlationText // The prefix keeps 48 hexadecimal digits from being decoded.
			} else if id == "" {
				id, options.ByCorrelation = strings.TrimSpace(args[0]), false
			}
			trace, err := c.Trace(command.Context(), id, options)
			if err != nil {
				return err
			}
			code := traceExitCode(trace)
			return cmp.Or(flags.print(command, trace, inColumns(printTrace, trace)), exitIf(code != 0, code))
		}),
	}
	flags.register(command)
	command.Flags().StringVar(&correlationID, "correlation-id", "", "trace the messages with this correlation `id`, and the request that they answer: 48 hexadecimal digits, text or a JMS id")
	command.Flags().StringVar(&correlationText, "correlation-text", "", "the same, for free `text` even if it is 48 hexadecimal digits")
	return command
}

func traceExitCode(trace client.Trace) int {
	switch {
	case trace.State == client.TraceAbsent:
		return 1
	case trace.State == client.TraceUnknown, len(trace.Events)+len(trace.Now) == 0:
		return exitTraceUnknown
	}
	return 0
}

func printTrace(w io.Writer, trace client.Trace) {
	correlated := trace.CorrelationID != client.ID{}
	if correlated {
		printf(w, "Correlation id %s\n", trace.CorrelationID)
		for _, id := range tracedMessages(trace) {
			printTracedMessage(w, trace, id)
		}
	} else {
		printf(w, "Message %s\n", trace.MessageID)
		printTraceEvents(w, trace.Events, trace.Now)
	}
	var answered []string
	for _, searched := range trace.Searched {
		if searched.Error == "" {
			answered = append(answered, searched.QMgr)
		} else if trace.State == "" {
			printf(w, "No answer from %s: %s\n", searched.QMgr, searched.Error)
		}
	}
	switch asked := shortList(answered); {
	case trace.State == "":
		printf(w, "Searched %s. The queue manager's release is too old to say what this trace lacks.\n", asked)
	case trace.State == client.TraceGone && correlated && len(tracedMessages(trace)) > 1:
		printf(w, "They are on no queue of %s.\n", asked)
	case trace.State == client.TraceGone:
		printf(w, "It is on no queue of %s.\n", asked)
	case trace.State == client.TraceAbsent:
		printf(w, "No such message has ever been on a queue of %s.\n", asked)
	case trace.State == client.TraceUnknown:
		printf(w, "Where it is, or where it went, is not known. Searched %s.\n", asked)
	}
	printGaps(w, trace.Gaps)
	if trace.State != "" && !correlated && len(trace.Events)+len(trace.Now) == 0 {
		printf(w, "If this is a correlation id, give it with --correlation-id.\n")
	}
}

// tracedMessages lists the message ids in the order of their first appearance.
func tracedMessages(trace client.Trace) (ids []client.ID) {
	listed := make(map[client.ID]bool)
	for _, event := range slices.Concat(trace.Events, trace.Now) {
		if !listed[event.MessageID] {
			listed[event.MessageID] = true
			ids = append(ids, event.MessageID)
		}
	}
	return ids
}

func printTracedMessage(w io.Writer, trace client.Trace, id client.ID) {
	switch id {
	case client.ID{}:
		printf(w, "Messages whose puts are not in the history\n")
	case trace.CorrelationID:
		printf(w, "Message %s, the request\n", id)
	default:
		printf(w, "Message %s\n", id)
	}
	isOther := func(event client.TraceEvent) bool { return event.MessageID != id }
	printTraceEvents(w, slices.DeleteFunc(slices.Clone(trace.Events), isOther), slices.DeleteFunc(slices.Clone(trace.Now), isOther))
}

func printTraceEvents(w io.Writer, past, now []client.TraceEvent) {
	for _, event := range past {
		printf(w, "  %s\t%s\t%s\n", event.Time.Local().Format("2006-01-02 15:04:05.000"), event.QMgr, event.Text)
	}
	for _, event := range now {
		printf(w, "Now at %s, %s\n", event.QMgr, event.Text)
	}
}

func printGaps(w io.Writer, gaps []client.TraceGap) {
	const most = 12
	if len(gaps) > 0 {
		printf(w, "What this trace may lack:\n")
	}
	for _, gap := range gaps[:min(len(gaps), most)] {
		printf(w, "  %s\n", gap.Text)
	}
	if len(gaps) > most {
		printf(w, "  There are %d more, which --json lists.\n", len(gaps)-most)
	}
}
