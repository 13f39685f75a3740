package auth

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// Doors returns the channels that the configuration file names for HTTP and AMQP clients.
func (a *Authority) Doors() object.Doors {
	file := a.policy.Load()
	return object.Doors{HTTP: file.HTTPChannel, AMQP: file.AMQPChannel}
}

// ChannelOf names the channel that governs a door.
func (a *Authority) ChannelOf(door Door) string {
	if door.ConfiguredChannel == nil {
		return door.Channel
	}
	return cmp.Or(door.ConfiguredChannel(a.policy.Load().Policy), door.Channel)
}

// applyChannelRules applies the rules of the door's channel, which may map p to another user.
func (a *Authority) applyChannelRules(p *Principal, c Caller, bySecret bool) error {
	name := a.ChannelOf(c.Door)
	def, _ := a.qm.Catalog.Definition(object.Channels, name)
	attempt := Attempt{Channel: name, Address: c.Address, Certificate: c.Certificate, TLSVersion: c.TLSVersion, User: cmp.Or(p.login, c.User)}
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
	case attempt.TLSVersion != 0 && attempt.TLSVersion < tls.VersionTLS13 && def.NeedsTLS13():
		return a.refuseConnection(attempt, "SSLCIPH("+cipher+")", "connect with TLS 1.3")
	case attempt.Certificate == nil && (peer != "" || object.TLSClientAuth.Of(def) == "REQUIRED"):
		return a.refuseConnection(attempt, "SSLCAUTH(REQUIRED) or SSLPEER", "connect with a client certificate")
	case peer != "" && !object.MatchesDN(peer, attempt.Certificate.Subject):
		return a.refuseConnection(attempt, "SSLPEER("+mqsc.Quoted(peer)+")", "alter that to match "+object.Quote(attempt.Certificate.Subject.String()))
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
		if blocksName(blocked, name) || blocked == "*MQADMIN" && isAdmin {
			return a.block(attempt, rules[at], "SET "+rules[at].String()+option("USERLIST", blocked)+" ACTION(REMOVE)")
		}
	}
	return nil
}

// blocksName reports whether a rule that blocks the listed name blocks a user. A login provider's user, such as ldap:ann,
// is also blocked in any letter case, and by its bare name, as in IBM MQ's scripts. A rule that lets in needs the exact name.
func blocksName(listed, user string) bool {
	_, bare, provided := strings.Cut(user, ":")
	return listed == user || provided && (strings.EqualFold(listed, bare) || strings.EqualFold(listed, user))
}
