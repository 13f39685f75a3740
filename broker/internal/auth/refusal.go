package auth

import (
	"cmp"
	"fmt"
	"time"

	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// ErrNobody refuses a nil principal.
var ErrNobody = reason.Errorf(reason.NotAuthorized, "nobody has logged in: log in first")

// refuseRights explains why p lacks all of the wanted rights. It suggests a command that grants the first one that p's role
// allows. prelude is a step that must come before that command, or blank.
func (p *Principal) refuseRights(wanted Rights, kind Kind, name, profile, subject, prelude string) error {
	role, exists := p.Role()
	first := cmp.Or(wanted&role.ceiling(), wanted)
	first &= -first // It keeps the lowest bit.
	action := "use " + first.Words()[0] + " on " + subject
	if !exists {
		return p.refusal(action, "the configuration file", "add the user again")
	} else if wanted&role.ceiling() == 0 {
		return p.refusal(action, fmt.Sprintf("role = %q in the configuration file", role), "change the role", "object", name)
	}
	rule := "a missing authority record"
	user := Entity{Name: p.Name}
	entities := []Entity{user}
	for _, group := range p.groups(p.authority.policy.Load()) {
		entities = append(entities, Entity{group, true})
	}
	for _, entity := range entities {
		if r := p.authority.recordFor(entity, kind, profile); r.Kind != "" {
			rule = "AUTHREC " + r.subject()
			break
		}
	}
	// A new record hides the user's more generic one, and so must have its rights too.
	kept := first
	if own := p.authority.recordFor(user, kind, profile); own.Profile != profile {
		kept |= own.Rights
	}
	return p.refusal(action, rule, prelude+Record{kind, profile, user, kept}.Command(), "object", name)
}

// refusal logs a refusal, and returns it. rule is what forbids the action, and cure is how to allow it.
func (p *Principal) refusal(action, rule, cure string, details ...any) error {
	who := object.Quote(p.Name)
	if p.User() != p.Name {
		who = object.Quote(p.User()) + ", mapped to " + who + ","
	}
	p.authority.logRefusal("not authorized", who+action, append([]any{"user", p.Name, "from", p.From, "to", action, "rule", rule, "cure", cure}, details...)...)
	return reason.Errorf(reason.NotAuthorized, "user %s may not %s, because of %s; to allow it, %s", who, action, rule, cure)
}

func (a *Authority) refuseConnection(attempt Attempt, rule, cure string) error {
	who, from := cmp.Or(attempt.QMgr, attempt.User), attempt.Address.String()
	a.logRefusal("connection blocked", attempt.Channel+who+from+rule, "channel", attempt.Channel, "caller", who, "from", from, "rule", rule, "cure", cure)
	return reason.Errorf(reason.NotAuthorized, "on %s, channel %s is blocked for %s at %s, because of %s; to allow it, %s",
		a.qm.Name(), attempt.Channel, object.Quote(who), from, rule, cure)
}

// maxLogged bounds the different refusals that are logged in a minute, so that a client cannot fill the disk.
const maxLogged = 1024

// Refusals counts the refused logins, connections and operations since the start.
func (a *Authority) Refusals() uint64 { return a.refusals.Load() }

// logRefusal counts a refusal, makes an event of it, and logs those with the same message and key at most once a minute.
func (a *Authority) logRefusal(message, key string, details ...any) {
	a.refusals.Add(1)
	a.events.Emit(refusalEvent(message, details))
	last, _ := a.logged.Peek(message + key)
	_, oldest, _ := a.logged.GetOldest()
	if time.Since(last) > time.Minute && (a.logged.Len() < maxLogged || time.Since(oldest) > time.Minute) {
		a.logged.Add(message+key, time.Now())
		a.logger.Warn(message, details...)
	}
}
