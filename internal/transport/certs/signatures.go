package certs

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"errors"
	"time"
)

// signatureScheme says how the holder of a certificate signs.
func signatureScheme(leaf *x509.Certificate) (x509.SignatureAlgorithm, crypto.SignerOpts) {
	switch leaf.PublicKeyAlgorithm {
	case x509.RSA:
		return x509.SHA256WithRSAPSS, &rsa.PSSOptions{SaltLength: rsa.PSSSaltLengthEqualsHash, Hash: crypto.SHA256}
	case x509.Ed25519:
		return x509.PureEd25519, crypto.Hash(0)
	}
	return x509.ECDSAWithSHA256, crypto.SHA256
}

// Sign signs a text with the node's key, and returns the node's certificates too, in DER and one after another. The key also
// serves TLS, so the text must begin with words that say what it is.
func (s *Store) Sign(text []byte) (signature, certificates []byte, err error) {
	own := s.current.Load().own
	key, ok := own.server.Certificates[0].PrivateKey.(crypto.Signer)
	if !ok {
		return nil, nil, errors.New("the node's key cannot sign")
	}
	for _, certificate := range own.presented {
		certificates = append(certificates, certificate.Raw...)
	}
	_, options := signatureScheme(own.leaf)
	signature, err = crypto.SignMessage(key, rand.Reader, text, options)
	return signature, certificates, err
}

// Signer returns the queue manager that has signed a text. Its certificate must have been valid when it signed, and must not
// have been revoked since.
func (s *Store) Signer(text, signature, certificates []byte, signedAt time.Time) (*Identity, error) {
	presented, err := x509.ParseCertificates(certificates)
	if err != nil {
		return nil, err
	}
	l := s.current.Load()
	id, err := l.own.verifyQMgr(presented, signedAt)
	if err != nil {
		return nil, err
	}
	if err := l.checkTrust(id.chains); err != nil {
		return nil, err
	}
	algorithm, _ := signatureScheme(presented[0])
	if err := presented[0].CheckSignature(algorithm, text, signature); err != nil {
		return nil, err
	}
	return id, nil
}
