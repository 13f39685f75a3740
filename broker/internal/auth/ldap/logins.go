package ldap

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/auth"
)

// logins holds the users who may still be logged in, and ends the logins of one whom the directory has stopped
// supporting. A connection sends its password only once, so nothing else would notice.
type logins struct {
	life   context.Context
	logger hclog.Logger
	now    chan struct{} // It asks for a recheck.

	mu   sync.Mutex
	byDN map[string]*login
}

// login stands for all the logins of one user.
type login struct {
	validity context.Context
	end      context.CancelFunc
	open     atomic.Int64 // Its connections and calls.

	user     user // It has every group that any of the logins was given.
	lastUsed time.Time
}

func newLogins(life context.Context, logger hclog.Logger) *logins {
	return &logins{life: life, logger: logger, now: make(chan struct{}, 1), byDN: make(map[string]*login)}
}

// add records a login. If the user has lost something since the earlier ones, it ends those.
func (ls *logins) add(u user) *login {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if l := ls.byDN[u.dn]; l != nil {
		ls.endLocked(l, u.lossSince(l.user))
	}
	l := ls.byDN[u.dn]
	if l == nil {
		l = new(login)
		l.validity, l.end = context.WithCancel(ls.life)
		ls.byDN[u.dn] = l
	}
	l.user, l.lastUsed = u, time.Now()
	return l
}

// lossSince says why a login that was made as was cannot go on. It is blank if it can: a group that has been gained
// applies from the next login.
func (u user) lossSince(was user) string {
	if u.name != was.name {
		return "the user's name has changed"
	} else if u.passwordSet != was.passwordSet {
		return "the password has changed"
	}
	for _, group := range was.groups {
		if _, found := slices.BinarySearch(u.groups, group); !found {
			return fmt.Sprintf("the user has left the group %q", group)
		}
	}
	return ""
}

// endLocked ends a user's logins, unless cause is blank.
func (ls *logins) endLocked(l *login, cause string) {
	if cause != "" {
		ls.logger.Info("ended the logins of an LDAP user", "entry", l.user.dn, "cause", cause)
		l.end()
		delete(ls.byDN, l.user.dn)
	}
}

// reading is what the directory says of a user now. Denial is blank if the user could log in.
type reading struct {
	user   user
	denial auth.Denial
}

// watch rechecks the logins until their life ends. read leaves out the users of whom it cannot tell, and they stay logged in.
func (ls *logins) watch(interval time.Duration, read func(dns []string) map[string]reading) {
	for {
		select {
		case <-ls.life.Done():
			return
		case <-time.After(interval):
		case <-ls.now:
		}
		ls.recheck(time.Now(), read)
	}
}

func (ls *logins) recheckNow() {
	select {
	case ls.now <- struct{}{}:
	default:
	}
}

func (ls *logins) recheck(now time.Time, read func(dns []string) map[string]reading) {
	before := ls.inUse(now)
	readings := read(slices.Collect(maps.Keys(before)))
	ls.mu.Lock()
	defer ls.mu.Unlock()
	for dn, r := range readings {
		// A login since then may have read newer facts, so the reading is compared with what was known before it.
		if l := before[dn].login; l == ls.byDN[dn] {
			cause := string(r.denial)
			if cause == "" {
				cause = r.user.lossSince(before[dn].user)
			}
			ls.endLocked(l, cause)
		}
	}
}

type snapshot struct {
	login *login
	user  user
}

// inUse forgets the users who can have neither a connection nor a cookie any more, and returns the others by their DNs.
func (ls *logins) inUse(now time.Time) map[string]snapshot {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	users := make(map[string]snapshot, len(ls.byDN))
	for dn, l := range ls.byDN {
		if l.open.Load() > 0 {
			l.lastUsed = now
		}
		if now.Sub(l.lastUsed) > auth.CookieLifetime+time.Hour {
			l.end()
			delete(ls.byDN, dn)
		} else {
			users[dn] = snapshot{l, l.user}
		}
	}
	return users
}

// readUsers reads users again, several on each connection. Each user has the time that a login has.
func (d *directory) readUsers(life context.Context, timeout time.Duration, dns []string) map[string]reading {
	const usersPerConnection = 20
	readings := make(map[string]reading, len(dns))
	var failure error
	for some := range slices.Chunk(dns, usersPerConnection) {
		ctx, cancel := context.WithTimeout(life, timeout*time.Duration(len(some)))
		if err := d.servers.use(ctx, func(c *connection) error { return d.readInto(readings, c, some) }); err != nil {
			failure = err
		}
		cancel()
	}
	if failure != nil && life.Err() == nil {
		d.logger.Warn("cannot read the LDAP users who are logged in, so their connections stay open", "error", failure)
	}
	return readings
}

func (d *directory) readInto(readings map[string]reading, c *connection, dns []string) (refusal error) {
	for _, dn := range dns {
		var u user
		entry, err := d.readUser(c, dn)
		if err == nil {
			u, err = d.describeUser(c, entry)
		}
		switch denial, denied := errors.AsType[auth.Denial](err); {
		case err == nil || denied:
			readings[dn] = reading{u, denial}
		case isAnswer(err):
			refusal = err // It may concern only this user.
		default:
			return err
		}
	}
	return refusal
}
