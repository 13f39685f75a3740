package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
)

type subscriber struct {
	getter
	pattern         client.Pattern
	options         client.SubscribeOptions
	durable, shared string
	deleting        bool
}

func newSubCommand() *cobra.Command {
	var s subscriber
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
			s.pattern.Topic = append(args, "")[0]
			return advise(s.subscribe(command))
		},
	}
	s.registerWaiting(command)
	set := command.Flags()
	set.StringVar(&s.durable, "durable", "", "create or resume the durable subscription with this `name`")
	set.StringVar(&s.shared, "shared", "", "divide the publications among the subscribers that give this `name`")
	set.StringVar(&s.options.Selector, "selector", "", "receive only publications that match this JMS `selector`")
	set.DurationVar(&s.options.Expiry, "expiry", 0, "delete a new subscription after this long")
	set.BoolVar(&s.options.NewOnly, "new-only", false, "leave out the retained publications")
	set.BoolVar(&s.pattern.ByChar, "by-char", false, "take * and ? as the wildcards, with % to escape them")
	set.BoolVar(&s.topics, "topics", false, "write each publication's topic and a tab before it")
	set.BoolVar(&s.deleting, "delete", false, "delete the durable subscription, with the publications that wait on it")
	set.Lookup("wait").Usage = "stop after this long without a publication (default never)"
	command.MarkFlagsMutuallyExclusive("durable", "shared")
	command.MarkFlagsMutuallyExclusive("topics", "json", "dir")
	return command
}

func (s *subscriber) subscribe(command *cobra.Command) error {
	switch named := s.durable != "" || s.shared != ""; {
	case !named && (command.Flags().Changed("durable") || command.Flags().Changed("shared")):
		return usageError(command, errors.New("the subscription's name is empty"))
	case s.deleting && s.durable == "":
		return usageError(command, errors.New("--delete needs --durable NAME"))
	case !named && s.pattern.Topic == "":
		return usageError(command, errors.New("name a topic, in quotes if it has a # or *"))
	}
	s.follow = !command.Flags().Changed("wait")
	if err := s.prepare(command); err != nil {
		return err
	}
	if s.deleting {
		return s.client.Unsubscribe(command.Context(), s.durable)
	}
	s.options.Name, s.options.Durable, s.options.Shared, s.options.Timeout = s.durable+s.shared, s.durable != "", s.shared != "", s.hold
	subscription, lease, err := s.client.Subscribe(command.Context(), s.pattern, s.options)
	if err != nil {
		return err
	}
	defer releaseLease(command.Context(), lease)
	if subscription.QMgr != "" {
		if own, err := s.client.WhoAmI(command.Context()); err != nil || own.QMgr != subscription.QMgr {
			return errors.Join(err, fmt.Errorf("the publications go to %s on %s: get them there", subscription.Queue, subscription.QMgr))
		}
	}
	fmt.Fprintf(command.ErrOrStderr(), "Subscribed to %s.\n", printable(subscription.Topic))
	s.queue, s.lease = subscription.Queue, lease
	return s.getAll(command.Context())
}
