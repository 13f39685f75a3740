package certs

import (
	"crypto"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/internal/storage/atomicfile"
)

// Requested describes a signing request.
type Requested struct {
	Files
	Path    string
	Subject pkix.Name
	Kept    Kept
	// Marked says that the subject has Ferry's own units, and so needs no pattern in a node's file.
	Marked bool
	NewKey bool
}

// WriteRequest writes a signing request for another authority. Each of attributes, such as "O=Example", is added to the
// subject. Without any, a renewal keeps the earlier subject. The holder's key is made only if there is none, so that a
// node's files stay usable while the authority takes its time.
func WriteRequest(directory string, r Request, attributes []string) (Requested, error) {
	files := Files{Directory: directory}.For(r.Name)
	out := Requested{Files: files, Path: strings.TrimSuffix(files.Certificate, ".pem") + ".csr"}
	earlier, err := latestCertificate(files, r.Name)
	if err != nil {
		return out, err
	}
	if out.Subject, err = subjectOf(r.Name, attributes); err != nil {
		return out, err
	}
	if len(attributes) == 0 && earlier != nil {
		out.Subject = withOtherAttributes(earlier.Subject)
	}
	template := new(x509.CertificateRequest)
	usages := []asn1.ObjectIdentifier{oidClientAuth}
	if r.QMgr {
		if r, out.Kept, err = r.renewing(earlier); err != nil {
			return out, err
		}
		if len(r.Hosts) == 0 {
			return out, errors.New("give --host, with each name by which applications reach the queue manager")
		}
		template.DNSNames, template.IPAddresses = splitHosts(r.Hosts)
		usages = append(usages, oidServerAuth)
		// A company's own units take the place of Ferry's, since its authority may allow no others.
		units := slices.DeleteFunc(slices.Clone(out.Subject.OrganizationalUnit), func(unit string) bool { return unit == unitFull })
		if out.Marked = len(units) == 0 || slices.Contains(units, unitQMgr); out.Marked {
			out.Subject.OrganizationalUnit = append(slices.DeleteFunc(units, func(unit string) bool { return unit == unitQMgr }), r.units()...)
		}
	}
	usageValue, err := asn1.Marshal(usages)
	if err != nil {
		return out, err
	}
	template.ExtraExtensions = []pkix.Extension{{Id: oidExtKeyUsage, Value: usageValue}}
	if template.RawSubject, err = encodeSubject(out.Subject); err != nil {
		return out, err
	}
	if err := os.MkdirAll(directory, directoryMode); err != nil {
		return out, err
	}
	key, isNew, err := loadOrMakeKey(files.Key)
	if err != nil {
		return out, err
	}
	out.NewKey = isNew
	request, err := x509.CreateCertificateRequest(rand.Reader, template, key)
	if err != nil {
		return out, err
	}
	return out, atomicfile.WriteMode(out.Path, encode("CERTIFICATE REQUEST", request), publicMode)
}

// These are from RFC 5280, section 4.2.1.12.
var (
	oidExtKeyUsage = asn1.ObjectIdentifier{2, 5, 29, 37}
	oidServerAuth  = asn1.ObjectIdentifier{1, 3, 6, 1, 5, 5, 7, 3, 1}
	oidClientAuth  = asn1.ObjectIdentifier{1, 3, 6, 1, 5, 5, 7, 3, 2}
)

func subjectOf(name string, attributes []string) (pkix.Name, error) {
	subject := pkix.Name{CommonName: name}
	lists := map[string]*[]string{
		"OU": &subject.OrganizationalUnit, "O": &subject.Organization, "STREET": &subject.StreetAddress,
		"L": &subject.Locality, "ST": &subject.Province, "PC": &subject.PostalCode, "C": &subject.Country,
	}
	for _, attribute := range attributes {
		key, value, _ := strings.Cut(attribute, "=")
		list, value := lists[strings.ToUpper(strings.TrimSpace(key))], strings.TrimSpace(value)
		if list == nil || value == "" || strings.Contains(value, "=") {
			return subject, fmt.Errorf("%q is not like O=Example: give --subject once for each OU, O, STREET, L, ST, PC or C; the CN is the holder's name", attribute)
		}
		*list = append(*list, value)
	}
	return subject, nil
}

// encodeSubject writes each attribute as a part of its own, as OpenSSL does. Package pkix would join two units in one.
func encodeSubject(name pkix.Name) ([]byte, error) {
	var parts pkix.RDNSequence
	for _, attribute := range slices.Concat(name.ToRDNSequence()...) {
		parts = append(parts, pkix.RelativeDistinguishedNameSET{attribute})
	}
	return asn1.Marshal(parts)
}

// withOtherAttributes makes a parsed name keep, when it is written, the attributes that pkix.Name has no field for.
func withOtherAttributes(name pkix.Name) pkix.Name {
	written := slices.Concat(name.ToRDNSequence()...)
	for _, attribute := range name.Names {
		if !slices.ContainsFunc(written, func(w pkix.AttributeTypeAndValue) bool { return w.Type.Equal(attribute.Type) }) {
			name.ExtraNames = append(name.ExtraNames, attribute)
		}
	}
	return name
}

func loadOrMakeKey(path string) (_ crypto.Signer, isNew bool, _ error) {
	source, err := readFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		key, text, err := newKey()
		if err != nil {
			return nil, false, err
		}
		return key, true, atomicfile.WriteMode(path, text, secretMode)
	}
	if err != nil {
		return nil, false, err
	}
	for block, rest := pem.Decode(cleanPEM(source)); block != nil; block, rest = pem.Decode(rest) {
		if key, err := x509.ParsePKCS8PrivateKey(block.Bytes); err == nil {
			if signer, signs := key.(crypto.Signer); signs {
				return signer, false, nil
			}
		}
		if key, err := x509.ParsePKCS1PrivateKey(block.Bytes); err == nil {
			return key, false, nil
		}
		if key, err := x509.ParseECPrivateKey(block.Bytes); err == nil {
			return key, false, nil
		}
	}
	return nil, false, fmt.Errorf("%s holds no key in PEM form without a passphrase: restore it, or name another directory with --dir for a new key", path)
}
