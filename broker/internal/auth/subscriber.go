package auth

import (
	"strings"

	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// Subscriber is the stored form of a principal, for a subscription that goes on working when its user has gone away.
type Subscriber struct {
	Name     string   `json:"name"`
	Login    string   `json:"login,omitempty"`
	Provider string   `json:"provider,omitempty"`
	Groups   []string `json:"groups,omitempty"` // Those that the provider named at the login.
}

// Subscriber returns p's stored form, or nil for nobody.
func (p *Principal) Subscriber() *Subscriber {
	if p == nil {
		return nil
	}
	provider, identity := p.Provided()
	return &Subscriber{Name: p.Name, Login: p.login, Provider: provider, Groups: identity.Groups}
}

// PrincipalOf returns a subscriber as the current configuration file knows it. It fails for a user who has been removed.
func (a *Authority) PrincipalOf(s Subscriber, from string) (*Principal, error) {
	file := a.policy.Load()
	p := &Principal{authority: a, Name: s.Name, From: from, login: s.Login}
	switch {
	case s.Login == "":
	case !file.HasUsers():
		return System, nil
	case s.Provider != "":
		var err error
		p.provided, err = a.vouchedAccount(file, s.Provider, Identity{Name: strings.TrimPrefix(s.Login, s.Provider+":"), Groups: s.Groups})
		return p, err
	case file.byName[s.Login] == nil:
		return nil, reason.Errorf(reason.NotAuthorized, "the configuration file has no user %s: add the user again", object.Quote(s.Login))
	}
	return p, nil
}
