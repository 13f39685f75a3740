package mqsc

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/ferrymq/ferry/internal/mq/mqtext"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// runmqsc's exit codes.
const (
	ExitOK     = 0
	ExitFailed = 10 // a command failed
	ExitNotRun = 20 // the commands could not be run
)

const (
	indent      = "   "
	columnWidth = 40
)

// Echo returns the statement's lines as runmqsc repeats them for the script's nth command.
func (s Statement) Echo(n int) []string {
	lines := strings.Split(s.Shown(), "\n")
	margin := fmt.Sprintf("%6d : ", n)
	for i, line := range lines {
		lines[i], margin = margin+line, "       : "
	}
	return lines
}

// Lines returns the result as runmqsc prints it.
func (r Result) Lines() []string {
	var lines []string
	for _, warning := range r.Warnings {
		lines = append(lines, Message{warningID, warning + "."}.String())
	}
	if r.Message.ID != "" {
		lines = append(lines, r.Message.String())
	}
	if r.Failed() {
		lines = append(lines, indent+r.Err().Error())
	}
	for _, row := range r.Rows {
		lines = append(lines, row.Lines()...)
	}
	return lines
}

// Lines returns the row's message, and then its fields in two columns. A field too wide for its
// column has a line to itself.
func (r Row) Lines() []string {
	cells := make([]string, len(r.Fields))
	for i, f := range r.Fields {
		cells[i] = mqtext.Printable(object.Format(f.Keyword, f.Value))
	}
	fits := func(cell string) bool { return utf8.RuneCountInString(cell) < columnWidth }
	lines := []string{r.Message.String()}
	for len(cells) > 0 {
		if len(cells) > 1 && fits(cells[0]) && fits(cells[1]) {
			lines = append(lines, fmt.Sprintf("%s%-*s%s", indent, columnWidth, cells[0], cells[1]))
			cells = cells[2:]
		} else {
			lines = append(lines, indent+cells[0])
			cells = cells[1:]
		}
	}
	return lines
}

// Tally counts the commands of a script, by result.
type Tally struct {
	Read         int `json:"read"`
	SyntaxErrors int `json:"syntax_errors"`
	Failed       int `json:"failed"` // valid commands that could not be processed
}

func (t *Tally) Add(code reason.Code) {
	t.Read++
	switch code {
	case reason.None:
	case reason.ParameterSyntaxError:
		t.SyntaxErrors++
	default:
		t.Failed++
	}
}

// Lines returns runmqsc's three closing lines.
func (t Tally) Lines() []string {
	return []string{
		counted(t.Read, "No MQSC commands read.", "One MQSC command read.", "%d MQSC commands read."),
		counted(t.SyntaxErrors, "No commands have a syntax error.", "One command has a syntax error.", "%d commands have a syntax error."),
		counted(t.Failed, "All valid MQSC commands were processed.", "One valid MQSC command could not be processed.", "%d valid MQSC commands could not be processed."),
	}
}

func (t Tally) ExitCode() int {
	if t.SyntaxErrors+t.Failed > 0 {
		return ExitFailed
	}
	return ExitOK
}

func counted(n int, none, one, many string) string {
	switch n {
	case 0:
		return none
	case 1:
		return one
	default:
		return fmt.Sprintf(many, n)
	}
}
