package oidc

import (
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/ferrymq/ferry/broker/internal/auth"
)

// fakeIssuer answers without a network, so that a test's clock can be false. test/oidc has a real one.
type fakeIssuer struct {
	t       *testing.T
	keys    []jose.JSONWebKey
	keysURL string
	isDown  bool
	fetches int
}

const issuerURL = "https://issuer.test"

func (f *fakeIssuer) RoundTrip(r *http.Request) (*http.Response, error) {
	if f.isDown {
		return nil, errors.New("down")
	}
	var body any = map[string]string{"issuer": issuerURL, "jwks_uri": f.keysURL}
	if r.URL.Path == "/keys" {
		f.fetches++
		keys := []any{map[string]string{"kty": "unknown"}}
		for _, key := range f.keys {
			keys = append(keys, key.Public())
		}
		body = map[string]any{"keys": keys}
	}
	answer := httptest.NewRecorder()
	err := json.NewEncoder(answer).Encode(body)
	return answer.Result(), err
}

func newKey(id string) jose.JSONWebKey {
	_, key, _ := ed25519.GenerateKey(nil)
	return jose.JSONWebKey{Key: key, KeyID: id}
}

func newProvider(t *testing.T, userClaim, groupsClaim string) (*Provider, *fakeIssuer) {
	p, err := New(Settings{Issuer: issuerURL, Audiences: []string{"ferry"}, UserClaim: userClaim, GroupsClaim: groupsClaim})
	if err != nil {
		t.Fatal(err)
	}
	f := &fakeIssuer{t: t, keys: []jose.JSONWebKey{newKey("first")}, keysURL: issuerURL + "/keys"}
	p.issuer.client.Transport = transport{next: f}
	return p, f
}

// logIn signs a token with the usual claims and more, and describes what the provider makes of it.
func (f *fakeIssuer) logIn(p *Provider, key jose.JSONWebKey, more string) string {
	claims := map[string]any{"iss": issuerURL, "aud": "ferry", "sub": "ann", "exp": time.Now().Add(time.Hour).Unix()}
	err := json.Unmarshal([]byte("{"+more+"}"), &claims)
	maps.DeleteFunc(claims, func(_ string, value any) bool { return value == nil })
	payload, _ := json.Marshal(claims)
	signer, noSigner := jose.NewSigner(jose.SigningKey{Algorithm: jose.EdDSA, Key: key}, nil)
	if err = errors.Join(err, noSigner); err != nil {
		f.t.Fatal(err)
	}
	signed, _ := signer.Sign(payload)
	token, _ := signed.CompactSerialize()
	identity, err := p.LogIn(f.t.Context(), auth.Credentials{Secret: token})
	if _, denied := errors.AsType[auth.Denial](err); denied {
		return "denied: " + err.Error()
	} else if err != nil {
		return "unavailable: " + err.Error()
	}
	return fmt.Sprint(identity.Name, identity.Groups)
}

func TestClaims(t *testing.T) {
	for _, c := range []struct{ user, groups, claims, want string }{
		{"sub", "groups", `"groups": ["a", 1, "b"]`, "ann[a b]"},
		{"sub", "groups", `"groups": "a b", "aud": ["other", "ferry"]`, "ann[a b]"},
		{"sub", "groups", `"groups": {"a": true}`, "ann[]"},
		{"sub", "access.mq.example.roles", `"access": {"mq.example": {"roles": ["a"]}}`, "ann[a]"},
		{"sub", "https://example.com/groups", `"https://example.com/groups": ["a"]`, "ann[a]"},
		{"name", "groups", `"name": 7`, "denied: the token has no text in the claim"},
		{"email", "groups", `"email": "a@b", "email_verified": true`, "a@b[]"},
		{"email", "groups", `"email": "a@b", "email_verified": false`, "denied: the provider has not verified"},
		{"email", "groups", `"email": "a@b", "email_verified": "false"`, "denied: the provider has not verified"},
		{"sub", "groups", `"aud": null`, "denied: the token is for the audience"},
		{"sub", "groups", `"exp": null`, "denied: the token has no expiry"},
		{"sub", "groups", `"exp": 1`, "denied: the token expired"},
		{"sub", "groups", `"nbf": 99999999999`, "denied: the token is not valid"},
		{"sub", "groups", `"long": "` + strings.Repeat("x", maxTokenSize) + `"`, "denied: the token has 4"},
	} {
		p, f := newProvider(t, c.user, c.groups)
		if got := f.logIn(p, f.keys[0], c.claims); !strings.HasPrefix(got, c.want) {
			t.Errorf("%.80s: got %s, want %s", c.claims, got, c.want)
		}
	}
}

func TestKeysAreFetchedSeldomAndKeptInAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, f := newProvider(t, "sub", "groups")
		first, second := f.keys[0], newKey("second")
		expect := func(when string, key jose.JSONWebKey, want string, fetches int) {
			t.Helper()
			got := f.logIn(p, key, "")
			synctest.Wait()
			if !strings.HasPrefix(got, want) || f.fetches != fetches {
				t.Errorf("%s: got %s after %d fetches, want %s after %d", when, got, f.fetches, want, fetches)
			}
		}
		for i := range 20 {
			expect("an unknown key", newKey(fmt.Sprint(i)), "denied", 1)
		}
		time.Sleep(pauseAfterFetch)
		expect("a known key", first, "ann", 1)
		f.keys = append(f.keys, second)
		expect("a new key", second, "ann", 2)
		f.keys = f.keys[1:]
		time.Sleep(keyLifetime)
		expect("a withdrawn key", first, "denied", 3)

		f.isDown = true
		time.Sleep(keyLifetime)
		expect("a known key in an outage", second, "ann", 3)
		expect("a forgery in an outage", newKey("second"), "denied", 3)
		expect("an unknown key in an outage", first, "unavailable", 3)
		f.isDown, f.keys = false, []jose.JSONWebKey{first}
		time.Sleep(pauseAfterFailure)
		expect("after the outage", first, "ann", 4)

		f.isDown = true
		time.Sleep(keyLifetime)
		expect("another outage", first, "ann", 4)
		f.isDown, f.keys = false, []jose.JSONWebKey{second}
		time.Sleep(keyLifetime)
		expect("a key that was withdrawn since, while nobody logged in", first, "denied", 5)
	})
}

func TestKeysAreNotFetchedInTheClear(t *testing.T) {
	p, f := newProvider(t, "sub", "groups")
	f.keysURL = "http://127.0.0.1/keys"
	if got := f.logIn(p, f.keys[0], ""); !strings.Contains(got, "must begin with https://") || f.fetches != 0 {
		t.Errorf("got %s after %d fetches", got, f.fetches)
	}
}

func TestAnIssuerThatWasPastedWronglyIsCorrected(t *testing.T) {
	const issuer = issuerURL + "/main"
	for _, extra := range []string{" ", "/.well-known/openid-configuration"} {
		if err := CheckIssuer(issuer + extra); !strings.HasSuffix(fmt.Sprint(err), `write "`+issuer+`"`) {
			t.Errorf("%q at its end gives: %v", extra, err)
		}
	}
}
