package dlqrules

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// MaxLength is the most bytes in a rules table.
const MaxLength = 256 << 10

const (
	maxEntryLength = 8192
	maxValueLength = 256
	maxErrors      = 20
	maxCount       = 999_999_999
)

var (
	controlKeywords = []string{"INPUTQ", "INPUTQM", "RETRYINT", "WAIT"}
	forwardKeywords = []string{"FWDQ", "FWDQM", "HEADER"}
	keywords        = slices.Concat(controlKeywords, forwardKeywords, []string{"ACTION", "PUTAUT", "RETRY"},
		slices.Sorted(maps.Keys(textFields)), slices.Sorted(maps.Keys(numberFields)))
)

// Parse reads a table in UTF-8, or in UTF-16 with a byte-order mark. Its error joins an *mqsc.Error for each
// faulty entry.
func Parse(text []byte) (Table, error) {
	start := mqsc.Position{Line: 1, Column: 1}
	if len(text) > MaxLength {
		return Table{}, mqsc.SyntaxError(start, "the rules are longer than the limit of %d KiB", MaxLength>>10)
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	if err != nil {
		return Table{}, start.Wrap(err)
	}
	entries, err := split(string(text))
	if err != nil {
		return Table{}, err
	}
	table := Table{RetryInterval: time.Minute, Wait: Forever}
	var errs []error
	for i, entry := range entries {
		if err := table.add(entry, i == 0); err != nil {
			errs = append(errs, err)
			if len(errs) == maxErrors {
				break
			}
		}
	}
	if errs != nil {
		return Table{}, errors.Join(errs...)
	}
	if table.Rules == nil {
		return Table{}, mqsc.SyntaxError(start, "there is no rule; write at least one, such as ACTION(RETRY)")
	}
	return table, nil
}

func (t *Table) add(entry mqsc.Scanner, first bool) error {
	settings, err := readSettings(entry)
	if len(settings) == 0 {
		return err
	}
	control := slices.Contains(controlKeywords, settings[0].keyword)
	rule := Rule{KeepHeader: true, Tries: 1}
	for i, s := range settings {
		switch controls := slices.Contains(controlKeywords, s.keyword); {
		case !slices.Contains(keywords, s.keyword):
			return mqsc.SyntaxError(s.at, "there is no keyword %s%s", object.Quote(s.keyword), object.Hint(s.keyword, keywords))
		case slices.ContainsFunc(settings[:i], func(earlier setting) bool { return earlier.keyword == s.keyword }):
			return mqsc.SyntaxError(s.at, "%s is given twice", s.keyword)
		case controls && (!first || !control):
			return mqsc.SyntaxError(s.at, "%s belongs in the control entry, which is one entry ahead of all rules; join its lines with +", s.keyword)
		case control && !controls:
			return mqsc.SyntaxError(s.at, "%s belongs in a rule; start that on a line of its own", s.keyword)
		case control:
			err = t.set(s)
		default:
			err = rule.set(s)
		}
		if err != nil {
			return mqsc.SyntaxError(s.valueAt, "%s: %v", s.keyword, err)
		}
		if s.keyword == "PUTAUT" && s.value == "CTX" {
			t.Warnings = append(t.Warnings, fmt.Sprintf("%s: PUTAUT(CTX) has no effect: the handler puts with the queue manager's own authority", s.at))
		}
	}
	if control {
		return nil
	}
	t.Rules = append(t.Rules, rule)
	return rule.check(settings)
}

func (t *Table) set(s setting) (err error) {
	switch word := strings.ToUpper(s.value); {
	case s.keyword == "INPUTQ":
		t.Queue, err = name(object.QLocal, s.value, nil)
	case s.keyword == "INPUTQM":
		t.QMgr, err = name(object.QMgr, s.value, nil)
	case s.keyword == "RETRYINT":
		t.RetryInterval, err = seconds(s.value)
	case word == "YES":
		t.Wait = Forever
	case word == "NO":
		t.Wait = 0
	default:
		if t.Wait, err = seconds(s.value); err != nil {
			err = fmt.Errorf("it takes YES, NO or a number of seconds, not %s", object.Quote(s.value))
		}
	}
	return err
}

func (r *Rule) set(s setting) (err error) {
	word := strings.ToUpper(s.value)
	switch s.keyword {
	case "ACTION":
		r.Action, err = Action(word), oneOf(word, "DISCARD", "IGNORE", "RETRY", "FWD")
	case "FWDQ":
		r.Queue, err = name(object.QLocal, s.value, queueVariables)
	case "FWDQM":
		r.QMgr, err = name(object.QMgr, s.value, qmgrVariables)
	case "HEADER":
		r.KeepHeader, err = word == "YES", oneOf(word, "YES", "NO")
	case "PUTAUT":
		err = oneOf(word, "DEF", "CTX")
	case "RETRY":
		r.Tries, err = count(s.value, 1)
	default:
		var p pattern
		p, err = newPattern(s.keyword, s.value)
		r.criteria, r.patterns = append(r.criteria, s), append(r.patterns, p)
	}
	return err
}

func (r *Rule) check(settings []setting) error {
	if r.Action == "" {
		return mqsc.SyntaxError(settings[0].at, "the rule has no ACTION; if it goes on in the next line, end this one with +")
	}
	if r.Action == Forward && r.Queue == "" {
		return mqsc.SyntaxError(settings[0].at, "ACTION(FWD) needs a queue in FWDQ; if the rule goes on in the next line, end this one with +")
	}
	for _, s := range settings {
		if r.Action != Forward && slices.Contains(forwardKeywords, s.keyword) {
			return mqsc.SyntaxError(s.at, "%s goes only with ACTION(FWD)", s.keyword)
		}
	}
	return nil
}

func oneOf(word string, choices ...string) error {
	if slices.Contains(choices, word) {
		return nil
	}
	return fmt.Errorf("it takes %s, not %s", object.OneOf(choices), object.Quote(word))
}

func name(kind object.Type, text string, variables map[string]textField) (string, error) {
	if word := strings.ToUpper(text); variables != nil && strings.HasPrefix(word, "&") {
		return word, oneOf(word, slices.Sorted(maps.Keys(variables))...)
	}
	if text == "" {
		return "", nil
	}
	if refusal, refused := errors.AsType[*reason.Error](object.ValidateName(kind, text)); refused {
		return "", errors.New(refusal.Cause)
	}
	return text, nil
}

func count(text string, least int) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < least || n > maxCount {
		return 0, fmt.Errorf("it takes a whole number from %d to %d, not %s", least, maxCount, object.Quote(text))
	}
	return n, nil
}

func seconds(text string) (time.Duration, error) {
	n, err := count(text, 0)
	return time.Duration(n) * time.Second, err
}
