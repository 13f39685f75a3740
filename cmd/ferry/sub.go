package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
)

type subFlags struct {
	getFlags
	pattern         client.Pattern
	options         client.SubscribeOptions
	durable, shared string
	deleting        bool
}

func newSubCommand() *cobra.Command {
	var flags subFlags
	command := &cobra.Command{
		Use:   "sub [TOPIC]",
		Short: "Subscribe to a topic, and print the publications",
		Long: `Subscribe, and write the publications to standard output until interrupted, the retained ones first.

In TOPIC, a level that is just # stands for any number of levels, and + for one. A durable subscription collects
publications while nobody reads it, and each leaves it only once it has been written out.`,
		Example: `  ferry sub 'prices/#' --topics
  ferry sub 'prices/+' --durable audit --wait 0s
  ferry sub --durable audit --delete`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			flags.pattern.Topic = append(args, "")[0]
			return advise(flags.subscribe(command))
		},
	}
	flags.registerWaiting(command)
	set := command.Flags()
	set.StringVar(&flags.durable, "durable", "", "create or resume the durable subscription with this `name`")
	set.StringVar(&flags.shared, "shared", "", "divide the publications among the subscribers that give this `name`")
	set.StringVar(&flags.options.Selector, "selector", "", "receive only publications that match this JMS `selector`")
	set.DurationVar(&flags.options.Expiry, "expiry", 0, "delete a new subscription after this long")
	set.BoolVar(&flags.options.NewOnly, "new-only", false, "leave out the retained publications")
	set.BoolVar(&flags.pattern.ByChar, "by-char", false, "take * and ? as the wildcards, with % to escape them")
	set.BoolVar(&flags.topics, "topics", false, "write each publication's topic and a tab before it")
	set.BoolVar(&flags.deleting, "delete", false, "delete the durable subscription, with the publications that wait on it")
	set.Lookup("wait").Usage = "stop after this long without a publication (default never)"
	command.MarkFlagsMutuallyExclusive("durable", "shared")
	command.MarkFlagsMutuallyExclusive("topics", "json", "dir")
	return command
}

func (f *subFlags) subscribe(command *cobra.Command) error {
	switch named := f.durable != "" || f.shared != ""; {
	case !named && (command.Flags().Changed("durable") || command.Flags().Changed("shared")):
		return usageError(command, errors.New("the subscription's name is empty"))
	case f.deleting && f.durable == "":
		return usageError(command, errors.New("--delete needs --durable NAME"))
	case !named && f.pattern.Topic == "":
		return usageError(command, errors.New("name a topic, in quotes if it has a # or *"))
	}
	f.follow = !command.Flags().Changed("wait")
	g, err := f.newGetter(command)
	if err != nil {
		return err
	}
	if f.deleting {
		return g.client.Unsubscribe(command.Context(), f.durable)
	}
	f.options.Name, f.options.Durable, f.options.Shared, f.options.Timeout = f.durable+f.shared, f.durable != "", f.shared != "", f.hold
	subscription, lease, err := g.client.Subscribe(command.Context(), f.pattern, f.options)
	if err != nil {
		return err
	}
	defer releaseLease(command.Context(), lease)
	if subscription.QMgr != "" {
		if own, err := g.client.WhoAmI(command.Context()); err != nil || own.QMgr != subscription.QMgr {
			return errors.Join(err, fmt.Errorf("the publications go to %s on %s: get them there", subscription.Queue, subscription.QMgr))
		}
	}
	fmt.Fprintf(command.ErrOrStderr(), "Subscribed to %s.\n", printable(subscription.Topic))
	g.queue, g.lease = subscription.Queue, lease
	return g.getAll(command.Context())
}
