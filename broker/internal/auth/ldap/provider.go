package ldap

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/hashicorp/go-hclog"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/ferrymq/ferry/broker/internal/auth"
)

// Longer texts are not sent, since a server drops a connection whose request is too large, and would then count as down.
const maxLoginName, maxPassword = 1024, 1024

// Provider logs users in by an LDAP directory.
type Provider struct {
	settings Settings
	timeout  time.Duration
	throttle throttle

	mu sync.Mutex
	// directories is keyed by the validity of the logins, which ends whenever the AUTHINFO object in use changes.
	directories map[context.Context]*directory
}

// directory is the provider's state for as long as its settings stay the same.
type directory struct {
	Settings
	scriptGroups *GroupSearch // An AUTHINFO object's search for the groups that have no role, or nil.

	logger      hclog.Logger
	servers     *servers
	logins      *logins
	sharedNames *lru.Cache[string, struct{}] // The ambiguous names of groups that have been logged.
}

// New returns a provider. timeout is that of its block, and may be zero.
func New(settings Settings, timeout time.Duration) *Provider {
	return &Provider{
		settings: settings, timeout: cmp.Or(timeout, auth.DefaultProviderTimeout), throttle: newThrottle(),
		directories: make(map[context.Context]*directory),
	}
}

// LogIn finds the user's entry as the service account, binds as that entry, and reads its groups.
func (p *Provider) LogIn(ctx context.Context, c auth.Credentials) (auth.Identity, error) {
	name := strings.TrimSpace(c.User)
	if name == "" || len(name) > maxLoginName || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return auth.Identity{}, auth.Denial(fmt.Sprintf("a name must be text of 1 to %d bytes, with no control character", maxLoginName))
	}
	// A server takes an empty password for an anonymous bind, which succeeds. Some read only as far as a zero byte.
	if c.Secret == "" || len(c.Secret) > maxPassword || strings.Contains(c.Secret, "\x00") {
		return auth.Identity{}, auth.Denial(fmt.Sprintf("a password must have 1 to %d bytes, none of them zero", maxPassword))
	}
	d, err := p.directoryFor(c)
	if err != nil {
		return auth.Identity{}, err
	}
	var u user
	err = d.servers.use(ctx, func(conn *connection) error {
		entry, err := d.findUser(conn, name)
		if err != nil {
			return err
		}
		if err := p.checkPassword(conn, entry.DN, c); err != nil {
			return err
		}
		u, err = d.describeUser(conn, entry)
		return err
	})
	if err != nil {
		return auth.Identity{}, err
	}
	l := d.logins.add(u)
	return auth.Identity{Name: u.name, Groups: u.groups, Validity: l.validity, Open: &l.open}, nil
}

// checkPassword asks the throttle after the bind too, so that parallel guesses gain nothing.
func (p *Provider) checkPassword(conn *connection, dn string, c auth.Credentials) error {
	allowance := p.throttle.limiter(c.Address, dn)
	if allowance.Tokens() >= 1 {
		switch refusal, err := conn.checkPassword(dn, c.Secret); {
		case err != nil:
			return err
		case refusal != nil:
			allowance.Allow()
			return auth.Denial(fmt.Sprintf("the directory refused the password of %q: %v", dn, refusal))
		case allowance.Tokens() >= 1:
			return nil
		}
	}
	return auth.Denial(fmt.Sprintf("too many logins as %q have failed from this address", dn))
}

func (p *Provider) directoryFor(c auth.Credentials) (*directory, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if d := p.directories[c.Validity]; d != nil {
		return d, nil
	}
	settings, scriptGroups, err := p.settings.inUse(c.AuthInfo)
	if err != nil {
		return nil, err
	}
	d := &directory{Settings: settings, scriptGroups: scriptGroups, logger: c.Logger}
	d.sharedNames, _ = lru.New[string, struct{}](maxGroups) // It fails only for a size below one.
	d.servers = &servers{life: c.Validity, timeout: p.timeout, probe: d.probe, connect: func(ctx context.Context, server Server) (*connection, error) {
		return connect(ctx, server, d.TLS, d.Account)
	}}
	for _, server := range d.Servers {
		d.servers.list = append(d.servers.list, &serverState{Server: server})
	}
	d.logins = newLogins(c.Validity, d.logger)
	p.directories[c.Validity] = d
	go func() {
		d.logins.watch(d.Recheck, func(dns []string) map[string]reading { return d.readUsers(c.Validity, p.timeout, dns) })
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.directories, c.Validity)
	}()
	return d, nil
}

// Recheck has the users who are logged in read again soon. It does not wait.
func (p *Provider) Recheck() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, d := range p.directories {
		d.logins.recheckNow()
	}
}
