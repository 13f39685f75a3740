package main

import (
	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
)

func newBrowseCommand() *cobra.Command {
	var flags readFlags
	command := &cobra.Command{
		Use:   "browse QUEUE",
		Short: "Print a queue's messages without removing them",
		Example: `  ferry browse ORDERS --count 10
  ferry browse REPLIES --explain`,
		Args: oneQueue,
		RunE: func(command *cobra.Command, args []string) error { return advise(browse(command, &flags, args[0])) },
	}
	flags.register(command)
	return command
}

func browse(command *cobra.Command, flags *readFlags, queue string) error {
	output, err := flags.openOutput(command)
	if err != nil {
		return err
	}
	c, err := flags.connect()
	if err != nil {
		return err
	}
	options := client.BrowseOptions{MessageID: flags.messageID, CorrelationID: flags.correlationID, CorrelationText: flags.correlationText, GroupID: flags.groupID}
	for seen := 0; flags.batchSize(seen) > 0; {
		options.Max = flags.batchSize(seen)
		page, err := c.Browse(command.Context(), queue, options)
		if err != nil || len(page.Messages) == 0 {
			return err
		}
		for _, m := range page.Messages {
			if _, err := output.write(m); err != nil {
				return err
			}
		}
		seen += len(page.Messages)
		options.Cursor = page.Cursor
	}
	return nil
}
