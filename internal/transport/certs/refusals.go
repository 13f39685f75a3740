package certs

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"
)

// refusal says fully why this node does not accept a certificate.
type refusal struct{ error }

func refusef(format string, args ...any) error { return refusal{fmt.Errorf(format, args...)} }

// IsRefusal reports whether a handshake has failed because either end refused the other's certificate.
func IsRefusal(err error) bool {
	return errors.As(err, new(refusal)) || errors.As(err, new(*tls.CertificateVerificationError)) || IsRefusedByPeer(err)
}

// IsRefusedByPeer reports whether the other end has sent an alert about this end's certificate. Package tls does not
// export the type of those.
func IsRefusedByPeer(err error) bool {
	alert, isNetError := errors.AsType[*net.OpError](err)
	return isNetError && alert.Op == "remote error" && strings.Contains(alert.Err.Error(), "certificate")
}

func describe(c *x509.Certificate) string {
	if c.IsCA {
		return fmt.Sprintf("the certificate of the authority %.64q", c.Subject.CommonName)
	}
	return fmt.Sprintf("the certificate of %.64q", c.Subject.CommonName)
}

// Moment formats the beginning or end of a certificate's validity.
func Moment(t time.Time) string { return t.UTC().Format("2006-01-02 at 15:04:05 UTC") }

// CheckValidity says that a certificate has expired or is not valid yet, or returns nil.
func CheckValidity(c *x509.Certificate, at time.Time) error {
	switch {
	case at.After(c.NotAfter):
		return refusef("%s expired on %s", describe(c), Moment(c.NotAfter))
	case at.Before(c.NotBefore):
		return refusef("%s is not valid until %s, by this machine's clock", describe(c), Moment(c.NotBefore))
	}
	return nil
}

// explainVerification names the certificate that is at fault, in words that do not change from one moment to the next.
func explainVerification(err error, leaf *x509.Certificate, at time.Time) error {
	invalid, isInvalid := errors.AsType[x509.CertificateInvalidError](err)
	switch {
	case isInvalid && invalid.Reason == x509.Expired && CheckValidity(invalid.Cert, at) != nil:
		return CheckValidity(invalid.Cert, at)
	case isInvalid && invalid.Reason == x509.IncompatibleUsage:
		return refusef("%s is not a queue manager's, which allows both server and client authentication", describe(leaf))
	case errors.As(err, new(x509.UnknownAuthorityError)):
		return fmt.Errorf("%s is from %.64q, which is not in the CA file or lacks its intermediates (%w)", describe(leaf), leaf.Issuer.CommonName, err)
	}
	return err
}

// renewalAdvice says how a queue manager gets another certificate from the authority of the one that it has.
func renewalAdvice(leaf *x509.Certificate, name string) string {
	if authorityName.MatchString(leaf.Issuer.CommonName) {
		return fmt.Sprintf("make another with `ferry tls node %s`", name)
	}
	return fmt.Sprintf("ask its authority for another with `ferry tls request %s`", name)
}

// Explain adds the likely cause and the cure to the failure of a handshake with another queue manager. TLS tells the end
// whose certificate is refused nothing about why, so that end examines its own.
func (s *Store) Explain(err error) error {
	const advice = "both queue managers need a tls block, with certificates from an authority that both trust"
	if errors.As(err, new(refusal)) {
		return err
	}
	if problem := s.current.Load().ownProblem(s.name, time.Now()); problem != "" {
		return fmt.Errorf("%w; %s", err, problem)
	}
	if IsRefusedByPeer(err) {
		return fmt.Errorf("%w; the other end has refused the certificate of %s, perhaps as revoked, and its log says why; %s", err, s.name, advice)
	}
	if broken, isNetError := errors.AsType[*net.OpError](err); isNetError && broken.Op == "write" { // That can come before the alert is read.
		return fmt.Errorf("%w; the other end may have refused %s's certificate, and then its log says why; %s", err, s.name, advice)
	}
	return fmt.Errorf("%w; %s", err, advice)
}
