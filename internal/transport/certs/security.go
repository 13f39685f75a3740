package certs

import (
	"crypto/tls"
	"strings"
)

// Security is what a connection's TLS handshake has agreed. It is zero without TLS.
type Security struct {
	Version, CipherSuite uint16
	Peer                 *Identity // Nil if the other end has presented no certificate.
}

// Protocol returns IBM MQ's word for the version: NONE, TLSV12 or TLSV13.
func (s Security) Protocol() string {
	if s.Version == 0 {
		return "NONE"
	}
	return strings.NewReplacer(" ", "V", ".", "").Replace(tls.VersionName(s.Version))
}

// CipherSpec returns IBM MQ's name for the cipher suite, which is the standard one except for the ECDHE suites of TLS 1.2.
func (s Security) CipherSpec() string {
	if s.Version == 0 {
		return ""
	}
	name := tls.CipherSuiteName(s.CipherSuite)
	if !strings.HasPrefix(name, "TLS_ECDHE_") {
		return name
	}
	return strings.NewReplacer("TLS_", "", "WITH_", "", "POLY1305_SHA256", "POLY1305").Replace(name)
}

// Subject returns the distinguished name of the other end's certificate, or "" if it has none.
func (s Security) Subject() string {
	if s.Peer == nil {
		return ""
	}
	return s.Peer.Subject.String()
}

// Issuer is like Subject, for the authority that signed the certificate.
func (s Security) Issuer() string {
	if s.Peer == nil {
		return ""
	}
	return s.Peer.Issuer.String()
}
