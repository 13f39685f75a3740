package web

import "github.com/ferrymq/ferry/broker/internal/auth"

// Access refuses a caller who has logged in, but may not use a route.
type Access func(*Exchange) error

func Admins(x *Exchange) error { return x.Principal().CheckRole(auth.Admin, x.action()) }

// Readers admits those who may see every definition and status, which includes no message.
func Readers(x *Exchange) error {
	if x.Principal().CanDisplayAll() {
		return nil
	}
	return x.Principal().CheckRole(auth.Reader, x.action())
}

// Users admits everybody who has logged in. The session or the admin service checks the rest.
func Users(*Exchange) error { return nil }

// OnQueue admits those who have one of the rights to the queue in the path. For messaging the session checks that
// too; this check comes first, so that a caller without authority learns nothing else about its request.
func OnQueue(wanted auth.Rights) Access {
	return func(x *Exchange) error { return x.Principal().Check(wanted, auth.Queue, x.Path("queue")) }
}

func (x *Exchange) action() string { return "call " + x.Request.Method + " " + x.Request.Pattern }
