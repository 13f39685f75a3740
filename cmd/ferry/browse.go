package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

func newBrowseCommand() *cobra.Command {
	var r messageReader
	var lease string
	command := &cobra.Command{
		Use:   "browse QUEUE",
		Short: "Print a queue's messages without removing them",
		Example: `  ferry browse ORDERS --count 10
  ferry browse ORDERS --selector "region = 'north' AND lines > 1" --json
  ferry browse ORDERS --all-instances
  ferry browse REPLIES --explain`,
		Args: oneQueue,
		RunE: func(command *cobra.Command, args []string) error { return advise(r.browse(command, args[0], lease)) },
	}
	r.register(command)
	command.Flags().StringVar(&lease, "lease", "", leaseUsage)
	command.Flags().BoolVar(&r.selection.AllInstances, "all-instances", false, "browse every instance of a cluster queue (default on a member that has none)")
	r.registerOnQueue(command, "browse on the queue manager with this `name`, through the one at --url")
	return command
}

func (r *messageReader) browse(command *cobra.Command, queue, lease string) error {
	if err := r.prepareOutput(command); err != nil {
		return err
	}
	c, err := r.connect()
	if err != nil {
		return err
	}
	options := r.selection
	options.Lease = c.Lease(lease)
	if r.storedID != "" {
		return r.writeStored(command.Context(), c, queue, options.Lease)
	}
	missed := make(map[string]string)
	for seen := 0; r.batchSize(seen) > 0; {
		options.Max = r.batchSize(seen)
		page, err := c.Browse(command.Context(), queue, options)
		if err != nil {
			return err
		}
		for _, host := range page.Missed {
			missed[host.QMgr] = host.Message
		}
		if len(page.Messages) == 0 {
			break
		}
		for _, m := range page.Messages {
			if _, err := r.write(m); err != nil {
				return err
			}
		}
		seen += len(page.Messages)
		options.Cursor = page.Cursor
	}
	return incomplete(missed)
}

// incomplete fails a browse that has left out some hosts, whose causes are given by their names.
func incomplete(missed map[string]string) error {
	if len(missed) == 0 {
		return nil
	}
	var causes strings.Builder
	for _, host := range slices.Sorted(maps.Keys(missed)) {
		fmt.Fprintf(&causes, "\n  %s: %s", host, missed[host])
	}
	return fmt.Errorf("the browse is incomplete, since it leaves out these hosts:%s", &causes)
}
