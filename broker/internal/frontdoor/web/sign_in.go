package web

import (
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/ferrymq/ferry/broker/internal/auth"
)

// The console signs in at a provider in three steps. Its script calls BeginSignIn, and goes to the provider's page. The
// provider sends the browser back to the console's own page, which is static. Its script then calls FinishSignIn.
//
// So Ferry redirects nowhere, and both calls come from its own origin: they pass the guard, and carry a strict cookie.

// signInJSON is the body of both calls. Only the second has a state and a code.
type signInJSON struct {
	RedirectURI string `json:"redirect_uri"`
	State       string `json:"state"`
	Code        string `json:"code"`
}

func (x *Exchange) decodeSignIn() (given signInJSON, _ error) {
	if err := x.Decode(&given); err != nil {
		return given, err
	}
	page, err := url.Parse(given.RedirectURI)
	if x.WasRelayed || err != nil || page.Scheme != "https" && (page.Scheme != "http" || x.Request.TLS != nil) ||
		!strings.EqualFold(page.Host, x.Request.Host) || page.User != nil || strings.ContainsAny(given.RedirectURI, "?#") {
		return given, BadRequest(`a sign-in needs "redirect_uri", which must be the address of this queue manager's console`)
	}
	return given, nil
}

func (x *Exchange) ticketCookie() string { return x.loginCookieName() + "_sign_in" }

// ShowSignIn says whether the console should offer to sign in.
func ShowSignIn(x *Exchange) error {
	return x.ReplyOK(map[string]bool{"offered": x.router.config.Auth.OffersSignIn()})
}

// BeginSignIn answers with the provider's page, and binds the sign-in to the browser by a cookie.
func BeginSignIn(x *Exchange) error {
	given, err := x.decodeSignIn()
	if err != nil {
		return err
	}
	page, ticket, err := x.router.config.Auth.BeginSignIn(x.Context(), given.RedirectURI)
	if err != nil {
		return err
	}
	x.setCookie(x.ticketCookie(), ticket, auth.SignInLifetime)
	return x.ReplyOK(map[string]string{"url": page})
}

// FinishSignIn exchanges the provider's code for a login cookie.
func FinishSignIn(x *Exchange) error {
	given, err := x.decodeSignIn()
	if err != nil {
		return err
	}
	var ticket string
	if cookie, err := x.Request.Cookie(x.ticketCookie()); err == nil {
		ticket = cookie.Value
	}
	authority := x.router.config.Auth
	admission, err := authority.FinishSignIn(x.Context(), x.caller(), ticket, given.RedirectURI, given.State, given.Code)
	if err != nil {
		return err
	}
	x.setCookie(x.ticketCookie(), "", -time.Second)
	x.setCookie(x.loginCookieName(), authority.NewCookie(admission), auth.CookieLifetime)
	return x.ReplyEmpty(http.StatusNoContent)
}
