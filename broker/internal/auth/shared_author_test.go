package auth

import "testing"

func TestWhoseSharedChangesAMemberWithUsersFollows(t *testing.T) {
	f := newFixture(t)
	f.SetPolicy(Policy{Users: testUsers(), Providers: []ProviderBlock{{Name: "ldap", Roles: GroupRoles{Admin: []string{"ops"}, Reader: []string{"staff"}}}}})
	company := func(provider, group string) Author {
		return Author{User: "admin", Provider: provider, Groups: []string{group}}
	}
	for name, test := range map[string]struct {
		author          Author
		follows, adopts bool
	}{
		"an administrator":       {Author{User: "admin"}, true, true},
		"the repository's file":  {Author{File: true}, true, true},
		"an unknown user":        {Author{User: "gone"}, true, false},
		"a reader":               {Author{User: "reader"}, false, false},
		"a user without a role":  {Author{User: "plain"}, false, false},
		"nobody":                 {Author{}, false, false},
		"an administering group": {company("ldap", "ops"), true, true},
		"a reading group":        {company("ldap", "staff"), false, false},
		"an unknown group":       {company("ldap", "other"), true, false},
		"an unknown provider":    {company("oidc", "ops"), true, false},
	} {
		for change, want := range map[*SharedChange]bool{{Secured: true}: test.follows, {Secured: true, Adopts: true}: test.adopts, {}: false} {
			change.Author, change.By = test.author, "FULL"
			if _, err := f.AdmitShared(t.Context(), *change); (err == nil) != want {
				t.Errorf("%s: %+v gives %v", name, *change, err)
			}
		}
	}
}
