package auth

import (
	"cmp"
	"context"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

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
	account   *account   // It may be nil.
	validity  context.Context
	// caller, without its secrets, and bySecret are kept for Recheck. The caller is zero for a relayed request.
	caller   Caller
	bySecret bool
}

// AfterEnd calls f, perhaps twice, once a reload or its end time has ended the login. stop is that of context.AfterFunc.
func (a Admission) AfterEnd(f func()) (stop func() bool) {
	stopWatching := context.AfterFunc(cmp.Or(a.validity, context.Background()), f)
	if a.account == nil || a.account.provider == nil {
		return stopWatching
	}
	identity := a.account.identity
	var timer *time.Timer
	if !identity.Ends.IsZero() {
		timer = time.AfterFunc(time.Until(identity.Ends), f)
	}
	open := cmp.Or(identity.Open, new(atomic.Int64))
	open.Add(1)
	closed := sync.OnceFunc(func() { open.Add(-1) })
	return func() bool {
		closed()
		stopped := timer == nil || timer.Stop()
		return stopWatching() && stopped
	}
}

func (a Admission) Ended() bool {
	return a.validity != nil && a.validity.Err() != nil || a.account != nil && a.account.expired()
}

// Admit checks an application's credentials, the rules of its door's channel, and its right to connect.
//
// A channel's rules do not apply to an administrator on loopback, so that a back-stop rule cannot lock out the user
// who could remove it. If there are no users, every caller on loopback is an administrator.
func (a *Authority) Admit(ctx context.Context, c Caller) (Admission, error) {
	if c.Door.Channel == "" {
		return Admission{}, reason.Errorf(reason.NotAuthorized, "the door %q names no channel to govern its callers: set Channel in its auth.Door", c.Door.Name)
	}
	if c.InProcess {
		return a.admitEmbedder(), nil
	}
	file := a.policy.Load()
	if !file.HasUsers() {
		if err := a.admitOSUser(c.Door, c.Peer); err != nil {
			return Admission{}, err
		}
		return a.admit(&account{validity: file.validities[""].Context}, c, false)
	}
	ac, bySecret, err := a.authenticate(ctx, file, c)
	if err != nil {
		return Admission{}, err
	}
	return a.admit(ac, c, bySecret)
}

// admissionOf checks neither a channel's rules nor the right to connect.
func (a *Authority) admissionOf(ac *account, from string) Admission {
	p := &Principal{authority: a, Name: ac.name, From: from, login: ac.name, role: Admin}
	if ac.provider != nil {
		p.provided = ac
	}
	return Admission{Principal: p, account: ac, validity: ac.validity}
}

// admit is Admit for a caller whose account is known. On a node without users the account has no name.
func (a *Authority) admit(ac *account, c Caller, bySecret bool) (Admission, error) {
	admission := a.admissionOf(ac, c.Address.String())
	c.Secret, c.Cookie = "", ""
	admission.caller, admission.bySecret = c, bySecret
	p := admission.Principal
	if a.qm == nil { // A standby has no records.
		return admission, nil
	} else if !p.IsAdmin() || !c.Address.IsLoopback() {
		if err := a.applyChannelRules(p, c, bySecret); err != nil {
			return Admission{}, err
		}
	}
	if p.Name == "" {
		admission.Principal = System
		return admission, nil
	}
	return admission, p.Check(Connect, QMgr, "")
}

// Recheck repeats what follows authentication: the channel's rules and the right to connect. It does no I/O, and does
// not ask whether a token has expired.
func (a *Authority) Recheck(was Admission) error {
	if was.caller.Door.Channel == "" {
		return nil
	}
	now, err := a.admit(was.account, was.caller, was.bySecret)
	if err == nil && now.Principal.Name != was.Principal.Name {
		return reason.Errorf(reason.NotAuthorized, "the channel's rules map the connection to another user than when it was made: connect again")
	}
	return err
}
