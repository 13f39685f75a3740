package main

import (
	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
)

func newDumpCommand() *cobra.Command {
	var flags clientFlags
	var options client.DumpOptions
	var asHCL bool
	command := &cobra.Command{
		Use:   "dump",
		Short: "Write the queue manager's definitions as MQSC, or as a configuration file",
		Long: `Write the queue manager's definitions as an MQSC script that 'ferry mqsc' loads back, on this queue manager or
on a new one. It ends with the commands that start and stop channels as they are now. It holds no messages.

With --hcl, write a configuration file instead, for which 'ferry plan' finds nothing to change. It also has the node's
settings and users, so it needs the role admin. It has an environment variable in place of each secret.`,
		Example: `  ferry dump > qm1.mqsc
  ferry dump --brief --definitions-only | ferry mqsc --url 127.0.0.1:9081
  ferry dump --hcl > node.hcl`,
		Args: noArguments("it takes no arguments: --url chooses the queue manager, and > FILE saves the script"),
		RunE: flags.withClient(func(command *cobra.Command, c *client.Client, _ []string) error {
			if asHCL {
				text, err := c.DumpHCL(command.Context())
				if err != nil {
					return err
				}
				return flags.print(command, map[string]string{"hcl": text}, text)
			}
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
	command.Flags().BoolVar(&asHCL, "hcl", false, "write a configuration file, which is always brief")
	command.MarkFlagsMutuallyExclusive("hcl", "definitions-only")
	return command
}
