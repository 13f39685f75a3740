package listing

import (
	"regexp"
	"strings"
	"testing"
)

func TestASearchFindsAPartOfANameOrAPatternForAllOfIt(t *testing.T) {
	for text, want := range map[string]string{
		"":          "APP.A.IN app.b.in.old APP.IN X.DLQ X.DLQ.2 OLD.APP.**",
		"dlq":       "X.DLQ X.DLQ.2",
		"*.dlq":     "X.DLQ",
		"app.*.in":  "APP.A.IN",
		"App.**.iN": "APP.A.IN",
		"app*in*":   "APP.A.IN app.b.in.old APP.IN",
		"app.**":    "APP.A.IN app.b.in.old APP.IN OLD.APP.**",
		"x*q*q":     "",
	} {
		var found []string
		for name := range strings.FieldsSeq("APP.A.IN app.b.in.old APP.IN X.DLQ X.DLQ.2 OLD.APP.**") {
			if parseSearch(text).finds(name) {
				found = append(found, name)
			}
		}
		if got := strings.Join(found, " "); got != want {
			t.Errorf("%q finds %q, want %q", text, got, want)
		}
	}
}

func FuzzSearch(f *testing.F) {
	f.Add("a*b**a", "aba")
	f.Add("ab*ba", "aba")
	f.Fuzz(func(t *testing.T, text, name string) {
		literal := regexp.QuoteMeta(strings.ToUpper(text))
		twin, err := regexp.Compile(`(?s)` + literal + `|^` + strings.ReplaceAll(literal, `\*`, ".*") + `$`)
		if err != nil {
			return
		}
		if got := parseSearch(text).finds(name); got != twin.MatchString(strings.ToUpper(name)) {
			t.Errorf("%q in %q: got %t", text, name, got)
		}
	})
}
