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
)

// Limits on logins. docs/reference/limits.md states them.
const (
	// SessionLifetime is how long a login cookie lasts.
	SessionLifetime = 8 * time.Hour
	maxSessions     = 10_000
	// An address may fail so often at once for one user, and for all together; after that, once a second.
	userFailures, addressFailures = 5, 50
	maxThrottled                  = 1 << 16
)

// Caller is a client that knocks.
type Caller struct {
	Door        Door
	Address     netip.Addr
	Certificate *certs.Identity
	// User and Secret are what it has sent. The secret is a password or a token; a token needs no user.
	User, Secret string
	Session      string
}

// Door is a way in for applications.
type Door string

// The doors.
const (
	HTTP Door = "HTTP"
	AMQP Door = "AMQP"
)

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
	// ErrEnded refuses a session, or a call that is under way, whose login no longer holds.
	ErrEnded     = LoginError{error: reason.Errorf(reason.NotAuthorized, "the session has ended: log in again")}
	errThrottled = LoginError{reason.Errorf(reason.NotAuthorized, "too many logins have failed from this address: wait a few seconds"), true}
)

type attempt struct {
	from netip.Prefix
	user string
}

type session struct {
	user, secrets string
	ends          time.Time
}

type logins struct {
	hashing  chan struct{} // It keeps guesses from taking every processor.
	sessions *lru.Cache[string, session]
	pepper   []byte

	mu       *sync.Mutex
	failures *lru.Cache[attempt, *rate.Limiter]
	// proven has, by each bcrypt hash, a quick digest of the password that has been found to fit it.
	proven map[string][]byte
}

func newLogins() logins {
	failures, _ := lru.New[attempt, *rate.Limiter](maxThrottled) // It fails only for a size below one.
	sessions, _ := lru.New[string, session](maxSessions)
	return logins{
		hashing: make(chan struct{}, max(runtime.GOMAXPROCS(0)/2, 1)), sessions: sessions,
		pepper: []byte(rand.Text()), mu: new(sync.Mutex), failures: failures, proven: make(map[string][]byte),
	}
}

// HashPassword gives what a user block holds for a password.
func HashPassword(password string) (string, error) {
	hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.DefaultCost)
	return string(hash), err
}

// IsPasswordHash reports whether text is a bcrypt hash.
func IsPasswordHash(text string) bool {
	_, err := bcrypt.Cost([]byte(text))
	return err == nil && len(text) == 60
}

// NewToken makes a token. It is too long to guess, so a quick hash of it is safe.
func NewToken() string { return "ferry_" + rand.Text() + rand.Text() }

// HashToken gives what a user block holds for a token.
func HashToken(token string) string {
	digest := sha256.Sum256([]byte(token))
	return "sha256:" + hex.EncodeToString(digest[:])
}

// IsTokenHash reports whether text could come from HashToken.
var IsTokenHash = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`).MatchString

// decoy makes a user who does not exist take as long as one who does.
var decoy = sync.OnceValue(func() string {
	hash, _ := HashPassword(rand.Text()) // It fails only for a password that is too long.
	return hash
})

// authenticate returns the user, and whether it showed a secret.
func (a *Authority) authenticate(ctx context.Context, file *policy, c Caller) (_ *User, bySecret bool, err error) {
	switch {
	case c.Secret != "":
		if u := file.byToken[HashToken(c.Secret)]; u != nil && (c.User == "" || c.User == u.Name) {
			return u, true, nil
		}
		began, u := time.Now(), file.byName[c.User]
		if err = a.logins.verify(ctx, c, u); err == nil {
			return u, true, nil
		}
		who := "(unknown)" // People type passwords there.
		if u != nil {
			who = u.Name
		}
		a.warn("a login has failed", c.Address.String()+who, "user", who, "from", c.Address.String(), "door", string(c.Door))
		if !errors.Is(err, errThrottled) {
			select {
			case <-ctx.Done():
			case <-time.After(time.Until(began.Add(a.failureDelay()))):
			}
		}
		return nil, false, err
	case c.Session != "":
		if s, open := a.logins.sessions.Get(c.Session); open && time.Now().Before(s.ends) && file.byName[s.user] != nil && file.byName[s.user].secrets() == s.secrets {
			return file.byName[s.user], true, nil
		}
		err = ErrEnded
	}
	if id := c.Certificate; id != nil && !id.QMgr && (c.User == "" || c.User == id.Name) {
		if u := file.byName[id.Name]; u != nil {
			return u, false, nil
		}
		a.warn("a login has failed", id.Name, "certificate", id.Subject.String(), "from", c.Address.String(), "door", string(c.Door))
		return nil, false, LoginError{error: reason.Errorf(reason.NotAuthorized, "the certificate is for %s, who has no user block in the configuration file", object.Quote(id.Name))}
	}
	if err == nil {
		err = errNoLogin
	}
	return nil, false, err
}

func (u *User) secrets() string { return u.Password + strings.Join(u.Tokens, "") }

// verify compares and counts in one step, so that guesses made side by side gain nothing.
func (l *logins) verify(ctx context.Context, c Caller, u *User) error {
	var hash string
	if u != nil && u.Password != "" {
		hash = u.Password
	} else {
		hash = decoy()
	}
	mac := hmac.New(sha256.New, l.pepper)
	mac.Write([]byte(c.Secret))
	digest := mac.Sum(nil)
	if decided, err := l.judge(c, hash, digest, nil); decided {
		return err
	}
	select {
	case l.hashing <- struct{}{}:
		defer func() { <-l.hashing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if decided, err := l.judge(c, hash, digest, nil); decided {
		return err
	}
	const maxPassword = 72 // bcrypt looks no further.
	_, err := l.judge(c, hash, digest, new(len(c.Secret) <= maxPassword && bcrypt.CompareHashAndPassword([]byte(hash), []byte(c.Secret)) == nil))
	return err
}

// judge takes bcrypt's verdict, if there is one yet.
func (l *logins) judge(c Caller, hash string, digest []byte, fits *bool) (decided bool, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	const ipv6Network = 64
	from, _ := c.Address.Prefix(min(c.Address.BitLen(), ipv6Network))
	bursts := map[attempt]int{{from, ":"}: addressFailures, {from, c.User[:min(len(c.User), MaxNameLength)]}: userFailures}
	for key := range bursts {
		if limiter, found := l.failures.Get(key); found && limiter.Tokens() < 1 {
			return true, errThrottled
		}
	}
	if fits != nil && *fits {
		l.proven[hash] = digest
	}
	proven, known := l.proven[hash]
	if !known && fits == nil || hmac.Equal(proven, digest) {
		return known, nil
	}
	for key, burst := range bursts {
		limiter, found := l.failures.Get(key)
		if !found {
			limiter = rate.NewLimiter(1, burst)
			l.failures.Add(key, limiter)
		}
		limiter.Allow()
	}
	return true, errLogin
}

// StartSession returns the secret of a cookie. It ends when its user's password or tokens change.
func (a *Authority) StartSession(l Login) string {
	id := rand.Text()
	if u := l.user; u != nil {
		a.logins.sessions.Add(id, session{u.Name, u.secrets(), time.Now().Add(SessionLifetime)})
	}
	return id
}

// EndSession logs out.
func (a *Authority) EndSession(id string) { a.logins.sessions.Remove(id) }
