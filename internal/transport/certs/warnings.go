package certs

import (
	"context"
	"crypto/x509"
	"fmt"
	"slices"
	"time"

	"github.com/ferrymq/ferry/internal/wake"
)

const (
	// warnBefore is how long before its expiry a certificate is reported.
	warnBefore = 30 * 24 * time.Hour

	pollInterval = 2 * time.Second
	logAgain     = 24 * time.Hour
)

// Warnings describes the problems of a node's certificates and revocation lists, without reading a file. A nil Store has none.
func (s *Store) Warnings() (warnings []string) {
	if s == nil {
		return nil
	}
	l, found, now := s.current.Load(), s.faults.Load(), time.Now()
	if problem := l.ownProblem(s.name, now); problem != "" {
		warnings = append(warnings, problem)
	}
	warnings = append(warnings, l.expiryWarnings(s.name, now)...)
	if found.own != nil {
		warnings = append(warnings, "the old certificates stay in use: "+found.own.Error())
	}
	if found.lists != nil {
		warnings = append(warnings, "the old revocations stay in force: "+found.lists.Error())
	}
	for _, err := range []error{found.settings, found.memory} {
		if err != nil {
			warnings = append(warnings, err.Error())
		}
	}
	warnings = append(warnings, l.revoked.warnings(now)...)
	if found.lists == nil {
		for _, kept := range l.revoked.kept {
			warnings = append(warnings, fmt.Sprintf("the revocation list of %q has gone, or was replaced by one that is older or lacks some of its entries, and stays in force: "+
				"restore it, from the authority or from %s; to forget it, remove that file while the node is stopped", kept.Issuer.CommonName, s.memory.path))
		}
	}
	return warnings
}

// ownProblem says why others refuse this node's certificate, or returns "".
func (l *loaded) ownProblem(name string, now time.Time) string {
	const effect = "so other queue managers and clients refuse new connections with"
	first := firstToExpire(l.own.identity.chains)
	if err := CheckValidity(first, now); err != nil {
		return fmt.Sprintf("%v, %s %s: %s", err, effect, name, l.expiryAdvice(first, name))
	}
	if err := l.revoked.check(l.own.identity.chains); err != nil {
		return fmt.Sprintf("%v, so other queue managers refuse %s: %s", err, name, renewalAdvice(l.own.leaf, name))
	}
	return ""
}

func (l *loaded) expiryAdvice(c *x509.Certificate, name string) string {
	// A certificate that was cut short to its authority's lifetime gains nothing by a renewal.
	if own := l.own.identity.chains[0]; len(own) > 1 && !own[len(own)-1].NotAfter.After(c.NotAfter) {
		return "add a new authority to the CA file of every node and client, and then get new certificates from it"
	}
	return renewalAdvice(l.own.leaf, name) + ", and copy its files to the node"
}

// expiryWarnings covers the node's chain, and the other trusted authorities, on which its partners and users may depend.
func (l *loaded) expiryWarnings(name string, now time.Time) (warnings []string) {
	var seen []*x509.Certificate
	ownExpired := now.After(l.own.identity.Expires)
	for _, c := range append([]*x509.Certificate{l.own.leaf}, l.own.authorities...) {
		isRenewed := func(a *x509.Certificate) bool { return a.NotAfter.After(c.NotAfter) && isSameAuthority(a, c) }
		if c.NotAfter.Sub(now) > warnBefore || slices.ContainsFunc(seen, c.Equal) || slices.ContainsFunc(l.own.authorities, isRenewed) {
			continue
		}
		seen = append(seen, c)
		isOwn := slices.ContainsFunc(l.own.identity.chains, func(own chain) bool { return slices.ContainsFunc(own, c.Equal) })
		advice := "once its holders have certificates from another authority, remove it from " + l.settings.CA
		if isOwn {
			advice = l.expiryAdvice(c, name)
		}
		switch {
		case !now.After(c.NotAfter):
			warnings = append(warnings, fmt.Sprintf("%s expires on %s: %s", describe(c), Moment(c.NotAfter), advice))
		case !isOwn || !ownExpired: // Otherwise ownProblem has said it.
			warnings = append(warnings, fmt.Sprintf("%v: %s", CheckValidity(c, now), advice))
		}
	}
	return warnings
}

// warnings reports the lists that may be out of date, or without effect. Such a list refuses nobody whom it does not name.
func (r revocations) warnings(now time.Time) (warnings []string) {
	for _, file := range r.files {
		for _, l := range file.lists {
			if l.signer == nil {
				warnings = append(warnings, fmt.Sprintf("%s has a revocation list of %q, which is not in the CA file, so the list is checked only when a holder presents "+
					"that authority: add the authority to the CA file, or remove the list", file.path, l.Issuer.CommonName))
			}
			if !l.NextUpdate.IsZero() && now.After(l.NextUpdate) {
				warnings = append(warnings, fmt.Sprintf("the revocation list of %q in %s was due to be replaced on %s, so later revocations are unknown here: fetch the current one",
					l.Issuer.CommonName, file.path, Moment(l.NextUpdate)))
			}
		}
	}
	return warnings
}

// Watch reloads the files until ctx ends, and logs each warning once a day. It logs one only when it has met it twice in
// a row, since several files are not replaced at one moment.
func (s *Store) Watch(ctx context.Context) {
	logged := map[string]time.Time{} // The time is zero for a warning that has been met once.
	for {
		current := map[string]time.Time{}
		for _, warning := range s.Warnings() {
			at, met := logged[warning]
			if met && time.Since(at) >= logAgain {
				s.logger.Warn(warning)
				at = time.Now()
			}
			current[warning] = at
		}
		logged = current
		if !wake.Sleep(ctx, pollInterval) {
			return
		}
		_, _ = s.Reload() // Its error is among the warnings.
	}
}
