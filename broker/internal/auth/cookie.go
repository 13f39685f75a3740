package auth

import (
	"context"
	"crypto/rand"
	"strings"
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
}

// NewCookie returns the secret for a login cookie. The cookie ends with its login, and when its user's password or tokens change.
func (a *Authority) NewCookie(admission Admission) string {
	id := rand.Text()
	if ac := admission.account; ac != nil && ac.name != "" {
		a.cookies.Add(id, loginCookie{account: ac, ends: time.Now().Add(CookieLifetime)})
	}
	return id
}

func (a *Authority) RevokeCookie(id string) { a.cookies.Remove(id) }

func (a *Authority) checkCookie(_ context.Context, file *policy, id string) (*account, error) {
	cookie, found := a.cookies.Get(id)
	if !found || !time.Now().Before(cookie.ends) || cookie.account.validity.Err() != nil {
		return nil, ErrEnded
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
