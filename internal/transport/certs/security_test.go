package certs

import (
	"crypto/tls"
	"testing"
)

func TestSecurityHasIBMsNames(t *testing.T) {
	for s, want := range map[Security]string{
		{}: "NONE ",
		{Version: tls.VersionTLS13, CipherSuite: tls.TLS_CHACHA20_POLY1305_SHA256}:            "TLSV13 TLS_CHACHA20_POLY1305_SHA256",
		{Version: tls.VersionTLS12, CipherSuite: tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256}: "TLSV12 ECDHE_ECDSA_AES_128_GCM_SHA256",
	} {
		if got := s.Protocol() + " " + s.CipherSpec(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
