package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
)

func newPubCommand() *cobra.Command {
	var p putter
	var options client.PublishOptions
	var clearing bool
	command := &cobra.Command{
		Use:   "pub TOPIC",
		Short: "Publish a message for each line of input, or for each file",
		Long: `Publish a message for each line of standard input, or for each --file.

Publications are persistent by default. After a failure they are retried as 'ferry put' retries its
messages, without creating duplicates. A publication that no subscription matches is dropped.`,
		Example: `  echo 142.50 | ferry pub prices/IBM --retain
  ferry pub prices/IBM --clear`,
		Args: oneArgument("name one topic: bodies come from standard input or --file, as in 'echo hello | ferry pub news'"),
		RunE: func(command *cobra.Command, args []string) error {
			if clearing {
				return advise(p.clear(command, args[0], options.Local))
			}
			return p.run(command, destination{
				name: args[0], verb: "Published", preposition: "on",
				check: func(context.Context) error { return nil },
				put: func(ctx context.Context, put client.PutOptions, messages []client.Message) (client.PutResult, error) {
					options.Expiry, options.IdempotencyKey = put.Expiry, put.IdempotencyKey
					return p.client.Publish(ctx, args[0], options, messages...)
				},
			})
		},
	}
	p.register(command)
	set := command.Flags()
	set.BoolVar(&options.Retain, "retain", false, "keep the last message for later subscribers")
	set.BoolVar(&options.Local, "local", false, "apply to this queue manager only")
	set.BoolVar(&clearing, "clear", false, "instead of publishing, delete the retained publications on the topic, which may have wildcards")
	command.MarkFlagsMutuallyExclusive("clear", "retain")
	command.MarkFlagsMutuallyExclusive("clear", "file")
	return command
}

func (p *putter) clear(command *cobra.Command, topic string, local bool) error {
	c, err := p.connect()
	if err == nil {
		err = c.DeleteRetained(command.Context(), client.Pattern{Topic: topic}, local)
	}
	if err == nil {
		fmt.Fprintf(command.ErrOrStderr(), "Nothing is retained on %s now.\n", printable(topic))
	}
	return err
}
