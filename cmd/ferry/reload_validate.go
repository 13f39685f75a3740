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
	command := &cobra.Command{
		Use:   "reload",
		Short: "Make a queue manager read its configuration file again, as SIGHUP does",
		Args:  cobra.NoArgs,
		RunE: flags.withClient(func(command *cobra.Command, c *client.Client, _ []string) error {
			outcome, err := c.Reload(command.Context())
			if err != nil {
				return err
			}
			out := command.OutOrStdout()
			if flags.json {
				return printJSON(out, outcome)
			}
			for _, warning := range outcome.Warnings {
				fmt.Fprintln(out, "warning:", warning)
			}
			fmt.Fprintln(out, "Reloaded.")
			if len(outcome.NeedsRestart) > 0 {
				fmt.Fprintln(out, "These take effect only at a restart:", strings.Join(outcome.NeedsRestart, ", "))
			}
			return nil // The reload is done, even if that could not be written.
		}),
	}
	flags.registerWithMember(command)
	return command
}

func newValidateCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "validate FILE",
		Short: "Check a configuration file and its scripts",
		Long: `Check a configuration file and its MQSC scripts as 'ferry serve' would, with this
environment and these flags. It needs no server and changes nothing.`,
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
