package oidc

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	gooidc "github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4"
)

// docs/logins.md states these times.
const (
	// Keys are fetched again at this age, so that one which the issuer has withdrawn stops being accepted.
	keyLifetime = 5 * time.Minute
	// Anybody can send a token with an unknown key, so a fetch is followed by a pause.
	pauseAfterFetch, pauseAfterFailure = 5 * time.Second, time.Second
	fetchTimeout                       = 10 * time.Second
)

// algorithms leaves out "none" and those with a shared secret.
var algorithms = []jose.SignatureAlgorithm{
	jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512, jose.ES256, jose.ES384, jose.ES512, jose.EdDSA,
}

// published is an issuer's discovery document and keys. It is never changed.
type published struct {
	AuthURL     string   `json:"authorization_endpoint"`
	TokenURL    string   `json:"token_endpoint"`
	KeysURL     string   `json:"jwks_uri"`
	Scopes      []string `json:"scopes_supported"`
	AuthMethods []string `json:"token_endpoint_auth_methods_supported"`

	keys []jose.JSONWebKey
}

// issuer fetches what an issuer publishes, one fetch at a time. It replaces the library's key set, which fetches for every
// bad signature and keeps a withdrawn key until then.
type issuer struct {
	url    string
	client *http.Client
	now    func() time.Time

	mu       sync.Mutex
	last     *published    // From the last fetch that succeeded, or nil.
	failure  error         // Of the last fetch.
	triedAt  time.Time     // When the last fetch ended.
	fetching chan struct{} // It is closed when the fetch under way ends, and nil if there is none.
}

// cached returns what was fetched last, or nil. While the issuer is down, its old keys stay in use and a caller waits
// for it only if it has not been tried for keyLifetime.
func (is *issuer) cached(ctx context.Context) *published {
	is.mu.Lock()
	last, isDown, isOld := is.last, is.failure != nil, is.now().Sub(is.triedAt) >= keyLifetime
	if last != nil && isDown {
		is.startFetch()
	}
	is.mu.Unlock()
	if last != nil && isOld {
		if fresh, err := is.fresh(ctx); err == nil {
			return fresh
		}
	}
	return last
}

// fresh returns the outcome of a new fetch or, during the pause after one, of that one.
func (is *issuer) fresh(ctx context.Context) (*published, error) {
	is.mu.Lock()
	is.startFetch()
	done := is.fetching
	is.mu.Unlock()
	if done != nil {
		select {
		case <-done:
		case <-ctx.Done():
			return nil, fmt.Errorf("fetching the keys of %s: %w", is.url, ctx.Err())
		}
	}
	is.mu.Lock()
	defer is.mu.Unlock()
	return is.last, is.failure
}

// startFetch does nothing during a fetch or the pause after it. The caller holds mu.
func (is *issuer) startFetch() {
	pause := pauseAfterFetch
	if is.failure != nil {
		pause = pauseAfterFailure
	}
	if is.fetching != nil || is.now().Sub(is.triedAt) < pause {
		return
	}
	is.fetching = make(chan struct{})
	go func() {
		fetched, err := is.fetch()
		is.mu.Lock()
		defer is.mu.Unlock()
		if err == nil {
			is.last = fetched
		}
		is.failure, is.triedAt = briefly(err), is.now()
		close(is.fetching)
		is.fetching = nil
	}()
}

// briefly makes one short line of an error, which may quote a whole web page.
func briefly(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%.400s", strings.Join(strings.Fields(err.Error()), " "))
}

func (is *issuer) fetch() (*published, error) {
	ctx, cancel := context.WithTimeout(gooidc.ClientContext(context.Background(), is.client), fetchTimeout)
	defer cancel()
	discovered, err := gooidc.NewProvider(ctx, is.url)
	if mismatch, ok := errors.AsType[*gooidc.IssuerMismatchError](err); ok {
		return nil, fmt.Errorf("the provider calls itself %q, and not %q: make issuer in the oidc block exactly that", mismatch.Discovered, is.url)
	} else if err != nil {
		return nil, fmt.Errorf("reading the discovery document of %s: %w", is.url, err)
	}
	p := new(published)
	if err := discovered.Claims(p); err != nil {
		return nil, fmt.Errorf("reading the discovery document of %s: %w", is.url, err)
	}
	if p.keys, err = is.fetchKeys(ctx, p.KeysURL); err != nil {
		return nil, fmt.Errorf("reading the keys at %q: %w", p.KeysURL, err)
	}
	return p, nil
}

// fetchKeys returns the public signing keys. It passes over those of kinds that it does not know.
func (is *issuer) fetchKeys(ctx context.Context, url string) (keys []jose.JSONWebKey, _ error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Cache-Control", "no-cache")
	response, err := is.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, errors.New(response.Status)
	}
	var set struct{ Keys []json.RawMessage }
	if err := json.NewDecoder(response.Body).Decode(&set); err != nil {
		return nil, err
	} else if set.Keys == nil {
		return nil, errors.New("the answer is no key set")
	}
	for _, raw := range set.Keys {
		var key jose.JSONWebKey
		if json.Unmarshal(raw, &key) == nil && key.IsPublic() && key.Use != "enc" {
			keys = append(keys, key)
		}
	}
	return keys, nil
}

// verifySignature returns a token's payload. It fails with a denial, unless the key is unknown and the issuer is unavailable.
func (is *issuer) verifySignature(ctx context.Context, raw string) ([]byte, error) {
	signed, err := jose.ParseSignedCompact(raw, algorithms)
	if err != nil {
		return nil, denialf("the token is malformed: %.300v", err)
	}
	id, known := signed.Signatures[0].Header.KeyID, is.cached(ctx)
	if payload, ok := known.verify(signed); ok {
		return payload, nil
	}
	fresh, err := is.fresh(ctx)
	if payload, ok := fresh.verify(signed); ok {
		return payload, nil
	}
	if err != nil && (known == nil || !slices.ContainsFunc(known.keys, func(key jose.JSONWebKey) bool { return key.KeyID == id })) {
		return nil, err
	}
	return nil, denialf("the token is not signed with a key of %s: get one from that provider", is.url)
}

func (p *published) verify(signed *jose.JSONWebSignature) (payload []byte, ok bool) {
	if p == nil {
		return nil, false
	}
	header := signed.Signatures[0].Header
	for _, key := range p.keys {
		if header.KeyID == "" || header.KeyID == key.KeyID {
			if payload, err := signed.Verify(key); err == nil {
				return payload, true
			}
		}
	}
	return nil, false
}
