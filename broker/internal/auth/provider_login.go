package auth

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// Limits on providers. docs/reference/limits.md states them.
const (
	DefaultProviderTimeout = 3 * time.Second
	maxProviderCalls       = 32
	// A secret that a provider has accepted is not shown to it again for this long, since an HTTP client sends it with every request.
	recentLoginLifetime = time.Minute
	maxRecentLogins     = 10_000
)

type recentLogin struct {
	account *account
	at      time.Time
}

// deniedLogin is a LoginError's cause, which only the log may show.
type deniedLogin struct {
	error
	provider, cause string
}

func (d deniedLogin) Unwrap() error { return d.error }

// UnavailableError says that a provider could not check a login. It is no LoginError, since the secret may be right.
type UnavailableError struct{ error }

func (e UnavailableError) Unwrap() error { return e.error }

// isJWT reports whether a secret has the form of a signed JSON Web Token: three parts, of which the first is a JSON object.
func isJWT(secret string) bool {
	encoded, rest, _ := strings.Cut(secret, ".")
	header, err := base64.RawURLEncoding.DecodeString(encoded)
	return err == nil && strings.Count(rest, ".") == 1 && json.Unmarshal(header, new(struct{})) == nil
}

// providerFor returns the provider that checks a caller's secret, or nil if the file does. No token, and no password
// given for a user of the file, goes to a provider of passwords.
func (p *policy) providerFor(c Caller) *provider {
	if len(p.providers) == 0 {
		return nil
	}
	isToken := isJWT(c.Secret)
	isMeant := func(u User) bool { return strings.EqualFold(u.Name, strings.TrimSpace(c.User)) }
	if !isToken && (c.User == "" || slices.ContainsFunc(p.Users, isMeant) || strings.HasPrefix(c.Secret, tokenPrefix)) {
		return nil
	}
	for _, block := range p.Providers {
		if block.Tokens == isToken {
			return p.providers[block.Name]
		}
	}
	return nil
}

// askProvider logs a caller in by a provider. A signed token cannot be guessed, so a good one is never throttled.
func (a *Authority) askProvider(ctx context.Context, p *provider, c Caller) (*account, error) {
	throttle := a.passwords.throttle
	if p.Tokens {
		c.User = ""
	} else if err := throttle.decide(c, nil); err != nil {
		return nil, err
	}
	key := string(a.passwords.digest(c.User)) + string(a.passwords.digest(c.Secret))
	if r, found := p.recent.Get(key); found && time.Since(r.at) < recentLoginLifetime && r.account.validity.Err() == nil && !r.account.expired() {
		return r.account, nil
	}
	// Callers with the same secret share a call, which the first must not cancel by leaving.
	shared := p.sharing.DoChan(key, func() (any, error) {
		ac, err := a.callProvider(context.WithoutCancel(ctx), p, !p.Tokens, func(ctx, validity context.Context) (Identity, error) {
			return p.Provider.LogIn(ctx, Credentials{c.User, c.Secret, a.namedAuthInfo(), c.Address, validity, a.logger})
		})
		if err == nil {
			p.recent.Add(key, recentLogin{ac, time.Now()})
		}
		if _, failed := errors.AsType[LoginError](err); failed {
			return ac, throttle.decide(c, err)
		}
		return ac, err
	})
	select {
	case result := <-shared:
		if _, failed := errors.AsType[LoginError](result.Err); !failed && !p.Tokens {
			result.Err = cmp.Or(throttle.decide(c, nil), result.Err)
		}
		ac, _ := result.Val.(*account)
		return ac, result.Err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// namedAuthInfo returns the object that CONNAUTH names, or zero.
func (a *Authority) namedAuthInfo() (def object.Definition) {
	if a.qm != nil {
		def, _ = a.qm.Catalog.Definition(object.AuthInfos, object.ConnectionAuth.Of(a.qm.Catalog.QMgrDefinition()))
	}
	return def
}

// callProvider runs ask within the provider's time limit and, if bounded is set, within its limit on calls in flight.
func (a *Authority) callProvider(ctx context.Context, p *provider, bounded bool, ask func(ctx, validity context.Context) (Identity, error)) (*account, error) {
	validity := p.validity.Load().Context
	ctx, cancel := context.WithTimeout(ctx, p.timeout())
	defer cancel()
	if bounded {
		select {
		case p.calls <- struct{}{}:
			defer func() { <-p.calls }()
		case <-ctx.Done():
			return nil, a.providerFailed(p, fmt.Errorf("%d earlier logins are waiting for it", maxProviderCalls))
		}
	}
	identity, err := ask(ctx, validity)
	if denial, denied := errors.AsType[Denial](err); denied {
		told := errLogin.error
		if p.Tokens {
			told = reason.Errorf(reason.NotAuthorized, "%v", denial)
		} else {
			p.outage.Store(nil)
		}
		return nil, LoginError{error: deniedLogin{told, p.Name, string(denial)}}
	} else if err != nil && ctx.Err() != nil {
		return nil, a.providerFailed(p, fmt.Errorf("it did not answer within %s: %w", p.timeout(), err))
	} else if err != nil {
		return nil, a.providerFailed(p, err)
	}
	p.outage.Store(nil)
	return a.providedAccount(p, cmp.Or(identity.Validity, validity), identity)
}

// providerFailed records an outage. The caller has not logged in, and so is not told the cause.
func (a *Authority) providerFailed(p *provider, cause error) error {
	p.outage.Store(&outage{time.Now(), cause})
	a.logRefusal("a login provider is unavailable", p.Name, "provider", p.Name, "address", p.Address, "error", cause)
	return UnavailableError{reason.Errorf(reason.HostNotAvailable,
		"the %s login provider is unavailable, so the login could not be checked: try again later, or log in as a user of the configuration file; the queue manager's log has the cause", p.Name)}
}

// Provided returns the provider that p has logged in by, and what it said of p. The provider is blank for any other principal.
func (p *Principal) Provided() (provider string, identity Identity) {
	if p == nil || p.provided == nil {
		return "", Identity{}
	}
	return p.provided.provider.Name, p.provided.identity
}

// vouchedAccount is the account of a provider's user for whom a trusted queue manager vouches. This node's block gives the role.
func (a *Authority) vouchedAccount(file *policy, provider string, identity Identity) (*account, error) {
	p := file.providers[provider]
	if p == nil {
		return nil, reason.Errorf(reason.NotAuthorized, "the configuration file of %s has no %s block: add one, or log in as one of its users", a.qm.Name(), object.Quote(provider))
	}
	return a.providedAccount(p, p.validity.Load().Context, identity)
}

// providedAccount gives a provider's user its name and role.
func (a *Authority) providedAccount(p *provider, validity context.Context, identity Identity) (*account, error) {
	name := p.Name + ":" + identity.Name
	if identity.Name == "" || len(name) > MaxNameLength || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) || strings.TrimSpace(name) != name {
		return nil, reason.Errorf(reason.NotAuthorized, "the login provider calls the user %s, but a name must have 1 to %d bytes, with no control character, and no blank at its end",
			object.Quote(identity.Name), MaxNameLength-len(p.Name)-1)
	}
	role, found := p.Roles.roleOf(identity.Groups)
	if !found {
		cure := "list one of the user's groups in the admin_groups, application_groups, reader_groups or no_role_groups of the " + p.Name + " block"
		a.logRefusal("not authorized", name, "user", name, "groups", fmt.Sprintf("%.80q", identity.Groups[:min(len(identity.Groups), 50)]), "cure", cure)
		return nil, reason.Errorf(reason.NotAuthorized, "user %s is in no group that may use this queue manager; to allow it, %s", object.Quote(name), cure)
	}
	return &account{name: name, validity: validity, provider: p, identity: identity, role: role}, nil
}
