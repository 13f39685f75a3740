package admin

import (
	"context"
	"strings"
	"sync"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/qmgr/event"
	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// call is a command, with the scope in which it runs.
type call struct {
	mqsc.Command
	scope *scope
}

// scope is the lock and the logs that commands run under. A service has one, and each Exclusively series has its own.
type scope struct {
	// changing makes each change one step from its checks to its commit. It is never held while
	// waiting on the network, so a slow partner cannot hold up other commands.
	changing sync.Mutex
	logger   hclog.Logger
	auth     *auth.Authority
	clusters Clusters // Nil in a series, which holds the service's lock and so must not wait for other members.
}

func (s *scope) locked(do func() error) error {
	s.changing.Lock()
	defer s.changing.Unlock()
	return do()
}

// awaitOtherMembers lets the next command, on any member, see what this one has changed.
func (s *scope) awaitOtherMembers(ctx context.Context) {
	if s.clusters != nil && !hasMoreToCome(ctx) {
		s.clusters.AwaitPublished(ctx)
	}
}

// logCommand records one administrative action in the log and in the audit log.
func (s *scope) logCommand(ctx context.Context, command string, details ...any) {
	s.logger.Info("ran", append([]any{"command", command}, details...)...)
	s.auth.Audit(ctx, command, details...)
}

// logChange records a new or altered definition. Only the audit log gets the values, and it gets no secrets.
func (s *scope) logChange(ctx context.Context, verb string, c Change) {
	s.reportChange(ctx, c.Before, c.After)
	var changed, before, after []string
	for a, v := range c.After.All() {
		was := a.Default
		if !c.Created() {
			_, was, _ = c.Before.Lookup(a.Keyword)
		}
		if was != v {
			changed = append(changed, a.Keyword)
			before, after = append(before, a.Format(was)), append(after, a.Format(v))
		}
	}
	if c.Created() {
		s.logAndAudit(ctx, "DEFINE "+c.After.String(), "set", strings.Join(after, " "))
		return
	}
	command := verb + " " + c.After.String()
	s.logger.Info("ran", "command", command, "changed", strings.Join(changed, ","))
	s.auth.Audit(ctx, command, "set", strings.Join(after, " "), "was", strings.Join(before, " "))
}

// reportChange makes an event of a change to a definition. after is zero for a deletion.
func (s *scope) reportChange(ctx context.Context, before, after object.Definition) {
	if !before.Equal(after) {
		s.auth.Events().EmitChange(before, auth.Attributed(ctx, event.OfDefinition(before, after)))
	}
}

// logRecords records a change to the authority or channel authentication records of a profile.
func (s *scope) logRecords(ctx context.Context, command, typeName, profile string, d auth.Difference) {
	s.logAndAudit(ctx, command, d.Details()...)
	if before, after := strings.Join(d.Was, "; "), strings.Join(d.Set, "; "); before != after {
		s.auth.Events().Emit(auth.Attributed(ctx, event.OfRecord(typeName, profile, before, after)))
	}
}

// logAndAudit is logCommand for details that only the audit log gets.
func (s *scope) logAndAudit(ctx context.Context, command string, details ...any) {
	s.logger.Info("ran", "command", command)
	s.auth.Audit(ctx, command, details...)
}
