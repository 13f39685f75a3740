package client

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/ferrymq/ferry/internal/transport/loopback"
)

// endpoints holds the addresses of a queue manager's instances, and remembers which to try first.
type endpoints struct {
	urls []string
	best atomic.Pointer[string]
	// hasSecret says that every request carries a password or a token.
	hasSecret bool
	// allowsPlain says that an address beyond loopback was written with http://, which accepts secrets without TLS.
	allowsPlain bool
}

func newEndpoints(config Config) (*endpoints, error) {
	e := &endpoints{hasSecret: config.Token+config.User != ""}
	for address := range strings.SplitSeq(cmp.Or(strings.Trim(config.URL, ", \t\r\n"), strings.TrimPrefix(DefaultURL, "http://")), ",") {
		parsed, hasScheme, err := parseAddress(strings.TrimSpace(address))
		switch {
		case err != nil:
			return nil, err
		case hasScheme:
			e.allowsPlain = e.allowsPlain || isExposed(parsed)
		case config.TLS != nil, e.hasSecret && isExposed(parsed):
			parsed.Scheme = "https"
		}
		if base := strings.TrimRight(parsed.String(), "/"); !slices.Contains(e.urls, base) {
			e.urls = append(e.urls, base)
		}
	}
	e.best.Store(&e.urls[0])
	return e, nil
}

// parseAddress gives the scheme http to an address that has none.
func parseAddress(address string) (_ *url.URL, hasScheme bool, _ error) {
	whole, hasScheme := address, strings.Contains(address, "://")
	if !hasScheme {
		whole = "http://" + address
	}
	parsed, err := url.Parse(whole)
	if err != nil || parsed.Host == "" || parsed.RawQuery != "" || parsed.Fragment != "" ||
		(parsed.Scheme != "http" && parsed.Scheme != "https") {
		return nil, false, fmt.Errorf("%q is not a queue manager's address: write it like %s", address, DefaultURL)
	}
	if parsed.User != nil {
		return nil, false, fmt.Errorf("%s holds a user name: write the address without one", parsed.Redacted())
	}
	return parsed, hasScheme, nil
}

// isExposed reports whether a request to the address would leave this machine without TLS.
func isExposed(address *url.URL) bool {
	return address.Scheme != "https" && !loopback.IsHost(address.Hostname())
}

// acceptsSecrets reports whether a password or a token may be sent to base.
func (e *endpoints) acceptsSecrets(base string) bool {
	parsed, err := url.Parse(base)
	return err == nil && (e.allowsPlain || !isExposed(parsed))
}
