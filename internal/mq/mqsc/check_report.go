package mqsc

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// Report says what would happen if a queue manager ran a script.
type Report struct {
	Commands Verdicts `json:"commands"`
	// Honoured has the commands that would succeed, by verb and type. HonouredAttributes has the attributes that those
	// set to other than the default.
	Honoured           []Finding `json:"honoured"`
	HonouredAttributes []Finding `json:"honoured_attributes"`
	Kept               []Finding `json:"kept"`
	Refused            []Finding `json:"refused"`
	Mistakes           []Mistake `json:"mistakes"`
	// Needed has what must exist before the script runs.
	Needed []Finding `json:"needed"`
}

// Verdicts counts each command once, by its worst result.
type Verdicts struct {
	Read     int `json:"read"`
	Honoured int `json:"honoured"`
	Kept     int `json:"kept"`
	Refused  int `json:"refused"`
	Mistaken int `json:"mistaken"`
}

// Finding is a result that one or more commands share.
type Finding struct {
	Subject string `json:"subject"` // a command, an attribute or an object
	Why     string `json:"why,omitempty"`
	Lines   []int  `json:"lines"` // on which those commands start
}

// Mistake is an error in the script itself, which IBM MQ would refuse too.
type Mistake struct {
	Position
	Cause string `json:"cause"`
}

// findingSet gathers findings in the order in which they first occur.
type findingSet struct {
	all    []Finding
	places map[[2]string]int
}

func (set *findingSet) add(subject, why string, line int) {
	if set.places == nil {
		set.places = map[[2]string]int{}
	}
	key := [2]string{subject, why}
	i, seen := set.places[key]
	if !seen {
		i, set.places[key] = len(set.all), len(set.all)
		set.all = append(set.all, Finding{Subject: subject, Why: why})
	}
	set.all[i].Lines = append(set.all[i].Lines, line)
}

// sorted returns the findings grouped by reason, the most common first.
func (set *findingSet) sorted() []Finding {
	weight := map[string]int{}
	for _, f := range set.all {
		weight[f.Why] += len(f.Lines)
	}
	all := append([]Finding{}, set.all...)
	slices.SortStableFunc(all, func(a, b Finding) int {
		return cmp.Or(weight[b.Why]-weight[a.Why], cmp.Compare(a.Why, b.Why), len(b.Lines)-len(a.Lines))
	})
	return all
}

type findings struct {
	verdicts                                    Verdicts
	honoured, attributes, kept, refused, needed findingSet
	mistakes                                    []Mistake
}

func (f *findings) add(line int, cmd Command, o outcome) {
	for _, warning := range o.warnings {
		subject, why := splitVerdict(warning)
		f.kept.add(subject, why, line)
	}
	mistaken := false
	for _, err := range o.errs {
		if failure := Failure(err); errors.Is(err, reason.NotSupported) {
			subject, why := splitVerdict(failure.Cause)
			f.refused.add(subject, why, line)
		} else {
			mistaken = true
			f.mistakes = append(f.mistakes, Mistake{cmp.Or(failure.At, Position{line, 1}), failure.Cause})
		}
	}
	f.verdicts.Read++
	switch {
	case mistaken:
		f.verdicts.Mistaken++
		return
	case o.errs != nil:
		f.verdicts.Refused++
		return
	case len(o.warnings) > 0:
		f.verdicts.Kept++
	default:
		f.verdicts.Honoured++
	}
	if o.def.NoEffectWarning() == "" && (len(o.warnings) == 0 || cmd.Verb == "DEFINE" || o.honoured != nil) {
		f.honoured.add(cmd.Verb+" "+cmd.Type, "", line)
	}
	for _, keyword := range o.honoured {
		f.attributes.add(keyword, "", line)
	}
}

// verdictPattern matches the text of warnings and refusals. It takes the last match in the text, because a value may
// contain the same words.
var verdictPattern = regexp.MustCompile(
	`^(.*\S) (?:is kept but has no effect|is refused|is not shown|is passed over|is not supported(?: here| by Ferry)?)(?:: |, |$)(.*)$|^(.*) has no effect: (.*)$`)

// splitVerdict splits a text such as "KAINT(5) is kept but has no effect: why" into its subject and its reason. It
// drops the subject's value, unless that is a type or the name of an object.
func splitVerdict(text string) (subject, why string) {
	parts := verdictPattern.FindStringSubmatch(text)
	if parts == nil {
		return "the command", text
	}
	subject, why = parts[1]+parts[3], parts[2]+parts[4]
	if keyword, _, _ := strings.Cut(subject, "("); !strings.HasSuffix(keyword, "TYPE") && object.Type(keyword).Namespace() == "" {
		subject = keyword
	}
	if rest, ofFerry := strings.CutPrefix(why, "which "); ofFerry {
		why = "Ferry " + rest
	}
	return subject, cmp.Or(why, "Ferry does not have these commands")
}

func (c *Checker) Report() Report {
	f := &c.findings
	return Report{
		f.verdicts, f.honoured.sorted(), f.attributes.sorted(), f.kept.sorted(), f.refused.sorted(),
		append([]Mistake{}, f.mistakes...), f.needed.sorted(),
	}
}
