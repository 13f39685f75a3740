package oidc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	gooidc "github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/ferrymq/ferry/broker/internal/auth"
)

// SignsIn reports whether the console is a client of the provider.
func (p *Provider) SignsIn() bool { return p.settings.ClientID != "" }

// SignInURL asks the issuer first, so that a browser is not sent to one that is down.
func (p *Provider) SignInURL(ctx context.Context, flow auth.Flow) (string, error) {
	known, err := p.issuer.fresh(ctx)
	if err != nil {
		return "", err
	}
	page, err := url.Parse(known.AuthURL)
	if err == nil {
		err = checkScheme(page, strings.HasPrefix(p.settings.Issuer, "http:"))
	}
	if err != nil {
		return "", fmt.Errorf("its authorization_endpoint is unusable: %w", err)
	}
	return p.client(known, flow.ReturnTo).AuthCodeURL(flow.State, gooidc.Nonce(flow.Nonce), oauth2.S256ChallengeOption(flow.Verifier)), nil
}

func (p *Provider) client(known *published, returnTo string) *oauth2.Config {
	scopes := p.settings.Scopes
	if scopes == nil { // Some providers send groups only for that scope, and others refuse a scope that they lack.
		scopes = slices.DeleteFunc([]string{"profile", "email", "groups"}, func(scope string) bool { return !slices.Contains(known.Scopes, scope) })
	}
	if !slices.Contains(scopes, gooidc.ScopeOpenID) {
		scopes = append([]string{gooidc.ScopeOpenID}, scopes...)
	}
	// Left to itself, the library would try both styles, and so use a code twice.
	style := oauth2.AuthStyleInHeader
	if p.settings.ClientSecret == "" || known.AuthMethods != nil && !slices.Contains(known.AuthMethods, "client_secret_basic") {
		style = oauth2.AuthStyleInParams
	}
	return &oauth2.Config{
		ClientID: p.settings.ClientID, ClientSecret: p.settings.ClientSecret, RedirectURL: returnTo, Scopes: scopes,
		Endpoint: oauth2.Endpoint{AuthURL: known.AuthURL, TokenURL: known.TokenURL, AuthStyle: style},
	}
}

// refusedStatuses are those with which a provider turns down a code or a refresh token. Providers differ in the error
// that they name, and anybody can make up a code, which must not pass for an outage.
var refusedStatuses = []int{http.StatusBadRequest, http.StatusForbidden, http.StatusRequestEntityTooLarge}

// requestTokens makes one request to the token endpoint.
func (p *Provider) requestTokens(ctx context.Context, returnTo string, request func(context.Context, *oauth2.Config) (*oauth2.Token, error)) (tokens *oauth2.Token, err error) {
	known := p.issuer.cached(ctx)
	if known == nil {
		if known, err = p.issuer.fresh(ctx); err != nil {
			return nil, err
		}
	}
	tokens, err = request(gooidc.ClientContext(ctx, p.issuer.client), p.client(known, returnTo))
	refusal, refused := errors.AsType[*oauth2.RetrieveError](err)
	switch {
	case refused && (refusal.ErrorCode == "invalid_client" || refusal.ErrorCode == "unauthorized_client"):
		return nil, fmt.Errorf("it refuses the console as %s: check client_id and client_secret in the oidc block", refusal.ErrorCode)
	case refused && (refusal.ErrorCode == "invalid_grant" || slices.Contains(refusedStatuses, refusal.Response.StatusCode)):
		return nil, denialf("the provider has refused the sign-in, with %.200q: sign in again", cmp.Or(refusal.ErrorDescription, refusal.ErrorCode, refusal.Response.Status))
	}
	return tokens, briefly(err)
}

// Redeem exchanges the code with which the provider has sent a browser back.
func (p *Provider) Redeem(ctx context.Context, flow auth.Flow, code string) (auth.Identity, error) {
	tokens, err := p.requestTokens(ctx, flow.ReturnTo, func(ctx context.Context, client *oauth2.Config) (*oauth2.Token, error) {
		return client.Exchange(ctx, code, oauth2.VerifierOption(flow.Verifier))
	})
	if err != nil {
		return auth.Identity{}, err
	}
	token, err := p.idToken(ctx, tokens)
	if err != nil {
		return auth.Identity{}, err
	} else if token.Nonce != flow.Nonce {
		return auth.Identity{}, denialf("the provider's ID token belongs to another sign-in: sign in again")
	}
	identity, err := p.identityOf(token)
	return p.renewable(identity, token.Subject, tokens.RefreshToken), err
}

func (p *Provider) idToken(ctx context.Context, tokens *oauth2.Token) (*gooidc.IDToken, error) {
	raw, _ := tokens.Extra("id_token").(string)
	if raw == "" {
		return nil, errors.New("it has sent no ID token: allow the console's client the scope openid")
	}
	return p.verify(ctx, raw, []string{p.settings.ClientID})
}

// renewable lets an identity be renewed, if the provider has given a refresh token.
func (p *Provider) renewable(identity auth.Identity, subject, refreshToken string) auth.Identity {
	renewed := identity
	if refreshToken != "" {
		renewed.Renew = func(ctx context.Context) (auth.Identity, error) { return p.renew(ctx, identity, subject, refreshToken) }
	}
	return renewed
}

func (p *Provider) renew(ctx context.Context, identity auth.Identity, subject, refreshToken string) (auth.Identity, error) {
	tokens, err := p.requestTokens(ctx, "", func(ctx context.Context, client *oauth2.Config) (*oauth2.Token, error) {
		return client.TokenSource(ctx, &oauth2.Token{RefreshToken: refreshToken}).Token()
	})
	if err != nil {
		return auth.Identity{}, err
	}
	// A provider need not send another ID token. It then confirms the user for as long as the new access token lasts.
	if tokens.Extra("id_token") == nil && !tokens.Expiry.IsZero() {
		identity.Ends = tokens.Expiry
		return p.renewable(identity, subject, tokens.RefreshToken), nil
	}
	token, err := p.idToken(ctx, tokens)
	if err != nil {
		return auth.Identity{}, err
	} else if token.Subject != subject {
		return auth.Identity{}, denialf("the provider has renewed the sign-in for another user: sign in again")
	}
	identity, err = p.identityOf(token)
	return p.renewable(identity, subject, tokens.RefreshToken), err
}
