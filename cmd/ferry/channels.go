package main

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
)

func newChannelsCommand() *cobra.Command {
	table := &objectTable[client.Channel]{
		plural:   "channels",
		headings: strings.Fields("CHANNEL TYPE STATE INSTANCES MESSAGES WAITING PARTNER NOTES"),
		name:     func(c client.Channel) string { return c.Name },
		isIdle:   func(c client.Channel) bool { return len(c.Status) == 0 },
		cells:    channelCells,
		read: func(ctx context.Context, c *client.Client, options client.ListOptions) ([]client.Channel, error) {
			return readAll(ctx, c.Resources().Channels.List, options)
		},
	}
	command := &cobra.Command{
		Use:   "channels [PATTERN]",
		Short: "List channels, with their states and backlogs",
		Example: `  ferry channels
  ferry channels --member '*' --where 'state!=RUNNING'`,
	}
	table.register(command)
	return command
}

// channelCells sums up the channel's instances.
func channelCells(c client.Channel) []string {
	var running int
	var messages uint64
	var partners, notes []string
	if c.Automatic {
		notes = append(notes, "automatic")
	}
	for _, instance := range c.Status {
		if instance.State == "RUNNING" {
			running++
		}
		messages += instance.Messages
		if partner := cmp.Or(instance.Partner, instance.ConnName); partner != "" {
			partners = append(partners, partner)
		}
		if instance.LastError != "" && !slices.Contains(notes, instance.LastError) {
			notes = append(notes, instance.LastError)
		}
	}
	slices.Sort(partners)
	var partner, waiting string
	switch partners = slices.Compact(partners); {
	case len(partners) > 3:
		partner = strings.Join(partners[:3], ",") + ",..."
	case len(partners) > 0:
		partner = strings.Join(partners, ",")
	case c.Waiting != nil:
		partner = textOf(c.Attributes, "connection_name")
	}
	if c.Waiting != nil {
		waiting = strconv.Itoa(*c.Waiting)
	}
	return []string{c.Name, c.Type, c.State, strconv.Itoa(running), strconv.FormatUint(messages, 10), waiting, partner, strings.Join(notes, "; ")}
}
