package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/mqtext"
)

const exitHasChanges = 2

func newPlanCommand() *cobra.Command {
	var flags clientFlags
	var options client.ReloadOptions
	var candidate *client.Configuration // It is read once for all members, since it may be a pipe.
	command := &cobra.Command{
		Use:   "plan [FILE]",
		Short: "Show what a reload would do, and change nothing",
		Long: `Show what a reload would create, change, delete or fail to do, and change nothing.

FILE is a configuration file or directory on this machine. It is planned as if it stood in
place of the queue manager's own. Without FILE, that is planned as it is on its disk.

The exit code is 0 if a reload would change nothing, 2 if it has steps to take, and 1 for
an error. Drift, and objects that the file does not know, are listed and alone give 0.`,
		Args: checkArguments("name one file or directory, or none", func(args []string) bool {
			return len(args) == 0 || len(args) == 1 && args[0] != ""
		}),
		RunE: flags.withClient(func(command *cobra.Command, c *client.Client, args []string) error {
			if len(args) == 1 && candidate == nil {
				read, err := broker.ReadCandidate(args[0])
				if err != nil {
					return err
				}
				candidate = &read
			}
			plan, err := c.Plan(command.Context(), candidate, options)
			if err != nil {
				return err
			}
			return cmp.Or(flags.print(command, plan, planText(plan, options)), exitIf(len(plan.Steps) > 0, exitHasChanges))
		}),
	}
	command.Flags().BoolVar(&options.Force, "force", false, "plan a reload with --force, in which the file wins over drift")
	flags.registerWithMember(command)
	return command
}

func planText(plan client.Plan, options client.ReloadOptions) string {
	var text strings.Builder
	printSteps(&text, plan.Steps)
	if len(plan.Steps) == 0 {
		text.WriteString("No changes.\n")
	} else {
		fmt.Fprintf(&text, "Plan: %s.\n", summarise(plan.Steps, false))
	}
	driftHeading := "Drift, which this reload would leave"
	if !options.Force {
		driftHeading += " (see ferry plan --force)"
	}
	return text.String() + restartText(plan.NeedsRestart) + listText(driftHeading, plan.Drift) +
		listText("Not in the file, and left alone", plan.Unknown) + listText("Warnings", plan.Warnings)
}

func restartText(settings []string) string {
	if len(settings) == 0 {
		return ""
	}
	return "These take effect only at a restart: " + printable(strings.Join(settings, ", ")) + "\n"
}

// actionForms has how each action is shown, in the order of the summary.
var actionForms = []actionForm{
	{client.ActionCreate, "+", "to create", "created"}, {client.ActionChange, "~", "to change", "changed"},
	{client.ActionReplace, "±", "to replace", "replaced"}, {client.ActionDelete, "-", "to delete", "deleted"},
	{client.ActionStart, ">", "to start", "started"}, {client.ActionStop, ">", "to stop", "stopped"},
	{client.ActionRun, ">", "to run", "run"}, {client.ActionForget, "-", "to forget", "forgotten"},
	{client.ActionRestart, "~", "at a restart", "at a restart"},
}

type actionForm struct {
	action              client.Action
	sign, planned, done string
}

func printSteps(w io.Writer, steps []client.Step) {
	for _, step := range steps {
		sign, what := "?", step.String()
		if i := slices.IndexFunc(actionForms, func(f actionForm) bool { return f.action == step.Action }); i >= 0 {
			sign = actionForms[i].sign
		}
		if step.Error != "" {
			sign, what = "!", fmt.Sprintf("cannot %s %s", step.Action, step.Subject)
		}
		if step.At != "" {
			what += "  (" + step.At + ")"
		}
		printf(w, "%s %s\n", sign, what)
		for _, change := range step.Changes {
			printf(w, "      %s: %s\n", change.Name, changeText(step.Action, change))
		}
		if step.Note != "" {
			printf(w, "      note: %s\n", step.Note)
		}
		if step.Error != "" {
			printf(w, "      because %s\n", step.Error)
		}
	}
	if len(steps) > 0 {
		fmt.Fprintln(w)
	}
	if slices.ContainsFunc(steps, func(step client.Step) bool { return step.Action == client.ActionDelete && step.Error != "" }) {
		fmt.Fprint(w, keptAdvice)
	}
}

const keptAdvice = `What cannot be deleted stays, and each reload tries again. To keep it for good, put its block
back, or name it in a script for one reload, as in commands = ["ALTER QLOCAL(NAME)"].

`

func changeText(action client.Action, change client.ValueChange) string {
	shown := func(value string) string {
		if value == "" || strings.ContainsAny(value, ` "`) {
			return strconv.Quote(value)
		}
		return value
	}
	switch {
	case change.Hidden:
		return "(not shown)"
	case action == client.ActionDelete:
		return shown(change.Old)
	case action == client.ActionCreate || action == client.ActionReplace || action == client.ActionRun && change.Old == "":
		return shown(change.New)
	}
	return shown(change.Old) + " -> " + shown(change.New)
}

// summarise counts the steps by action, and those that fail.
func summarise(steps []client.Step, done bool) string {
	counts, failed := make(map[client.Action]int), 0
	for _, step := range steps {
		if step.Error != "" {
			failed++
		} else {
			counts[step.Action]++
		}
	}
	var parts []string
	for _, form := range actionForms {
		if count := counts[form.action]; count > 0 && done {
			parts = append(parts, fmt.Sprint(count, " ", form.done))
		} else if count > 0 {
			parts = append(parts, fmt.Sprint(count, " ", form.planned))
		}
	}
	if failed > 0 && done {
		parts = append(parts, fmt.Sprint(failed, " failed"))
	} else if failed > 0 {
		parts = append(parts, fmt.Sprint(failed, " would fail"))
	}
	return cmp.Or(strings.Join(parts, ", "), mqtext.Count(len(steps), "step"))
}
