package auth

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"sync"
	"time"
)

// CookieLifetime is the longest that a login cookie lasts. docs/reference/limits.md states these limits.
const (
	CookieLifetime = 8 * time.Hour
	maxCookies     = 10_000
)

type loginCookie struct {
	account *account
	ends    time.Time
	renewal *renewal // Nil unless the account's provider can renew it.
}

// renewal keeps a cookie's account current. A provider may honour each Renew only once, so requests take turns.
type renewal struct {
	mu      sync.Mutex
	account *account
	due     time.Time
}

// replace makes the next renewal due shortly before the account ends, so that no request is cut short.
func (r *renewal) replace(ac *account) {
	const ahead = 30 * time.Second
	ends := ac.identity.Ends
	r.account, r.due = ac, ends.Add(-min(ahead, time.Until(ends)/2))
}

// renew returns the current account. While the provider is unavailable, the last one holds until its end. The cookie
// is then refused like any that has ended, so that the console offers its login page to the file's users.
func (a *Authority) renew(ctx context.Context, r *renewal) (*account, error) {
	const pauseAfterFailure = 5 * time.Second
	r.mu.Lock()
	defer r.mu.Unlock()
	if last := r.account; last != nil && last.identity.Renew != nil && !time.Now().Before(r.due) {
		next, err := a.callProvider(context.WithoutCancel(ctx), last.provider, true, func(ctx, _ context.Context) (Identity, error) { return last.identity.Renew(ctx) })
		if _, unavailable := errors.AsType[UnavailableError](err); unavailable {
			r.due = time.Now().Add(pauseAfterFailure)
		} else if err != nil {
			r.account = nil
		} else {
			r.replace(next)
		}
	}
	if r.account == nil || r.account.expired() {
		return nil, ErrEnded
	}
	return r.account, nil
}

// NewCookie returns the secret for a login cookie. The cookie ends with its login, and when its user's password or tokens change.
func (a *Authority) NewCookie(admission Admission) string {
	id := rand.Text()
	if ac := admission.account; ac != nil && ac.name != "" {
		cookie := loginCookie{account: ac, ends: time.Now().Add(CookieLifetime)}
		if ac.identity.Renew != nil {
			cookie.renewal = new(renewal)
			cookie.renewal.replace(ac)
		}
		a.cookies.Add(id, cookie)
	}
	return id
}

func (a *Authority) RevokeCookie(id string) { a.cookies.Remove(id) }

func (a *Authority) checkCookie(ctx context.Context, file *policy, id string) (*account, error) {
	cookie, found := a.cookies.Get(id)
	if !found || !time.Now().Before(cookie.ends) || cookie.account.validity.Err() != nil {
		return nil, ErrEnded
	}
	if cookie.renewal != nil {
		return a.renew(ctx, cookie.renewal)
	}
	ac := cookie.account
	if ac.user != nil {
		if u := file.byName[ac.name]; u == nil || u.secrets() != ac.user.secrets() {
			return nil, ErrEnded
		}
	}
	if ac.expired() {
		return nil, ErrEnded
	}
	return ac, nil
}

func (u *User) secrets() string { return u.Password + strings.Join(u.Tokens, "") }
