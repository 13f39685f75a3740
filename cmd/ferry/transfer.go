package main

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
)

// transferFlags are what save, load and move share.
type transferFlags struct {
	clientFlags
	selection  client.Selection
	messageIDs []string
}

func twoArguments(advice string) cobra.PositionalArgs {
	return checkArguments(advice, func(args []string) bool { return len(args) == 2 && args[0] != "" && args[1] != "" })
}

func (f *transferFlags) registerSelection(command *cobra.Command) {
	set, s := command.Flags(), &f.selection
	set.IntVarP(&s.Count, "count", "n", 0, "only the first so many of the selected messages (default all)")
	set.StringVar(&s.Selector, "selector", "", "select messages by this JMS `selector`")
	set.StringSliceVar(&f.messageIDs, "message-id", nil, "select the messages with these `ids`")
	set.StringSliceVar(&s.StoredIDs, "stored-id", nil, "select the messages with these stored `ids`, as browse --json shows them")
	set.Var(idFlag{&s.CorrelationID}, "correlation-id", "select messages with this correlation identifier")
	set.StringVar(&s.CorrelationText, "correlation-text", "", "select messages with this correlation identifier, given as free `text` as in JMS")
	set.Var(idFlag{&s.GroupID}, "group-id", "select messages of the group with this identifier")
}

// registerOneMember is registerWithMember for a command that has one file, and so cannot run for every member.
func (f *transferFlags) registerOneMember(command *cobra.Command, usage string) {
	f.register(command)
	command.Flags().Func("member", usage, func(name string) error {
		if name == "" || name == "*" {
			return errors.New("name one queue manager, or leave it out")
		}
		f.member = name
		return nil
	})
}

// readSelection refuses values that would select every message by mistake.
func (f *transferFlags) readSelection(command *cobra.Command) (client.Selection, error) {
	selection := f.selection
	if err := checkNotEmpty(command, "selector", "message-id", "stored-id", "correlation-id", "correlation-text", "group-id"); err != nil {
		return selection, usageError(command, err)
	}
	if command.Flags().Changed("count") && selection.Count < 1 {
		return selection, usageError(command, errors.New("--count takes a number above 0: leave it out for all messages"))
	}
	selection.MessageIDs = make([]client.ID, len(f.messageIDs))
	for i, text := range f.messageIDs {
		if err := selection.MessageIDs[i].UnmarshalText([]byte(text)); err != nil {
			return selection, usageError(command, err)
		}
	}
	return selection, nil
}

// progressMeter draws a bar on a terminal, and elsewhere writes a line every few seconds. It shows nothing of a short task.
type progressMeter struct {
	command *cobra.Command
	what    string
	shown   time.Time
	bar     *progressbar.ProgressBar
}

func newProgressMeter(command *cobra.Command, what string) *progressMeter {
	return &progressMeter{command: command, what: what, shown: time.Now()}
}

func (m *progressMeter) show(done, total int) {
	total = max(total, done)
	switch waited := time.Since(m.shown); {
	case m.bar != nil:
		m.bar.ChangeMax(total)
		_ = m.bar.Set(done)
	case waited < time.Second/2:
	case isTerminal(os.Stderr):
		m.bar = progressbar.NewOptions(max(total, 1), progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetDescription(m.what),
			progressbar.OptionShowCount(), progressbar.OptionThrottle(time.Second/10), progressbar.OptionClearOnFinish())
	case waited > 5*time.Second:
		m.shown = time.Now()
		fmt.Fprintf(m.command.ErrOrStderr(), "%s: %d of %d\n", m.what, done, total)
	}
}

func (m *progressMeter) end() {
	if m.bar != nil {
		_ = m.bar.Finish()
	}
}

// note is a remark on the result, which is made unless its count is zero. The count is the first value of the format.
type note struct {
	count  int
	format string
}

func withNotes(summary string, notes ...note) string {
	lines := []string{summary}
	for _, n := range notes {
		if n.count > 0 {
			lines = append(lines, fmt.Sprintf(n.format, messageCount(n.count)))
		}
	}
	return strings.Join(lines, "\n")
}

func unseenNotes(held, uncommitted int) []note {
	return []note{{held, "Left out: %s that a consumer or a channel held."}, {uncommitted, "Left out: %s put in a unit of work that had not been committed."}}
}

// finish reports a load or a move. summary says what is known to be done, and cure how to go on after an error.
func (f *transferFlags) finish(command *cobra.Command, result client.Transfer, err error, summary, cure string) error {
	if f.json {
		if refusal, refused := errors.AsType[*client.Error](err); refused {
			result.Error, result.Status = refusal, refusal.Status
		}
		err = errors.Join(err, printJSON(command.OutOrStdout(), result))
	}
	inDoubt := errors.Is(err, client.ErrOutcomeUnknown)
	switch {
	case err == nil && !f.json:
		fmt.Fprintln(command.ErrOrStderr(), summary)
		return nil
	case err == nil:
		return nil
	case inDoubt && command.Context().Err() != nil:
		err = errInterrupted
	case !inDoubt && result.Put+result.Earlier == 0:
		return fmt.Errorf("%w\n%s", advise(err), summary)
	}
	if inDoubt {
		cure = "More may have followed. " + cure
	}
	return fmt.Errorf("%w\n%s\n%s", advise(err), summary, cure)
}
