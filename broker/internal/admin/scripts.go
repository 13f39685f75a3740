package admin

import (
	"context"
	"slices"

	"github.com/ferrymq/ferry/internal/mq/mqsc"
)

type scriptKey struct{}

// WithMoreToCome marks the context of a script's command that another follows at once. A run of such commands that define
// queues is published to the clusters together, and only the command after it waits for the other members.
func WithMoreToCome(ctx context.Context) context.Context {
	return context.WithValue(ctx, scriptKey{}, true)
}

func hasMoreToCome(ctx context.Context) bool { return ctx.Value(scriptKey{}) == true }

// mayPostpone reports that a command needs nothing that the clusters know. Dumps put the last three types between queues.
func mayPostpone(cmd mqsc.Command) bool {
	return slices.Contains([]string{"DEFINE", "ALTER", "DELETE", "SET"}, cmd.Verb) &&
		slices.Contains([]string{"QLOCAL", "QALIAS", "QREMOTE", "QMODEL", "PROCESS", "AUTHREC"}, cmd.Type)
}

// planPublishing returns the context in which to run a command. Before one that may depend on postponed changes, it
// publishes those.
func (s *Service) planPublishing(ctx context.Context, cmd mqsc.Command) context.Context {
	if hasMoreToCome(ctx) && mayPostpone(cmd) {
		s.clusters.clusters.Postpone()
		return ctx
	}
	ctx = context.WithValue(ctx, scriptKey{}, false)
	if s.clusters.clusters.EndPostponement() {
		s.scope.awaitOtherMembers(ctx)
	}
	return ctx
}
