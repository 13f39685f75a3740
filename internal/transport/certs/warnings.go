package certs

import (
	"fmt"
	"time"
)

const warnBefore = 30 * 24 * time.Hour

// Warnings describes the problems of a node's certificates. A nil Store has none.
func (s *Store) Warnings() []string {
	if s == nil || time.Until(s.Identity().Expires) > warnBefore {
		return nil
	}
	return []string{fmt.Sprintf("the certificate of %s is valid only until %s: renew it with `ferry tls node %[1]s`", s.name, s.Identity().Expires.Format(time.DateOnly))}
}
