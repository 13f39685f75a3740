package rfhcommands

import (
	"context"

	"github.com/ferrymq/ferry/broker/internal/auth"
)

// actingFor returns the context of a command's user, whom the front door has vouched for if there are users at all.
func (r *reader) actingFor(ctx context.Context, c *command) context.Context {
	if !r.auth.HasUsers() {
		return auth.With(ctx, auth.System)
	}
	return auth.With(ctx, r.auth.Acting(c.message.UserID, "queue "+r.queue))
}

// permit checks a command's topics. The engine checks a subscription's queue, and its owner.
func permit(ctx context.Context, c *command) error {
	p, wanted := auth.From(ctx), auth.Subscribe
	if c.onStream || c.name == "RegPub" || c.name == "DeregPub" {
		wanted = auth.Publish
	}
	for _, text := range c.topics {
		root, _ := c.pattern(text).Fixed()
		if err := p.CheckTopic(wanted, root); err != nil {
			return err
		}
	}
	return nil
}
