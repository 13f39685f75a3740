package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"reflect"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/ferrymq/ferry/internal/mq/mqtext"
)

// printJSON writes a value on one line.
func printJSON(w io.Writer, value any) error { return json.NewEncoder(w).Encode(value) }

// print writes a command's result: value with --json, and otherwise text.
func (f *clientFlags) print(command *cobra.Command, value any, text string) error {
	if f.json {
		return printJSON(command.OutOrStdout(), value)
	}
	_, err := io.WriteString(command.OutOrStdout(), text)
	return err
}

// inColumns returns the text that write makes of a value, with its tabs turned into columns.
func inColumns[T any](write func(io.Writer, T), value T) string {
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	write(columns, value)
	_ = columns.Flush() // Writing to a builder cannot fail.
	return text.String()
}

// printf writes part of a report. Only the format can begin a line or a column, because the arguments may hold text from
// an application or another machine.
func printf(w io.Writer, format string, args ...any) {
	for i, arg := range args {
		if value := reflect.ValueOf(arg); value.Kind() == reflect.String {
			args[i] = printable(value.String())
		}
	}
	fmt.Fprintf(w, format, args...)
}

func printable(text string) string { return mqtext.Printable(text) }

// printableLines is printable for text that has several lines on purpose.
func printableLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = printable(line)
	}
	return strings.Join(lines, "\n")
}

// listText gives a heading and its items, or nothing if there are none.
func listText(heading string, items []string) string {
	if len(items) == 0 {
		return ""
	}
	var text strings.Builder
	printf(&text, "\n%s\n", heading)
	for _, item := range items {
		printf(&text, "  - %s\n", item)
	}
	return text.String()
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func messageCount(n int) string { return mqtext.Count(n, "message") }

// shortList lists the first few names, and counts the rest.
func shortList(names []string) string {
	const few = 8
	if len(names) > few {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:few-1], ", "), len(names)-few+1)
	}
	return strings.Join(names, ", ")
}
