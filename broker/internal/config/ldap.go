package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/auth/ldap"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// readLDAP reads the directory that checks passwords. It reads the certificate files, and does not connect.
func (r *reader) readLDAP(block *hclsyntax.Block) {
	var s ldap.Settings
	var nestingGiven bool
	p, ok := r.readProvider(block, map[string]setter{
		"servers": listSetter(new([]string), func(text string) error {
			server, err := ldap.ParseServer(text)
			s.Servers = append(s.Servers, server)
			return err
		}),
		"ca": r.pathSetter(&s.TLS.CA), "certificate": r.pathSetter(&s.TLS.Certificate), "key": r.pathSetter(&s.TLS.Key),
		"bind_dn": store(&s.Account.DN, value.text), "bind_password": r.secret(store(&s.Account.Password, value.text)),
		"active_directory": store(&s.ActiveDirectory, value.boolean), "domain": store(&s.Domain, value.text),

		"user_base": checkedSetter(&s.Users.Base, checkDN), "user_filter": checkedSetter(&s.Users.Filter, ldap.CheckFilter),
		"login_attributes": listSetter(&s.Users.LoginAttributes, ldap.CheckAttribute),
		"name_attribute":   checkedSetter(&s.Users.NameAttribute, ldap.CheckAttribute),

		"group_base": checkedSetter(&s.Groups.Base, checkDN), "group_filter": checkedSetter(&s.Groups.Filter, ldap.CheckFilter),
		"group_name_attribute":  checkedSetter(&s.Groups.NameAttribute, ldap.CheckAttribute),
		"membership_attributes": listSetter(&s.Groups.MembershipAttributes, ldap.CheckAttribute),
		"membership": func(v value) error {
			word, err := v.word(string(ldap.ByMember), string(ldap.ByMemberOf), string(ldap.ByMemberName))
			s.Groups.Method = ldap.Method(word)
			return err
		},
		"nested_groups": func(v value) (err error) {
			nestingGiven = true
			s.Groups.Nested, err = v.boolean()
			return err
		},
		"recheck": store(&s.Recheck, value.duration), "allow_authinfo": store(&s.AllowAuthInfo, value.boolean),
	})
	if !nestingGiven {
		s.Groups.Nested = s.ActiveDirectory && s.Groups.Method != ldap.ByMemberName
	}
	at := placeOf(block.TypeRange)
	if !ok || !r.check(at, checkLDAPSettings(s)) {
		return
	}
	if r.source.Opens() {
		if _, err := s.TLS.Load(); !r.check(at, err) {
			return
		}
	}
	for _, groups := range [][]string{p.Roles.Admin, p.Roles.Application, p.Roles.Reader, p.Roles.NoRole} {
		for i, group := range groups {
			var err error
			if groups[i], err = ldap.NormalDN(group); err != nil {
				r.failf(at, "a role goes to a group by its DN, since groups in different branches can have one name; %v", err)
			} else if !ldap.IsWithin(group, s.Groups.Base) {
				r.failf(at, "the group %s is not under group_base, so nobody would be found in it: correct one of them", object.Quote(group))
			}
		}
		s.RoleGroups = append(s.RoleGroups, groups...)
	}
	p.Provider, p.Settings, p.Address = ldap.New(s, p.Timeout), s, strings.Trim(fmt.Sprint(s.Servers), "[]")
	r.file.Policy.Providers = append(r.file.Policy.Providers, p)
}

func checkLDAPSettings(s ldap.Settings) error {
	var fault string
	switch {
	case len(s.Servers) == 0:
		fault = `ldap needs a setting such as servers = ["ldaps://ldap.example.com"]`
	case s.Users.Base == "" && !s.AllowAuthInfo:
		fault = `ldap needs a setting such as user_base = "ou=people,dc=example,dc=com"`
	case s.Groups.Base == "":
		fault = `ldap needs a setting such as group_base = "ou=groups,dc=example,dc=com"`
	case (s.Account.DN == "") != (s.Account.Password == ""):
		fault = "give both bind_dn and bind_password, or neither to search anonymously"
	case (s.TLS.Certificate == "") != (s.TLS.Key == ""):
		fault = "give both certificate and key, or neither"
	case s.Groups.Method == ldap.ByMemberName && s.Groups.Nested:
		fault = `with membership = "member_name" a group lists only users, so groups cannot be nested: remove nested_groups`
	case s.Groups.Method == ldap.ByMemberName && s.AllowAuthInfo:
		fault = `with membership = "member_name" roles follow users' names, which an AUTHINFO object could choose: use another membership, or remove allow_authinfo`
	default:
		return nil
	}
	return errors.New(fault)
}

func checkDN(text string) error {
	_, err := ldap.NormalDN(text)
	return err
}

// checkedSetter takes one text, without the blanks around it.
func checkedSetter(field *string, check func(string) error) setter {
	return func(v value) error {
		text, err := v.text()
		if err != nil {
			return err
		}
		*field = strings.TrimSpace(text)
		return check(*field)
	}
}

// checkLDAP refuses, once every block has been read, an AUTHINFO object of the type IDPWLDAP that the file does not allow.
func (r *reader) checkLDAP() {
	var directory *ldap.Provider
	for _, p := range r.file.Policy.Providers {
		if provider, ok := p.Provider.(*ldap.Provider); ok && provider.AllowsAuthInfo() {
			directory = provider
		}
	}
	for _, o := range r.file.Objects("") {
		switch def := o.Definition; {
		case object.AuthType.Of(def) != object.AuthTypeLDAP || def.Name() == object.DefaultLDAPAuthInfo:
		case directory == nil:
			r.check(o.At, auth.ErrNoLDAPAuthInfo)
		default:
			r.check(o.At, directory.CheckAuthInfo(def))
		}
	}
	isLDAP := func(text string) bool { return strings.EqualFold(strings.TrimSpace(text), object.AuthTypeLDAP) }
	for _, command := range r.file.Commands {
		for _, p := range command.Settings {
			if directory == nil && p.Keyword == object.AuthType.Keyword() && slices.ContainsFunc(p.Values, isLDAP) && command.Name != object.DefaultLDAPAuthInfo {
				r.check(command.At, auth.ErrNoLDAPAuthInfo)
			}
		}
	}
}
