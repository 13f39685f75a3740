package mqsc

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"
)

func statements(t testing.TB, script io.Reader) []Statement {
	t.Helper()
	var all []Statement
	for r := NewReader(script); ; {
		s, err := r.Next()
		if errors.Is(err, io.EOF) {
			return all
		} else if err != nil {
			t.Fatal(err)
		}
		all = append(all, s)
	}
}

// meaning writes a command without its positions.
func meaning(cmd Command, err error) string {
	if err != nil {
		return err.Error()
	}
	text := cmd.String()
	for _, p := range cmd.Settings {
		text += fmt.Sprintf(" %s%q", p.Keyword, p.Values)
	}
	if cmd.Flag("REPLACE") {
		text += " REPLACE"
	}
	return text
}

func TestScriptsAsPeopleSaveThem(t *testing.T) {
	const clean = "DEFINE QLOCAL(A) +\nDESCR('Café''s #1 * a') NOSHARE REPLACE\nCLEAR QLOCAL(A)\n"
	want := []string{`DEFINE QLOCAL(A) DESCR["Café's #1 * a"] SHARE["NO"] REPLACE`, "CLEAR QLOCAL(A)"}
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	with := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	for name, script := range map[string]string{
		"clean":              clean,
		"CRLF":               with("\n", "\r\n"),
		"CR":                 with("\n", "\r"),
		"byte-order mark":    "\uFEFF" + clean,
		"joined files":       with("CLEAR", "\uFEFFCLEAR"),
		"UTF-16":             utf16,
		"no final newline":   strings.TrimSuffix(clean, "\n"),
		"blanks":             with("\n", " \t\n\n\t", "(", "\u00a0( ", ")", " ),"),
		"case and synonyms":  with("DEFINE QLOCAL(A)", "def Ql(a)", "NOSHARE", "noShare"),
		"comments":           "* a +\n# caf\xe9\n  * c\n" + with("+\n", "+\n* ALTDATE(x) +\n  * it's\n# e\n"),
		"semicolons":         with("REPLACE\n", "REPLACE +\n;\n", "CLEAR QLOCAL(A)", "CLEAR QLOCAL(A); * done"),
		"+ within a word":    with("NOSHARE", "NOS+\n   HARE"),
		"+ within quotes":    with("#1 * a", "+\n  #1 +\n  * a"),
		"- within quotes":    with(" #1", "-\n #1"),
		"+ within the quote": with("''", "'+\n'"),
		"END":                clean + " end \nDELETE QLOCAL(A)\n",
	} {
		var got []string
		for _, s := range statements(t, iotest.OneByteReader(strings.NewReader(script))) {
			got = append(got, meaning(s.Parse()))
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestLineReaderPromptsAndDropsAnInterruptedCommand(t *testing.T) {
	interrupted := errors.New("interrupted")
	lines := []string{"DELETE QL(A) +", "^C", "* note", "CLEAR +", "QL(B)"}
	var prompts []bool
	r := NewLineReader(func(continued bool) (string, error) {
		line := lines[len(prompts)]
		prompts = append(prompts, continued)
		if line == "^C" {
			return "", interrupted
		}
		return line, nil
	})
	if _, err := r.Next(); !errors.Is(err, interrupted) {
		t.Fatal(err)
	}
	s, err := r.Next()
	if err != nil || meaning(s.Parse()) != "CLEAR QLOCAL(B)" || !slices.Equal(prompts, []bool{false, true, false, false, true}) {
		t.Errorf("got %q, %v after prompts %v", s.Text, err, prompts)
	}
}

type endless struct {
	text string
	read int
}

func (e *endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = e.text[(e.read+i)%len(e.text)]
	}
	e.read += len(p)
	return len(p), nil
}

func TestEndlessCommandIsRefusedAtTheLimit(t *testing.T) {
	for _, text := range []string{"A", "A +\n", "* comment\n", "\n"} {
		tail := &endless{text: text}
		_, err := NewReader(io.MultiReader(strings.NewReader("DEFINE +\n"), tail)).Next()
		if err == nil || !strings.Contains(err.Error(), "limit of 65536 bytes") || tail.read > 2*MaxCommandLength {
			t.Errorf("%q: %v after %d bytes", text, err, tail.read)
		}
	}
}

func TestParseWantsExactlyOneCommand(t *testing.T) {
	for text, want := range map[string]string{
		"* nothing":                   "line 1, column 1: there is no command",
		"PING QMGR\n\nPING QMGR":      "line 3, column 1: a second command",
		"DEF QL(A) DESCR('caf\xe9')":  "line 1, column 21: this is not UTF-8",
		"DEF QL(A) DESCR('a\x1b[2J')": "line 1, column 19: a command cannot hold the control character U+001B",
	} {
		if got := meaning(ParseAt(text, 1)); !strings.HasPrefix(got, want) {
			t.Errorf("%q: got %s", text, got)
		}
	}
}

// A server sees only a statement's text, and must judge it as the command line did.
func FuzzScript(f *testing.F) {
	for _, s := range statements(f, strings.NewReader(checkScript(f))) {
		f.Add(s.Text)
	}
	f.Add("\xff\xfeD\x00I\x00S\x00")
	f.Add("+\n-\n;\r'(\n")
	f.Fuzz(func(t *testing.T, script string) {
		for r := NewReader(strings.NewReader(script)); ; {
			s, err := r.Next()
			if err != nil {
				return
			}
			result := s.Check()
			if last := s.Line + strings.Count(s.Text, "\n"); result.Failed() && (result.At.Line < s.Line || result.At.Line > last || result.At.Column < 1) {
				t.Fatalf("%q on line %d: the error %v is outside it", s.Text, s.Line, result.Err())
			}
			if here, there := meaning(s.Parse()), meaning(ParseAt(s.Text, s.Line)); here != there && !strings.Contains(here, "UTF-8") {
				t.Fatalf("%q means\n%s\nhere and\n%s\nthere", s.Text, here, there)
			}
		}
	})
}
