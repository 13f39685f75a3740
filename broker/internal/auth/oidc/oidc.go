// Package oidc is the login provider for OpenID Connect.
//
// oidc.go checks a bearer token, and claims.go reads its user and groups. issuer.go keeps what the issuer publishes: its
// endpoints and keys. code_flow.go signs a browser in. transport.go makes every request to the issuer.
package oidc

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	gooidc "github.com/coreos/go-oidc/v3/oidc"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// maxTokenSize is in bytes. docs/reference/limits.md states it.
const maxTokenSize = 32 << 10

// Settings are those of the oidc block.
type Settings struct {
	Issuer string
	// Audiences are those for which a bearer token may have been issued.
	Audiences []string
	// UserClaim and GroupsClaim name claims. A dot leads into a nested object.
	UserClaim, GroupsClaim string
	CA                     []byte // In PEM. If it is nil, the system's authorities are trusted.

	// ClientID is the console's. Without it the console offers no sign-in. A public client has no ClientSecret.
	ClientID, ClientSecret string
	Scopes                 []string // Nil for the defaults.
}

// Provider is an auth.BrowserProvider.
type Provider struct {
	settings Settings
	issuer   *issuer
}

// New makes no request, so a node starts while its provider is down.
func New(settings Settings) (*Provider, error) {
	client, err := newClient(settings.Issuer, settings.CA)
	if err != nil {
		return nil, err
	}
	return &Provider{settings, &issuer{url: settings.Issuer, client: client, now: time.Now}}, nil
}

// LogIn checks a bearer token.
func (p *Provider) LogIn(ctx context.Context, c auth.Credentials) (auth.Identity, error) {
	token, err := p.verify(ctx, c.Secret, p.settings.Audiences)
	if err != nil {
		return auth.Identity{}, err
	}
	return p.identityOf(token)
}

func denialf(format string, args ...any) error { return auth.Denial(fmt.Sprintf(format, args...)) }

// verify checks a token's signature, issuer, times and audience.
func (p *Provider) verify(ctx context.Context, raw string, audiences []string) (*gooidc.IDToken, error) {
	if len(raw) > maxTokenSize {
		return nil, denialf("the token has %d bytes, and the limit is %d: have the provider put fewer groups in it", len(raw), maxTokenSize)
	}
	config := &gooidc.Config{SkipClientIDCheck: true, Now: p.issuer.now}
	for _, algorithm := range algorithms {
		config.SupportedSigningAlgs = append(config.SupportedSigningAlgs, string(algorithm))
	}
	check := &signatureCheck{issuer: p.issuer}
	token, err := gooidc.NewVerifier(p.settings.Issuer, check, config).Verify(ctx, raw)
	expired, hasExpired := errors.AsType[*gooidc.TokenExpiredError](err)
	switch {
	case check.err != nil:
		return nil, check.err
	case hasExpired && expired.Expiry.IsZero():
		return nil, denialf("the token has no expiry time: have the provider give it an exp claim")
	case hasExpired:
		return nil, denialf("the token expired at %s: get a new one", expired.Expiry.UTC().Format(time.RFC3339))
	case err != nil:
		return nil, denialf("the token is not valid: %.300s", strings.TrimPrefix(err.Error(), "oidc: "))
	case !slices.ContainsFunc(token.Audience, func(audience string) bool { return slices.Contains(audiences, audience) }):
		return nil, denialf("the token is for the audience %.100q: get one for %s", token.Audience, object.Quote(audiences[0]))
	}
	return token, nil
}

// signatureCheck is the key set for one token. It keeps its error, which the verifier passes on only as text.
type signatureCheck struct {
	issuer *issuer
	err    error
}

func (s *signatureCheck) VerifySignature(ctx context.Context, raw string) (payload []byte, _ error) {
	payload, s.err = s.issuer.verifySignature(ctx, raw)
	return payload, s.err
}
