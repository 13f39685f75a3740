package certs

import (
	"fmt"
	"slices"
	"strings"
)

// checkLockOut refuses credentials that are valid in themselves, but would cut this node off from its clients or its
// clusters. inUse is nil at the start.
func (s *Store) checkLockOut(next *loaded, inUse *credentials) error {
	own, path := next.own, next.settings.Certificate
	// A list that revokes the certificate in use must still be loaded, for the sake of its other entries.
	if err := next.revoked.check(own.identity.chains); err != nil && (inUse == nil || !inUse.leaf.Equal(own.leaf)) {
		return fmt.Errorf("%s cannot be used: %w; %s", path, err, renewalAdvice(own.leaf, s.name))
	}
	fullAdvice := fmt.Sprintf("make another with `ferry tls node %s --full`, or match it by full_repositories in the tls block", s.name)
	switch {
	case own.identity.Full:
	case next.settings.MustBeFull:
		return fmt.Errorf("the configuration file makes %s a full repository, and %s does not allow that: %s", s.name, path, fullAdvice)
	case inUse != nil && inUse.identity.Full && s.isRepository():
		return fmt.Errorf("%s does not allow %s to be a full repository, which it is or, as a standby, may be: %s; "+
			"to give up the role, first clear REPOS and REPOSNL, and restart any standby", path, s.name, fullAdvice)
	}
	if inUse == nil {
		return nil
	}
	lost := slices.DeleteFunc(hostsOf(inUse.leaf), func(host string) bool {
		return own.leaf.VerifyHostname(host) == nil || slices.Contains(hostsOf(own.leaf), host) ||
			slices.Contains(droppedBy(own.leaf), host) || slices.Contains(next.settings.DroppedHosts, host)
	})
	if len(lost) > 0 {
		return fmt.Errorf("%s lacks %s, by which clients may reach %s: %s and --host %[2]s; to drop a host on purpose, add it to dropped_hosts in the tls block and reload",
			path, strings.Join(lost, ","), s.name, renewalAdvice(own.leaf, s.name))
	}
	return nil
}
