package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"
)

// completeNames lets the shell complete a command's first argument, if its usage calls that QUEUE, MODEL or MEMBER. It
// never prompts for a password, and waits at most completionTimeout.
func (f *clientFlags) completeNames(command *cobra.Command, args []string, prefix string) (names []cobra.Completion, _ cobra.ShellCompDirective) {
	kind := strings.Trim(append(strings.Fields(command.Use), "")[1], "[]")
	if len(args) > 0 || kind != "QUEUE" && kind != "MODEL" && kind != "MEMBER" {
		return nil, cobra.ShellCompDirectiveDefault
	}
	f.silent = true
	c, err := f.connect()
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	ctx, cancel := context.WithTimeout(context.Background(), completionTimeout)
	defer cancel()
	if kind == "MEMBER" {
		clusters, _ := c.Clusters(ctx)
		for _, cluster := range clusters {
			for _, member := range cluster.Members {
				names = append(names, member.Name)
			}
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
	queues, _ := c.Queues(ctx, prefix+"*")
	for _, q := range queues {
		if prefix != "" || !strings.HasPrefix(q.Name, "SYSTEM.") {
			names = append(names, q.Name)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
