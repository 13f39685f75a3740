package certs

import (
	"bytes"
	"cmp"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
)

// The names of the files in a directory that `ferry tls` keeps.
const (
	AuthorityFile    = "ca.pem"
	authorityKeyFile = "ca.key"
	gossipKeysFile   = "gossip.keys"
	revocationsFile  = "revoked.crl"
	// issuedDirectory has a copy of each holder's latest certificate and of the revocation list, since the
	// files that are meant for the nodes may be moved there.
	issuedDirectory = "issued"
)

const (
	secretMode, publicMode, directoryMode fs.FileMode = 0o600, 0o644, 0o750

	maxFileSize = 16 << 20

	certificateBlock, listBlock = "CERTIFICATE", "X509 CRL"
)

// Files names a node's files. Those that are blank are looked for in Directory.
type Files struct{ Directory, CA, Certificate, Key, GossipKeys string }

// For fills in the blank paths with the default files of the named holder.
func (f Files) For(name string) Files {
	in := func(file string) string { return filepath.Join(f.Directory, file) }
	stem := url.PathEscape(name)
	return Files{
		f.Directory, cmp.Or(f.CA, in(AuthorityFile)), cmp.Or(f.Certificate, in(stem+".pem")), cmp.Or(f.Key, in(stem+".key")), cmp.Or(f.GossipKeys, in(gossipKeysFile)),
	}
}

// Revocations returns the path of the list that Revoke writes, which a node reads if it exists.
func (f Files) Revocations() string { return filepath.Join(f.Directory, revocationsFile) }

func (f Files) issuedCopy() string {
	return filepath.Join(f.Directory, issuedDirectory, filepath.Base(f.Certificate))
}

func (f Files) revocationsCopy() string {
	return filepath.Join(f.Directory, issuedDirectory, revocationsFile)
}

func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if len(content) > maxFileSize {
		return nil, fmt.Errorf("%s is larger than %d MiB, which is the limit", path, maxFileSize>>20)
	}
	return content, err
}

var pemStart = []byte("-----BEGIN ")

// cleanPEM removes byte order marks, and parts files that were joined without a line break.
func cleanPEM(source []byte) []byte {
	return bytes.ReplaceAll(bytes.ReplaceAll(source, []byte("\uFEFF"), nil), pemStart, append([]byte("\n"), pemStart...))
}

// decode returns a PEM file's blocks of one type, or the whole of a DER file. It refuses a block that is cut off or
// damaged, which package pem would skip.
func decode(source []byte, blockType string) (blocks [][]byte, err error) {
	const derSequence, derLongLength = 0x30, 0x80
	if len(source) > 1 && source[0] == derSequence && (source[1] >= derLongLength || int(source[1]) == len(source)-2) {
		return [][]byte{source}, nil
	}
	source = cleanPEM(source)
	begun := bytes.Count(source, pemStart)
	for block, rest := pem.Decode(source); block != nil; block, rest = pem.Decode(rest) {
		begun--
		if block.Type == blockType {
			blocks = append(blocks, block.Bytes)
		}
	}
	if begun > 0 {
		return nil, errors.New("one of its PEM blocks is cut off or damaged")
	}
	return blocks, nil
}

func encode(blockType string, blocks ...[]byte) (text []byte) {
	for _, block := range blocks {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: blockType, Bytes: block})...)
	}
	return text
}

// parseCertificates skips those that it cannot parse, as some in a company's bundle may be, if that leaves any.
func parseCertificates(path string, source []byte) (certificates []*x509.Certificate, err error) {
	blocks, err := decode(source, certificateBlock)
	for _, block := range blocks {
		var c *x509.Certificate
		if c, err = x509.ParseCertificate(block); err == nil {
			certificates = append(certificates, c)
		}
	}
	switch {
	case len(certificates) > 0:
		return certificates, nil
	case err != nil:
		return nil, fmt.Errorf("%s cannot be read (%w): copy it again", path, err)
	}
	return nil, fmt.Errorf("%s holds no certificate in PEM or DER form", path)
}

func readCertificates(path string) ([]*x509.Certificate, error) {
	source, err := readFile(path)
	if err != nil {
		return nil, err
	}
	return parseCertificates(path, source)
}
