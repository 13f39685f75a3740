package mqsc

import (
	"strings"
	"testing"
)

func TestAnEchoHidesSecrets(t *testing.T) {
	for script, want := range map[string]string{
		"ALTER AUTHINFO(A) +\n  ldappwd ('it''s (a) secret') +\n  DESCR('x')": "ALTER AUTHINFO(A) +\n  ldappwd (********) +\n  DESCR('x')",
		"ALTER QMGR KEYRPWD(secret) INITKEY('secret')":                        "ALTER QMGR KEYRPWD(********) INITKEY(********)",
		"ALTER AUTHINFO(A) LDAPPWD('sec+\n  ret') DESCR('x')":                 "ALTER AUTHINFO(A) LDAPPWD(********) DESCR('x')",
		"ALTER AUTHINFO(A) LDAP+\nPWD('secret')":                              "ALTER AUTHINFO(A) LDAPPWD(********)",
		"ALTER AUTHINFO(A) LDAPPWD(+\n* it's new)\n'secret')":                 "ALTER AUTHINFO(A) LDAPPWD(********)",
		"ALTER AUTHINFO(A) +\n* LDAPPWD('secret') +\nDESCR('x')":              "ALTER AUTHINFO(A) +\n* LDAPPWD(********) +\nDESCR('x')",
		"ALTER AUTHINFO(A) LDAPPWD('never) closed":                            "ALTER AUTHINFO(A) LDAPPWD(********",
		`ALTER AUTHINFO(A) LDAPPWD("a) secret")`:                              "ALTER AUTHINFO(A) LDAPPWD(********)",
		"ALTER AUTHINFO(A) LDAPPWD(' ') LDAPUSER('cn=a')":                     "ALTER AUTHINFO(A) LDAPPWD(' ') LDAPUSER('cn=a')",
	} {
		statement, err := NewReader(strings.NewReader(script)).Next()
		if got := statement.Shown(); err != nil || got != want {
			t.Errorf("%q is shown as %q (%v), want %q", script, got, err, want)
		}
	}
}
