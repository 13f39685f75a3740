package auth

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"net/netip"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/crypto/bcrypt"
	"golang.org/x/time/rate"

	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/transport/certs"
	"github.com/ferrymq/ferry/internal/wake"
)

// Limits on logins. docs/reference/limits.md states them.
const (
	// CookieLifetime is how long a login cookie lasts.
	CookieLifetime = 8 * time.Hour
	maxCookies     = 10_000
	// An address may fail this many logins in a burst, for one user and for all users. After that it gets one a second.
	userFailures, addressFailures = 5, 50
	maxThrottled                  = 1 << 16
)

type Caller struct {
	Door        Door
	Address     netip.Addr
	Certificate *certs.Identity
	// User and Secret are what it has sent. The secret is a password or a token; a token needs no user.
	User, Secret string
	Cookie       string // The secret of a login cookie, from NewCookie.
}

// Door describes a front door: a protocol by which applications connect. Each door declares its own.
type Door struct {
	Name string // In the log.
	// Channel names the channel whose CHLAUTH rules, MCAUSER and SSLPEER govern the door's callers. If it is blank, they
	// are all refused.
	Channel string
	// ConfiguredChannel, if set, reads the setting by which the configuration file may name another channel.
	ConfiguredChannel func(Policy) string
}

// LoginError says that a caller has not proved to be a user. Its reason is NotAuthorized.
type LoginError struct {
	error
	// Throttled says that the secret was not even looked at.
	Throttled bool
}

func (e LoginError) Unwrap() error { return e.error }

var (
	errNoLogin = LoginError{error: reason.Errorf(reason.NotAuthorized, "log in, with a password, a token or a client certificate")}
	errLogin   = LoginError{error: reason.Errorf(reason.NotAuthorized, "the user, password or token is wrong")}
	// ErrEnded refuses a cookie, or a call that is under way, whose login is no longer valid.
	ErrEnded     = LoginError{error: reason.Errorf(reason.NotAuthorized, "the session has ended: log in again")}
	errThrottled = LoginError{reason.Errorf(reason.NotAuthorized, "too many logins have failed from this address: wait a few seconds"), true}
)

// failureKey is what failed logins are counted by. The user ":", which no name can be, stands for all users.
type failureKey struct {
	from netip.Prefix
	user string
}

type loginCookie struct {
	user, secrets string
	ends          time.Time
}

// passwordChecker checks passwords, and throttles the addresses that send wrong ones.
type passwordChecker struct {
	hashing chan struct{} // This semaphore keeps guesses from taking every processor.
	pepper  []byte

	mu       sync.Mutex
	failures *lru.Cache[failureKey, *rate.Limiter]
	// verified maps each bcrypt hash to a fast digest of the password that matched it, so that bcrypt runs only once.
	verified map[string][]byte
}

func newPasswordChecker() *passwordChecker {
	failures, _ := lru.New[failureKey, *rate.Limiter](maxThrottled) // It fails only for a size below one.
	return &passwordChecker{
		hashing: make(chan struct{}, max(runtime.GOMAXPROCS(0)/2, 1)), pepper: []byte(rand.Text()),
		failures: failures, verified: make(map[string][]byte),
	}
}

// HashPassword returns the hash of a password, for a user block.
func HashPassword(password string) (string, error) {
	hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.DefaultCost)
	return string(hash), err
}

func IsPasswordHash(text string) bool {
	_, err := bcrypt.Cost([]byte(text))
	return err == nil && len(text) == 60
}

// NewToken makes a token. It is too long to guess, so a quick hash of it is safe.
func NewToken() string { return "ferry_" + rand.Text() + rand.Text() }

// HashToken returns the hash of a token, for a user block.
func HashToken(token string) string {
	digest := sha256.Sum256([]byte(token))
	return "sha256:" + hex.EncodeToString(digest[:])
}

// IsTokenHash reports whether text could come from HashToken.
var IsTokenHash = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`).MatchString

// decoyHash is checked for a user who does not exist, so that the login takes as long as for one who does.
var decoyHash = sync.OnceValue(func() string {
	hash, _ := HashPassword(rand.Text()) // It fails only for a password that is too long.
	return hash
})

// authenticate returns the user, and whether the caller sent a password or token.
func (a *Authority) authenticate(ctx context.Context, file *policy, c Caller) (_ *User, bySecret bool, err error) {
	switch {
	case c.Secret != "":
		if u := file.byToken[HashToken(c.Secret)]; u != nil && (c.User == "" || c.User == u.Name) {
			return u, true, nil
		}
		began, u := time.Now(), file.byName[c.User]
		if err = a.passwords.verify(ctx, c, u); err == nil {
			return u, true, nil
		}
		who := "(unknown)" // The name is not logged, since people type passwords in its place.
		if u != nil {
			who = u.Name
		}
		a.logRefusal("a login has failed", c.Address.String()+who, "user", who, "from", c.Address.String(), "door", c.Door.Name)
		if !errors.Is(err, errThrottled) {
			wake.Sleep(ctx, time.Until(began.Add(a.failureDelay())))
		}
		return nil, false, err
	case c.Cookie != "":
		cookie, open := a.cookies.Get(c.Cookie)
		if u := file.byName[cookie.user]; open && time.Now().Before(cookie.ends) && u != nil && u.secrets() == cookie.secrets {
			return u, true, nil
		}
		err = ErrEnded
	default:
		err = errNoLogin
	}
	if id := c.Certificate; id != nil && !id.QMgr && (c.User == "" || c.User == id.Name) {
		if u := file.byName[id.Name]; u != nil {
			return u, false, nil
		}
		a.logRefusal("a login has failed", id.Name, "certificate", id.Subject.String(), "from", c.Address.String(), "door", c.Door.Name)
		return nil, false, LoginError{error: reason.Errorf(reason.NotAuthorized, "the certificate is for %s, who has no user block in the configuration file", object.Quote(id.Name))}
	}
	return nil, false, err
}

func (u *User) secrets() string { return u.Password + strings.Join(u.Tokens, "") }

// verify checks a password. It decides and counts a failure in one step, so that parallel guesses gain nothing.
func (pc *passwordChecker) verify(ctx context.Context, c Caller, u *User) error {
	var hash string
	if u != nil && u.Password != "" {
		hash = u.Password
	} else {
		hash = decoyHash()
	}
	mac := hmac.New(sha256.New, pc.pepper)
	mac.Write([]byte(c.Secret))
	digest := mac.Sum(nil)
	if decided, err := pc.decide(c, hash, digest, nil); decided {
		return err
	}
	select {
	case pc.hashing <- struct{}{}:
		defer func() { <-pc.hashing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if decided, err := pc.decide(c, hash, digest, nil); decided {
		return err
	}
	const maxPassword = 72 // bcrypt looks no further.
	fits := len(c.Secret) <= maxPassword && bcrypt.CompareHashAndPassword([]byte(hash), []byte(c.Secret)) == nil
	_, err := pc.decide(c, hash, digest, &fits)
	return err
}

// decide accepts, throttles or refuses a password. fits is bcrypt's result, or nil if bcrypt has not run yet; then only
// a throttled address or a hash whose password is known can be decided.
func (pc *passwordChecker) decide(c Caller, hash string, digest []byte, fits *bool) (decided bool, err error) {
	pc.mu.Lock()
	defer pc.mu.Unlock()
	const ipv6Network = 64
	from, _ := c.Address.Prefix(min(c.Address.BitLen(), ipv6Network))
	bursts := map[failureKey]int{{from, ":"}: addressFailures, {from, c.User[:min(len(c.User), MaxNameLength)]}: userFailures}
	for key := range bursts {
		if limiter, found := pc.failures.Get(key); found && limiter.Tokens() < 1 {
			return true, errThrottled
		}
	}
	if fits != nil && *fits {
		pc.verified[hash] = digest
	}
	proven, known := pc.verified[hash]
	if !known && fits == nil || hmac.Equal(proven, digest) {
		return known, nil
	}
	for key, burst := range bursts {
		limiter, found := pc.failures.Get(key)
		if !found {
			limiter = rate.NewLimiter(1, burst)
			pc.failures.Add(key, limiter)
		}
		limiter.Allow()
	}
	return true, errLogin
}

// NewCookie returns the secret for a login cookie. The cookie ends when its user's password or tokens change.
func (a *Authority) NewCookie(admission Admission) string {
	id := rand.Text()
	if u := admission.user; u != nil {
		a.cookies.Add(id, loginCookie{u.Name, u.secrets(), time.Now().Add(CookieLifetime)})
	}
	return id
}

func (a *Authority) RevokeCookie(id string) { a.cookies.Remove(id) }
