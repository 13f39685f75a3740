// Package ldap is the login provider that checks passwords against an LDAP directory, and reads groups from it.
//
// settings.go has what the configuration file says, and authinfo.go what an AUTHINFO object may add to that. provider.go
// logs a user in: servers.go finds a server that answers, connection.go talks to it over TLS, users.go finds the user's
// entry, and groups.go its groups. throttle.go slows guesses at one entry, and logins.go ends the logins that the
// directory has stopped supporting.
package ldap

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	goldap "github.com/go-ldap/ldap/v3"

	"github.com/ferrymq/ferry/internal/mq/object"
)

// Settings is the ldap block of the configuration file. What it leaves out is zero.
type Settings struct {
	Servers []Server
	TLS     TLSFiles
	Account Account
	Users   UserSearch
	Groups  GroupSearch
	// RoleGroups has the groups that the file gives a role, each from NormalDN.
	RoleGroups []string
	// ActiveDirectory chooses that product's defaults, and counts a user's primary group.
	ActiveDirectory bool
	Domain          string // A user may type it, and a backslash, before the name.
	AllowAuthInfo   bool
	Recheck         time.Duration // How often the users who are logged in are read again.
}

// Account is the service account that searches. If it is zero, searches are anonymous.
type Account struct{ DN, Password string }

// UserSearch says how a user's entry is found.
type UserSearch struct {
	Base, Filter    string
	LoginAttributes []string // One of them holds what the user types.
	NameAttribute   string   // It holds the name that Ferry uses.
}

// GroupSearch says how a user's groups are found.
type GroupSearch struct {
	Base, Filter  string
	NameAttribute string
	Method        Method
	// MembershipAttributes belong to the group or, with ByMemberOf, to the member.
	MembershipAttributes []string
	Nested               bool
}

// Method is how a directory records membership.
type Method string

const (
	ByMember     Method = "member"      // A group lists its members' DNs.
	ByMemberOf   Method = "member_of"   // A member lists its groups' DNs.
	ByMemberName Method = "member_name" // A group lists its users' names.
)

// withDefaults fills in what the file leaves out.
func (s Settings) withDefaults() Settings {
	userFilter, logins := "(objectClass=person)", []string{"uid"}
	if s.ActiveDirectory {
		userFilter, logins = "(&(objectCategory=person)(objectClass=user))", []string{"sAMAccountName", "userPrincipalName"}
	}
	s.Users.Filter = cmp.Or(s.Users.Filter, userFilter)
	if len(s.Users.LoginAttributes) == 0 {
		s.Users.LoginAttributes = logins
	}
	s.Users.NameAttribute = cmp.Or(s.Users.NameAttribute, s.Users.LoginAttributes[0])
	s.Groups = s.Groups.withDefaults()
	s.Recheck = cmp.Or(s.Recheck, time.Minute)
	return s
}

func (g GroupSearch) withDefaults() GroupSearch {
	g.Filter = cmp.Or(g.Filter, "(|(objectClass=groupOfNames)(objectClass=groupOfUniqueNames)(objectClass=posixGroup)(objectClass=group))")
	g.NameAttribute = cmp.Or(g.NameAttribute, "cn")
	g.Method = cmp.Or(g.Method, ByMember)
	if len(g.MembershipAttributes) == 0 {
		g.MembershipAttributes = map[Method][]string{ByMember: {"member", "uniqueMember"}, ByMemberOf: {"memberOf"}, ByMemberName: {"memberUid"}}[g.Method]
	}
	return g
}

// Server is a server of the directory. Every connection to it uses TLS.
type Server struct {
	Host, Port string
	StartTLS   bool // TLS begins with that operation, and not with the first byte.
}

// ParseServer reads ldaps://HOST[:PORT] or ldap://HOST[:PORT]. Its error does not repeat the text, which may hold a password.
func ParseServer(text string) (Server, error) {
	u, err := url.Parse(strings.TrimSpace(text))
	if err != nil || u.Scheme != "ldaps" && u.Scheme != "ldap" || u.Hostname() == "" || u.User != nil || strings.Trim(u.Path, "/")+u.RawQuery+u.Fragment != "" {
		return Server{}, errors.New(`write each server as "ldaps://HOST:PORT", or as "ldap://HOST:PORT" for StartTLS, with no user or path`)
	}
	s := Server{u.Hostname(), cmp.Or(u.Port(), map[string]string{"ldaps": "636", "ldap": "389"}[u.Scheme]), u.Scheme == "ldap"}
	if port, err := strconv.ParseUint(s.Port, 10, 16); err != nil || port == 0 {
		return Server{}, fmt.Errorf("the port %s is not a number from 1 to 65535", object.Quote(s.Port))
	}
	return s, nil
}

func (s Server) address() string { return net.JoinHostPort(s.Host, s.Port) }

func (s Server) String() string {
	if s.StartTLS {
		return "ldap://" + s.address()
	}
	return "ldaps://" + s.address()
}

// TLSFiles names the authorities to trust, which are the system's if CA is blank, and an optional client certificate.
type TLSFiles struct{ CA, Certificate, Key string }

// Load reads the files. Each connection does so, and a renewed file therefore needs no reload.
func (f TLSFiles) Load() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if f.CA != "" {
		pem, err := os.ReadFile(f.CA)
		if err != nil {
			return nil, fmt.Errorf("cannot read the directory's certificate authority: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		// Windows exports a certificate as DER, or as PEM with a byte order mark.
		if der, err := x509.ParseCertificate(pem); err == nil {
			config.RootCAs.AddCert(der)
		} else if !config.RootCAs.AppendCertsFromPEM([]byte(strings.TrimPrefix(string(pem), "\ufeff"))) {
			return nil, fmt.Errorf("%s holds no certificate: give the file, in PEM or DER, of the authority that signed the directory's certificates", f.CA)
		}
	}
	if f.Certificate != "" {
		pair, err := tls.LoadX509KeyPair(f.Certificate, f.Key)
		if err != nil {
			return nil, fmt.Errorf("cannot read the client certificate for the directory: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// NormalDN returns a distinguished name in lower case, with no optional blanks and one form of escapes, so that names
// can be compared. Letters beyond ASCII are escaped, and keep their case.
func NormalDN(text string) (string, error) {
	dn, err := goldap.ParseDN(text)
	if err != nil || len(dn.RDNs) == 0 {
		return "", fmt.Errorf(`%s is not a distinguished name: write it in full, as in "cn=sales,ou=groups,dc=example,dc=com"`, object.Quote(text))
	}
	return strings.ToLower(dn.String()), nil
}

// IsWithin reports whether dn is the entry base, or is below it.
func IsWithin(dn, base string) bool {
	entry, err := goldap.ParseDN(dn)
	root, rootErr := goldap.ParseDN(base)
	return err == nil && rootErr == nil && (root.EqualFold(entry) || root.AncestorOfFold(entry))
}

// CheckFilter checks a search filter.
func CheckFilter(text string) error {
	if _, err := goldap.CompileFilter(text); err != nil {
		return fmt.Errorf(`%s is not a search filter: write it with its parentheses, as in "(objectClass=person)"`, object.Quote(text))
	}
	return nil
}

var attributeName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9-]*$`)

// CheckAttribute checks the name of an attribute or an object class, which goes into filters as it is.
func CheckAttribute(text string) error {
	if !attributeName.MatchString(text) {
		return fmt.Errorf("%s is not the name of an LDAP attribute or class, which has only letters, digits and hyphens", object.Quote(text))
	}
	return nil
}
