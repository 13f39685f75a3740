package auth

import (
	"cmp"
	"context"
	"net"
	"net/netip"

	"github.com/ferrymq/ferry/internal/mq/reason"
)

// AddressOf returns the IP address of "host:port".
func AddressOf(remote string) netip.Addr {
	host, _, _ := net.SplitHostPort(remote)
	address, _ := netip.ParseAddr(host)
	return address.Unmap().WithZone("")
}

// Admission is an admitted application. It refers to the policy that admitted it, so any later reload can end it.
type Admission struct {
	Principal *Principal // System if nothing restricts it.
	user      *User
	validity  context.Context
}

// AfterEnd calls f once a reload has ended the login. stop is that of context.AfterFunc.
func (a Admission) AfterEnd(f func()) (stop func() bool) {
	return context.AfterFunc(cmp.Or(a.validity, context.Background()), f)
}

func (a Admission) Ended() bool {
	return a.validity != nil && a.validity.Err() != nil
}

// Admit checks an application's credentials, the rules of its door's channel, and its right to connect.
//
// A channel's rules do not apply to an administrator on loopback, so that a back-stop rule cannot lock out the user
// who could remove it. If there are no users, every caller on loopback is an administrator.
func (a *Authority) Admit(ctx context.Context, c Caller) (admission Admission, err error) {
	if c.Door.Channel == "" {
		return Admission{}, reason.Errorf(reason.NotAuthorized, "the door %q names no channel to govern its callers: set Channel in its auth.Door", c.Door.Name)
	}
	file, bySecret := a.policy.Load(), false
	p := &Principal{authority: a, From: c.Address.String(), role: Admin}
	if len(file.Users) > 0 {
		if admission.user, bySecret, err = a.authenticate(ctx, file, c); err != nil {
			return Admission{}, err
		}
		p.login, p.Name = admission.user.Name, admission.user.Name
	}
	admission.Principal, admission.validity = p, file.validities[p.login].Context
	if a.qm == nil { // A standby has no records.
		return admission, nil
	} else if !p.IsAdmin() || !c.Address.IsLoopback() {
		if err := a.applyChannelRules(p, c, bySecret); err != nil {
			return Admission{}, err
		}
	}
	if p.Name == "" {
		return Admission{Principal: System, validity: admission.validity}, nil
	}
	return admission, p.Check(Connect, QMgr, "")
}
