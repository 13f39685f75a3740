package certs

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const (
	secretMode, publicMode fs.FileMode = 0o600, 0o644

	authorityLifetime = 10 * 365 * 24 * time.Hour
	// backdating lets a machine whose clock is behind accept a new certificate.
	backdating = time.Hour
)

// Init makes a certificate authority and a gossip key in a directory. It replaces nothing.
func Init(directory string) error {
	files := Files{Directory: directory}.For("ca")
	for _, path := range []string{files.CA, files.Key} {
		if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%s exists already: a new authority needs a directory of its own", path)
		}
	}
	if err := os.MkdirAll(directory, 0o750); err != nil {
		return err
	}
	if err := replaceFile(files.GossipKeys, []byte(newGossipKey()+"\n"), secretMode); err != nil {
		return err
	}
	template := &x509.Certificate{
		Subject:  pkix.Name{CommonName: "Ferry authority " + rand.Text()[:8]},
		NotAfter: time.Now().Add(authorityLifetime),
		KeyUsage: x509.KeyUsageCertSign, IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true,
	}
	return sign(template, nil, files)
}

type Request struct {
	Name       string
	QMgr, Full bool
	Hosts      []string // The names and IP addresses by which applications reach a queue manager, besides loopback.
	Lifetime   time.Duration
}

// Issue signs a certificate with the directory's authority, and writes it there with a new key. It replaces an earlier
// certificate of the same holder.
func Issue(directory string, r Request) (Files, error) {
	files := Files{Directory: directory}.For(r.Name)
	authority, err := tls.LoadX509KeyPair(files.CA, filepath.Join(directory, authorityKeyFile))
	if err != nil {
		return files, fmt.Errorf("%w; make an authority with `ferry tls init`, or name its directory with --dir", err)
	}
	if strings.EqualFold(files.Certificate, files.CA) {
		return files, errors.New("that name would replace the authority's files: choose another")
	}
	if old, err := tls.LoadX509KeyPair(files.Certificate, files.Key); err == nil && (identityOf(old.Leaf).QMgr != r.QMgr || old.Leaf.Subject.CommonName != r.Name) {
		return files, fmt.Errorf("%s belongs to another holder, %s: choose another name", files.Certificate, old.Leaf.Subject)
	}
	template := &x509.Certificate{
		Subject:  pkix.Name{CommonName: r.Name},
		NotAfter: time.Now().Add(r.Lifetime),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}
	if r.QMgr {
		template.ExtKeyUsage = append(template.ExtKeyUsage, x509.ExtKeyUsageServerAuth)
		template.Subject.OrganizationalUnit = []string{unitQMgr}
		if r.Full {
			template.Subject.OrganizationalUnit = []string{unitQMgr, unitFull}
		}
		for _, host := range append(r.Hosts, "localhost", "127.0.0.1", "::1") {
			if ip := net.ParseIP(host); ip != nil {
				template.IPAddresses = append(template.IPAddresses, ip)
			} else if host == "" || strings.ContainsAny(host, ":/( ") {
				return files, fmt.Errorf("%q is not a host name or IP address: give it without a port", host)
			} else {
				template.DNSNames = append(template.DNSNames, host)
			}
		}
	}
	return files, sign(template, &authority, files)
}

// sign creates a key and a certificate, and writes both. If authority is nil, the certificate is self-signed.
func sign(template *x509.Certificate, authority *tls.Certificate, to Files) error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	parent, signer := template, crypto.PrivateKey(key)
	template.NotBefore = time.Now().Add(-backdating)
	if authority != nil {
		parent, signer = authority.Leaf, authority.PrivateKey
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), signer)
	if err != nil {
		return err
	}
	secret, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return err
	}
	if err := replaceFile(to.Key, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: secret}), secretMode); err != nil {
		return err
	}
	return replaceFile(to.Certificate, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), publicMode)
}

// replaceFile writes by renaming, so that a running node never reads half a file.
func replaceFile(path string, content []byte, mode fs.FileMode) error {
	temporary := path + "." + rand.Text()[:8]
	if err := os.WriteFile(temporary, content, mode); err != nil {
		return err
	}
	return os.Rename(temporary, path)
}
