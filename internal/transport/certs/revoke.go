package certs

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"math/big"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/ferrymq/ferry/internal/storage/atomicfile"
)

// A revocation list names serial numbers, and an authority has no record of all those that it gave to a holder. So a
// holder's certificates come in generations, and one entry, whose serial number is a hash of the holder's name and a
// generation, revokes all the certificates of that generation. Those issued afterwards are of the next. No clock is involved.
//
// A certificate's serial number is serialMark, its generation in four bytes, and random bytes. Any other is of generation 0.
const (
	serialMark = "FERRY"
	serialSize = 20 // The most that RFC 5280 allows.
)

func newSerial(generation uint32) *big.Int {
	serial := make([]byte, serialSize)
	_, _ = rand.Read(serial) // It never fails.
	copy(serial, binary.BigEndian.AppendUint32([]byte(serialMark), generation))
	return new(big.Int).SetBytes(serial)
}

func generationOf(c *x509.Certificate) uint32 {
	if rest, marked := bytes.CutPrefix(c.SerialNumber.Bytes(), []byte(serialMark)); marked && len(rest) == serialSize-len(serialMark) {
		return binary.BigEndian.Uint32(rest)
	}
	return 0
}

func generationSerial(name string, generation uint32) *big.Int {
	sum := sha256.Sum256(append(binary.BigEndian.AppendUint32([]byte(serialMark), generation), name...))
	return new(big.Int).SetBytes(sum[:serialSize-1]) // The last byte is left for DER's sign.
}

// revokedFile is the file of revocation lists in an authority's directory.
type revokedFile struct {
	entries []x509.RevocationListEntry // Of all this authority's lists, each once.
	serials serialSet
	number  *big.Int
	others  [][]byte // The lists of other authorities.
}

// readRevoked merges the directory's list with the authority's own copy, so that neither loses what the other has.
func (ca authority) readRevoked(files Files) (*revokedFile, error) {
	f := &revokedFile{serials: serialSet{}, number: new(big.Int)}
	for _, path := range []string{files.revocationsCopy(), files.Revocations()} {
		if err := f.merge(path, ca.Certificate); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("%s cannot be used: %w; copy it back from a node", path, err)
		}
	}
	return f, nil
}

func (f *revokedFile) merge(path string, signer *x509.Certificate) error {
	source, err := readFile(path)
	if err != nil {
		return err
	}
	lists, err := parseLists(source)
	if err != nil {
		return err
	}
	for _, l := range lists {
		if l, err = l.verified([]*x509.Certificate{signer}); err != nil {
			return err
		}
		if l.signer == nil {
			f.others = append(f.others, l.Raw)
			continue
		}
		for _, entry := range l.RevokedCertificateEntries {
			f.add(entry.SerialNumber, entry.RevocationTime)
		}
		if l.Number != nil && l.Number.Cmp(f.number) > 0 {
			f.number = l.Number
		}
	}
	return nil
}

// write replaces the directory's list, and the authority's copy.
func (f *revokedFile) write(files Files, list []byte) error {
	if err := os.MkdirAll(filepath.Dir(files.revocationsCopy()), directoryMode); err != nil {
		return err
	}
	if err := atomicfile.WriteMode(files.revocationsCopy(), encode(listBlock, list), publicMode); err != nil {
		return err
	}
	return atomicfile.WriteMode(files.Revocations(), encode(listBlock, append(f.others, list)...), publicMode)
}

func (f *revokedFile) add(serial *big.Int, at time.Time) {
	if !f.serials.has(serial) {
		f.serials.add(serial)
		f.entries = append(f.entries, x509.RevocationListEntry{SerialNumber: serial, RevocationTime: at})
	}
}

// generationFor returns the generation of a holder's next certificate. latest may be nil.
func (f *revokedFile) generationFor(name string, latest *x509.Certificate) (generation uint32) {
	if latest != nil {
		generation = generationOf(latest)
	}
	for f.serials.has(generationSerial(name, generation)) {
		generation++
	}
	return generation
}

// Revoked describes a revocation.
type Revoked struct {
	Path string // Of the list.
	// MayBeQMgr is false if the holder is known to be a user.
	MayBeQMgr bool
}

// ErrUnknownHolder is wrapped by the error for a name that has no certificate in the authority's directory.
var ErrUnknownHolder = errors.New("has no certificate of")

// Revoke adds every certificate that the directory's authority has issued to a name to the directory's list. Unless force
// is set, it takes a name that has no certificate there for a mistake.
func Revoke(directory, name string, force bool) (Revoked, error) {
	files := Files{Directory: directory}.For(name)
	out := Revoked{Path: files.Revocations()}
	ca, err := loadAuthority(directory)
	if err != nil {
		return out, err
	}
	if !signsLists(ca.Certificate) {
		return out, fmt.Errorf("the authority %q may not sign revocation lists: it needs the key usage cRLSign", ca.Subject.CommonName)
	}
	latest, err := latestCertificate(files, name)
	switch {
	case force:
	case err != nil:
		return out, err
	case latest == nil:
		return out, fmt.Errorf("%s %w %q", directory, ErrUnknownHolder, name)
	case latest.CheckSignatureFrom(ca.Certificate) != nil:
		return out, fmt.Errorf("%s is from another authority, %q, and only that can revoke it", files.Certificate, latest.Issuer.CommonName)
	}
	out.MayBeQMgr = latest == nil || identityOf(latest).QMgr
	unlock, err := lockList(out.Path)
	if err != nil {
		return out, err
	}
	defer unlock()
	f, err := ca.readRevoked(files)
	if err != nil {
		return out, err
	}
	now := time.Now()
	for generation := range f.generationFor(name, latest) + 1 {
		f.add(generationSerial(name, generation), now)
	}
	if latest != nil {
		f.add(latest.SerialNumber, now) // For programs that know nothing of generations.
	}
	signer := *ca.Certificate
	signer.KeyUsage |= x509.KeyUsageCRLSign // See signsLists.
	list, err := x509.CreateRevocationList(rand.Reader, &x509.RevocationList{
		RevokedCertificateEntries: f.entries, Number: new(big.Int).Add(f.number, big.NewInt(1)),
		ThisUpdate: slices.MinFunc([]time.Time{now.Add(-backdating), ca.NotAfter}, time.Time.Compare), NextUpdate: ca.NotAfter,
	}, &signer, ca.key)
	if err != nil {
		return out, err
	}
	return out, f.write(files, list)
}

// lockList keeps one revocation from overwriting another that is made at the same time.
func lockList(path string) (unlock func(), _ error) {
	const patience, pause = 30 * time.Second, 20 * time.Millisecond
	lock := path + ".lock"
	for deadline := time.Now().Add(patience); ; time.Sleep(pause) {
		err := os.Mkdir(lock, directoryMode)
		switch {
		case err == nil:
			return func() { _ = os.Remove(lock) }, nil
		case !errors.Is(err, fs.ErrExist):
			return nil, err
		case time.Now().After(deadline):
			return nil, fmt.Errorf("another `ferry tls revoke` is under way: if there is none, remove %s", lock)
		}
	}
}
