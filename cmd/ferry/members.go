package main

import (
	"cmp"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
)

func newMembersCommand() *cobra.Command {
	var flags clientFlags
	command := &cobra.Command{
		Use:   "members",
		Short: "List every member of the queue manager's clusters",
		Long: `List every member of the queue manager's clusters, with its role and state.
The exit code is 1 if no full repository gives a whole list, since members may then be missing.`,
		Args: noArguments("this takes no arguments: --url chooses the queue manager"),
		RunE: flags.withClient(func(command *cobra.Command, c *client.Client, _ []string) error {
			listed, err := c.Members(command.Context())
			if err != nil {
				return err
			}
			switch {
			case flags.json:
				for _, m := range listed.Members {
					err = cmp.Or(err, printJSON(command.OutOrStdout(), m))
				}
			case len(listed.Members) > 0:
				_, err = io.WriteString(command.OutOrStdout(), inColumns(printMembers, listed.Members))
			case len(listed.Incomplete) == 0:
				fmt.Fprintln(command.ErrOrStderr(), "The queue manager is in no cluster.")
			}
			warnIfIncomplete(command, listed)
			return cmp.Or(err, exitIf(len(listed.Incomplete) > 0, 1))
		}),
	}
	flags.registerWithMember(command)
	return command
}

func printMembers(w io.Writer, members []client.Membership) {
	fmt.Fprintln(w, "MEMBER\tCLUSTER\tREPOSITORY\tSTATE\tADDRESS\tQMID")
	for _, m := range members {
		printf(w, "%s\t%s\t%s\t%s\t%s\t%s\n", m.Name, m.Cluster, m.Role, m.Liveness+describeSuspension(m.Suspended, m.Draining), cmp.Or(m.Address, "-"), m.QMID)
	}
}
