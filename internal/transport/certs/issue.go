package certs

import (
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/ferrymq/ferry/internal/storage/atomicfile"
)

// Request asks for a certificate. A renewal adds Hosts and Full to what the earlier certificate has.
type Request struct {
	Name       string
	QMgr, Full bool
	Hosts      []string // The names and IP addresses by which applications reach a queue manager, besides loopback.
	Lifetime   time.Duration
	// DropHosts and DropFull take away what a renewal would keep.
	DropHosts []string
	DropFull  bool
}

// Kept is what a renewal has taken over from the earlier certificate without being asked.
type Kept struct {
	Hosts []string
	Full  bool
}

// Issued describes a new certificate.
type Issued struct {
	Files
	Kept    Kept
	Expires time.Time
	// Shortened says that it expires with its authority, which is sooner than was asked.
	Shortened bool
	// HasRevocations says that the directory has a revocation list, which a node needs too.
	HasRevocations bool
}

// Issue signs a certificate with the directory's authority, and writes it there with a new key. It replaces an earlier
// certificate of the same holder.
func Issue(directory string, r Request) (Issued, error) {
	issued := Issued{Files: Files{Directory: directory}.For(r.Name)}
	ca, err := loadAuthority(directory)
	if err != nil {
		return issued, err
	}
	if err := CheckValidity(ca.Certificate, time.Now()); err != nil {
		return issued, fmt.Errorf("%w: correct the clock, or make another authority with `ferry tls init --dir DIRECTORY`", err)
	}
	earlier, err := latestCertificate(issued.Files, r.Name)
	if err != nil {
		return issued, err
	}
	if earlier != nil && identityOf(earlier).QMgr != r.QMgr {
		return issued, anotherHolderError(issued.Files, earlier)
	}
	revoked, err := ca.readRevoked(issued.Files)
	if err != nil {
		return issued, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: r.Name}, SerialNumber: newSerial(revoked.generationFor(r.Name, earlier)),
		NotBefore: time.Now().Add(-backdating), NotAfter: time.Now().Add(r.Lifetime),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}
	if template.NotAfter.After(ca.NotAfter) {
		template.NotAfter, issued.Shortened = ca.NotAfter, true
	}
	issued.Expires, issued.HasRevocations = template.NotAfter, len(revoked.entries)+len(revoked.others) > 0
	if r.QMgr {
		r.Hosts = slices.Concat(r.Hosts, loopbackHosts)
		if r, issued.Kept, err = r.renewing(earlier); err != nil {
			return issued, err
		}
		template.ExtKeyUsage = append(template.ExtKeyUsage, x509.ExtKeyUsageServerAuth)
		template.Subject.OrganizationalUnit = r.units()
		template.DNSNames, template.IPAddresses = splitHosts(r.Hosts)
		template.URIs = markDropped(r.DropHosts)
	}
	return issued, ca.sign(template, issued.Files, r.QMgr)
}

func (r Request) units() []string {
	if r.Full {
		return []string{unitQMgr, unitFull}
	}
	return []string{unitQMgr}
}

// renewing returns the request with what it keeps of an earlier certificate, which may be nil.
func (r Request) renewing(earlier *x509.Certificate) (_ Request, kept Kept, err error) {
	if r.Hosts, err = normalHosts(r.Hosts); err != nil {
		return r, kept, err
	}
	if r.DropHosts, err = normalHosts(r.DropHosts); err != nil {
		return r, kept, err
	}
	if earlier == nil {
		earlier = new(x509.Certificate)
	}
	for _, host := range r.DropHosts {
		if slices.Contains(r.Hosts, host) {
			return r, kept, fmt.Errorf("%s cannot be dropped, since it is given with --host, or is a name of loopback", host)
		}
		// Without an earlier certificate, as under a new authority, only the node knows its hosts.
		if has := hostsOf(earlier); len(has) > 0 && !slices.Contains(has, host) && !slices.Contains(droppedBy(earlier), host) {
			return r, kept, fmt.Errorf("%s cannot be dropped, since the certificate has only %s", host, strings.Join(has, ", "))
		}
	}
	isDecided := func(host string) bool { return slices.Contains(r.Hosts, host) || slices.Contains(r.DropHosts, host) }
	kept = Kept{Hosts: slices.DeleteFunc(hostsOf(earlier), isDecided), Full: identityOf(earlier).Full && !r.Full && !r.DropFull}
	// Earlier drops are repeated, for a node that never got the certificate that made them.
	r.DropHosts = append(r.DropHosts, slices.DeleteFunc(droppedBy(earlier), isDecided)...)
	r.Hosts, r.Full = slices.Concat(kept.Hosts, r.Hosts), r.Full || kept.Full
	return r, kept, nil
}

// latestCertificate returns nil if the directory has none of that holder.
func latestCertificate(files Files, name string) (latest *x509.Certificate, _ error) {
	if strings.EqualFold(files.Certificate, files.CA) {
		return nil, errors.New("that name is taken by the authority's files: choose another")
	}
	for _, path := range []string{files.issuedCopy(), files.Certificate} {
		switch found, err := readCertificates(path); {
		case errors.Is(err, fs.ErrNotExist), err != nil && latest != nil:
		case err != nil:
			return nil, fmt.Errorf("%w, or remove it to begin afresh", err)
		case found[0].Subject.CommonName != name:
			return nil, anotherHolderError(files, found[0])
		case latest == nil || found[0].NotBefore.After(latest.NotBefore):
			latest = found[0]
		}
	}
	return latest, nil
}

func anotherHolderError(files Files, c *x509.Certificate) error {
	return fmt.Errorf("%s belongs to another holder, %s: choose another name", files.Certificate, c.Subject)
}

// sign creates a key and a certificate, and writes both. Two files cannot be replaced at one moment, so a node's key file
// holds the certificate too: with that a node can start, whichever of the two was replaced first.
func (ca authority) sign(template *x509.Certificate, to Files, forNode bool) error {
	key, keyText, err := newKey()
	if err != nil {
		return err
	}
	signed, err := x509.CreateCertificate(rand.Reader, template, ca.Certificate, key.Public(), ca.key)
	if err != nil {
		return err
	}
	text := encode(certificateBlock, signed)
	if forNode {
		keyText = append(keyText, text...)
	}
	if err := os.MkdirAll(filepath.Dir(to.issuedCopy()), directoryMode); err != nil {
		return err
	}
	if err := atomicfile.WriteMode(to.issuedCopy(), text, publicMode); err != nil {
		return err
	}
	if err := atomicfile.WriteMode(to.Key, keyText, secretMode); err != nil {
		return err
	}
	return atomicfile.WriteMode(to.Certificate, text, publicMode)
}
