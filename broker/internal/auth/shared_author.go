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

// AdmitAuthor returns the context in which this member follows a shared definition that the full repository named by has
// authorised. It refuses an author whose commands that full repository could not have relayed to here as an administrator's.
// Whoever writes a full repository's file can relay as any user. secured says that this node has TLS.
func (a *Authority) AdmitAuthor(ctx context.Context, author Author, by string, secured bool) (context.Context, error) {
	file, self := a.policy.Load(), a.qm.Name()
	origin := "a shared definition from queue manager " + by
	admitted := WithOrigin(With(ctx, &Principal{authority: a, Name: author.Name(), From: origin, role: Admin}), origin)
	switch {
	case !file.HasUsers():
		return admitted, nil
	case !secured:
		return nil, fmt.Errorf("%s has users and no tls block, so it cannot trust what %s says of the author: give the members tls blocks", self, by)
	case author.File:
		return admitted, nil
	case author.User == "":
		return nil, fmt.Errorf("%s has users, and nobody had logged in at %s: give that users too, and repeat the change", self, by)
	}
	var role Role
	if provider := file.providers[author.Provider]; provider != nil {
		role, _ = provider.Roles.roleOf(author.Groups)
	} else if u := file.byName[author.User]; u != nil && author.Provider == "" {
		role = u.Role
	}
	if role != Admin {
		return nil, fmt.Errorf("its author, %s, is no administrator of %s: make the user one in the configuration file, or have an administrator repeat the change",
			object.Quote(author.Name()), self)
	}
	if by == self {
		return admitted, nil
	}
	if err := a.checkRelayedUser(Relay{Name: by}, author.Name()); err != nil {
		return nil, err
	}
	return admitted, nil
}

// String describes the author for status.
func (w Author) String() string {
	if w.File {
		return "the configuration file"
	}
	return w.Name()
}
