// Package client is the Go client of Ferry's HTTP API. Its JSON-tagged types are that API's wire format.
//
// Start with [New], [Client.Put] and [Client.Get]. A consumer that must not lose a message calls [Client.Consume], or gets with
// [Client.Hold] or inside a [Unit]. A producer that must not put a message twice sets [PutOptions.IdempotencyKey]. For distributed
// transactions, see [GlobalUnit] and [Branch]. A refusal by the queue manager is an [*Error], which matches its [Reason].
package client

import (
	"cmp"
	"crypto/rand"
	"crypto/tls"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/ferrymq/ferry/internal/mq/mqtext"
)

// DefaultURL is where a queue manager listens unless it is told otherwise.
const DefaultURL = "http://127.0.0.1:9080"

// Config says how to reach a queue manager.
type Config struct {
	// URL is the queue manager's HTTP address, or only its host and port. Unset means DefaultURL.
	// For a replicated queue manager it lists the instances, with commas between them.
	// Without a scheme it is https if TLS is set, or if a password or token would go beyond loopback; otherwise it is http.
	URL string
	// Member, if set, names another queue manager, to which the one at URL relays each administrative call.
	Member string
	// The client logs in with Token if that is set, or else with User and Password, or with a certificate in TLS.
	User, Password, Token string
	// Application names the program in DISPLAY CONN, and is sent as the User-Agent. Unset means the name of its file.
	Application string
	// MemberLogin, if set, is asked when the queue manager to which a call is relayed wants a login of its own.
	MemberLogin MemberLogin
	// TLS, unless nil, sets the trusted authorities, and makes https the default scheme. See LoadTLS. HTTPClient overrides it.
	TLS *tls.Config
	// Timeout limits one request, in addition to the wait that a get asks for. Unset means a minute, and ten seconds for the
	// answer to a read to begin.
	Timeout time.Duration
	// RetryFor is how long a call that is safe to repeat keeps trying after its connection failed: a put with an
	// idempotency key, any call on a hold or a lease, and the end of a unit of work. Unset means no second try, or
	// with several URLs 30 seconds, unless the instances have no majority.
	RetryFor time.Duration
	// HTTPClient carries the requests. Unset means http.DefaultClient, which uses no proxy for loopback addresses.
	HTTPClient *http.Client
}

// Client talks to one queue manager. It is safe for concurrent use.
type Client struct {
	config                 Config
	id                     string // It tells this client from others in DISPLAY CONN, so that STOP CONN affects no other.
	endpoints              *endpoints
	memberLogins           *memberLogins
	retriesWithoutMajority bool // RetryFor was set, so calls are repeated even while the instances have no majority.
	readTimeout            time.Duration
}

// New checks the configuration. It makes no connection.
func New(config Config) (*Client, error) {
	instances, err := newEndpoints(config)
	if err != nil {
		return nil, err
	}
	if config.Application == "" && len(os.Args) > 0 {
		config.Application = filepath.Base(os.Args[0])
	}
	config.Application = mqtext.Printable(config.Application)
	retryForSet := config.RetryFor > 0
	if len(instances.urls) > 1 {
		config.RetryFor = cmp.Or(config.RetryFor, 30*time.Second)
	}
	readTimeout := cmp.Or(config.Timeout, 10*time.Second)
	config.Timeout = cmp.Or(config.Timeout, time.Minute)
	if config.HTTPClient == nil && config.TLS != nil {
		config.HTTPClient = &http.Client{Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: config.TLS, IdleConnTimeout: time.Minute, ExpectContinueTimeout: time.Second}}
	}
	config.HTTPClient = new(*cmp.Or(config.HTTPClient, http.DefaultClient))
	config.HTTPClient.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse } // See endpoints.each.
	return &Client{config: config, id: rand.Text(), endpoints: instances, memberLogins: new(memberLogins), retriesWithoutMajority: retryForSet, readTimeout: readTimeout}, nil
}

// URL returns the queue manager's address: that of the instance that answered last, if there are several.
func (c *Client) URL() string { return *c.endpoints.best.Load() }

// For returns a copy of c whose administrative calls are relayed to another queue manager.
func (c *Client) For(member string) *Client {
	other := *c
	other.config.Member = member
	return &other
}
