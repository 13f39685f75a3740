package certs

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/ferrymq/ferry/internal/storage/atomicfile"
)

const (
	authorityLifetime = 10 * 365 * 24 * time.Hour
	// backdating lets a machine whose clock is behind accept a new certificate.
	backdating = time.Hour
)

// Init makes a certificate authority in a directory, and a gossip key unless there is one. It replaces nothing.
func Init(directory string) error {
	files := Files{Directory: directory}.For("ca")
	for _, path := range []string{files.CA, files.Key} {
		if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%s exists already: a new authority needs a directory of its own", path)
		}
	}
	if _, err := InitGossipKey(directory); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	key, keyText, err := newKey()
	if err != nil {
		return err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: authorityPrefix + rand.Text()[:8]},
		NotBefore: time.Now().Add(-backdating), NotAfter: time.Now().Add(authorityLifetime),
		KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign, IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true,
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return err
	}
	if err := atomicfile.WriteMode(files.Key, keyText, secretMode); err != nil {
		return err
	}
	return atomicfile.WriteMode(files.CA, encode(certificateBlock, certificate), publicMode)
}

// newKey returns a key, and its PEM form.
func newKey() (crypto.Signer, []byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	secret, err := x509.MarshalPKCS8PrivateKey(key)
	return key, encode("PRIVATE KEY", secret), err
}

// authority is one whose key is at hand.
type authority struct {
	*x509.Certificate
	key crypto.Signer
}

// loadAuthority finds the certificate that goes with the key, since the file holds two while an authority is replaced.
func loadAuthority(directory string) (authority, error) {
	path, keyPath := filepath.Join(directory, AuthorityFile), filepath.Join(directory, authorityKeyFile)
	certificates, err := readCertificates(path)
	if err != nil {
		return authority{}, fmt.Errorf("%w; make an authority with `ferry tls init`, or name its directory with --dir", err)
	}
	key, err := readFile(keyPath)
	if err != nil {
		return authority{}, fmt.Errorf("%w; name the directory of `ferry tls init` with --dir. "+
			"A company's authority signs what `ferry tls request` writes, and publishes revocation lists of its own", err)
	}
	for _, c := range certificates {
		if pair, err := tls.X509KeyPair(encode(certificateBlock, c.Raw), cleanPEM(key)); err == nil {
			return authority{c, pair.PrivateKey.(crypto.Signer)}, nil
		}
	}
	return authority{}, fmt.Errorf("%s is not the key of a certificate in %s: restore both from a backup", keyPath, path)
}
