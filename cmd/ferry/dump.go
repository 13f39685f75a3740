package main

import (
	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
)

func newDumpCommand() *cobra.Command {
	var flags clientFlags
	var options client.DumpOptions
	command := &cobra.Command{
		Use:   "dump",
		Short: "Write the queue manager's definitions as MQSC",
		Long: `Write the queue manager's definitions as an MQSC script that 'ferry mqsc' loads back, on this queue manager or
on a new one. It ends with the commands that start and stop channels as they are now. It holds no messages.`,
		Example: `  ferry dump > qm1.mqsc
  ferry dump --brief --definitions-only | ferry mqsc --url 127.0.0.1:9081`,
		Args: noArguments("it takes no arguments: --url chooses the queue manager, and > FILE saves the script"),
		RunE: flags.withClient(func(command *cobra.Command, c *client.Client, _ []string) error {
			script, err := c.Dump(command.Context(), options)
			if err != nil {
				return err
			}
			return flags.print(command, map[string]string{"script": script}, script)
		}),
	}
	flags.registerWithMember(command)
	command.Flags().BoolVar(&options.Brief, "brief", false, "leave out objects and attributes that are the same as on a new queue manager")
	command.Flags().BoolVar(&options.DefinitionsOnly, "definitions-only", false, "leave out START, STOP and SUSPEND")
	return command
}
