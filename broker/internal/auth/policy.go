package auth

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// User is a user block of the configuration file.
type User struct {
	Name     string
	Password string   // A bcrypt hash, or blank.
	Tokens   []string // Hashes, from HashToken.
	Groups   []string
	Role     Role
}

// describe summarises a user for the audit log, without secrets. It is blank for nil.
func (u *User) describe() string {
	if u == nil {
		return ""
	}
	return fmt.Sprintf("role=%s groups=%v password=%t tokens=%d", cmp.Or(u.Role, "none"), u.Groups, u.Password != "", len(u.Tokens))
}

// Grant is a grant block. Its rights add to those of the records.
type Grant struct {
	Users, Groups []string
	Queues, QMgrs []string // Profiles.
	Topics        []string // Each includes the topics below it.
	Rights        Rights
}

func (g Grant) isFor(name string, groups []string) bool {
	return slices.Contains(g.Users, name) || slices.ContainsFunc(groups, func(group string) bool { return slices.Contains(g.Groups, group) })
}

// describeGrants summarises the grants that are not in except.
func describeGrants(grants, except []Grant) (lines []string) {
	for _, g := range grants {
		if !slices.ContainsFunc(except, func(other Grant) bool { return reflect.DeepEqual(g, other) }) {
			lines = append(lines, fmt.Sprintf("users=%v groups=%v queues=%v queue_managers=%v topics=%v allow=%v", g.Users, g.Groups, g.Queues, g.QMgrs, g.Topics, g.Rights.Words()))
		}
	}
	return lines
}

// Policy is the configuration file's security settings.
type Policy struct {
	Users  []User
	Grants []Grant
	// Providers know the users who have no user block.
	Providers []ProviderBlock
	// HTTPChannel and AMQPChannel name the channels whose rules apply to those clients.
	HTTPChannel, AMQPChannel string
	// RemoteAdminFrom names the queue managers whose word is taken for who a user is.
	RemoteAdminFrom []string
}

// HasUsers reports whether clients must log in.
func (p Policy) HasUsers() bool { return len(p.Users)+len(p.Providers) > 0 }

// policy is a Policy with its indexes. It is replaced, never changed.
type policy struct {
	Policy
	byName, byToken map[string]*User
	validities      map[string]validity  // By user. A node without users has one for the blank name.
	providers       map[string]*provider // By name.
}

// validity is a context that is cancelled when a user's logins stop being valid.
type validity struct {
	context.Context
	end context.CancelFunc
}

func newPolicy(given Policy, old *policy) *policy {
	p := &policy{
		Policy: given, byName: make(map[string]*User), byToken: make(map[string]*User), validities: make(map[string]validity),
		providers: make(map[string]*provider),
	}
	for _, block := range given.Providers {
		if p.providers[block.Name] = old.providers[block.Name]; !p.providers[block.Name].isFrom(block) {
			p.providers[block.Name] = newProvider(block)
		}
	}
	begin := func(name string, keep bool) {
		v, found := old.validities[name]
		if !found || !keep {
			v.Context, v.end = context.WithCancel(context.Background())
		}
		p.validities[name] = v
	}
	for _, u := range given.Users {
		p.byName[u.Name] = &u
		for _, hash := range u.Tokens {
			p.byToken[hash] = &u
		}
		begin(u.Name, u.keepsSecretsOf(old.byName[u.Name]))
	}
	if !given.HasUsers() {
		begin("", true)
	}
	return p
}

// keepsSecretsOf reports whether u still has every password and token that it had.
func (u *User) keepsSecretsOf(was *User) bool {
	return was != nil && (was.Password == "" || was.Password == u.Password) && !slices.ContainsFunc(was.Tokens, func(hash string) bool { return !slices.Contains(u.Tokens, hash) })
}

// SetPolicy replaces the policy for every later check, and audits the differences. It ends the logins of users who have
// been removed, or have lost a password or token, and those of a provider whose block has changed.
func (a *Authority) SetPolicy(given Policy) {
	var ended []string
	old := a.policy.Load()
	p := newPolicy(given, old)
	a.policy.Store(p)
	for name, v := range old.validities {
		if p.validities[name].Context != v.Context {
			v.end()
			ended = append(ended, name)
		}
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(old.byName)), maps.Keys(p.byName))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if was, is := old.byName[name], p.byName[name]; !reflect.DeepEqual(was, is) {
			a.Audit(context.Background(), "user "+name, "set", is.describe(), "was", was.describe(), "logins_ended", slices.Contains(ended, name))
			a.reportRecord("USER", name, was.describe(), is.describe())
		}
	}
	a.retireProviders(old, p)
	a.Changed()
	if d := (Difference{describeGrants(old.Grants, given.Grants), describeGrants(given.Grants, old.Grants)}); d.Was != nil || d.Set != nil {
		a.Audit(context.Background(), "grants", d.Details()...)
		a.reportRecord("GRANT", "", strings.Join(d.Was, "; "), strings.Join(d.Set, "; "))
	}
}

// Difference lists what a change removed, and what it added.
type Difference struct{ Was, Set []string }

// Details returns the difference as keys and values for the audit log.
func (d Difference) Details() []any {
	return []any{"set", strings.Join(d.Set, "; "), "was", strings.Join(d.Was, "; ")}
}

func (p *policy) groupsOf(user string) []string {
	if u := p.byName[user]; u != nil {
		return u.Groups
	}
	return nil
}
