package auth

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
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

// applyChannelRules applies the rules of the door's channel, which may map p to another user.
func (a *Authority) applyChannelRules(p *Principal, c Caller, bySecret bool) error {
	name := c.Door.Channel
	if c.Door.ConfiguredChannel != nil {
		name = cmp.Or(c.Door.ConfiguredChannel(a.policy.Load().Policy), name)
	}
	def, _ := a.qm.Catalog.Definition(object.Channels, name)
	attempt := Attempt{Channel: name, Address: c.Address, Certificate: c.Certificate, User: cmp.Or(p.login, c.User)}
	rule, err := a.checkConnection(def, attempt)
	if err != nil {
		return err
	}
	info := a.authInfo()
	for _, demand := range []string{rule.CheckClient, object.CheckClient.Of(info)} {
		if !bySecret && (demand == "REQUIRED" || demand == "REQDADM" && p.IsAdmin()) {
			return a.refuseConnection(attempt, "CHCKCLNT("+demand+")", "log in with the password or token of a user in the configuration file")
		}
	}
	mapped := rule.MCAUser
	if p.login == "" || info.Type() != "" && !object.AdoptContext.Of(info) {
		mapped = cmp.Or(mapped, object.MCAUser.Of(def))
	}
	p.Name = cmp.Or(mapped, p.Name)
	if p.login == "" && p.Name != "" && p.Name != mqmUser {
		p.role = ""
	}
	return a.checkBlockedUser(attempt, p.Name, p.IsAdmin())
}

// authInfo returns the object that CONNAUTH names. If it is missing, or of a type that Ferry lacks, passwords are required.
func (a *Authority) authInfo() object.Definition {
	name := object.ConnectionAuth.Of(a.qm.Catalog.QMgrDefinition())
	def, _ := a.qm.Catalog.Definition(object.AuthInfos, name)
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

// AdmitRelayed admits a request that another queue manager relays for a user, which is trusted only over TLS. A question
// is the partner's own, and gets a reader's rights.
func (a *Authority) AdmitRelayed(partner *certs.Identity, user string, isQuestion bool) (Admission, error) {
	file := a.policy.Load()
	switch {
	case len(file.Users) == 0:
		return Admission{Principal: System, validity: file.validities[""].Context}, nil
	case partner == nil:
		return Admission{}, reason.Errorf(reason.NotAuthorized, "%s has users and no tls block, so it cannot trust what is relayed: give the members tls blocks, or use its own HTTP address", a.qm.Name())
	case isQuestion:
		return Admission{Principal: &Principal{authority: a, Name: partner.Name, From: "queue manager " + partner.Name, role: Reader}}, nil
	case file.byName[user] == nil:
		a.logRefusal("not authorized", partner.Name+user, "user", user, "from", "queue manager "+partner.Name, "cure", "add a user block to the configuration file")
		return Admission{}, reason.Errorf(reason.NotAuthorized, "%s has no user %s: add one to its configuration file", a.qm.Name(), object.Quote(user))
	}
	p := a.PrincipalFor(user, "queue manager "+partner.Name)
	return Admission{Principal: p, validity: file.validities[user].Context}, p.Check(Connect, QMgr, "")
}

// AdmitChannel admits another queue manager to a channel, and returns the user that the channel puts as.
func (a *Authority) AdmitChannel(def object.Definition, attempt Attempt) (*Principal, error) {
	rule, err := a.checkConnection(def, attempt)
	if err != nil {
		return nil, err
	}
	return a.PrincipalFor(cmp.Or(rule.MCAUser, object.MCAUser.Of(def)), "channel "+def.Name()), nil
}

// CheckPartner checks the other end of a connection against a channel's SSLCIPH, SSLCAUTH and SSLPEER.
func (a *Authority) CheckPartner(def object.Definition, attempt Attempt) error {
	cipher, peer := object.TLSCipher.Of(def), object.TLSPeer.Of(def)
	switch {
	case cipher+peer == "":
	case a.certs == nil:
		return a.refuseConnection(attempt, "SSLCIPH or SSLPEER", "give "+a.qm.Name()+" a tls block")
	case attempt.Certificate == nil && (peer != "" || object.TLSClientAuth.Of(def) == "REQUIRED"):
		return a.refuseConnection(attempt, "SSLCAUTH(REQUIRED) or SSLPEER", "connect with a client certificate")
	case peer != "" && !object.MatchesDN(peer, attempt.Certificate.Subject):
		return a.refuseConnection(attempt, "SSLPEER("+mqsc.Quoted(peer)+")", "alter that to match "+object.Quote(attempt.Certificate.Subject.String()))
	}
	return nil
}

// checkDefinition refuses a definition that needs TLS, or a full repository's certificate, if the node lacks it.
func (a *Authority) checkDefinition(before, after object.Definition) error {
	asks := func(def object.Definition) string { return object.TLSCipher.Of(def) + object.TLSPeer.Of(def) }
	repository := func(def object.Definition) string { return object.Repos.Of(def) + object.ReposNamelist.Of(def) }
	switch {
	case a.certs == nil && asks(after) != "" && asks(after) != asks(before) && after.Type() != object.ClientChannel:
		return reason.Errorf(reason.NotSupported, "SSLCIPH and SSLPEER are refused while TLS is off, since messages would travel in the clear: give the configuration file a tls block")
	case a.certs != nil && !a.certs.Identity().Full && repository(after) != "" && repository(after) != repository(before):
		return reason.Errorf(reason.NotAuthorized, "the certificate of %[1]s does not let it be a full repository: make another with `ferry tls node %[1]s --full`", a.qm.Name())
	}
	return nil
}

// checkConnection fails if the channel's TLS attributes or a rule block a connection. Otherwise it returns the rule that
// maps the connection, or the zero Rule if none does.
func (a *Authority) checkConnection(def object.Definition, attempt Attempt) (Rule, error) {
	if err := a.CheckPartner(def, attempt); err != nil {
		return Rule{}, err
	}
	for _, r := range a.RulesFor(attempt) {
		if r.Type != BlockAddress && r.Source != "NOACCESS" {
			return r, nil
		}
		cure := fmt.Sprintf("SET CHLAUTH(%s) TYPE(ADDRESSMAP) ADDRESS('%s') USERSRC(CHANNEL)", mqsc.Quoted(attempt.Channel), attempt.Address)
		if r.Profile == attempt.Channel && r.Type != AddressMap || r.Type == BlockAddress {
			cure = "SET " + r.String() + " ACTION(REMOVEALL)"
		}
		if err := a.block(attempt, r, cure); err != nil {
			return r, err
		}
	}
	return Rule{}, nil
}

// block refuses a connection or, if the rule has WARN(YES), only logs it.
func (a *Authority) block(attempt Attempt, r Rule, cure string) error {
	if r.Warn {
		a.logRefusal("connection would be blocked without WARN(YES)", attempt.Channel+attempt.Address.String(), "channel", attempt.Channel, "from", attempt.Address.String(), "rule", r.String())
		return nil
	}
	return a.refuseConnection(attempt, r.String(), cure)
}

// checkBlockedUser applies the most specific BLOCKUSER to the name that a client ends up with.
func (a *Authority) checkBlockedUser(attempt Attempt, name string, isAdmin bool) error {
	rules := a.Rules()
	at := slices.IndexFunc(rules, func(r Rule) bool { return r.Type == BlockUser && r.Covers(attempt.Channel) })
	if at < 0 || !object.ChannelAuth.Of(a.qm.Catalog.QMgrDefinition()) {
		return nil
	}
	for _, blocked := range rules[at].Blocked {
		if blocked == name || blocked == "*MQADMIN" && isAdmin {
			return a.block(attempt, rules[at], "SET "+rules[at].String()+option("USERLIST", blocked)+" ACTION(REMOVE)")
		}
	}
	return nil
}
