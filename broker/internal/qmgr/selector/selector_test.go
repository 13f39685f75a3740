package selector

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/ferrymq/ferry/internal/mq/reason"
)

type fields map[string]Value

func (f fields) Field(name string) Value { return f[name] }

func str(s string) Value { return Text([]byte(s)) }

// sample lacks the name u, which is therefore unknown.
var sample = fields{
	"yes": Bool(true), "no": Bool(false), "age": Int(17), "maxInt": Int(math.MaxInt32), "minLong": Long(math.MinInt64),
	"f": Float(1.1), "d": Double(2.5), "nan": Double(math.NaN()), "blob": Opaque(),
	"country": str("UK"), "quote": str("it's"), "empty": str(""), "two": str("2"), "lines": str("a\nb"),
	"größe": Int(1), "价格": Int(2), "$a_1": Int(3), "trace-id": Int(4), `say "x"`: Int(5), "and": Int(6), "li\u212Ae": Int(7),
}

func compile(t testing.TB, text string) *Selector {
	t.Helper()
	s, err := Compile(text)
	if err != nil {
		t.Fatalf("%.80s: %v", text, err)
	}
	return s
}

// truth tells false from unknown as a user can: by whether the negation matches.
func truth(t *testing.T, text string) string {
	t.Helper()
	switch {
	case compile(t, text).Matches(sample):
		return "true"
	case compile(t, "NOT ("+text+")").Matches(sample):
		return "false"
	}
	return "unknown"
}

func TestRules(t *testing.T) {
	for want, selectors := range map[string][]string{
		"true": {
			// Literals.
			"TRUE", "tRuE", "quote = 'it''s'", "empty = ''", "age = 0x11", "age = 0X11L", "age = 021", "age = 0b1_0001",
			"age = 17l", "age = +17", "1_000 = 1000", "7. = 7", ".5 = 0.5", "7E3 = 7000", "-57.9e2 = -5790", "25E-1 = d", "08.5 = 8.5",
			"f = 1.1f", "2.5D = d", "2d = 2", "0x1.4p1 = d", "0x1fp0f = 31", "0xE+1 = 15", "minLong = -9223372036854775808",
			"0xFFFFFFFF = 4294967295", "0xFFFFFFFFFFFFFFFF = -1", "0 = -0",
			// Identifiers and white space.
			"größe + 价格 = $a_1", `"trace-id" = 4`, `"say ""x""" = 5`, `"and" = 6`, "li\u212Ae = 7", "Age IS NULL", "yes",
			"\tage\f=\r\n17 ", "(age>16)and(age<18)",
			// Precedence.
			"yes OR no AND no", "NOT no AND yes", "NOT age = 3", "NOT NOT yes", "2 + 3 * 4 = 14", "(2 + 3) * 4 = 20",
			"10 - 3 - 2 = 5", "24 / 4 / 2 = 3", "-age * -2 = 34", "- -age = 17", "1 - -1 = 2", "(age > 1) = yes",
			// Java's arithmetic.
			"7 / 2 = 3", "-7 / 2 = -3", "7 / 2.0 = 3.5", "-7 % 3 = -1", "5.5 % 2 = 1.5", "maxInt + 1 < 0", "maxInt + 1L > 0",
			"-2147483648 - 1 > 0", "minLong / -1 = minLong", "-minLong = minLong", "1.0 / 0 > 1e308", "nan <> nan",
			"16777217 = 16777216f", "16777217 <> 16777216d", "9007199254740993 <> 9007199254740992", "16777216f + 1 = 16777216d",
			// Comparisons.
			"age = 17.0", "age >= 17", "age <= 17", "d < 3", "country <> 'uk'", "yes <> no", "yes = TRUE",
			"age BETWEEN 15 AND 19", "age between 17 and 17 and yes", "age NOT BETWEEN 18 AND 19", "age NOT BETWEEN u AND 16",
			"country IN ('UK', 'US')", "country NOT IN ('Peru')", "age NOT IN ('17')",
			"u IS NULL", "age IS NOT NULL", "blob is not null", "empty IS NOT NULL",
			"'123' LIKE '12%3'", "'12993' LIKE '12%3'", "'lose' LIKE 'l_se'", `'_foo' LIKE '\_%' ESCAPE '\'`, "'1234' NOT LIKE '12%3'",
			"'é' LIKE '_'", "lines LIKE 'a_b'", "empty LIKE '%'", "'5%' LIKE '5%%' ESCAPE '%'", `'a\b' LIKE 'a\b'`,
			// Three-valued logic.
			"yes OR u", "u OR yes",
		},
		"false": {
			"FALSE", "no", "f = 1.1", "nan = nan", "nan < 1", "nan >= 1", "country = 'UK '",
			// Unlike types.
			"two > 1", "two = 2", "two <> 2", "age = '17'", "yes = 1", "country > two", "yes >= no", "blob = blob", "blob <> 1",
			"two BETWEEN 1 AND 3", "two NOT BETWEEN 5 AND 6", "age IN ('17')", "age LIKE '17'",
			"age BETWEEN 19 AND 15", "age BETWEEN u AND 16", "country IN ('uk')", "age IS NULL", "u IS NOT NULL",
			"'1234' LIKE '12%3'", "'loose' LIKE 'l_se'", `'bar' LIKE '\_%' ESCAPE '\'`, "'a' LIKE 'a%a'", "'abc' LIKE 'a.c'", "empty LIKE '_'",
			"no AND u", "u AND no", "no OR no", "(yes OR no) AND no",
		},
		"unknown": {
			"u", "NOT u", "yes AND u", "u AND u", "no OR u", "u OR u", "u = u", "u <> 1", "u < 1", "u + 1 = 1", "-u = 1",
			"u BETWEEN 1 AND 2", "u NOT BETWEEN 1 AND 2", "age BETWEEN u AND 19", "u IN ('a')", "u NOT IN ('a')", "u LIKE '%'", "u NOT LIKE '%'",
			"age / 0 = 1", "age % 0 = 1", "two + 1 = 3", "+two = 2", "age", "country AND yes",
		},
	} {
		for _, text := range selectors {
			if got := truth(t, text); got != want {
				t.Errorf("%s is %s, want %s", text, got, want)
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	for text, want := range map[string]string{
		"a =":                            "at its end: expected an identifier",
		"= 'test'":                       "character 1 ",
		"größe = 1 b":                    `character 11 ("b"): expected AND, OR or the end`,
		"a = 'x":                         "character 5 (\"'x\"): this quote is never closed",
		`"a = 1`:                         "never closed",
		"(a = 1":                         "expected )",
		"a = 1)":                         "expected AND, OR",
		"a = b = c":                      "character 7 ",
		"a != 1":                         "write <> for !=",
		"a == 1":                         "write = for ==",
		"a && b":                         "write AND for &&",
		"a = ‘x’":                        "write ' for ‘",
		"a.b = 1":                        "double quotes",
		"a = NULL":                       "write IS NULL",
		"NOT = 0":                        "character 5 ",
		"escape = 1":                     "character 1 ",
		"a IS 1":                         "expected NULL",
		"a NOT NULL":                     "expected BETWEEN, IN or LIKE",
		"a = 08":                         "not a number",
		"a = 1_":                         "not a number",
		"a = 1e":                         "not a number",
		"a = 0x":                         "not a number",
		"a = 1.2.3":                      "not a number",
		"a = 12abc":                      "not a number",
		"a = 9223372036854775808":        "range of a long",
		"a = 0x1ffffffffffffffff":        "range of a long",
		"a = 1e39f":                      "range of a float",
		"a = 1e309":                      "range of a double",
		"1":                              "a selector needs a condition, and this is a number",
		"a + 1":                          "needs a condition",
		"'a' AND b":                      "AND needs a condition, and this is a string",
		"a OR 2":                         "character 6 ",
		"NOT 1":                          "NOT needs a condition",
		"a > 'x'":                        "> needs a number",
		"TRUE <= a":                      "<= needs a number",
		"1 = 'a'":                        "a comparison with a number needs a number",
		"a + 'x' = 1":                    "+ needs a number",
		"-TRUE = 1":                      "- needs a number",
		"a BETWEEN 'x' AND 'y'":          "BETWEEN needs a number",
		"a BETWEEN 1 OR 2":               "expected AND",
		"a IN (1, 2)":                    "expected a string",
		"a IN ()":                        "expected a string",
		"a IN 'x'":                       "expected (",
		"1 IN ('x')":                     "IN needs a string",
		"a LIKE 7":                       "expected a string",
		"a LIKE 'x' ESCAPE 'ab'":         "exactly one character",
		"a LIKE 'x' ESCAPE ''":           "exactly one character",
		"a LIKE 'x!' ESCAPE '!'":         "ends in its escape",
		"a = '\xff'":                     "UTF-8",
		strings.Repeat("(", 101):         "nested more than 100",
		strings.Repeat("-", 60000):       "nested more than 100",
		strings.Repeat("NOT ", 999):      "nested more than 100",
		strings.Repeat(" ", MaxLength+1): "shorten it to 65536",
		"a LIKE '" + strings.Repeat("_", 1025) + "'": "shorten it to 1024",
	} {
		if _, err := Compile(text); !errors.Is(err, reason.SelectorSyntaxError) || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %v, want %s", text, err, want)
		}
	}
}

func TestBlankTextIsNoSelector(t *testing.T) {
	if compile(t, "") != nil || compile(t, " \t\n") != nil {
		t.Error("got a selector")
	}
}

func TestSelectorsAtTheLimits(t *testing.T) {
	for _, text := range []string{
		strings.Repeat("(", MaxDepth) + "yes" + strings.Repeat(")", MaxDepth),
		strings.Repeat("no OR ", 10000) + "yes",
		strings.Repeat("1+", 30000) + "0 = 30000",
		"'" + strings.Repeat("a", 2000) + "b' LIKE '%" + strings.Repeat("a_", 510) + "ab%'",
		// A matcher that backtracks would never finish this.
		"'" + strings.Repeat("a", 50000) + "' NOT LIKE '" + strings.Repeat("%a_", 300) + "%b%'",
	} {
		if !compile(t, text).Matches(sample) {
			t.Errorf("%.40s does not match", text)
		}
	}
}

func TestRequires(t *testing.T) {
	for text, want := range map[string]string{
		"id = 'x'": "x", "'x' = id": "x", "a > 1 AND (b AND (id = 'x'))": "x",
		"id <> 'x'": "", "NOT id = 'x'": "", "id = 'x' OR a": "", "a AND (id = 'x' OR b)": "", "id = other": "", "other = 'x'": "",
		"id = 1": "", "(id = 'x') = FALSE": "",
	} {
		if got, ok := compile(t, text).Requires("id"); got != want || ok != (want != "") {
			t.Errorf("%s requires %q, %v", text, got, ok)
		}
	}
}

func TestLikeAgreesWithRegexp(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		// The run takes a piece across the boundary between two words of the search's state.
		run := strings.Repeat("a", rapid.SampledFrom([]int{1, 62, 127}).Draw(t, "run"))
		draw := func(label string, parts ...string) string {
			return strings.Join(rapid.SliceOfN(rapid.SampledFrom(parts), 0, 7).Draw(t, label), "")
		}
		like := draw("pattern", run, "é", "%", "%", "_")
		s, err := Compile("s LIKE '" + like + "'")
		if err != nil {
			t.Fatal(err)
		}
		twin := regexp.MustCompile("^" + strings.NewReplacer("%", ".*", "_", ".").Replace(like) + "$")
		for range 20 {
			text := draw("text", run, "a", "é")
			if got := s.Matches(fields{"s": str(text)}); got != twin.MatchString(text) {
				t.Fatalf("%q LIKE %q is %v", text, like, got)
			}
		}
	})
}

func TestMatchingAllocatesNothing(t *testing.T) {
	long := strings.Repeat("x", 100)
	s := compile(t, fmt.Sprintf("n * 2.5 BETWEEN 1 AND 9 AND s IN ('a', '%s') AND s LIKE 'x%%x_x%%xx%%' AND u IS NULL", long))
	message := fields{"n": Int(2), "s": str(long)}
	if n := testing.AllocsPerRun(100, func() {
		if !s.Matches(message) {
			t.Fatal("no match")
		}
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func FuzzCompile(f *testing.F) {
	for _, seed := range []string{
		"country = 'U''K' AND NOT (age BETWEEN -0x1F AND 2.5e3f OR u IS NOT NULL)",
		`"trace-id" * -(d % 3L) >= 017`, `quote NOT LIKE '%t_!%%' ESCAPE '!' OR two IN ('1', '2')`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		s, err := Compile(text)
		if err != nil && !errors.Is(err, reason.SelectorSyntaxError) {
			t.Fatal(err)
		}
		if s == nil {
			return
		}
		matches := s.Matches(sample)
		if want, ok := s.Requires("country"); ok && matches && want != "UK" {
			t.Fatalf("it matches without the %q that it requires", want)
		}
		if opposite, err := Compile("NOT (" + text + ")"); err == nil && matches && opposite.Matches(sample) {
			t.Fatal("it and its negation both match")
		}
	})
}
