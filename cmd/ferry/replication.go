package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
)

// replicationAction changes the group, and returns the state to show.
type replicationAction func(*client.Client, context.Context) (client.Replication, error)

func newReplicationCommand() *cobra.Command {
	command := replicationCommand("replication", "Show the instances of a replicated queue manager, with their roles and lag", (*client.Client).Replication)
	command.AddCommand(newInitCommand(), newSwitchOverCommand())
	return command
}

func replicationCommand(use, short string, act replicationAction) *cobra.Command {
	var flags clientFlags
	command := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs}
	command.RunE = flags.withClient(func(command *cobra.Command, c *client.Client, _ []string) error {
		status, err := act(c, command.Context())
		if err != nil {
			return err
		}
		return flags.print(command, status, inColumns(printInstances, status)+listText("Warnings", status.Warnings))
	})
	flags.register(command)
	return command
}

func newInitCommand() *cobra.Command {
	var force bool
	command := replicationCommand("init", "Start the replication group from the data of the instance at --url", func(c *client.Client, ctx context.Context) (client.Replication, error) {
		if _, err := c.InitReplication(ctx, force); err != nil {
			return client.Replication{}, err
		}
		status, err := awaitReplication(ctx, c, func(status client.Replication) bool {
			for _, instance := range status.Instances {
				if instance.Role != client.InstanceActive && instance.Role != client.InstanceStandby && instance.Role != client.InstanceDown {
					return false
				}
			}
			return status.Active != ""
		})
		if slices.ContainsFunc(status.Instances, func(i client.Instance) bool { return i.Name == status.Instance && i.Role == client.InstanceWaiting }) {
			return status, fmt.Errorf("instance %s has founded another group at the same time, which the rest have joined: see 'ferry replication'", status.Active)
		}
		return status, err
	})
	command.Long = "Start the replication group from the data of the instance at --url, which may be empty. Run it once, with every instance running.\n" +
		"The other instances then copy that data, and the queue manager starts when all but one of the instances have it."
	command.Flags().BoolVar(&force, "force", false, "continue without the instances that are down, or leave a group whose majority is permanently lost; data that only those instances had is lost")
	return command
}

func newSwitchOverCommand() *cobra.Command {
	var to string
	command := replicationCommand("switchover", "Make a standby the active instance", func(c *client.Client, ctx context.Context) (client.Replication, error) {
		next, err := c.SwitchOver(ctx, to)
		if err != nil {
			return client.Replication{}, err
		}
		status, err := awaitReplication(ctx, c, func(status client.Replication) bool { return status.Active == next })
		if err == nil && status.Active != next {
			err = fmt.Errorf("instance %s has not taken over, and the active one is %s: see 'ferry replication'", next, cmp.Or(status.Active, "none"))
		}
		return status, err
	})
	command.Flags().StringVar(&to, "to", "", "the `instance` to make active (default the one that is most up to date)")
	return command
}

// awaitReplication polls the status until wanted accepts it, for 15 seconds at most. It returns the last status.
func awaitReplication(ctx context.Context, c *client.Client, wanted func(client.Replication) bool) (client.Replication, error) {
	for deadline := time.Now().Add(15 * time.Second); ; time.Sleep(50 * time.Millisecond) {
		status, err := c.Replication(ctx)
		if err == nil && wanted(status) || ctx.Err() != nil || time.Now().After(deadline) || errors.Is(err, client.ErrUnreachable) {
			return status, err
		}
	}
}

func printInstances(w io.Writer, status client.Replication) {
	printf(w, "Instances, as %s sees them\n", status.Instance)
	fmt.Fprintln(w, "  INSTANCE\tROLE\tLAG\tADDRESS\tHTTP")
	for _, i := range status.Instances {
		lag := fmt.Sprint(i.Lag)
		if i.Role == client.InstanceDown || status.Active == "" {
			lag = "-"
		}
		printf(w, "  %s\t%s\t%s\t%s\t%s\n", i.Name, i.Role, lag, i.Address, cmp.Or(i.URL, "-"))
	}
}
