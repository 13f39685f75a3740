package main

import (
	"strings"

	"github.com/spf13/cobra"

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
			var text string
			for _, warning := range outcome.Warnings {
				text += "warning: " + warning + "\n"
			}
			text += "Reloaded.\n"
			if len(outcome.NeedsRestart) > 0 {
				text += "These take effect only at a restart: " + strings.Join(outcome.NeedsRestart, ", ") + "\n"
			}
			return flags.print(command, outcome, text)
		}),
	}
	flags.registerWithMember(command)
	return command
}
