package web

import (
	"net/http"
	"strings"
	"time"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/transport/certs"
)

var door = auth.Door{Name: "HTTP", Channel: "SYSTEM.DEF.SVRCONN", ConfiguredChannel: func(p auth.Policy) string { return p.HTTPChannel }}

func (rt *Router) authenticate(x *Exchange, route Route) error {
	if x.WasRelayed {
		return rt.config.AdmitRelayed(x, route)
	}
	return x.Authenticate(rt.config.Auth, x.caller())
}

// caller reads the request's credentials.
func (x *Exchange) caller() auth.Caller {
	r := x.Request
	c := auth.Caller{Door: door, Address: auth.AddressOf(r.RemoteAddr), Certificate: certs.Peer(r.TLS), Cookie: x.loginCookie(), Peer: peerOf(r), InProcess: IsInProcess(r)}
	if r.TLS != nil {
		c.TLSVersion, c.CipherSuite = r.TLS.Version, r.TLS.CipherSuite
	}
	c.User, c.Secret, _ = r.BasicAuth()
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		c.Secret = strings.TrimSpace(token)
	}
	return c
}

// challenge tells a caller how to log in. A page's own script is not offered Basic, which would open the browser's dialog.
func challenge(r *http.Request) string {
	if mode := r.Header.Get("Sec-Fetch-Mode"); mode != "" && mode != "navigate" {
		return `Bearer realm="Ferry"`
	}
	return `Basic realm="Ferry"`
}

func (x *Exchange) loginCookie() string {
	for _, name := range x.router.dialectOf(x.Request).Cookies {
		if cookie, err := x.Request.Cookie(name); err == nil {
			return cookie.Value
		}
	}
	return ""
}

func (x *Exchange) loginCookieName() string { return x.router.dialectOf(x.Request).Cookies[0] }

func (x *Exchange) setCookie(name, value string, lifetime time.Duration) {
	http.SetCookie(x.Writer, &http.Cookie{
		Name: name, Value: value, Path: "/", MaxAge: int(lifetime.Seconds()),
		HttpOnly: true, Secure: x.Request.TLS != nil, SameSite: http.SameSiteStrictMode,
	})
}

// LogIn returns the handler that exchanges credentials for a cookie. If tokenAlone is set, a token needs no user name.
// Without users it admits any name, so that a client that always logs in first can go on.
func LogIn(tokenAlone bool) Handler {
	return func(x *Exchange) error {
		var given client.Credentials
		if err := x.Decode(&given); err != nil {
			return err
		}
		if x.WasRelayed || given.Username == "" && (!tokenAlone || given.Password == "") {
			return BadRequest(`a login needs "username" and "password"`)
		}
		authority, caller := x.router.config.Auth, x.caller()
		caller.User, caller.Secret, caller.Cookie = given.Username, given.Password, ""
		if given.Password == "" { // A cookie counts as a password, so a certificate alone must not earn one.
			caller.Certificate = nil
		}
		admission, err := authority.Admit(x.Context(), caller)
		if err != nil {
			return err
		}
		x.setCookie(x.loginCookieName(), authority.NewCookie(admission), auth.CookieLifetime)
		return x.ReplyEmpty(http.StatusNoContent)
	}
}

// LogOut ends the login of the request's cookie.
func LogOut(x *Exchange) error {
	x.router.config.Auth.RevokeCookie(x.loginCookie())
	x.setCookie(x.loginCookieName(), "", -time.Second)
	return x.ReplyEmpty(http.StatusNoContent)
}
