package dlqrules

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

const sample = `* Règles
INPUTQ(dead) +
  RETRYINT(5) WAIT(NO)

REASON(MQRC_Q_FULL) +
* A comment inside a rule.
  ACTION(RETRY) RETRY(3)
DESTQ('app.*') ACTION(FWD) FWDQ(&REPLYQ) FWDQM(&REPLYQM) HEADER(NO)
`

func TestRulesHoweverTheyAreSaved(t *testing.T) {
	const want = "INPUTQ(DEAD) INPUTQM(' ') RETRYINT(5) WAIT(NO)\nREASON(MQRC_Q_FULL) ACTION(RETRY) RETRY(3)\n" +
		"DESTQ('app.*') ACTION(FWD) FWDQ(&REPLYQ) FWDQM(&REPLYQM) HEADER(NO) RETRY(1)\n"
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sample)
	for _, text := range []string{
		sample, wide, "\uFEFF" + sample, strings.TrimSpace(sample), strings.ToLower(sample),
		strings.ReplaceAll(sample, "\n", " \r\n"), strings.ReplaceAll(sample, " ", "\t"),
	} {
		if table, err := Parse([]byte(text)); err != nil || table.String() != want {
			t.Errorf("%q reads as %s, %v", text, table, err)
		}
	}
}

func TestAnErrorNamesItsCause(t *testing.T) {
	for text, want := range map[string]string{
		"":                                 "there is no rule",
		"ACTION(RETRY) +":                  "continuation mark",
		"DESTQ(A)":                         "has no ACTION",
		"ACTION(FWD)":                      "needs a queue in FWDQ",
		"ACTION(RETRY) HEADER(NO)":         "only with ACTION(FWD)",
		"ACTION(RETRY) ACTION(IGNORE)":     "given twice",
		"ACTION(RETRY)\nWAIT(NO)":          "control entry",
		"ACTION(RETRY) RETRY(0)":           "from 1 to",
		"ACTION(RETRY) REASON(MQRC_QFULL)": "MQRC_Q_FULL",
		"ACTION(RETRY) DESTQ('')":          "the value is empty",
		"ACTION(RETRY) DESTQ(“A”)":         "quote text with '",
		"ACTION(RETRY) DESTQ('\xe9')":      "save the rules as UTF-8",
		strings.Repeat(" ", MaxLength+1):   "limit of 256 KiB",
	} {
		if _, err := Parse([]byte(text)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%.40q gives %v, want %q", text, err, want)
		}
	}
}

func TestPatterns(t *testing.T) {
	m := &message.Message{
		Descriptor: message.Descriptor{Type: message.TypeRequest, Format: "MQSTR", Persistence: message.Persistent, UserID: "ann"},
		DeadLetter: &message.DeadLetter{Reason: reason.QueueFull, Queue: "APP.IN", QMgr: "QM1"},
	}
	for patterns, want := range map[string]bool{
		"": true, "DESTQ(APP.*) DESTQM(QM?)": true, "DESTQ(APP)": false, "DESTQ(A...IN)": false, "REPLYQ(' ')": true, "REPLYQ(?*)": false,
		"REASON(2053) PERSIST(MQPER_PERSISTENT)": true, "REASON(*) PERSIST(0)": false, "MSGTYPE(MQMT_REQUEST) FORMAT(MQFMT_STRING)": true,
		"USERID('ann')": true, "USERID(ann)": false,
	} {
		if table, err := Parse([]byte(patterns + " ACTION(IGNORE)")); err != nil || table.Rules[0].Matches(m) != want {
			t.Errorf("%s: want %v; %v", patterns, want, err)
		}
	}
}

func FuzzWhatIsUnderstoodReadsBackTheSame(f *testing.F) {
	f.Add([]byte(sample))
	f.Add([]byte("APPLNAME('it''s -\n *') ACTION(DISCARD);"))
	f.Fuzz(func(t *testing.T, text []byte) {
		table, err := Parse(text)
		if err != nil {
			return
		}
		if again, err := Parse([]byte(table.String())); err != nil || again.String() != table.String() {
			t.Errorf("%s reads back as %s, %v", table, again, err)
		}
	})
}

func TestAPatternThatCanMatchNothingIsRefused(t *testing.T) {
	refused := map[string]string{
		"FORMAT('MQSTR,MQHRF2')": "at most 8", "APPLIDAT(" + strings.Repeat("?", 33) + ")": "at most 32",
		"MSGTYPE(0)": "MQMT_DATAGRAM", "PERSIST(2)": "0 or 1", "REASON(-1)": "negative", "REASON('2053,2085')": "neither a number",
	}
	for keyword := range textFields {
		refused[keyword+"('PAY.IN\u00a0')"], refused[keyword+"(PAY\u200bIN)"], refused[keyword+"('A\t')"] = `'\u00a0'`, `'\u200b'`, `'\t'`
	}
	for _, keyword := range []string{"DESTQ", "DESTQM", "REPLYQ", "REPLYQM"} {
		for value, want := range map[string]string{
			"'A,B'": "not a list", "' A'": "' '", "A-B": "'-'", "&DESTQ": "'&'", "Q@QM1": "'@'", "PАY": `'\u0410'`, strings.Repeat("?", 49): "at most 48",
		} {
			refused[keyword+"("+value+")"] = want
		}
	}
	for pattern, want := range refused {
		if _, err := Parse([]byte(pattern + " ACTION(RETRY)\nACTION(DISCARD)")); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%+q gives %v, want %q", pattern, err, want)
		}
	}
	for _, pattern := range []string{
		"DESTQ('a/b_%.9  ')", "DESTQM(' ')", "DESTQ(*" + strings.Repeat("?", 48) + "*)", "APPLNAME('Büro, 2. Stock')", "FORMAT(MQFMT_NONE)",
	} {
		if _, err := Parse([]byte(pattern + " ACTION(RETRY)")); err != nil {
			t.Errorf("%s: %v", pattern, err)
		}
	}
}
