package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"unicode"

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
	return printable(text.String())
}

// printable replaces control characters, so that text from another machine, such as a channel's error, cannot control
// the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if r != '\n' && unicode.IsControl(r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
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
