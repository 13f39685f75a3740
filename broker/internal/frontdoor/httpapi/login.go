package httpapi

import (
	"cmp"
	"net/http"
	"time"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/client"
)

const ibmLoginCookie = "LtpaToken2"

// cookieName differs between queue managers, since a browser shares cookies among a host's ports.
func (s *Server) cookieName(r *http.Request) string {
	if isIBM(r) || s.isStandby() {
		return ibmLoginCookie
	}
	return "ferry_" + s.sessions.outcomes.origin
}

func (s *Server) sessionOf(r *http.Request) string {
	for _, name := range []string{s.cookieName(r), ibmLoginCookie} {
		if cookie, err := r.Cookie(name); err == nil {
			return cookie.Value
		}
	}
	return ""
}

func (s *Server) setCookie(x *exchange, value string, lifetime time.Duration) {
	http.SetCookie(x.w, &http.Cookie{
		Name: s.cookieName(x.r), Value: value, Path: "/", MaxAge: int(lifetime.Seconds()),
		HttpOnly: true, Secure: x.r.TLS != nil, SameSite: http.SameSiteStrictMode,
	})
}

// login applies the guard itself, since IBM MQ asks for no CSRF header here. Without users it admits any name,
// so that a client that always logs in first can go on.
func (s *Server) login(x *exchange) error {
	if err := s.guard(x.r, !isIBM(x.r)); err != nil {
		return err
	}
	var given client.Credentials
	if err := x.decode(&given); err != nil {
		return err
	}
	if x.wasRelayed() || given.Username == "" && (isIBM(x.r) || given.Password == "") {
		return badRequest(`a login needs "username" and "password"`)
	}
	caller := s.callerOf(x.r)
	caller.User, caller.Secret, caller.Session = given.Username, given.Password, ""
	if given.Password == "" { // A session counts as a password's.
		caller.Certificate = nil
	}
	login, err := s.config.Auth.Login(x.ctx, caller)
	if err != nil {
		return err
	}
	s.setCookie(x, s.config.Auth.StartSession(login), auth.SessionLifetime)
	return x.replyEmpty(http.StatusNoContent)
}

func (s *Server) logout(x *exchange) error {
	s.config.Auth.EndSession(s.sessionOf(x.r))
	s.setCookie(x, "", -time.Second)
	return x.replyEmpty(http.StatusNoContent)
}

func (s *Server) whoAmI(x *exchange) error {
	role, _ := x.user.Role()
	return x.reply(http.StatusOK, client.Login{User: x.user.User(), Role: string(role), QMgr: s.config.QMgr.Name()})
}

func ibmUser(x *exchange) error {
	type user struct {
		Name  string   `json:"name"`
		Roles []string `json:"role"`
	}
	roles := []string{"MQWebUser"}
	if x.user.IsAdmin() {
		roles = []string{"MQWebAdmin", "MQWebUser"}
	} else if x.user.Surveys() {
		roles = []string{"MQWebAdminRO"}
	}
	return x.reply(http.StatusOK, map[string][]user{"user": {{cmp.Or(x.user.User(), "anonymous"), roles}}})
}
