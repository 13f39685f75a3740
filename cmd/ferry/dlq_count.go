package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
)

func newDLQCountCommand() *cobra.Command {
	var flags dlqFlags
	command := &cobra.Command{
		Use: "count", Short: "Count the dead letters by reason and destination", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return advise(flags.count(command)) },
	}
	flags.register(command)
	return command
}

func (f *dlqFlags) count(command *cobra.Command) error {
	c, _, err := f.connect(command)
	if err != nil {
		return err
	}
	// Each count of a deep queue goes on from the one before. It ends early if messages arrive faster than they are read.
	var counts client.DeadLetterCounts
	for before := -1; ; before = counts.Uncounted {
		if counts, err = c.CountDeadLetters(command.Context(), f.selection); err != nil {
			return err
		}
		if counts.Uncounted == 0 || before >= 0 && counts.Uncounted >= before {
			return f.print(command, counts, describeCounts(counts))
		}
	}
}

func describeCounts(counts client.DeadLetterCounts) string {
	var text strings.Builder
	others := counts.Selected
	for _, g := range counts.Groups {
		others -= g.Count
		var header *client.DeadLetter
		if !g.NoHeader {
			header = &client.DeadLetter{Reason: g.Reason, ReasonName: g.ReasonName, Meaning: g.Meaning, Queue: g.Queue, QMgr: g.QMgr}
		}
		fmt.Fprintf(&text, "%7d  %s\n", g.Count, explainDeadLetter(header, ""))
		if len(g.By) > 0 {
			fmt.Fprintf(&text, "%9sgiven up by %s\n", "", describeGivenUp(g))
		}
		if !g.First.IsZero() {
			fmt.Fprintf(&text, "%9sfrom %s to %s\n", "", g.First.Local().Format(time.DateTime), g.Last.Local().Format(time.DateTime))
		}
	}
	if others > 0 {
		fmt.Fprintf(&text, "%7d  in smaller groups: select with --reason or --destination\n", others)
	}
	fmt.Fprintf(&text, "Counted %s on %s.\n", messageCount(counts.Selected), counts.Queue)
	if counts.Uncounted > 0 {
		fmt.Fprintf(&text, "The count leaves out %s more. Deal with some of the dead letters, and count again.\n", messageCount(counts.Uncounted))
	}
	return text.String()
}

func describeGivenUp(g client.DeadLetterGroup) string {
	text := printable(strings.Join(g.By, ", "))
	if g.ByOthers {
		text += " and others"
	}
	return text
}
