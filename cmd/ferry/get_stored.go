package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
)

// registerOnQueue adds the flags that get and browse have, and sub has not. It follows the command's other flags.
func (r *messageReader) registerOnQueue(command *cobra.Command, memberUsage string) {
	set := command.Flags()
	set.StringVar(&r.selection.Selector, "selector", "", "select messages by a JMS `condition`, such as \"region = 'north'\"")
	set.StringVar(&r.storedID, "stored-id", "", "select exactly the copy of a message that has this `id`, which 'ferry browse --json' shows")
	set.Func("member", memberUsage, func(name string) error {
		if name == "" || name == "*" {
			return errors.New("name one queue manager; 'ferry browse --all-instances' covers them all")
		}
		r.member = name
		return nil
	})
	for _, other := range []string{
		"selector", "message-id", "correlation-id", "correlation-text", "group-id", "all-instances", "wait", "follow", "whole-groups", "exclusive",
	} {
		if set.Lookup(other) != nil {
			command.MarkFlagsMutuallyExclusive("stored-id", other)
		}
	}
	command.PreRunE = func(command *cobra.Command, _ []string) error {
		if err := checkNotEmpty(command, "selector", "stored-id"); err != nil {
			return usageError(command, err)
		}
		return nil
	}
}

// writeStored writes out the message of --stored-id.
func (r *messageReader) writeStored(ctx context.Context, c *client.Client, queue string, lease *client.Lease) error {
	m, err := c.StoredMessage(ctx, queue, r.storedID, client.StoredOptions{Lease: lease})
	if err == nil {
		_, err = r.write(m)
	}
	return err
}

// getStored removes the message of --stored-id once it has been written out.
func (g *getter) getStored(ctx context.Context) error {
	if err := g.writeStored(ctx, g.client, g.queue, g.lease); err != nil {
		return err
	}
	if err := g.sync(); err != nil {
		return err
	}
	ctx, cancel := withGrace(ctx)
	defer cancel()
	switch err := g.client.RemoveMessage(ctx, g.queue, g.storedID, client.StoredOptions{Lease: g.lease}); {
	case errors.Is(err, client.ErrOutcomeUnknown):
		return fmt.Errorf("the message was written out, and may still be on the queue: %w", err)
	case err != nil:
		return fmt.Errorf("the message was written out, but this command has not removed it: %w", err)
	}
	return nil
}
