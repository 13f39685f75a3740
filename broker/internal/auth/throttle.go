package auth

import (
	"net/netip"
	"strings"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"
)

// An address may fail this many logins in a burst, for one user and for all users. After that it gets one a second.
// docs/reference/limits.md states these.
const (
	userFailures, addressFailures = 5, 50
	maxThrottled                  = 1 << 16
)

// failureKey is what failed logins are counted by.
type failureKey struct {
	from     netip.Prefix
	user     string
	allUsers bool
}

// throttle slows the addresses from which logins fail.
type throttle struct {
	mu       sync.Mutex
	failures *lru.Cache[failureKey, *rate.Limiter]
}

func newThrottle() *throttle {
	failures, _ := lru.New[failureKey, *rate.Limiter](maxThrottled) // It fails only for a size below one.
	return &throttle{failures: failures}
}

// decide returns errThrottled if the caller has failed too often. Otherwise it returns failure, and counts it unless it
// is nil. That is one step, and follows the check of the secret, so that parallel guesses gain nothing.
func (t *throttle) decide(c Caller, failure error) error {
	const ipv6Network = 64
	from, _ := c.Address.Prefix(min(c.Address.BitLen(), ipv6Network))
	// A directory ignores letter case and extra blanks in a name.
	user := strings.ToLower(strings.Join(strings.Fields(c.User[:min(len(c.User), MaxNameLength)]), " "))
	bursts := map[failureKey]int{{from: from, allUsers: true}: addressFailures, {from: from, user: strings.Clone(user)}: userFailures}
	t.mu.Lock()
	defer t.mu.Unlock()
	for key := range bursts {
		if limiter, found := t.failures.Get(key); found && limiter.Tokens() < 1 {
			return errThrottled
		}
	}
	if failure == nil {
		return nil
	}
	for key, burst := range bursts {
		limiter, found := t.failures.Get(key)
		if !found {
			limiter = rate.NewLimiter(1, burst)
			t.failures.Add(key, limiter)
		}
		limiter.Allow()
	}
	return failure
}
