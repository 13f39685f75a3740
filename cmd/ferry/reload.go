package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

func newReloadCommand() *cobra.Command {
	var flags clientFlags
	command := &cobra.Command{
		Use:   "reload",
		Short: "Have a queue manager read its configuration file again, as SIGHUP does",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			c, err := flags.connect()
			if err != nil {
				return err
			}
			outcome, err := c.Reload(command.Context())
			if err != nil {
				return advise(err)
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
			return nil
		},
	}
	flags.registerWithMember(command)
	return command
}
