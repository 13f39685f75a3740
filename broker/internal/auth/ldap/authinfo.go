package ldap

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// AllowsAuthInfo reports whether the file lets an AUTHINFO object say how the directory is searched.
func (p *Provider) AllowsAuthInfo() bool { return p.settings.AllowAuthInfo }

// CheckAuthInfo refuses an object of the type IDPWLDAP that could not be used as it stands.
func (p *Provider) CheckAuthInfo(def object.Definition) error {
	if _, _, err := p.settings.withAuthInfo(def); err != nil {
		return reason.Errorf(reason.AttributeValueError, "%v", err)
	}
	return nil
}

// inUse returns the complete settings, given the object that CONNAUTH names.
func (s Settings) inUse(def object.Definition) (_ Settings, scriptGroups *GroupSearch, err error) {
	if s.AllowAuthInfo && object.AuthType.Of(def) == object.AuthTypeLDAP {
		if s, scriptGroups, err = s.withAuthInfo(def); err != nil {
			err = fmt.Errorf("AUTHINFO(%s) cannot be used: %w", def.Name(), err)
		}
		return s, scriptGroups, err
	}
	if s.Users.Base == "" {
		return s, nil, errors.New("the ldap block has no user_base, and CONNAUTH names no AUTHINFO object of the type IDPWLDAP, or this instance is a standby: set one of them")
	}
	return s.withDefaults(), nil, nil
}

// authInfo reads the attributes of an AUTHINFO object. They are stored as text, and are checked here.
type authInfo struct{ object.Definition }

func (a authInfo) text(keyword string) string {
	return strings.TrimSpace(a.exactly(keyword))
}

func (a authInfo) exactly(keyword string) string {
	_, value, _ := a.Lookup(keyword)
	return value.String()
}

func (a authInfo) word(keyword string) string { return strings.ToUpper(a.text(keyword)) }

// check refuses a value that is given and that valid refuses.
func (a authInfo) check(valid func(string) error, keywords ...string) error {
	for _, keyword := range keywords {
		if text := a.text(keyword); text != "" {
			if err := valid(text); err != nil {
				return fmt.Errorf("%s: %w", keyword, err)
			}
		}
	}
	return nil
}

func oneOf(words ...string) func(string) error {
	return func(text string) error {
		if !slices.Contains(words, strings.ToUpper(text)) {
			return fmt.Errorf("use %s, not %s", object.OneOf(words), object.Quote(text))
		}
		return nil
	}
}

func (a authInfo) validate() error {
	searchesGroups := a.word("AUTHORMD") != "" && a.word("AUTHORMD") != "OS"
	switch {
	case a.word("SECCOMM") == "NO":
		return errors.New("SECCOMM(NO) would send passwords to the directory in the clear: use SECCOMM(YES)")
	case a.text("BASEDNU") == "":
		return errors.New("BASEDNU is blank: give the entry under which the users are, as in BASEDNU('ou=people,dc=example,dc=com')")
	case a.text("SHORTUSR") == "":
		return errors.New("SHORTUSR is blank: give the attribute that holds a user's name, as in SHORTUSR('uid')")
	case a.text("LDAPUSER") != "" && strings.Trim(a.text("LDAPPWD"), "*") == "":
		return errors.New("LDAPPWD is blank or masked, as in a dump: give the password of LDAPUSER, or leave out both to use the account of the ldap block")
	case a.text("LDAPUSER") == "" && a.text("LDAPPWD") != "":
		return errors.New("give both LDAPUSER and LDAPPWD, or neither to use the account of the ldap block")
	case searchesGroups && a.text("BASEDNG") == "":
		return errors.New("BASEDNG is blank: give the entry under which the groups are, as in BASEDNG('ou=groups,dc=example,dc=com')")
	case a.word("NESTGRP") == "YES" && (!searchesGroups || a.word("AUTHORMD") == "SRCHGRPSN"):
		return errors.New("NESTGRP(YES) needs AUTHORMD(SEARCHGRP) or AUTHORMD(SEARCHUSR): use one of those, or NESTGRP(NO)")
	}
	isDN := func(text string) error {
		_, err := NormalDN(text)
		return err
	}
	return cmp.Or(
		a.check(oneOf("YES", "ANON"), "SECCOMM"), a.check(oneOf("YES", "NO"), "NESTGRP"), a.check(oneOf("OS", "SEARCHGRP", "SEARCHUSR", "SRCHGRPSN"), "AUTHORMD"),
		a.check(isDN, "BASEDNU", "BASEDNG"), a.check(CheckAttribute, "CLASSUSR", "USRFIELD", "SHORTUSR", "CLASSGRP", "GRPFIELD", "FINDGRP"),
	)
}

// withAuthInfo lets an object choose among the file's servers, and say how users and groups are found. The file keeps
// the choice of servers and authorities, its filter of users, and its search for the groups that have roles.
// scriptGroups is nil if the object searches for no groups.
func (s Settings) withAuthInfo(def object.Definition) (_ Settings, scriptGroups *GroupSearch, err error) {
	a := authInfo{def}
	if s.Servers, err = s.serversNamed(a.text("CONNAME")); err != nil {
		return s, nil, err
	}
	if err := a.validate(); err != nil {
		return s, nil, err
	}
	if a.word("SECCOMM") == "ANON" {
		s.TLS.Certificate, s.TLS.Key = "", ""
	}
	if a.text("LDAPUSER") != "" {
		s.Account = Account{a.text("LDAPUSER"), a.exactly("LDAPPWD")}
	}
	s.Users = UserSearch{
		Base: a.text("BASEDNU"), Filter: "(&(objectClass=" + cmp.Or(a.text("CLASSUSR"), "inetOrgPerson") + ")" + s.Users.Filter + ")",
		LoginAttributes: []string{cmp.Or(a.text("USRFIELD"), a.text("SHORTUSR"))}, NameAttribute: a.text("SHORTUSR"),
	}
	if method, searches := map[string]Method{"SEARCHGRP": ByMember, "SEARCHUSR": ByMemberOf, "SRCHGRPSN": ByMemberName}[a.word("AUTHORMD")]; searches {
		scriptGroups = new(GroupSearch{
			Base: a.text("BASEDNG"), Filter: "(objectClass=" + cmp.Or(a.text("CLASSGRP"), "groupOfNames") + ")", NameAttribute: a.text("GRPFIELD"),
			Method: method, MembershipAttributes: strings.Fields(a.text("FINDGRP")), Nested: a.word("NESTGRP") == "YES",
		}.withDefaults())
	}
	return s.withDefaults(), scriptGroups, nil
}

// serversNamed returns the file's servers that a CONNAME lists. An entry without a port means any of the host's.
func (s Settings) serversNamed(conname string) (named []Server, err error) {
	addresses, err := object.ParseConnName(conname)
	if err != nil {
		return nil, errors.New("write CONNAME as host(port), with commas between several servers")
	} else if len(addresses) == 0 {
		return nil, fmt.Errorf("CONNAME is blank: name a server of the ldap block, as in CONNAME('%s')", object.FormatConnName(s.Servers[0].address()))
	}
	for i, entry := range strings.Split(conname, ",") {
		host, port, _ := net.SplitHostPort(addresses[i])
		at := slices.IndexFunc(s.Servers, func(server Server) bool {
			return strings.EqualFold(server.Host, host) && (server.Port == port || !strings.Contains(entry, "("))
		})
		if at < 0 {
			return nil, fmt.Errorf("CONNAME names %s, but only the configuration file says which servers may receive passwords: add it to the servers of the ldap block",
				object.Quote(strings.TrimSpace(entry)))
		}
		named = append(named, s.Servers[at])
	}
	return named, nil
}
