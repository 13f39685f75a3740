package config

import (
	"maps"
	"slices"
	"strings"
	"testing"
)

func TestFaultsOfLDAP(t *testing.T) {
	t.Chdir(t.TempDir())
	const authInfo = `authinfo "A" {
  type = "IDPWLDAP"
  basednu = "dc=a"
  shortusr = "uid"
  conname = `
	type changes = map[string]string
	allowed := changes{"allow_authinfo": "true", "user_base": "null"}
	for _, c := range []struct {
		changes      changes
		rest, wanted string
	}{
		{nil, "", ""},
		{changes{"servers": "null"}, "", "needs a setting such as servers"},
		{changes{"servers": `["ldaps://ann:hunter2@h"]`}, "", "with no user or path"},
		{changes{"servers": `["h:636"]`}, "", `"ldaps://HOST:PORT"`},
		{changes{"servers": `["ldap://h:0"]`}, "", "from 1 to 65535"},
		{changes{"user_base": "null"}, "", "needs a setting such as user_base"},
		{changes{"group_base": `"groups"`}, "", "is not a distinguished name"},
		{changes{"bind_password": `"hunter2"`}, "", "both bind_dn and bind_password"},
		{changes{"user_filter": `"objectClass=person"`}, "", "is not a search filter"},
		{changes{"login_attributes": `["uid=*"]`}, "", "is not the name of an LDAP attribute"},
		{changes{"admin_groups": `["admins"]`}, "", "by its DN"},
		{changes{"admin_groups": `["cn=admins,dc=b"]`}, "", "is not under group_base"},
		{changes{"ca": `"missing.pem"`}, "", "cannot read the directory's certificate authority"},
		{changes{"ca": `"n.hcl"`}, "", "holds no certificate"},
		{changes{"membership": `"member_name"`, "allow_authinfo": "true"}, "", "roles follow users' names"},
		{nil, `mqsc = ["s.mqsc"]`, "s.mqsc:1:1: AUTHTYPE(IDPWLDAP) is refused"},
		{nil, authInfo + `"h"` + "\n}", "allow_authinfo = true"},
		{allowed, authInfo + `"H, h:636"` + "\n}", ""},
		{allowed, authInfo + `"h:389"` + "\n}", "add it to the servers of the ldap block"},
	} {
		settings := changes{"servers": `["ldaps://h"]`, "user_base": `"dc=a"`, "group_base": `"dc=a"`, "admin_groups": `["CN=admins, DC=A"]`}
		maps.Copy(settings, c.changes)
		text := "ldap {\n"
		for _, name := range slices.Sorted(maps.Keys(settings)) {
			text += name + " = " + settings[name] + "\n"
		}
		_, err := read(t, text+"}\n"+c.rest+"\n", "DEFINE AUTHINFO(A) AUTHTYPE(idpwldap)")
		if (err == nil) != (c.wanted == "") || err != nil && (!strings.Contains(err.Error(), c.wanted) || strings.Contains(err.Error(), "hunter2")) {
			t.Errorf("%v %s: got %v, want %q", c.changes, c.rest, err, c.wanted)
		}
	}
}
