package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestFaultsOfAnOIDCBlock(t *testing.T) {
	t.Chdir(t.TempDir())
	const issuer, audience, roles = "issuer = \"https://login.test\"\n", "audience = \"ferry\"\n", "admin_groups = [\"org:ops\"]\n"
	for body, want := range map[string]string{
		issuer + audience + roles:                               "<nil>",
		audience + roles + `issuer = "http://localhost:5556/x"`: "<nil>",
		audience + roles + `issuer = "http://login.test"`:       "must begin with https://",
		audience + roles + `issuer = "login.test"`:              "issuer takes the URL",
		audience + roles:                                       "such as issuer =",
		issuer + roles:                                         "such as audience =",
		issuer + roles + `audience = ""`:                       "audience is empty",
		issuer + audience:                                      "lets nobody log in",
		issuer + audience + roles + `ca = "s.mqsc"`:            "no certificate in PEM form",
		issuer + audience + roles + `ca = "missing.pem"`:       "missing.pem",
		issuer + audience + roles + `client_secret = "x"`:      "needs client_id",
		issuer + audience + roles + `scopes = "profile email"`: "single words",
	} {
		if _, err := read(t, "oidc {\n"+body+"\n}\n", ""); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s\ngot %v, want %s", body, err, want)
		}
	}
	if _, err := read(t, `user "oidc:ann" {}`, ""); !strings.Contains(fmt.Sprint(err), "no colon") {
		t.Errorf("a user block may have the name of a provider's user: %v", err)
	}
}
