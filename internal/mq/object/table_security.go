package object

import (
	"regexp"
	"strings"
)

const (
	defaultAuthInfoPrefix = "SYSTEM.DEFAULT.AUTHINFO." // followed by a type
	noDirectory           = "Ferry asks no LDAP server or OCSP responder: users are in the configuration file"
	ownTLS                = "TLS is set by the configuration file's tls block"
	checkLevels           = "OPTIONAL NONE REQUIRED REQDADM"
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
	VariableUser   = textKey[string]("VARUSER")
)

var authInfoTable = append([]Attribute{
	text("DESCR", "description", 64, "A free-text description"),
	choice("AUTHTYPE", "type", "IDPWOS IDPWLDAP CRLLDAP OCSP", "How logins are checked. IDPWOS means against the users in the configuration file").
		except("IDPWLDAP CRLLDAP OCSP", Refused, noDirectory),
	choice("CHCKCLNT", "check_client", checkLevels, "Which clients must send a password or token even if they have a certificate. No value of it lets a client in without a login"),
	toggle("ADOPTCTX", "adopt_context", yesNo, true, "Whether authority is checked for the user who logged in, instead of the channel's MCAUSER"),
	number("FAILDLAY", "failure_delay", 0, 60, 1, "The delay, in seconds, before a failed login is answered"),
	choice("CHCKLOCL", "check_local", checkLevels, "Which applications in bindings mode must send a password").kept(absentFeature, "every application is a client"),
	choice("AUTHENMD", "authentication_method", "OS PAM", "How the operating system checks a password").kept(fileDecides, "passwords are in the configuration file"),
}, directoryAttributes("CONNAME", "LDAPUSER", "LDAPPWD", "OCSPURL", "AUTHORMD", "BASEDNG", "BASEDNU", "CLASSGRP", "CLASSUSR", "FINDGRP",
	"GRPFIELD", "NESTGRP", "SECCOMM", "SHORTUSR", "USRFIELD")...)

func directoryAttributes(keywords ...string) (all []Attribute) {
	for _, keyword := range keywords {
		a := text(keyword, strings.ToLower(keyword), 1024, "A setting of the LDAP server or OCSP responder").kept(absentFeature, noDirectory)
		a.Secret, a.OtherTransport = keyword == "LDAPPWD", true
		all = append(all, a)
	}
	return all
}

// cipherAttribute makes a channel require TLS, whichever cipher it names.
var cipherAttribute = text("SSLCIPH", "tls_cipher", 64, "The CipherSpec. If it is set, the channel runs only with TLS; if it belongs to TLS 1.3, only with that version").
	kept(safer, "it demands TLS, but not that cipher: Ferry picks a strong one, in TLS 1.3 where it can").
	exceptMatching(regexp.MustCompile(`^ANY`), "a name that begins with ANY", Honoured, "")

var tls13Cipher = regexp.MustCompile(`(?i)^\s*(ANY_TLS13|TLS_AES_|TLS_CHACHA20_)`)

// NeedsTLS13 reports whether a channel's SSLCIPH exists only in TLS 1.3.
func (d Definition) NeedsTLS13() bool { return tls13Cipher.MatchString(TLSCipher.Of(d)) }
