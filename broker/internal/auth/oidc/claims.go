package oidc

import (
	gooidc "github.com/coreos/go-oidc/v3/oidc"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// identityOf reads a verified token.
func (p *Provider) identityOf(token *gooidc.IDToken) (auth.Identity, error) {
	var claims map[string]any
	if err := token.Claims(&claims); err != nil {
		return auth.Identity{}, denialf("the token's claims are malformed: %v", err)
	}
	identity := auth.Identity{Ends: token.Expiry}
	identity.Name, _ = claim(claims, p.settings.UserClaim).(string)
	if identity.Name == "" {
		return identity, denialf("the token has no text in the claim %s: have the provider add it, or change user_claim in the oidc block", object.Quote(p.settings.UserClaim))
	}
	// Many providers let a user enter any address. Some write this claim as text, and some never send it.
	if verified := claims["email_verified"]; p.settings.UserClaim == "email" && verified != nil && verified != true && verified != "true" {
		return identity, denialf("the provider has not verified the address %s: verify it there", object.Quote(identity.Name))
	}
	switch groups := claim(claims, p.settings.GroupsClaim).(type) {
	case string:
		identity.Groups = []string{groups}
	case []any:
		for _, item := range groups {
			if group, isText := item.(string); isText {
				identity.Groups = append(identity.Groups, group)
			}
		}
	}
	return identity, nil
}

// claim returns the value at a path such as realm_access.roles, or nil. A claim's own name may have dots, as a URL has.
func claim(claims map[string]any, path string) any {
	if value, found := claims[path]; found {
		return value
	}
	for at := len(path) - 1; at > 0; at-- {
		if inner, isObject := claims[path[:at]].(map[string]any); isObject && path[at] == '.' {
			return claim(inner, path[at+1:])
		}
	}
	return nil
}
