package main

import "github.com/spf13/cobra"

func newBrowseCommand() *cobra.Command {
	var r messageReader
	var lease string
	command := &cobra.Command{
		Use:   "browse QUEUE",
		Short: "Print a queue's messages without removing them",
		Example: `  ferry browse ORDERS --count 10
  ferry browse REPLIES --explain`,
		Args: oneQueue,
		RunE: func(command *cobra.Command, args []string) error { return advise(r.browse(command, args[0], lease)) },
	}
	r.register(command)
	command.Flags().StringVar(&lease, "lease", "", leaseUsage)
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
	for seen := 0; r.batchSize(seen) > 0; {
		options.Max = r.batchSize(seen)
		page, err := c.Browse(command.Context(), queue, options)
		if err != nil || len(page.Messages) == 0 {
			return err
		}
		for _, m := range page.Messages {
			if _, err := r.write(m); err != nil {
				return err
			}
		}
		seen += len(page.Messages)
		options.Cursor = page.Cursor
	}
	return nil
}
