package config

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/ferrymq/ferry/broker/internal/auth/oidc"
)

func (r *reader) readOIDC(block *hclsyntax.Block) {
	s := oidc.Settings{UserClaim: "sub", GroupsClaim: "groups"}
	at := placeOf(block.TypeRange)
	p, ok := r.readProvider(block, map[string]setter{
		"issuer": func(v value) (err error) {
			if s.Issuer, err = v.text(); err != nil {
				return err
			}
			return oidc.CheckIssuer(s.Issuer)
		},
		"audience": listSetter(&s.Audiences, func(audience string) error {
			if strings.TrimSpace(audience) == "" {
				return errors.New("audience is empty: give it the aud claim of the tokens that are meant for Ferry")
			}
			return nil
		}),
		"user_claim": store(&s.UserClaim, value.text), "groups_claim": store(&s.GroupsClaim, value.text),
		"ca": func(v value) error {
			path, err := v.path()
			if err != nil {
				return err
			}
			text, err := readText(v.inputs.Text, r.resolve(path))
			s.CA = append([]byte{}, bytes.TrimSpace(text)...) // It is not nil, so an empty file does not stand for the system's authorities.
			return err
		},
		"client_id": store(&s.ClientID, value.text), "client_secret": r.secret(store(&s.ClientSecret, value.text)),
		"scopes": listSetter(&s.Scopes, func(scope string) error {
			if len(strings.Fields(scope)) != 1 {
				return fmt.Errorf(`scopes takes a list of single words, such as ["profile", "groups"], not %q`, scope)
			}
			return nil
		}),
	})
	switch {
	case !ok:
	case s.Issuer == "":
		r.failf(at, `oidc needs a setting such as issuer = "https://login.example.com/realms/main"`)
	case len(s.Audiences) == 0:
		r.failf(at, `oidc needs a setting such as audience = "ferry", so that a token for another service does not log in here`)
	case s.ClientID == "" && (s.ClientSecret != "" || s.Scopes != nil):
		r.failf(at, "client_secret and scopes are for the console's sign-in, which needs client_id too")
	default:
		provider, err := oidc.New(s)
		if r.check(at, err) {
			p.Provider, p.Tokens, p.Settings, p.Address = provider, true, s, s.Issuer
			r.file.Policy.Providers = append(r.file.Policy.Providers, p)
		}
	}
}
