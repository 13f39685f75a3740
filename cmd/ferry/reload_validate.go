package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/client"
)

func newReloadCommand() *cobra.Command {
	var flags clientFlags
	var options client.ReloadOptions
	command := &cobra.Command{
		Use:   "reload",
		Short: "Make a queue manager read its configuration file again, as SIGHUP does",
		Long: `Make a queue manager read its configuration again, and print what it did. It fails if the
configuration is refused, or if a step could not be applied. 'ferry plan' shows the steps first.

With --force the file wins over drift: altered attributes are set again, deleted objects are
defined, channels are started or stopped, and objects that were kept for an operator's sake
are deleted. It discards no message, and deletes nothing that the file never had.`,
		Args: noArguments("the queue manager reads its own file; to try another, use 'ferry plan FILE'"),
		RunE: flags.withClient(func(command *cobra.Command, c *client.Client, _ []string) error {
			outcome, err := c.ReloadWith(command.Context(), options)
			if err == nil || outcome.Steps != nil {
				_ = flags.print(command, outcome, reloadText(outcome, err == nil)) // The reload is done, even if this cannot be written.
			}
			return err
		}),
	}
	command.Flags().BoolVar(&options.Force, "force", false, "make the file win over drift")
	flags.registerWithMember(command)
	return command
}

func reloadText(outcome client.Reloaded, succeeded bool) string {
	var text strings.Builder
	printSteps(&text, outcome.Steps)
	switch {
	case outcome.Steps == nil:
		text.WriteString("Reloaded. The queue manager is too old to say what it did.\n")
	case len(outcome.Steps) == 0:
		text.WriteString("Reloaded. No changes.\n")
	case succeeded:
		fmt.Fprintf(&text, "Reloaded. %s.\n", summarise(outcome.Steps, true))
	default:
		fmt.Fprintf(&text, "Reloaded in part: %s.\n", summarise(outcome.Steps, true))
	}
	warnings := outcome.Warnings[:max(len(outcome.Warnings)-len(outcome.Drift), 0)]
	return text.String() + restartText(outcome.NeedsRestart) + listText("Drift, which this reload has left", outcome.Drift) + listText("Warnings", warnings)
}

func newValidateCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "validate FILE",
		Short: "Check a configuration file and its scripts",
		Long: `Check a configuration and its MQSC scripts as 'ferry serve' would, with this environment
and these flags. FILE may be a directory. It needs no server and changes nothing.`,
		Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			config, warnings, err := broker.ReadConfig(args[0])
			if err == nil {
				err = overrideNode(&config, command.Flags())
			}
			if err == nil {
				err = config.Check()
			}
			for _, warning := range warnings {
				fmt.Fprintln(command.ErrOrStderr(), "warning:", warning)
			}
			if err != nil {
				// Without a prefix, editors can jump to each line's file:line:column.
				fmt.Fprintln(command.ErrOrStderr(), err)
				return &exitError{code: 1}
			}
			_, err = fmt.Fprintln(command.OutOrStdout(), args[0], "is valid")
			return err
		},
	}
	addNodeFlags(command.Flags())
	return command
}
