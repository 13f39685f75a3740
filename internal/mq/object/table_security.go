package object

import (
	"regexp"
	"strings"
)

const (
	authInfoPattern = "SYSTEM.DEFAULT.AUTHINFO." // followed by a type
	noDirectory     = "Ferry asks no LDAP server or OCSP responder: users are in the configuration file"
	ownTLS          = "TLS is set by the configuration file's tls block"
	checkLevels     = "OPTIONAL NONE REQUIRED REQDADM"
)

// Keys of security.
var (
	ChannelAuth    = boolKey("CHLAUTH")
	ConnectionAuth = textKey[string]("CONNAUTH")
	AuthType       = textKey[string]("AUTHTYPE")
	CheckClient    = textKey[string]("CHCKCLNT")
	AdoptContext   = boolKey("ADOPTCTX")
	FailureDelay   = intKey("FAILDLAY") // seconds
	MCAUser        = textKey[string]("MCAUSER")
	PutAuthority   = textKey[string]("PUTAUT")
	TLSCipher      = textKey[string]("SSLCIPH")
	TLSPeer        = textKey[string]("SSLPEER")
	TLSClientAuth  = textKey[string]("SSLCAUTH")
	Owner          = textKey[string]("OWNER")
	SubUser        = textKey[string]("SUBUSER")
)

var authInfoTable = append([]Attribute{
	text("DESCR", "description", 64, "A description"),
	choice("AUTHTYPE", "type", "IDPWOS IDPWLDAP CRLLDAP OCSP", "What checks a login; IDPWOS stands for the configuration file's users").
		except("IDPWLDAP CRLLDAP OCSP", Refused, noDirectory),
	choice("CHCKCLNT", "check_client", checkLevels, "Who must send a password or token, even with a certificate. No value lets anybody in without a login."),
	toggle("ADOPTCTX", "adopt_context", yesNo, true, "Whether the user who logs in counts, and not the channel's MCAUSER"),
	number("FAILDLAY", "failure_delay", 0, 60, 1, "Seconds before a failed login is answered"),
	choice("CHCKLOCL", "check_local", checkLevels, "The same for applications in bindings mode").kept("every application is a client"),
	choice("AUTHENMD", "authentication_method", "OS PAM", "How the system checks a password").kept("passwords are in the configuration file"),
}, directoryAttributes("CONNAME", "LDAPUSER", "LDAPPWD", "OCSPURL", "AUTHORMD", "BASEDNG", "BASEDNU", "CLASSGRP", "CLASSUSR", "FINDGRP",
	"GRPFIELD", "NESTGRP", "SECCOMM", "SHORTUSR", "USRFIELD")...)

func directoryAttributes(keywords ...string) (all []Attribute) {
	for _, keyword := range keywords {
		a := text(keyword, strings.ToLower(keyword), 1024, "A setting of the LDAP server or OCSP responder").kept(noDirectory)
		a.Secret, a.OtherTransport = keyword == "LDAPPWD", true
		all = append(all, a)
	}
	return all
}

// cipherAttribute demands TLS, whatever it names.
var cipherAttribute = func() Attribute {
	a := text("SSLCIPH", "tls_cipher", 64, "If set, the channel runs only with TLS").kept("it demands TLS, but not that cipher: Ferry picks a strong one, in TLS 1.3 where it can")
	a.honours = regexp.MustCompile(`^ANY`)
	return a
}()
