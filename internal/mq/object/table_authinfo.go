package object

import (
	"fmt"
	"strings"
)

const (
	// AuthTypeLDAP is the AUTHTYPE of an object that says how an LDAP directory is searched.
	AuthTypeLDAP = "IDPWLDAP"
	// DefaultLDAPAuthInfo is the blank object of that type which IBM's dumps have.
	DefaultLDAPAuthInfo = defaultAuthInfoPrefix + AuthTypeLDAP

	noRevocationServer = "Ferry asks no server whether a certificate is revoked: revocation lists are files of the tls block"
)

var authInfoTable = append([]Attribute{
	text("DESCR", "description", 64, "A free-text description"),
	choice("AUTHTYPE", "type", "IDPWOS IDPWLDAP CRLLDAP OCSP", "How logins are checked. IDPWOS means as the configuration file says. IDPWLDAP is refused unless the file's ldap block has allow_authinfo = true").
		except("CRLLDAP OCSP", Refused, noRevocationServer),
	choice("CHCKCLNT", "check_client", checkLevels, "Which clients must send a password or token even if they have a certificate. No value of it lets a client in without a login"),
	toggle("ADOPTCTX", "adopt_context", yesNo, true, "Whether authority is checked for the user who logged in, instead of the channel's MCAUSER"),
	number("FAILDLAY", "failure_delay", 0, 60, 1, "The delay, in seconds, before a failed login is answered"),
	choice("CHCKLOCL", "check_local", checkLevels, "Which applications in bindings mode must send a password").kept(absentFeature, "every application is a client"),
	choice("AUTHENMD", "authentication_method", "OS PAM", "How the operating system checks a password").kept(fileDecides, "passwords are in the configuration file"),
	ofOneAuthType("OCSPURL", "With OCSP, the responder's address").kept(absentFeature, noRevocationServer),
}, directoryTable...)

// directoryTable has the attributes of the type IDPWLDAP. They are all texts, as stored definitions have them, and the
// login provider checks them.
var directoryTable = []Attribute{
	ofOneAuthType("CONNAME", "With IDPWLDAP, the directory's servers. The configuration file must list each"),
	ofOneAuthType("SECCOMM", "With IDPWLDAP, YES for TLS, or ANON for TLS without a client certificate. NO is refused"),
	ofOneAuthType("LDAPUSER", "With IDPWLDAP, the account that searches the directory"),
	ofOneAuthType("LDAPPWD", "With IDPWLDAP, the password of LDAPUSER").secret(),
	ofOneAuthType("BASEDNU", "With IDPWLDAP, the entry under which users are found"),
	ofOneAuthType("CLASSUSR", "With IDPWLDAP, the object class of users"),
	ofOneAuthType("USRFIELD", "With IDPWLDAP, the attribute that holds what a user types as its name"),
	ofOneAuthType("SHORTUSR", "With IDPWLDAP, the attribute that holds the user's name in the queue manager"),
	ofOneAuthType("AUTHORMD", "With IDPWLDAP, how groups are found: SEARCHGRP, SEARCHUSR, SRCHGRPSN, or OS for as the configuration file says"),
	ofOneAuthType("BASEDNG", "With IDPWLDAP, the entry under which groups are found"),
	ofOneAuthType("CLASSGRP", "With IDPWLDAP, the object class of groups"),
	ofOneAuthType("GRPFIELD", "With IDPWLDAP, the attribute that holds a group's short name"),
	ofOneAuthType("FINDGRP", "With IDPWLDAP, the attribute that records membership"),
	ofOneAuthType("NESTGRP", "With IDPWLDAP, YES if a group's own groups count too, or NO"),
}

// ofOneAuthType is a text that is shown only if it is set, since the other types have no use for it.
func ofOneAuthType(keyword, description string) Attribute {
	a := text(keyword, strings.ToLower(keyword), 1024, description)
	a.OtherTransport = true
	return a
}

// DirectorySettings is the same for two objects that search an LDAP directory in the same way, and blank for an object
// that searches none. It holds the password, so it is only for comparing.
func DirectorySettings(d Definition) string {
	if AuthType.Of(d) != AuthTypeLDAP {
		return ""
	}
	var settings strings.Builder
	for _, a := range directoryTable {
		_, value, _ := d.Lookup(a.Keyword)
		fmt.Fprintf(&settings, "%q", value.text)
	}
	return settings.String()
}
