package auth

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/singleflight"

	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// Provider is a company's login service. It is safe for concurrent use, and makes no connection before its first login.
type Provider interface {
	// LogIn returns a Denial if the secret proves nobody. Any other error means that the provider is unavailable; its
	// text is for the log and for status. LogIn returns when ctx ends.
	LogIn(ctx context.Context, c Credentials) (Identity, error)
}

// Credentials are what a provider is asked about.
type Credentials struct {
	// User is the caller's own text. With a password it is not blank, and with a token it means nothing.
	User, Secret string
	// AuthInfo is the object that CONNAUTH names. It is zero if there is none, and on a standby.
	AuthInfo object.Definition
	Address  netip.Addr // The caller's.
	// Validity ends when all the provider's logins do: on a reload that changes its block, and on EndLogins.
	Validity context.Context
	Logger   hclog.Logger
}

// Identity is a provider's user.
type Identity struct {
	Name   string // The provider's own spelling, whatever the caller typed.
	Groups []string
	Ends   time.Time // When the login's connections and cookies end. Zero means that the provider sets no end.
	// Validity lets the provider end the login early. It is nil, or derived from that of the Credentials.
	Validity context.Context
	// Open, if set, counts the login's open connections and calls, so that the provider knows which logins still matter.
	Open *atomic.Int64
	// Renew, if set, asks the provider for the identity again, so that a cookie can outlast Ends. Its errors are like those of LogIn.
	Renew func(context.Context) (Identity, error)
}

// Denial is why a provider does not accept a secret. It is logged. The holder of a token is told it too, and the sender
// of a password is not.
type Denial string

func (d Denial) Error() string { return string(d) }

// GroupRoles lists the groups whose members get each role. A user who is in none of them cannot log in.
type GroupRoles struct{ Admin, Application, Reader, NoRole []string }

// roleOf returns the first role, in the order of the fields, that one of the groups has.
func (r GroupRoles) roleOf(groups []string) (role Role, found bool) {
	roles := []Role{Admin, Application, Reader, ""}
	for i, listed := range [][]string{r.Admin, r.Application, r.Reader, r.NoRole} {
		if slices.ContainsFunc(listed, func(group string) bool { return slices.Contains(groups, group) }) {
			return roles[i], true
		}
	}
	return "", false
}

// ProviderBlock is a provider, as the configuration file gives it.
type ProviderBlock struct {
	// Name is the kind of block. The provider's user ann is called NAME:ann. No user block's name has a colon, so such a
	// user never has the records, grants, queues or messages of a user of the file, of mqm or of another provider's user.
	Name     string
	Provider Provider
	Tokens   bool // It checks JSON Web Tokens, and not passwords.
	Roles    GroupRoles
	Timeout  time.Duration // For one login. Zero means DefaultProviderTimeout.
	// Settings holds all that Provider was made from. A reload that leaves the block deeply equal, apart from Provider,
	// keeps the old Provider and its logins.
	Settings any
	Address  string // For the audit log and for status. It holds no secret.
}

// CheckUserName checks the name of a user block.
func CheckUserName(name string) error {
	if strings.Contains(name, ":") {
		return reason.Errorf(reason.AttributeValueError, "the name %s must have no colon, which marks the users of a login provider", object.Quote(name))
	}
	return CheckName(name)
}

// IsProvided reports whether a name has the prefix of one of the providers.
func (p Policy) IsProvided(name string) bool {
	return slices.ContainsFunc(p.Providers, func(block ProviderBlock) bool { return strings.HasPrefix(name, block.Name+":") })
}

// MayLogIn reports whether a name is that of a user block, or could be that of a provider's user.
func (a *Authority) MayLogIn(name string) bool {
	return a.HasUser(name) || a.policy.Load().IsProvided(name)
}

// ProviderNames returns the names of the file's providers.
func (a *Authority) ProviderNames() []string {
	return slices.Sorted(maps.Keys(a.policy.Load().providers))
}

// provider is a block in use. It lasts until a reload changes the block.
type provider struct {
	ProviderBlock
	validity atomic.Pointer[validity]
	calls    chan struct{} // This semaphore bounds the calls in flight.
	sharing  singleflight.Group
	recent   *lru.Cache[string, recentLogin] // By a digest of the user and secret.
	outage   atomic.Pointer[outage]          // Nil unless the last call failed.
}

type outage struct {
	at    time.Time
	cause error
}

func newProvider(block ProviderBlock) *provider {
	p := &provider{ProviderBlock: block, calls: make(chan struct{}, maxProviderCalls)}
	p.recent, _ = lru.New[string, recentLogin](maxRecentLogins) // It fails only for a size below one.
	p.endLogins()
	return p
}

func (p *provider) timeout() time.Duration { return cmp.Or(p.Timeout, DefaultProviderTimeout) }

// endLogins ends the logins so far, and gives later ones a new validity.
func (p *provider) endLogins() {
	var next validity
	next.Context, next.end = context.WithCancel(context.Background())
	if last := p.validity.Swap(&next); last != nil {
		last.end()
	}
}

// EndLogins ends every login that a provider has vouched for. Call it when settings outside its block have changed.
func (a *Authority) EndLogins(provider string) {
	if p := a.policy.Load().providers[provider]; p != nil {
		p.endLogins()
		p.outage.Store(nil)
		a.Changed()
	}
}

func (p *provider) isFrom(block ProviderBlock) bool {
	if p == nil {
		return false
	}
	own := p.ProviderBlock
	own.Provider, block.Provider = nil, nil
	return reflect.DeepEqual(own, block)
}

// describe summarises a provider for the audit log. It is blank for nil.
func (p *provider) describe() string {
	if p == nil {
		return ""
	}
	r := p.Roles
	return fmt.Sprintf("address=%s admin_groups=%q application_groups=%q reader_groups=%q no_role_groups=%q", p.Address, r.Admin, r.Application, r.Reader, r.NoRole)
}

// retireProviders ends the logins of the providers that a reload has changed or removed, and audits the differences.
func (a *Authority) retireProviders(old, current *policy) {
	names := slices.AppendSeq(slices.Collect(maps.Keys(old.providers)), maps.Keys(current.providers))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		was, is := old.providers[name], current.providers[name]
		if was == is {
			continue
		}
		if was != nil {
			was.validity.Load().end()
		}
		a.Audit(context.Background(), "login provider "+name, "set", is.describe(), "was", was.describe(), "logins_ended", was != nil)
		a.reportRecord("PROVIDER", name, was.describe(), is.describe())
	}
}

// CloseProviders ends the providers' logins, and with them any work that a provider does in the background.
func (a *Authority) CloseProviders() {
	for _, p := range a.policy.Load().providers {
		p.validity.Load().end()
	}
}

// providerWarnings has a sentence for each provider whose last call failed. It does not wait.
func (a *Authority) providerWarnings() (warnings []string) {
	file := a.policy.Load()
	for _, block := range file.Providers {
		if o := file.providers[block.Name].outage.Load(); o != nil {
			warnings = append(warnings, fmt.Sprintf("the %s login provider was unavailable when last asked, at %s, so its users may be unable to log in: %v",
				block.Name, o.at.UTC().Format(time.RFC3339), o.cause))
		}
	}
	return warnings
}
