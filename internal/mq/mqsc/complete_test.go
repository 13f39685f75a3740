package mqsc

import (
	"strings"
	"testing"
)

func someNames(objectType string) []string {
	return map[string][]string{"QLOCAL": {"ORDERS", "OUT", "orphans"}, "CHANNEL": {"A.B"}}[objectType]
}

func TestComplete(t *testing.T) {
	for text, want := range map[string]string{
		"de":                         "DEFINE |DELETE ",
		"qu":                         "QUIT",
		"alt qm":                     "QMGR |QMODEL(",
		"dis ql(":                    "'orphans') |ORDERS) |OUT) ",
		"dis qs(or":                  "ORDERS) ",
		"dis qs(orp":                 "'orphans') ",
		"dis ql('O":                  "'ORDERS') |'OUT') ",
		"stop chl(":                  "A.B) ",
		"stop chl(A.B) mode(":        "FORCE) |QUIESCE) |TERMINATE) ",
		"def ql(A) like(ou":          "OUT) ",
		"def ql(A) max":              "MAXDEPTH(|MAXFSIZE(|MAXMSGL(",
		"def ql(A) maxdepth(1) maxd": "",
		"def ql(A) nosh":             "NOSHARE ",
		"def ql(A) descr('max":       "",
		"def ql(A) descr('é (') +\n* note\n  usa": "USAGE(",
		"def chl(A) chltype(rcvr) xmi":            "",
		"def chl(A) chltype(sdr) xmi":             "XMITQ(",
		"def chl(A) chltype(sdr) trptype(":        "TCP) ",
		"def chl(A) chltype(sdr) kaint(":          "AUTO) ",
		"dis ql(*) where(curd":                    "CURDEPTH ",
		"nonsense ql(":                            "",
		") ":                                      "",
	} {
		if _, got := Complete(text, someNames); strings.Join(got, "|") != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}

func FuzzComplete(f *testing.F) {
	f.Add("def chl(A) +\n chltype(sdr) xmitq('O")
	f.Add("(\n'")
	f.Fuzz(func(t *testing.T, text string) {
		if partial, _ := Complete(text, someNames); !strings.HasSuffix(text, partial) {
			t.Errorf("%q does not end in %q", text, partial)
		}
	})
}
