package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/wake"
)

const leaseUsage = "read a temporary queue under the lease with this `id`, which ferry dynamic prints"

func newDynamicCommand() *cobra.Command {
	const temporaryLease = 30 * time.Second
	var flags clientFlags
	var pattern string
	command := &cobra.Command{
		Use:   "dynamic MODEL",
		Short: "Create a queue from a model queue, and print its name",
		Long: `Create a queue from a model queue, and print its name.

If the model has DEFTYPE(TEMPDYN), the command keeps running, and the queue is deleted when it ends. It also
prints the id of a lease, which ` + "`ferry get --lease`" + ` needs to read the queue.`,
		Example: "  ferry dynamic REPLY.MODEL --name 'REPLY.*'",
		Args:    oneQueue,
		RunE: flags.withClient(func(command *cobra.Command, c *client.Client, args []string) error {
			ctx := command.Context()
			name, lease, err := c.CreateDynamic(ctx, args[0], pattern, temporaryLease)
			if err != nil {
				return err
			}
			defer releaseLease(ctx, lease)
			if err := flags.print(command, client.OpenQueue{Name: name, Lease: lease.ID()}, name+"\n"); err != nil || lease == nil {
				return err
			}
			fmt.Fprintf(command.ErrOrStderr(), "The queue is temporary. Ctrl-C deletes it. To read it: ferry get %s --lease %s\n", name, lease.ID())
			for wake.Sleep(ctx, temporaryLease/3) {
				if err := lease.Extend(ctx); err != nil && !errors.Is(err, context.Canceled) {
					return err
				}
			}
			return nil
		}),
	}
	flags.register(command)
	command.Flags().StringVar(&pattern, "name", "", "the queue's `name`, in which a final * stands for a unique suffix (default AMQ.*)")
	return command
}
