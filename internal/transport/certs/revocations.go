package certs

import (
	"bytes"
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"slices"
)

// revocations are the lists that are in force on a node. A list stays in force until a newer one takes its place, or its
// authority is no longer trusted, so no accident with a file lets a revoked holder back in.
type revocations struct {
	files   []listFile
	inForce []list // Those of the files, and then those of kept.
	kept    []list // Those that are in no file any more.
	// belowRevoked are the node's authorities that have a revoked one above them. A holder's chain ends at the first
	// authority that is in the CA file, and so may not reach the revoked one.
	belowRevoked []*x509.Certificate
}

type listFile struct {
	path   string
	source []byte
	lists  []list
}

// reread returns the lists in force after reading the files again. They are usable also with an error, which says that
// some file was not.
func (old revocations) reread(settings Settings, authorities []*x509.Certificate) (r revocations, failure error) {
	for _, path := range slices.Compact(slices.Sorted(slices.Values(append([]string{settings.Revocations()}, settings.RevocationLists...)))) {
		file, err := old.readFile(path, authorities)
		if errors.Is(err, fs.ErrNotExist) && !slices.Contains(settings.RevocationLists, path) {
			continue
		}
		if err != nil {
			failure = cmp.Or(failure, fmt.Errorf("the revocation list %s cannot be used: %w; copy it again from its authority", path, err))
			continue
		}
		r.files, r.inForce = append(r.files, file), append(r.inForce, file.lists...)
	}
	for _, l := range old.inForce {
		if slices.ContainsFunc(r.inForce, func(same list) bool { return bytes.Equal(same.Raw, l.Raw) }) || len(l.serials) == 0 {
			continue
		}
		l, _ = l.verified(authorities) // An error leaves it without a signer.
		// Nothing shows which of two unverified lists is the newer, so such a list is kept only while a file is unreadable.
		if l.signer == nil && failure != nil || l.signer != nil && !slices.ContainsFunc(r.inForce, func(newer list) bool { return newer.supersedes(l) }) {
			r.kept, r.inForce = append(r.kept, l), append(r.inForce, l)
		}
	}
	for _, authority := range authorities {
		if r.check([]chain{{authority}}) != nil {
			r.addBelow(authority, authorities)
		}
	}
	return r, failure
}

func (r *revocations) addBelow(revoked *x509.Certificate, authorities []*x509.Certificate) {
	for _, c := range authorities {
		if bytes.Equal(c.RawIssuer, revoked.RawSubject) && !slices.ContainsFunc(r.belowRevoked, c.Equal) && c.CheckSignatureFrom(revoked) == nil {
			r.belowRevoked = append(r.belowRevoked, c)
			r.addBelow(c, authorities)
		}
	}
}

// readFile parses only a file that has changed.
func (old revocations) readFile(path string, authorities []*x509.Certificate) (file listFile, err error) {
	file.path = path
	if file.source, err = readFile(path); err != nil {
		return file, err
	}
	if at := slices.IndexFunc(old.files, func(f listFile) bool { return bytes.Equal(f.source, file.source) }); at >= 0 {
		file.source, file.lists = old.files[at].source, slices.Clone(old.files[at].lists)
	} else if file.lists, err = parseLists(file.source); err != nil {
		return file, err
	}
	for i, l := range file.lists {
		if file.lists[i], err = l.verified(authorities); err != nil {
			return file, err
		}
	}
	return file, nil
}

func (r revocations) equal(other revocations) bool {
	return slices.EqualFunc(r.inForce, other.inForce, func(a, b list) bool { return bytes.Equal(a.Raw, b.Raw) })
}

// check refuses a holder if any certificate of any of its chains is revoked.
func (r revocations) check(chains []chain) error {
	for _, certificates := range chains {
		for i, c := range certificates {
			if slices.ContainsFunc(r.inForce, func(l list) bool { return l.revokes(certificates[i:]) }) {
				return refusef("%s is revoked", describe(c))
			}
			if slices.ContainsFunc(r.belowRevoked, c.Equal) {
				return refusef("%s is from an authority that is revoked", describe(c))
			}
		}
	}
	return nil
}
