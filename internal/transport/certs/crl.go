package certs

import (
	"bytes"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"fmt"
	"math/big"
	"slices"
)

type serialSet map[string]struct{}

func (s serialSet) add(serial *big.Int) { s[string(serial.Bytes())] = struct{}{} }

func (s serialSet) has(serial *big.Int) bool {
	_, found := s[string(serial.Bytes())]
	return found
}

// list is one certificate revocation list. It is never changed.
type list struct {
	*x509.RevocationList
	serials serialSet
	// scope tells apart the lists of an authority that divides its certificates among several.
	scope []byte
	// signer is nil if the node's own files do not have the authority. The signature is then checked against the
	// authority that a listed holder presents.
	signer *x509.Certificate
}

// These are from RFC 5280, sections 5.2.4 and 5.2.5.
var (
	oidDeltaList         = asn1.ObjectIdentifier{2, 5, 29, 27}
	oidDistributionPoint = asn1.ObjectIdentifier{2, 5, 29, 28}
)

// parseLists reads a file with at least one list.
func parseLists(source []byte) (lists []list, err error) {
	blocks, err := decode(source, listBlock)
	if err != nil {
		return nil, err
	}
	for _, block := range blocks {
		for len(block) > 0 {
			l, err := parseList(block)
			if err != nil {
				return nil, err
			}
			lists, block = append(lists, l), block[len(l.Raw):]
		}
	}
	if len(lists) == 0 {
		return nil, errors.New("it holds no revocation list in PEM or DER form")
	}
	return lists, nil
}

// parseList reads the list at the start of der.
func parseList(der []byte) (list, error) {
	parsed, err := x509.ParseRevocationList(der)
	if err != nil {
		if parsed = parseVersion1(der); parsed == nil {
			return list{}, fmt.Errorf("it is damaged, or is no revocation list (%w)", err)
		}
	}
	l := list{RevocationList: parsed, serials: make(serialSet, len(parsed.RevokedCertificateEntries))}
	for _, extension := range parsed.Extensions {
		switch {
		case extension.Id.Equal(oidDistributionPoint):
			l.scope = extension.Value
		case extension.Id.Equal(oidDeltaList):
			return list{}, errors.New("it is a delta list, and Ferry needs the authority's complete list")
		case extension.Critical:
			return list{}, fmt.Errorf("it has the critical extension %s, which Ferry does not know", extension.Id)
		}
	}
	for _, entry := range parsed.RevokedCertificateEntries {
		if slices.ContainsFunc(entry.Extensions, func(e pkix.Extension) bool { return e.Critical }) {
			return list{}, errors.New("an entry has a critical extension, as in an indirect list, and Ferry needs each authority's own list")
		}
		l.serials.add(entry.SerialNumber)
	}
	return l, nil
}

// parseVersion1 reads what `openssl ca` writes when it keeps no list numbers, or returns nil. Package x509 reads only
// version 2, which differs in beginning with its version.
func parseVersion1(der []byte) *x509.RevocationList {
	var parts struct{ Signed, Algorithm, Signature asn1.RawValue }
	rest, err := asn1.Unmarshal(der, &parts)
	if err != nil {
		return nil
	}
	signed := parts.Signed
	parts.Signed.FullBytes, parts.Signed.Bytes = nil, append([]byte{asn1.TagInteger, 1, 1}, signed.Bytes...)
	version2, err := asn1.Marshal(parts)
	if err != nil {
		return nil
	}
	parsed, err := x509.ParseRevocationList(version2)
	if err != nil {
		return nil
	}
	parsed.Raw, parsed.RawTBSRevocationList = der[:len(der)-len(rest)], signed.FullBytes
	return parsed
}

// signsLists allows it to every authority of Ferry's, since those of the first release lack the key usage.
func signsLists(c *x509.Certificate) bool {
	return c.KeyUsage == 0 || c.KeyUsage&x509.KeyUsageCRLSign != 0 || isFerryAuthority(c)
}

func (l list) checkSignature(c *x509.Certificate) error {
	if !signsLists(c) {
		return fmt.Errorf("the authority %q may not sign revocation lists", c.Subject.CommonName)
	}
	if c.CheckSignature(l.SignatureAlgorithm, l.RawTBSRevocationList, l.Signature) != nil {
		return fmt.Errorf("its signature is not that of the authority %q", c.Subject.CommonName)
	}
	return nil
}

// verified returns the list with its signer, if that is among the authorities. It fails if the list names one of them
// and is not signed by it.
func (l list) verified(authorities []*x509.Certificate) (_ list, err error) {
	if l.signer != nil && hasAuthority(authorities, l.signer) {
		return l, nil
	}
	l.signer = nil
	for _, c := range authorities {
		isOtherKey := len(l.AuthorityKeyId) > 0 && len(c.SubjectKeyId) > 0 && !bytes.Equal(l.AuthorityKeyId, c.SubjectKeyId)
		if isOtherKey || !bytes.Equal(c.RawSubject, l.RawIssuer) {
			continue
		}
		if err = l.checkSignature(c); err == nil {
			l.signer = c
			break
		}
	}
	return l, err
}

// isSameAuthority is true also of an authority and its renewal with the same key.
func isSameAuthority(a, b *x509.Certificate) bool {
	return bytes.Equal(a.RawSubject, b.RawSubject) && bytes.Equal(a.RawSubjectPublicKeyInfo, b.RawSubjectPublicKeyInfo)
}

func hasAuthority(authorities []*x509.Certificate, c *x509.Certificate) bool {
	return slices.ContainsFunc(authorities, func(a *x509.Certificate) bool { return isSameAuthority(a, c) })
}

// revokes looks at the first certificate of a verified chain.
func (l list) revokes(certificates chain) bool {
	c := certificates[0]
	if !bytes.Equal(c.RawIssuer, l.RawIssuer) {
		return false
	}
	if !l.serials.has(c.SerialNumber) && (c.IsCA || !l.serials.has(generationSerial(c.Subject.CommonName, generationOf(c)))) {
		return false
	}
	// Two authorities can have one name, so the same key must have signed the list and the certificate.
	if l.signer != nil {
		return c.CheckSignatureFrom(l.signer) == nil
	}
	return len(certificates) > 1 && l.checkSignature(certificates[1]) == nil
}

// supersedes reports whether the list may take the place of a verified one. Ferry's lists only grow, so one that lacks an
// entry was begun afresh by mistake. Other authorities leave out what has expired or was only on hold.
func (l list) supersedes(old list) bool {
	if l.signer == nil || !isSameAuthority(l.signer, old.signer) {
		return false
	}
	if !slices.ContainsFunc(old.RevokedCertificateEntries, func(e x509.RevocationListEntry) bool { return !l.serials.has(e.SerialNumber) }) {
		return true
	}
	if isFerryAuthority(l.signer) || !bytes.Equal(l.scope, old.scope) {
		return false
	}
	if l.Number != nil && old.Number != nil {
		return l.Number.Cmp(old.Number) > 0
	}
	return l.ThisUpdate.After(old.ThisUpdate)
}
