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
	"github.com/ferrymq/ferry/internal/mq/topic"
)

// mqmUser is IBM MQ's administrator. Scripts often name it as a channel's MCAUSER.
const mqmUser = "mqm"

// Principal is the identity under which work is done. It holds only names, of a user and perhaps of groups, so each
// check uses the current configuration file and records.
// A nil principal is nobody, and every check refuses it.
type Principal struct {
	// Name is the user whose authority counts: the one who logged in, unless a channel's rules map it to another.
	Name string
	From string // The caller's address, or a channel's name.

	authority *Authority
	login     string   // Blank if nobody logged in.
	role      Role     // It applies only if nobody logged in.
	provided  *account // Set if a provider vouched for the login.
}

// System is the principal of the queue manager's own work, and of a caller that has no restrictions. It has no name.
var System = &Principal{role: Admin}

type principalKey struct{}

func With(ctx context.Context, p *Principal) context.Context {
	return context.WithValue(ctx, principalKey{}, p)
}

// From returns a context's principal, or nil.
func From(ctx context.Context) *Principal {
	p, _ := ctx.Value(principalKey{}).(*Principal)
	return p
}

// PrincipalFor returns the principal for a name that a channel or a message gives. It is System for a blank name.
// A provider's user has groups only while it proves them, so here it has only what is granted to its name.
func (a *Authority) PrincipalFor(name, from string) *Principal {
	if name == "" {
		return System
	}
	p := &Principal{authority: a, Name: name, From: from}
	if a.HasUser(name) {
		p.login = name
	} else if name == mqmUser {
		p.role = Admin
	}
	return p
}

// User returns the user who logged in or, if nobody did, the principal's name.
func (p *Principal) User() string {
	if p == nil {
		return ""
	}
	return cmp.Or(p.login, p.Name)
}

// Owner returns the name that is recorded as the owner of the queues and subscriptions that p creates.
func (p *Principal) Owner() string {
	if p == nil {
		return ""
	}
	return p.Name
}

// Role returns p's current role. exists is false for nobody, and for a user who has been removed since the login.
func (p *Principal) Role() (role Role, exists bool) {
	if p == nil {
		return "", false
	}
	if p.login == "" {
		return p.role, true
	}
	if p.provided != nil {
		role, exists = p.provided.role, p.provided.validity.Err() == nil
	} else if u := p.authority.policy.Load().byName[p.login]; u != nil {
		role, exists = u.Role, true
	}
	// An administrator who is mapped to another user has only that user's records.
	if !exists || role == Admin && p.Name != p.login && p.Name != mqmUser {
		return "", exists
	}
	return role, true
}

// groups returns the groups whose authority counts, apart from the one that everybody is in.
func (p *Principal) groups(file *policy) []string {
	if p.provided != nil && p.Name == p.login {
		return p.provided.identity.Groups
	}
	return file.groupsOf(p.Name)
}

// granted returns the rights that the records and the file's grants give p and its groups.
func (p *Principal) granted(kind Kind, name string) Rights {
	a, file := p.authority, p.authority.policy.Load()
	groups := p.groups(file)
	rights := a.recordFor(Entity{Name: p.Name}, kind, name).Rights | a.recordFor(Entity{everybody, true}, kind, name).Rights
	for _, group := range groups {
		rights |= a.recordFor(Entity{group, true}, kind, name).Rights
	}
	matches := func(profile string) bool { return covers(profile, name) && name != classProfile }
	for _, g := range file.Grants {
		if g.isFor(p.Name, groups) && (kind == Queue && slices.ContainsFunc(g.Queues, matches) || kind == RemoteQMgr && slices.ContainsFunc(g.QMgrs, matches)) {
			rights |= g.Rights
		}
	}
	return rights
}

// isOwnName reports whether a message that claims to be from name claims no more than that it is from p. A client that
// logs in with a provider's password knows its user only by the name without the provider's prefix.
func (p *Principal) isOwnName(name string) bool {
	if ac := p.provided; ac != nil && !ac.provider.Tokens && strings.EqualFold(name, ac.identity.Name) {
		return name != mqmUser && !p.authority.HasUser(name)
	}
	return name == p.User()
}

func (p *Principal) IsAdmin() bool {
	role, _ := p.Role()
	return role == Admin
}

// CanDisplayAll reports whether p may see every definition and status.
func (p *Principal) CanDisplayAll() bool {
	role, _ := p.Role()
	return role == Admin || role == Reader
}

func (p *Principal) rights(kind Kind, name string) Rights {
	switch role, exists := p.Role(); {
	case role == Admin:
		return everything
	case !exists:
		return 0
	case kind == Queue && p.authority.isEventQueue(name):
		return p.eventQueueRights(name)
	default:
		return role.floor() | p.granted(kind, name)&role.ceiling()
	}
}

// Has reports whether p has any of the wanted rights to an object.
func (p *Principal) Has(wanted Rights, kind Kind, name string) bool {
	if p.rights(kind, kind.StoredProfile(name))&wanted != 0 || wanted&Create != 0 && p.rights(kind, classProfile)&Create != 0 {
		return true
	}
	return kind == Queue && wanted&p.ownersRights(name) != 0
}

// ownersRights returns p's rights to a dynamic or managed queue that it owns. Reading a managed queue also needs a
// right to the subscription's topic.
func (p *Principal) ownersRights(queue string) Rights {
	role, exists := p.Role()
	if !exists || role.ceiling()&Get == 0 || p.authority.isEventQueue(queue) {
		return 0
	}
	if def, _ := p.authority.qm.Catalog.Definition(object.Queues, queue); object.Owner.Of(def) != p.Name {
		return 0
	}
	rights := everything &^ (Create | Change | contextRights)
	if text, managed := p.authority.topics.ManagedQueueTopic(queue); managed && !p.hasTopic(Subscribe|Resume, text) {
		rights &^= Get | Browse
	}
	return rights
}

// Check refuses, and logs, unless p has any of the wanted rights to an object.
func (p *Principal) Check(wanted Rights, kind Kind, name string) error {
	if p == nil {
		return ErrNobody
	} else if p.Has(wanted, kind, name) {
		return nil
	}
	if kind == Queue && p.authority.isEventQueue(name) {
		return p.refuseEventQueue(name)
	}
	profile := kind.StoredProfile(name)
	if kind == QMgr {
		name = p.authority.qm.Name()
	} else if kind == Queue && wanted == Put && strings.HasPrefix(name, "AMQ.") {
		profile = "AMQ.**" // This is a dynamic queue, and the next reply will go to another.
	}
	return p.refuseRights(wanted, kind, name, profile, strings.ToLower(string(kind))+" "+object.Quote(name), "")
}

// hasTopic reports whether p has any of the wanted rights to a topic string, through a grant or through a topic
// object at or above it.
func (p *Principal) hasTopic(wanted Rights, text string) bool {
	if topic.IsEvent(text) {
		return p.hasEventTopic(wanted)
	}
	role, exists := p.Role()
	wanted &= role.ceiling()
	if role == Admin || wanted == 0 || !exists {
		return role == Admin
	}
	file := p.authority.policy.Load()
	for _, g := range file.Grants {
		if g.Rights&wanted != 0 && g.isFor(p.Name, p.groups(file)) && slices.ContainsFunc(g.Topics, func(root string) bool { return topic.Within(text, root) }) {
			return true
		}
	}
	// A temporary topic is protected by its name, which nobody can guess.
	return wanted&(Publish|Subscribe) != 0 && strings.HasPrefix(text, topic.TemporaryRoot+"/") ||
		slices.ContainsFunc(p.authority.topics.ObjectsAbove(text), func(name string) bool { return p.Has(wanted, Topic, name) })
}

// CheckTopic is Check for a topic string. For a pattern, give the part before its first wildcard.
func (p *Principal) CheckTopic(wanted Rights, text string) error {
	switch {
	case p == nil:
		return ErrNobody
	case p.hasTopic(wanted, text):
		return nil
	case topic.IsEvent(text):
		return p.refuseEventTopic(wanted, text)
	}
	profile, prelude := append(p.authority.topics.ObjectsAbove(text), object.BaseTopic)[0], ""
	if profile == object.BaseTopic && text != "" { // A record for that would open every topic.
		profile = notInName.ReplaceAllString(strings.ToUpper(text), ".")
		profile = profile[:min(len(profile), object.MaxNameLength)]
		prelude = fmt.Sprintf("DEFINE TOPIC(%s) TOPICSTR(%s), and ", mqsc.Quoted(profile), mqsc.Quoted(text))
	}
	return p.refuseRights(wanted, Topic, text, profile, "topic string "+object.Quote(text), prelude)
}

var notInName = regexp.MustCompile(`[^A-Z0-9]+`)

// CheckRole refuses, and logs, unless p is an administrator or has the role. action completes "the user may not ...".
func (p *Principal) CheckRole(wanted Role, action string) error {
	if p == nil {
		return ErrNobody
	}
	if role, _ := p.Role(); role == Admin || role == wanted {
		return nil
	}
	if p.provided != nil {
		return p.refusal(action, "the configuration file", fmt.Sprintf("put the user in one of the %s_groups of its %s block", wanted, p.provided.provider.Name))
	}
	return p.refusal(action, "the configuration file", fmt.Sprintf("give the user role = %q there", wanted))
}
