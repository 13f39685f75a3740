package object

import "regexp"

const (
	defaultAuthInfoPrefix = "SYSTEM.DEFAULT.AUTHINFO." // followed by a type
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

// cipherAttribute makes a channel require TLS, whichever cipher it names.
var cipherAttribute = text("SSLCIPH", "tls_cipher", 64, "The CipherSpec. If it is set, the channel runs only with TLS; if it belongs to TLS 1.3, only with that version").
	kept(safer, "it demands TLS, but not that cipher: Ferry picks a strong one, in TLS 1.3 where it can").
	exceptMatching(regexp.MustCompile(`^ANY`), "a name that begins with ANY", Honoured, "")

var tls13Cipher = regexp.MustCompile(`(?i)^\s*(ANY_TLS13|TLS_AES_|TLS_CHACHA20_)`)

// NeedsTLS13 reports whether a channel's SSLCIPH exists only in TLS 1.3.
func (d Definition) NeedsTLS13() bool { return tls13Cipher.MatchString(TLSCipher.Of(d)) }
