package auth

import (
	"context"
	"errors"
	"net/netip"
	"time"

	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/transport/certs"
	"github.com/ferrymq/ferry/internal/transport/osuser"
	"github.com/ferrymq/ferry/internal/wake"
)

type Caller struct {
	Door        Door
	Address     netip.Addr
	Certificate *certs.Identity
	TLSVersion  uint16       // Zero without TLS.
	CipherSuite uint16       // Zero without TLS.
	Peer        *osuser.Peer // The other end of its connection, which a node without users checks.
	// User and Secret are what it has sent. The secret is a password or a token; a token needs no user.
	User, Secret string
	Cookie       string // The secret of a login cookie, from NewCookie.
	InProcess    bool   // It is the program that embeds the queue manager.
}

// Door describes a front door: a protocol by which applications connect. Each door declares its own.
type Door struct {
	Name string // In the log.
	// Channel names the channel whose CHLAUTH rules, MCAUSER and SSLPEER govern the door's callers. If it is blank, they
	// are all refused.
	Channel string
	// ConfiguredChannel, if set, reads the setting by which the configuration file may name another channel.
	ConfiguredChannel func(Policy) string
}

// LoginError says that a caller has not proved to be a user. Its reason is NotAuthorized.
type LoginError struct {
	error
	// Throttled says that the secret was not even looked at.
	Throttled bool
}

func (e LoginError) Unwrap() error { return e.error }

var (
	errNoLogin = LoginError{error: reason.Errorf(reason.NotAuthorized, "log in, with a password, a token or a client certificate")}
	errLogin   = LoginError{error: reason.Errorf(reason.NotAuthorized, "the user, password or token is wrong")}
	// ErrEnded refuses a cookie, or a call that is under way, whose login is no longer valid.
	ErrEnded     = LoginError{error: reason.Errorf(reason.NotAuthorized, "the session has ended: log in again")}
	errThrottled = LoginError{reason.Errorf(reason.NotAuthorized, "too many logins have failed from this address: wait a few seconds"), true}
)

// account is who a caller has proved to be: a user of the file, or a provider's user. It is never changed.
type account struct {
	name     string
	validity context.Context // It ends when a reload ends the login.

	user *User // Nil for a provider's user, who has the fields below.

	provider *provider
	identity Identity
	role     Role
}

func (p *policy) accountOf(u *User) *account {
	return &account{name: u.Name, validity: p.validities[u.Name].Context, user: u}
}

func (ac *account) expired() bool {
	return !ac.identity.Ends.IsZero() && !time.Now().Before(ac.identity.Ends)
}

// authenticate returns the caller's account, and whether the caller sent a password or token.
func (a *Authority) authenticate(ctx context.Context, file *policy, c Caller) (_ *account, bySecret bool, err error) {
	switch {
	case c.Secret != "":
		ac, err := a.checkSecret(ctx, file, c)
		return ac, err == nil, err
	case c.Cookie != "":
		ac, ended := a.checkCookie(ctx, file, c.Cookie)
		if ended == nil {
			return ac, true, nil
		}
		err = ended
	default:
		err = errNoLogin
	}
	if id := c.Certificate; id != nil && !id.QMgr && (c.User == "" || c.User == id.Name) {
		if err := a.certs.CheckLogin(id); err != nil {
			a.logRefusal("a login has failed", id.Name, "certificate", id.Subject.String(), "from", c.Address.String(), "door", c.Door.Name, "error", err)
			return nil, false, LoginError{error: reason.Errorf(reason.NotAuthorized, "%v", err)}
		}
		if u := file.byName[id.Name]; u != nil {
			return file.accountOf(u), false, nil
		}
		a.logRefusal("a login has failed", id.Name, "certificate", id.Subject.String(), "from", c.Address.String(), "door", c.Door.Name)
		return nil, false, LoginError{error: reason.Errorf(reason.NotAuthorized, "the certificate is for %s, who has no user block in the configuration file", object.Quote(id.Name))}
	}
	return nil, false, err
}

// checkSecret checks a password or token. The file's own users never depend on a provider.
func (a *Authority) checkSecret(ctx context.Context, file *policy, c Caller) (ac *account, err error) {
	if u := file.byToken[HashToken(c.Secret)]; u != nil && (c.User == "" || c.User == u.Name) {
		return file.accountOf(u), nil
	}
	began, u := time.Now(), file.byName[c.User]
	if p := file.providerFor(c); p != nil {
		ac, err = a.askProvider(ctx, p, c)
		if _, failed := errors.AsType[LoginError](err); !failed {
			return ac, err
		}
	} else if err = a.passwords.verify(ctx, c, u); err == nil {
		return file.accountOf(u), nil
	}
	who := "(unknown)" // The name is not logged, since people type passwords in its place.
	if u != nil {
		who = u.Name
	}
	key, details := c.Address.String()+who, []any{"user", who, "from", c.Address.String(), "door", c.Door.Name}
	if denial, denied := errors.AsType[deniedLogin](err); denied {
		details = append(details, "provider", denial.provider, "cause", denial.cause)
		if !isJWT(c.Secret) { // Only the log has the cause, so one user's must not hide another's.
			key += denial.cause
		}
	}
	a.logRefusal("a login has failed", key, details...)
	if !errors.Is(err, errThrottled) {
		wake.Sleep(ctx, time.Until(began.Add(a.failureDelay())))
	}
	return nil, err
}
