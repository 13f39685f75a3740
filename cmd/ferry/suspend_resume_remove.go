package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
)

func newSuspendCommand() *cobra.Command {
	var force bool
	command := newMemberCommand(new(clientFlags), "suspend [MEMBER]", "Suspend a member, so that the cluster avoids sending it messages", func(command *cobra.Command, m membership) error {
		mode := client.Quiesce
		if force {
			mode = client.Force
		}
		return m.inEach(command, "is suspended from", func(ctx context.Context, cluster, member string) error { return m.Suspend(ctx, cluster, member, mode) })
	})
	command.Flags().BoolVar(&force, "force", false, "also stop its inbound cluster channels")
	return command
}

func newResumeCommand() *cobra.Command {
	return newMemberCommand(new(clientFlags), "resume [MEMBER]", "End a member's suspension or drain", func(command *cobra.Command, m membership) error {
		return m.inEach(command, "takes messages again in", m.Resume)
	})
}

func newForceRemoveCommand() *cobra.Command {
	command := newMemberCommand(&clientFlags{memberIsLost: true}, "force-remove MEMBER", "Remove a permanently lost member from the cluster", func(command *cobra.Command, m membership) error {
		if len(m.clusters) > 1 {
			return usageError(command, fmt.Errorf("choose one of %s with --cluster", shortList(m.clusters)))
		}
		return m.inEach(command, "is removed from", m.ForceRemove)
	})
	command.Args = cobra.ExactArgs(1)
	return command
}
