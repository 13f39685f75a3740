package auth

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"runtime"
	"sync"

	"golang.org/x/crypto/bcrypt"
)

// passwordChecker checks the passwords of the file's users.
type passwordChecker struct {
	hashing  chan struct{} // This semaphore keeps guesses from taking every processor.
	pepper   []byte
	throttle *throttle
	// verified maps each bcrypt hash to a fast digest of the password that matched it, so that bcrypt runs only once.
	verified sync.Map
}

func newPasswordChecker() *passwordChecker {
	return &passwordChecker{hashing: make(chan struct{}, max(runtime.GOMAXPROCS(0)/2, 1)), pepper: []byte(rand.Text()), throttle: newThrottle()}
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

const tokenPrefix = "ferry_"

// NewToken makes a token. It is too long to guess, so a quick hash of it is safe.
func NewToken() string { return tokenPrefix + rand.Text() + rand.Text() }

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

// digest stands for a secret in memory.
func (pc *passwordChecker) digest(secret string) []byte {
	mac := hmac.New(sha256.New, pc.pepper)
	mac.Write([]byte(secret))
	return mac.Sum(nil)
}

// verify checks a password. u is nil if there is no such user.
func (pc *passwordChecker) verify(ctx context.Context, c Caller, u *User) error {
	var hash string
	if u != nil && u.Password != "" {
		hash = u.Password
	} else {
		hash = decoyHash()
	}
	digest := pc.digest(c.Secret)
	if decided, err := pc.decideQuickly(c, hash, digest); decided {
		return err
	}
	select {
	case pc.hashing <- struct{}{}:
		defer func() { <-pc.hashing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if decided, err := pc.decideQuickly(c, hash, digest); decided {
		return err
	}
	const maxPassword = 72 // bcrypt looks no further.
	if len(c.Secret) > maxPassword || bcrypt.CompareHashAndPassword([]byte(hash), []byte(c.Secret)) != nil {
		return pc.throttle.decide(c, errLogin)
	}
	pc.verified.Store(hash, digest)
	return pc.throttle.decide(c, nil)
}

// decideQuickly decides without bcrypt, if the caller is throttled or the hash's password is known.
func (pc *passwordChecker) decideQuickly(c Caller, hash string, digest []byte) (decided bool, err error) {
	found, _ := pc.verified.Load(hash)
	proven, known := found.([]byte)
	if known && !hmac.Equal(proven, digest) {
		return true, pc.throttle.decide(c, errLogin)
	}
	err = pc.throttle.decide(c, nil)
	return known || err != nil, err
}
