package auth

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/broker/internal/qmgr/qmgrtest"
	"github.com/ferrymq/ferry/internal/transport/certs"
)

func TestWhichTargetsSeeTheCallersSecret(t *testing.T) {
	f, own := newFixture(t), Login{Secret: "admin"}
	f.SetPolicy(Policy{Users: testUsers(), RemoteAdminFrom: []string{"NAMED"}})
	for name, c := range map[string]struct {
		to   Target
		want string
	}{
		"no TLS":                       {Target{IsFull: true}, ""},
		"a member":                     {Target{Certificate: &certs.Identity{Name: "T"}}, "sealed"},
		"full by its certificate only": {Target{Certificate: &certs.Identity{Name: "T", Full: true}}, "sealed"},
		"full by the directory only":   {Target{Certificate: &certs.Identity{Name: "T"}, IsFull: true}, "sealed"},
		"a full repository":            {Target{Certificate: &certs.Identity{Name: "T", Full: true}, IsFull: true}, "secret"},
		"named in the file":            {Target{Certificate: &certs.Identity{Name: "NAMED"}}, "secret"},
		"served by this node":          {Target{Certificate: &certs.Identity{Name: "T"}, ServedHere: true}, ""},
	} {
		sent, err := json.Marshal(f.Prove(f.user("admin"), own, Login{}, c.to))
		qmgrtest.Must(t, err)
		for _, field := range []string{"sealed", "secret"} {
			if strings.Contains(string(sent), `"`+field+`"`) != (field == c.want) {
				t.Errorf("%s is sent %s", name, sent)
			}
		}
	}
}

func TestASealedLoginOpensOnlyWhereItIsValid(t *testing.T) {
	relay, target := newFixture(t), newFixture(t)
	peer := &certs.Identity{Name: "QM", QMgr: true}
	proof := relay.Prove(relay.user("admin"), Login{Secret: "admin"}, Login{}, Target{Certificate: peer})
	admit := func(from string, proof Proof) bool {
		certificate := &certs.Identity{Name: from, QMgr: true}
		_, err := target.AdmitRelayed(t.Context(), Relayed{Relay: Relay{Name: from, Certificate: certificate}, User: "admin", Proof: proof})
		return allowed(t, err)
	}
	if !admit("QM", proof) {
		t.Error("the login is refused")
	}
	if admit("OTHER", proof) {
		t.Error("another relay can use the proof")
	}
	if admit("QM", Proof{Sealed: loginSeal(HashToken("admin"), "QM", "QM").Seal(nil, nil, []byte(`{"user": "admin", "secret": "guess"}`), nil)}) {
		t.Error("the hash alone logs in")
	}
	if admit("QM", Proof{Sealed: []byte("short")}) || admit("QM", Proof{Provided: &ProvidedUser{Provider: "oidc", Name: "admin"}}) {
		t.Error("a relay's word is taken")
	}
	target.SetPolicy(Policy{Users: []User{{Name: "admin", Role: Admin, Tokens: []string{HashToken("another")}}}})
	if got := target.offeredLogin(target.policy.Load(), Relayed{Relay: Relay{Name: "QM"}, User: "admin", Proof: proof}); got != (Login{}) {
		t.Errorf("a target without the hash reads %+v", got)
	}
}

func TestATrustedRelayVouchesForAProvidersUser(t *testing.T) {
	f := newFixture(t)
	f.SetPolicy(Policy{Providers: []ProviderBlock{{Name: "ldap", Roles: GroupRoles{Reader: []string{"staff"}}}}, RemoteAdminFrom: []string{"NAMED"}})
	for _, c := range []struct {
		from, provider, group string
		want                  bool
	}{{"NAMED", "ldap", "staff", true}, {"NAMED", "ldap", "guests", false}, {"NAMED", "oidc", "staff", false}, {"OTHER", "ldap", "staff", false}} {
		admission, err := f.AdmitRelayed(t.Context(), Relayed{
			Relay: Relay{Name: c.from, Certificate: &certs.Identity{Name: c.from}}, User: c.provider + ":ann",
			Proof: Proof{Provided: &ProvidedUser{c.provider, "ann", []string{c.group}}},
		})
		if role, _ := admission.Principal.Role(); allowed(t, err) != c.want || c.want && (role != Reader || admission.Principal.User() != "ldap:ann") {
			t.Errorf("%+v gives the role %q, and %v", c, role, err)
		}
	}
}
