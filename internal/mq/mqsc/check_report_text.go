package mqsc

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Limits on what the text of a report shows, so that its length does not grow with the script's.
const (
	shownLines    = 5
	shownSubjects = 20 // for one reason
	shownMistakes = 40
	reportWidth   = 100
)

// Lines returns the report as text. What needs attention comes last, where a terminal leaves it in view.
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

// mistakeLines lists the mistakes. A repeated mistake is shown once, with its other line numbers.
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
