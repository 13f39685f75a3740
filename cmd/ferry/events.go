package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/mqtext"
)

type eventsCommand struct {
	*cobra.Command
	flags   clientFlags
	options client.EventOptions
	follow  bool

	printing sync.Mutex // Each member is followed on a goroutine of its own.
}

func newEventsCommand() *cobra.Command {
	e := new(eventsCommand)
	e.Command = &cobra.Command{
		Use:   "events",
		Short: "Print the latest events, or follow them",
		Long: `Print what has happened on a queue manager: queues filling and emptying, channels
starting and stopping, members coming and going, refusals, and changes of
configuration. It remembers the last 10,000 events since its start.

Most kinds are off until ALTER QMGR turns them on. Standard error says which, and
says whenever events may be missing.`,
		Example: `  ferry events --follow
  ferry events --kind queue,channel/stopped --member '*'`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return e.run() },
	}
	e.flags.registerWithMembers(e.Command)
	e.Flags().BoolVarP(&e.follow, "follow", "f", false, "go on printing events as they happen, across restarts and failovers")
	e.Flags().StringSliceVar(&e.options.Kinds, "kind", nil, "print only these `kinds`, such as queue/full, or groups: queue, channel, member, refused, config, command, qmgr")
	e.Flags().StringVar(&e.options.Object, "object", "", "print only the events of the queue, channel, member or other object with this `name`, which may end in *")
	e.Flags().IntVar(&e.options.Max, "max", 100, "begin with at most this `number` of each member's latest events, up to 10000")
	return e.Command
}

const (
	eventsRemembered = 10_000
	eventsInPage     = 1000
)

func (e *eventsCommand) run() error {
	if e.options.Max < 0 || e.options.Max > eventsRemembered {
		return usageError(e.Command, fmt.Errorf("--max takes a number from 0 to %d", eventsRemembered))
	}
	answers, failure := askMembers(&e.flags, e.Command, e.latest)
	var events []client.Event
	for _, a := range answers {
		events = append(events, a.value.Events...)
	}
	if e.flags.everyMember {
		slices.SortStableFunc(events, func(a, b client.Event) int { return a.Time.Compare(b.Time) })
	}
	e.noteOff(answers)
	for _, a := range answers {
		e.noteLosses(client.EventPage{}, a.value.EventPage)
	}
	if err := e.print(events); err != nil {
		return err
	}
	if !e.follow || len(answers) == 0 {
		return failure
	}
	return e.followAll(answers)
}

// eventSource is a queue manager, with the last page that was read from it.
type eventSource struct {
	client.EventPage
	client *client.Client
}

// latest reads the last --max events, in several pages if need be.
func (e *eventsCommand) latest(ctx context.Context, c *client.Client) (eventSource, error) {
	options := e.options
	options.Max = min(max(e.options.Max, 1), eventsInPage)
	if e.options.Max > eventsInPage {
		options.Cursor = client.OldestEvent
	}
	var events []client.Event
	for {
		page, err := c.Events(ctx, options)
		events = append(events, page.Events...)
		events, options.Cursor = events[max(len(events)-e.options.Max, 0):], page.Cursor
		if err != nil || !page.More {
			page.Events, page.Missed = events, 0
			return eventSource{page, c}, err
		}
	}
}

func (e *eventsCommand) print(events []client.Event) error {
	e.printing.Lock()
	defer e.printing.Unlock()
	for _, event := range events {
		if err := e.flags.print(e.Command, event, eventLine(event)); err != nil {
			return outputError{err}
		}
	}
	return nil
}

// outputError ends the following of every member.
type outputError struct{ error }

func isOutputError(err error) bool { return errors.As(err, new(outputError)) }

func eventLine(e client.Event) string {
	var notes []string
	if e.User != "" {
		notes = append(notes, "user "+e.User)
	}
	if e.From != "" {
		notes = append(notes, "from "+e.From)
	}
	if e.Suppressed > 0 {
		notes = append(notes, fmt.Sprintf("after %d like it that were left out", e.Suppressed))
	}
	if notes != nil {
		e.Text += " (" + strings.Join(notes, ", ") + ")"
	}
	var line strings.Builder
	printf(&line, "%s  %s  %-18s  %s\n", e.Time.Local().Format("2006-01-02 15:04:05.000"), e.QMgr, e.Kind, e.Text)
	return line.String()
}

func (e *eventsCommand) note(format string, args ...any) {
	e.printing.Lock()
	defer e.printing.Unlock()
	printf(e.ErrOrStderr(), e.CommandPath()+": "+format+"\n", args...)
}

// noteOff says which kinds are off, once for all the members that have the same ones off.
func (e *eventsCommand) noteOff(answers []answer[eventSource]) {
	for len(answers) > 0 {
		first := answers[0].value
		var names []string
		var others []answer[eventSource]
		for _, a := range answers {
			if slices.Equal(a.value.Off, first.Off) {
				names = append(names, a.value.QMgr)
			} else {
				others = append(others, a)
			}
		}
		if answers = others; len(first.Off) > 0 {
			e.note("these kinds are off on %s: %s", shortList(names), strings.Join(first.Off, ", "))
			e.note("to turn them on: %s", first.TurnOn)
		}
	}
}

// noteLosses says what is missing between one page and the next.
func (e *eventsCommand) noteLosses(last, page client.EventPage) {
	if page.Restarted {
		e.note("%s has restarted or failed over, so the last events before that may be missing", page.QMgr)
		last = client.EventPage{}
	}
	if page.Missed > 0 {
		e.note("%s has forgotten %s before they could be read", page.QMgr, mqtext.Count(int(page.Missed), "event"))
	}
	if page.Suppressed > last.Suppressed {
		e.note("%s has limited a flood: %s since its start came too fast, and only the last of each flood is kept", page.QMgr, mqtext.Count(int(page.Suppressed), "event"))
	}
	if page.Undelivered > last.Undelivered {
		e.note("subscriptions on %s have missed %s since its start; its log says why", page.QMgr, mqtext.Count(int(page.Undelivered), "event"))
	}
}
