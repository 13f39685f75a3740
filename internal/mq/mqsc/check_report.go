package mqsc

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// Report says what a queue manager would make of a script.
type Report struct {
	Commands Verdicts `json:"commands"`
	// Honoured has the commands that would succeed, by verb and type, and HonouredAttributes
	// what those set to other than the default.
	Honoured           []Finding `json:"honoured"`
	HonouredAttributes []Finding `json:"honoured_attributes"`
	Kept               []Finding `json:"kept"`
	Refused            []Finding `json:"refused"`
	Mistakes           []Mistake `json:"mistakes"`
	// Needed has what must be there before the script runs.
	Needed []Finding `json:"needed"`
}

// Verdicts counts each command once, by the worst that is true of it.
type Verdicts struct {
	Read     int `json:"read"`
	Honoured int `json:"honoured"`
	Kept     int `json:"kept"`
	Refused  int `json:"refused"`
	Mistaken int `json:"mistaken"`
}

// Finding is one thing that is true of some commands.
type Finding struct {
	Subject string `json:"subject"` // a command, an attribute or an object
	Why     string `json:"why,omitempty"`
	Lines   []int  `json:"lines"` // on which those commands start
}

// Mistake is a fault of the script itself.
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

// sorted puts the findings that share a reason together, and the commonest first.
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
		subject, why := dissect(warning)
		f.kept.add(subject, why, line)
	}
	mistaken := false
	for _, err := range o.faults {
		if failure := Failure(err); errors.Is(err, reason.NotSupported) {
			subject, why := dissect(failure.Cause)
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
	case o.faults != nil:
		f.verdicts.Refused++
		return
	case len(o.warnings) > 0:
		f.verdicts.Kept++
	default:
		f.verdicts.Honoured++
	}
	if o.def.Inert() == "" && (len(o.warnings) == 0 || cmd.Verb == "DEFINE" || o.honoured != nil) {
		f.honoured.add(cmd.Verb+" "+cmd.Type, "", line)
	}
	for _, keyword := range o.honoured {
		f.attributes.add(keyword, "", line)
	}
}

// verdictPattern matches the wordings of warnings and refusals. The last verdict counts, since a value may hold any words.
var verdictPattern = regexp.MustCompile(
	`^(.*\S) (?:is kept but has no effect|is refused|is not shown|is passed over|is not supported(?: here| by Ferry)?)(?:: |, |$)(.*)$|^(.*) has no effect: (.*)$`)

// dissect splits a text such as "KAINT(5) is kept but has no effect: why" into its subject and its
// reason. The subject loses its value, unless that is a type or the name of an object.
func dissect(text string) (subject, why string) {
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

func (f *findings) report() Report {
	return Report{
		f.verdicts, f.honoured.sorted(), f.attributes.sorted(), f.kept.sorted(), f.refused.sorted(),
		append([]Mistake{}, f.mistakes...), f.needed.sorted(),
	}
}

// What the text of a report shows at most, so that its length does not grow with the script's.
const (
	shownLines    = 5
	shownSubjects = 20 // for one reason
	shownMistakes = 40
	reportWidth   = 100
)

// Lines words the report, with what needs attention last, where a terminal leaves it in view.
func (r Report) Lines() []string {
	var lines []string
	section := func(heading string, body []string) {
		if len(body) > 0 {
			lines = append(append(append(lines, heading), body...), "")
		}
	}
	section("Honoured", append(findingLines(r.Honoured), r.attributeLines()...))
	section("Kept without effect", findingLines(r.Kept))
	section("Needed beforehand", findingLines(r.Needed))
	section("Refused: the whole command fails", findingLines(r.Refused))
	section("Mistakes", r.mistakeLines())
	v := r.Commands
	return append(lines, fmt.Sprintf("%s %d honoured, %d with something kept without effect, %d refused, %d with a mistake.",
		counted(v.Read, "No commands:", "One command:", "%d commands:"), v.Honoured, v.Kept, v.Refused, v.Mistaken))
}

func findingLines(all []Finding) []string {
	var lines []string
	for len(all) > 0 {
		why, end := all[0].Why, 1
		for end < len(all) && all[end].Why == why {
			end++
		}
		margin, shown := "  ", end
		if why != "" {
			lines = append(lines, margin+why+":")
			margin, shown = "    ", min(end, shownSubjects)
		}
		for _, f := range all[:shown] {
			lines = append(lines, fmt.Sprintf("%-38s %s", margin+f.Subject, lineList(f.Lines)))
		}
		lines = append(lines, leftOut(margin, end-shown)...)
		all = all[end:]
	}
	return lines
}

func leftOut(margin string, count int) []string {
	if count <= 0 {
		return nil
	}
	return []string{fmt.Sprintf("%sand %d more; --json lists all", margin, count)}
}

func lineList(numbers []int) string {
	if len(numbers) == 1 {
		return fmt.Sprint("line ", numbers[0])
	}
	var shown []string
	for _, n := range numbers[:min(len(numbers), shownLines)] {
		shown = append(shown, strconv.Itoa(n))
	}
	if more := len(numbers) - len(shown); more > 0 {
		return fmt.Sprintf("lines %s and %d more", strings.Join(shown, ", "), more)
	}
	return "lines " + strings.Join(shown, ", ")
}

func (r Report) attributeLines() []string {
	if len(r.HonouredAttributes) == 0 {
		return nil
	}
	lines := []string{"  with"}
	for _, f := range slices.SortedFunc(slices.Values(r.HonouredAttributes), func(a, b Finding) int { return cmp.Compare(a.Subject, b.Subject) }) {
		if len(lines[len(lines)-1])+len(f.Subject) >= reportWidth {
			lines = append(lines, "      ")
		}
		lines[len(lines)-1] += " " + f.Subject
	}
	return lines
}

// mistakeLines gives a mistake that is repeated only once.
func (r Report) mistakeLines() []string {
	var firsts []Mistake
	repeats := map[string][]int{}
	for _, m := range r.Mistakes {
		if repeats[m.Cause] == nil {
			firsts = append(firsts, m)
		}
		repeats[m.Cause] = append(repeats[m.Cause], m.Line)
	}
	var lines []string
	for _, m := range firsts[:min(len(firsts), shownMistakes)] {
		lines = append(lines, fmt.Sprintf("  %s: %s", m.Position, m.Cause))
		if others := repeats[m.Cause][1:]; len(others) > 0 {
			lines = append(lines, "    also on "+lineList(others))
		}
	}
	return append(lines, leftOut("  ", len(firsts)-shownMistakes)...)
}
