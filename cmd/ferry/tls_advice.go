package main

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/ferrymq/ferry/internal/transport/certs"
)

// checkOwnCertificate refuses a client certificate that has expired, since TLS does not let a server say which has.
func checkOwnCertificate(path string, config *tls.Config) error {
	for _, pair := range config.Certificates {
		if pair.Leaf != nil && time.Now().After(pair.Leaf.NotAfter) {
			return fmt.Errorf("%s: %w\nRenew it with 'ferry tls user NAME', or at the authority that signed it", path, certs.CheckValidity(pair.Leaf, time.Now()))
		}
	}
	return nil
}

// certificateAdvice returns "" unless a certificate has expired, or the queue manager has refused the client's.
func certificateAdvice(err error) string {
	invalid, isInvalid := errors.AsType[x509.CertificateInvalidError](err)
	switch {
	case isInvalid && invalid.Reason == x509.Expired && invalid.Cert.IsCA:
		return fmt.Sprintf("The cause is that %v: get the current authority's certificate for --ca or FERRY_CA", certs.CheckValidity(invalid.Cert, time.Now()))
	case isInvalid && invalid.Reason == x509.Expired:
		return fmt.Sprintf("The cause is that %v: renew it with 'ferry tls node NAME', and copy its files to the node, which needs no restart",
			certs.CheckValidity(invalid.Cert, time.Now()))
	case certs.IsRefusedByPeer(err) && strings.Contains(err.Error(), "certificate required"): // The HTTP API never requires one.
		return "That port takes no client without a certificate, like the port for other queue managers (1414): " + useHTTPAddress
	case certs.IsRefusedByPeer(err):
		return "The queue manager has refused the client certificate, which may be revoked, or from an authority that has expired or that it does not trust: its log says why. " +
			"The port for other queue managers (1414) refuses every user's certificate"
	}
	return ""
}
