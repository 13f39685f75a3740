package mqsc

import (
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

var update = flag.Bool("update", false, "write the transcripts again")

func readText(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(data), "\r\n", "\n")
}

func checkScript(t testing.TB) string { return readText(t, "testdata/check.mqsc") }

func TestCheckTranscript(t *testing.T) {
	var tally Tally
	var lines []string
	for _, s := range statements(t, strings.NewReader(checkScript(t))) {
		result := s.Check()
		tally.Add(result.Reason)
		lines = append(append(lines, s.Echo(tally.Read)...), result.Lines()...)
	}
	got := strings.Join(append(lines, tally.Lines()...), "\n") + "\n"
	if *update {
		if err := os.WriteFile("testdata/check.out", []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got != readText(t, "testdata/check.out") {
		t.Errorf("the transcript changed; review it with -update:\n%s", got)
	}
}

func TestClosingLinesAndExitCode(t *testing.T) {
	for _, c := range []struct {
		codes []reason.Code
		want  string
		exit  int
	}{
		{nil, "No MQSC commands read. No commands have a syntax error. All valid MQSC commands were processed.", 0},
		{[]reason.Code{reason.None}, "One MQSC command read. No commands have a syntax error. All valid MQSC commands were processed.", 0},
		{[]reason.Code{reason.None, reason.ParameterSyntaxError}, "2 MQSC commands read. One command has a syntax error. All valid MQSC commands were processed.", 10},
		{[]reason.Code{reason.NotSupported}, "One MQSC command read. No commands have a syntax error. One valid MQSC command could not be processed.", 10},
	} {
		var tally Tally
		for _, code := range c.codes {
			tally.Add(code)
		}
		if got := strings.Join(tally.Lines(), " "); got != c.want || tally.ExitCode() != c.exit {
			t.Errorf("%v: %s, exit %d", c.codes, got, tally.ExitCode())
		}
	}
}

func TestWhere(t *testing.T) {
	ten, text, list := object.IntValue(10), object.TextValue("abc"), object.ListValue([]string{"AB", "C"})
	for _, c := range []struct {
		value          object.Value
		holds, doesNot []string
	}{
		{ten, []string{"EQ 10", "EQ 010", "NE 9", "GT 9", "GE 10", "LT 11", "LE 10"}, []string{"GT 10", "LT 9", "NE 10", "GE 11", "LE 9"}},
		{text, []string{"EQ 'abc'", "LK 'a*'", "NL A*", "GT 'abb'", "NE ' '"}, []string{"EQ ABC", "LK 'a'", "NL '*'"}},
		{object.BoolValue(true), []string{"EQ YES", "EQ 'yes'"}, []string{"EQ NO"}},
		{object.CountValue(0, "NO"), []string{"EQ NO", "NE 1"}, []string{"GT 0"}},
		{list, []string{"CT C", "EX A", "CTG A*", "EXG B*"}, []string{"CT A*", "EX AB", "EXG *"}},
	} {
		for i, condition := range append(c.holds, c.doesNot...) {
			cmd, err := ParseAt("DIS Q(*) WHERE(DESCR "+condition+")", 1)
			if err != nil {
				t.Fatal(err)
			}
			if got, err := cmd.Where.Accepts(c.value); err != nil || got != (i < len(c.holds)) {
				t.Errorf("%v %s: got %v, %v", c.value, condition, got, err)
			}
		}
	}
}
