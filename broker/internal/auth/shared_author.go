package auth

import (
	"context"
	"fmt"
	"slices"

	"github.com/ferrymq/ferry/internal/mq/object"
)

// Author is who has changed a shared definition, as a full repository vouches. It is zero for a caller of a node without users.
// Its JSON is stored, and goes between queue managers.
type Author struct {
	User string `json:"user,omitempty"`
	// Provider is set for a company's user. Groups are those of the user's that have made it an administrator.
	Provider string   `json:"provider,omitempty"`
	Groups   []string `json:"groups,omitempty"`
	// File says that the change is from the full repository's own configuration file.
	File bool `json:"file,omitempty"`
}

// AuthorOf describes an administrator.
func AuthorOf(p *Principal) Author {
	provider, identity := p.Provided()
	if provider == "" {
		return Author{User: p.User()}
	}
	groups := slices.DeleteFunc(slices.Clone(identity.Groups), func(group string) bool { return !slices.Contains(p.provided.provider.Roles.Admin, group) })
	return Author{User: identity.Name, Provider: provider, Groups: groups}
}

// Name is the author's name as the audit log has it. It is blank unless the author is a user.
func (w Author) Name() string {
	if w.Provider != "" {
		return w.Provider + ":" + w.User
	}
	return w.User
}

// SharedChange is a change to a shared definition, as a member is to follow it.
type SharedChange struct {
	Author  Author
	By      string // The full repository that has authorised it.
	Secured bool   // This node has TLS.
	Adopts  bool   // It takes over one of this member's own definitions.
}

// AdmitShared returns the context in which this member follows a change. A full repository's authority is enough, since a
// definition outlasts its author's account, and whoever writes that repository's file can relay as any user. This member still
// refuses an author to whom it gives a lesser role, or whom it blocks, and gives up a definition of its own only to its administrators.
func (a *Authority) AdmitShared(ctx context.Context, change SharedChange) (context.Context, error) {
	file, self, author := a.policy.Load(), a.qm.Name(), change.Author
	origin := "a shared definition from queue manager " + change.By
	admitted := WithOrigin(With(ctx, &Principal{authority: a, Name: author.Name(), From: origin, role: Admin}), origin)
	switch {
	case !file.HasUsers():
		return admitted, nil
	case !change.Secured:
		return nil, fmt.Errorf("%s has users and no tls block, so it cannot trust what %s says of the author: give the members tls blocks", self, change.By)
	case author.File:
		return admitted, nil
	case author.User == "":
		return nil, fmt.Errorf("%s has users, and nobody had logged in at %s: give that users too, and repeat the change", self, change.By)
	}
	if role, known := file.roleOfAuthor(author); role != Admin && (known || change.Adopts) {
		return nil, fmt.Errorf("its author, %s, is no administrator of %s: make the user one in the configuration file, or have an administrator repeat the change",
			object.Quote(author.Name()), self)
	}
	if change.By != self {
		if err := a.checkRelayedUser(Relay{Name: change.By}, author.Name()); err != nil {
			return nil, err
		}
	}
	return admitted, nil
}

func (p *policy) roleOfAuthor(author Author) (role Role, known bool) {
	if provider := p.providers[author.Provider]; provider != nil {
		return provider.Roles.roleOf(author.Groups)
	}
	if u := p.byName[author.User]; u != nil && author.Provider == "" {
		return u.Role, true
	}
	return "", false
}

// String describes the author for status.
func (w Author) String() string {
	if w.File {
		return "the configuration file"
	}
	return w.Name()
}
