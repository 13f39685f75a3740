package auth

import (
	"cmp"
	"context"
	"net"
	"net/netip"
	"time"

	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/transport/certs"
)

// AddressOf returns the IP address of "host:port".
func AddressOf(remote string) netip.Addr {
	host, _, _ := net.SplitHostPort(remote)
	address, _ := netip.ParseAddr(host)
	return address.Unmap().WithZone("")
}

// Channel returns the name of the channel whose rules govern a door.
func (a *Authority) Channel(door Door) string {
	if door == AMQP {
		return cmp.Or(a.policy.Load().AMQPChannel, "SYSTEM.DEF.AMQP")
	}
	return cmp.Or(a.policy.Load().HTTPChannel, "SYSTEM.DEF.SVRCONN")
}

// Login is an admission. It goes by the file that admitted it, so a reload at any later moment can end it.
type Login struct {
	Principal *Principal // System if nothing restricts it.
	user      *User
	term      context.Context
}

// AfterEnd calls f once a new file has ended the login. stop is that of context.AfterFunc.
func (l Login) AfterEnd(f func()) (stop func() bool) {
	return context.AfterFunc(cmp.Or(l.term, context.Background()), f)
}

// Ended reports whether a new file has ended the login.
func (l Login) Ended() bool { return l.term != nil && l.term.Err() != nil }

// Login admits an application.
//
// On loopback, neither an administrator nor, without users, anybody is held to a channel's rules, so that a
// back-stop rule cannot lock out the one who could remove it.
func (a *Authority) Login(ctx context.Context, c Caller) (l Login, err error) {
	if a == nil {
		return Login{Principal: System}, nil
	}
	file, p, bySecret := a.policy.Load(), &Principal{authority: a, From: c.Address.String(), role: Admin}, false
	if len(file.Users) > 0 {
		if l.user, bySecret, err = a.authenticate(ctx, file, c); err != nil {
			return Login{}, err
		}
		p.login, p.Name = l.user.Name, l.user.Name
	}
	l.Principal, l.term = p, file.terms[p.login].Context
	if a.qm == nil {
		return l, nil
	} else if !p.IsAdmin() || !c.Address.IsLoopback() {
		if err := a.govern(p, c, bySecret); err != nil {
			return Login{}, err
		}
	}
	if p.Name == "" {
		return Login{Principal: System, term: l.term}, nil
	}
	return l, p.Check(Connect, QMgr, "")
}

// govern applies the door's channel, which may map p to another name.
func (a *Authority) govern(p *Principal, c Caller, bySecret bool) error {
	name := a.Channel(c.Door)
	def, _ := a.qm.Definition(object.Channels, name)
	k := Knock{Channel: name, Address: c.Address, Certificate: c.Certificate, User: cmp.Or(p.login, c.User)}
	if err := a.CheckPartner(def, k); err != nil {
		return err
	}
	rule, err := a.ruleFor(k)
	if err != nil {
		return err
	}
	info := a.authInfo()
	for _, demand := range []string{rule.CheckClient, object.CheckClient.Of(info)} {
		if !bySecret && (demand == "REQUIRED" || demand == "REQDADM" && p.IsAdmin()) {
			return a.refuseKnock(k, "CHCKCLNT("+demand+")", "log in with the password or token of a user in the configuration file")
		}
	}
	mapped := rule.MCAUser
	if p.login == "" || info.Type() != "" && !object.AdoptContext.Of(info) {
		mapped = cmp.Or(mapped, object.MCAUser.Of(def))
	}
	p.Name = cmp.Or(mapped, p.Name)
	if p.login == "" && p.Name != "" && p.Name != privileged {
		p.role = ""
	}
	return a.checkUser(k, p.Name, p.IsAdmin())
}

// authInfo returns what CONNAUTH names. One that is missing, or of a type that Ferry lacks, demands passwords.
func (a *Authority) authInfo() object.Definition {
	name := object.ConnectionAuth.Of(a.qm.QMgrDefinition())
	def, _ := a.qm.Definition(object.AuthInfos, name)
	if name != "" && object.AuthType.Of(def) != "IDPWOS" {
		return object.CheckClient.With(object.New(object.AuthInfo, name), "REQUIRED")
	}
	return def
}

func (a *Authority) failureDelay() time.Duration {
	const least = 250 * time.Millisecond // It hides how the secret was checked.
	if a.qm == nil {
		return least
	}
	return max(time.Duration(object.FailureDelay.Of(a.authInfo()))*time.Second, least)
}

// Relayed admits the user for whom another queue manager relays administration. Only TLS can say who that is.
func (a *Authority) Relayed(partner *certs.Identity, user string, isQuestion bool) (Login, error) {
	if a == nil {
		return Login{Principal: System}, nil
	}
	file := a.policy.Load()
	switch {
	case len(file.Users) == 0:
		return Login{Principal: System, term: file.terms[""].Context}, nil
	case partner == nil:
		return Login{}, reason.Errorf(reason.NotAuthorized, "%s has users and no tls block, so it cannot trust what is relayed: give the members tls blocks, or use its own HTTP address", a.qm.Name())
	case isQuestion:
		return Login{Principal: a.Partner(partner.Name)}, nil
	case file.byName[user] == nil:
		a.warn("not authorized", partner.Name+user, "user", user, "from", "queue manager "+partner.Name, "cure", "add a user block to the configuration file")
		return Login{}, reason.Errorf(reason.NotAuthorized, "%s has no user %s: add one to its configuration file", a.qm.Name(), object.Quote(user))
	}
	p := a.Acting(user, "queue manager "+partner.Name)
	return Login{Principal: p, term: file.terms[user].Context}, p.Check(Connect, QMgr, "")
}

// AdmitChannel admits another queue manager to a channel, and returns the user that the channel puts as.
func (a *Authority) AdmitChannel(def object.Definition, k Knock) (*Principal, error) {
	if err := a.CheckPartner(def, k); err != nil {
		return nil, err
	} else if a == nil {
		return System, nil
	}
	rule, err := a.ruleFor(k)
	if err != nil {
		return nil, err
	}
	return a.Acting(cmp.Or(rule.MCAUser, object.MCAUser.Of(def)), "channel "+def.Name()), nil
}

// CheckPartner holds either end of a connection to a channel's SSLCIPH, SSLCAUTH and SSLPEER.
func (a *Authority) CheckPartner(def object.Definition, k Knock) error {
	cipher, peer := object.TLSCipher.Of(def), object.TLSPeer.Of(def)
	switch {
	case a == nil || cipher+peer == "":
	case a.certs == nil:
		return a.refuseKnock(k, "SSLCIPH or SSLPEER", "give "+a.qm.Name()+" a tls block")
	case k.Certificate == nil && (peer != "" || object.TLSClientAuth.Of(def) == "REQUIRED"):
		return a.refuseKnock(k, "SSLCAUTH(REQUIRED) or SSLPEER", "connect with a client certificate")
	case peer != "" && !object.MatchesDN(peer, k.Certificate.Subject):
		return a.refuseKnock(k, "SSLPEER("+mqsc.Quoted(peer)+")", "alter that to match "+object.Quote(k.Certificate.Subject.String()))
	}
	return nil
}

func (a *Authority) refuseKnock(k Knock, rule, cure string) error {
	who := cmp.Or(k.QMgr, k.User)
	a.warn("connection blocked", k.Channel+who+k.Address.String()+rule, "channel", k.Channel, "caller", who, "from", k.Address.String(), "rule", rule, "cure", cure)
	return reason.Errorf(reason.NotAuthorized, "on %s, channel %s is blocked for %s at %s, by %s; to allow it, %s",
		a.qm.Name(), k.Channel, object.Quote(who), k.Address, rule, cure)
}

// guard refuses a definition that promises more than the node's certificates can keep.
func (a *Authority) guard(before, after object.Definition) error {
	asks := func(def object.Definition) string { return object.TLSCipher.Of(def) + object.TLSPeer.Of(def) }
	repository := func(def object.Definition) string { return object.Repos.Of(def) + object.ReposNamelist.Of(def) }
	switch {
	case a.certs == nil && asks(after) != "" && asks(after) != asks(before) && after.Type() != object.ClientChannel:
		return reason.Errorf(reason.NotSupported, "SSLCIPH and SSLPEER are refused while TLS is off, since messages would travel in the clear: give the configuration file a tls block")
	case a.certs != nil && !a.certs.Own().Full && repository(after) != "" && repository(after) != repository(before):
		return reason.Errorf(reason.NotAuthorized, "the certificate of %[1]s does not let it be a full repository: make another with `ferry tls node %[1]s --full`", a.qm.Name())
	}
	return nil
}
