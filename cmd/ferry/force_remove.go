package main

import (
	"fmt"

	"github.com/spf13/cobra"
)

func newForceRemoveCommand() *cobra.Command {
	var flags memberFlags
	command := newMemberCommand(&flags, "force-remove MEMBER", "Remove a permanently lost member from the cluster", func(command *cobra.Command, m membership) error {
		if len(m.clusters) > 1 {
			return usageError(command, fmt.Errorf("choose one of %s with --cluster", shortList(m.clusters)))
		}
		return m.inEach(command, "is removed from", m.ForceRemove)
	})
	command.Args = cobra.ExactArgs(1)
	return command
}
