package admin

import (
	"context"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// logCommand is the record of one administrative change, whichever way it came in.
func (s *Service) logCommand(ctx context.Context, command string, details ...any) {
	s.logger.Info("ran", append([]any{"command", command}, details...)...)
	s.auth.Audit(ctx, command, details...)
}

// logChange gives the values only to the audit log, and there without secrets.
func (s *Service) logChange(ctx context.Context, verb string, c Change) {
	if c.Created() {
		verb = "DEFINE"
	}
	var changed, before, after []string
	for a, v := range c.After.All() {
		was := a.Default
		if !c.Created() {
			_, was, _ = c.Before.Lookup(a.Keyword)
		}
		if was != v {
			changed, before, after = append(changed, a.Keyword), append(before, a.Format(was)), append(after, a.Format(v))
		}
	}
	command := verb + " " + c.After.String()
	if c.Created() {
		s.logger.Info("ran", "command", command)
		s.auth.Audit(ctx, command, "set", strings.Join(after, " "))
		return
	}
	s.logger.Info("ran", "command", command, "changed", strings.Join(changed, ","))
	s.auth.Audit(ctx, command, "set", strings.Join(after, " "), "was", strings.Join(before, " "))
}

// logDifference returns what records the outcome of a command of security, and passes on its error.
func (s *Service) logDifference(ctx context.Context, cmd mqsc.Command) func(auth.Difference, error) error {
	return func(d auth.Difference, err error) error {
		if command := cmd.String() + " " + cmd.Options(); err == nil {
			s.logger.Info("ran", "command", command)
			s.auth.Audit(ctx, command, d.Details()...)
		}
		return err
	}
}

// logAction records any command that does not merely read, and has no record of its own. No option is a secret.
func (s *Service) logAction(ctx context.Context, cmd mqsc.Command) {
	changesObject := cmd.Verb == "DEFINE" || cmd.Verb == "ALTER" || cmd.Verb == "DELETE" || cmd.Type == "AUTHREC" || cmd.Type == "CHLAUTH"
	if !changesObject && cmd.Verb != "DISPLAY" && cmd.Verb != "PING" && cmd.Type != string(object.QLocal) {
		s.logCommand(ctx, strings.TrimSpace(cmd.String()+" "+cmd.Options()))
	}
}
