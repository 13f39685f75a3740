package ldap

import (
	"net/netip"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"
)

// An address may send this many wrong passwords for one entry in a burst, and then one a second.
const (
	entryFailures = 5
	maxThrottled  = 1 << 14
)

// throttle counts wrong passwords by entry. The authority counts them by the name as typed, but one entry answers to
// many names: its mail address, its DN, and whatever the server's matching takes for the same text.
type throttle struct {
	failures *lru.Cache[guessKey, *rate.Limiter]
}

type guessKey struct {
	from netip.Prefix
	dn   string
}

func newThrottle() throttle {
	failures, _ := lru.New[guessKey, *rate.Limiter](maxThrottled) // It fails only for a size below one.
	return throttle{failures}
}

// limiter returns the allowance of wrong passwords that an address has left for an entry.
func (t throttle) limiter(address netip.Addr, dn string) *rate.Limiter {
	const ipv6Network = 64
	from, _ := address.Prefix(min(address.BitLen(), ipv6Network))
	dn, _ = NormalDN(dn) // A server may give an entry's DN back as the user has typed it.
	key, fresh := guessKey{from, dn}, rate.NewLimiter(1, entryFailures)
	if known, found := t.failures.Get(key); found {
		return known
	} else if known, found, _ := t.failures.PeekOrAdd(key, fresh); found {
		return known
	}
	return fresh
}
