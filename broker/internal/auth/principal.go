package auth

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/mq/topic"
)

// privileged is IBM MQ's administrator, whom scripts name as a channel's MCAUSER.
const privileged = "mqm"

// Principal is who acts. It holds only names, so each check goes by the file and the records of that moment.
// A nil principal is nobody, and every check refuses it.
type Principal struct {
	// Name is the user whose authority counts: the one who logged in, or the one that a channel's rules map that to.
	Name string
	From string // The caller's address, or a channel's name.

	authority *Authority
	login     string // Blank if nobody logged in.
	role      Role   // In place of a login's.
}

// System is the principal of the queue manager's own work, and of a caller whom nothing restricts. It has no name.
var System = &Principal{role: Admin}

var errNobody = reason.Errorf(reason.NotAuthorized, "nobody has logged in: log in first")

type principalKey struct{}

// With returns a context in which p acts.
func With(ctx context.Context, p *Principal) context.Context {
	return context.WithValue(ctx, principalKey{}, p)
}

// From returns who acts in a context, or nil.
func From(ctx context.Context) *Principal {
	p, _ := ctx.Value(principalKey{}).(*Principal)
	return p
}

// Acting returns the principal for a name that a channel or a message gives. It is System for a blank name.
func (a *Authority) Acting(name, from string) *Principal {
	if a == nil || name == "" {
		return System
	}
	p := &Principal{authority: a, Name: name, From: from}
	if a.Knows(name) {
		p.login = name
	} else if name == privileged {
		p.role = Admin
	}
	return p
}

// Partner returns the principal of another queue manager that asks a question.
func (a *Authority) Partner(name string) *Principal {
	return &Principal{authority: a, Name: name, From: "queue manager " + name, role: Reader}
}

// User returns the name of who logged in or, failing that, of who acts.
func (p *Principal) User() string {
	switch {
	case p == nil:
		return ""
	case p.login != "":
		return p.login
	}
	return p.Name
}

// Role returns the role that holds. exists is false for nobody, and for a user who has left the file since the login.
func (p *Principal) Role() (role Role, exists bool) {
	if p == nil {
		return "", false
	}
	if p.login == "" {
		return p.role, true
	}
	u := p.authority.policy.Load().byName[p.login]
	switch {
	case u == nil:
		return "", false
	case u.Role == Admin && p.Name != p.login && p.Name != privileged:
		return "", true
	}
	return u.Role, true
}

// IsAdmin reports whether it may do everything.
func (p *Principal) IsAdmin() bool {
	role, _ := p.Role()
	return role == Admin
}

// Surveys reports whether it may see every definition and status.
func (p *Principal) Surveys() bool {
	role, _ := p.Role()
	return role == Admin || role == Reader
}

func (p *Principal) rights(kind Kind, name string) Rights {
	switch role, exists := p.Role(); {
	case role == Admin:
		return everything
	case !exists:
		return 0
	default:
		return role.floor() | p.authority.granted(p.Name, kind, name)&role.ceiling()
	}
}

// Has reports whether it has any of the rights to an object.
func (p *Principal) Has(wanted Rights, kind Kind, name string) bool {
	if p.rights(kind, kind.Normal(name))&wanted != 0 || wanted&Create != 0 && p.rights(kind, classProfile)&Create != 0 {
		return true
	}
	return kind == Queue && wanted&p.ownersRights(name) != 0
}

// ownersRights are those to a dynamic or managed queue of its own. Publications are read only with the right to them.
func (p *Principal) ownersRights(queue string) Rights {
	role, exists := p.Role()
	if !exists || role.ceiling()&Get == 0 {
		return 0
	}
	if def, _ := p.authority.qm.Definition(object.Queues, queue); object.Owner.Of(def) != p.Name {
		return 0
	}
	rights := everything &^ (Create | Change | vouching)
	if text, managed := p.authority.topics.Feeding(queue); managed && !p.HasTopic(Subscribe|Resume, text) {
		rights &^= Get | Browse
	}
	return rights
}

// Check refuses, and logs, unless it has any of the rights to an object.
func (p *Principal) Check(wanted Rights, kind Kind, name string) error {
	if p.Has(wanted, kind, name) {
		return nil
	} else if p == nil {
		return errNobody
	}
	profile := kind.Normal(name)
	if kind == Queue && wanted == Put && strings.HasPrefix(name, "AMQ.") {
		profile = "AMQ.**" // The next reply goes to another queue.
	}
	return p.refuse(wanted, kind, profile, strings.ToLower(string(kind))+" "+object.Quote(p.nameOf(kind, name)), "")
}

func (p *Principal) nameOf(kind Kind, name string) string {
	if kind == QMgr {
		return p.authority.qm.Name()
	}
	return name
}

// HasTopic reports whether it has any of the rights to a topic string, by a grant or by a topic object at or above it.
func (p *Principal) HasTopic(wanted Rights, text string) bool {
	role, exists := p.Role()
	wanted &= role.ceiling()
	if role == Admin || wanted == 0 || !exists {
		return role == Admin
	}
	file := p.authority.policy.Load()
	for _, g := range file.Grants {
		if g.Rights&wanted != 0 && g.isFor(p.Name, file.groupsOf(p.Name)) && slices.ContainsFunc(g.Topics, func(root string) bool { return topic.Within(text, root) }) {
			return true
		}
	}
	// A temporary topic is guarded by its name, which nobody can guess.
	return wanted&(Publish|Subscribe) != 0 && strings.HasPrefix(text, topic.TemporaryRoot+"/") ||
		slices.ContainsFunc(p.authority.topics.ObjectsAbove(text), func(name string) bool { return p.Has(wanted, Topic, name) })
}

// CheckTopic is Check for a topic string. Of a pattern, give the part before its first wildcard.
func (p *Principal) CheckTopic(wanted Rights, text string) error {
	if p.HasTopic(wanted, text) {
		return nil
	} else if p == nil {
		return errNobody
	}
	profile, first := append(p.authority.topics.ObjectsAbove(text), object.BaseTopic)[0], ""
	if profile == object.BaseTopic && text != "" { // A record for that would open every topic.
		profile = notInName.ReplaceAllString(strings.ToUpper(text), ".")
		profile = profile[:min(len(profile), object.MaxNameLength)]
		first = fmt.Sprintf("DEFINE TOPIC(%s) TOPICSTR(%s), and ", mqsc.Quoted(profile), mqsc.Quoted(text))
	}
	return p.refuse(wanted, Topic, profile, "topic string "+object.Quote(text), first)
}

var notInName = regexp.MustCompile(`[^A-Z0-9]+`)

// CheckRole refuses, and logs, unless it is an administrator or has the role. action continues "may not".
func (p *Principal) CheckRole(wanted Role, action string) error {
	if role, _ := p.Role(); role == Admin || role == wanted {
		return nil
	}
	return p.Refuse(action, "the configuration file", fmt.Sprintf("give the user role = %q there", wanted))
}

// refuse names in its cure, after prelude, the first of the wanted rights that the role can be given.
func (p *Principal) refuse(wanted Rights, kind Kind, profile, subject, prelude string) error {
	role, exists := p.Role()
	first := cmp.Or(wanted&role.ceiling(), wanted)
	first &= -first
	action := "use " + first.Words()[0] + " on " + subject
	if !exists {
		return p.Refuse(action, "the configuration file", "add the user again")
	} else if wanted&role.ceiling() == 0 {
		return p.Refuse(action, fmt.Sprintf("role = %q in the configuration file", role), "change the role")
	}
	rule := "the lack of an authority record"
	for _, group := range slices.Concat([]string{""}, p.authority.policy.Load().groupsOf(p.Name)) {
		entity := Entity{group, true}
		if group == "" {
			entity = Entity{Name: p.Name}
		}
		if r := p.authority.recordFor(entity, kind, profile); r.Kind != "" {
			rule = "AUTHREC " + r.subject()
			break
		}
	}
	// A new record hides the user's more generic one, and so must have its rights too.
	kept := first
	if own := p.authority.recordFor(Entity{Name: p.Name}, kind, profile); own.Profile != profile {
		kept |= own.Rights
	}
	return p.Refuse(action, rule, prelude+fmt.Sprintf("SET AUTHREC PROFILE(%s) OBJTYPE(%s) %s AUTHADD(%s)",
		mqsc.Quoted(profile), kind, Entity{Name: p.Name}, strings.Join(kept.Words(), ",")))
}

// Refuse logs a refusal, and returns it.
func (p *Principal) Refuse(action, rule, cure string) error {
	if p == nil {
		return errNobody
	}
	who := object.Quote(p.Name)
	if p.User() != p.Name {
		who = object.Quote(p.User()) + ", mapped to " + who + ","
	}
	p.authority.warn("not authorized", who+action, "user", p.Name, "from", p.From, "to", action, "rule", rule, "cure", cure)
	return reason.Errorf(reason.NotAuthorized, "user %s may not %s, by %s; to allow it, %s", who, action, rule, cure)
}
