package config

import (
	"bytes"
	"errors"
	"io"
	"strings"

	"github.com/ferrymq/ferry/internal/mq/mqsc"
)

// readScript adds the commands of an MQSC script to the file. naming is the setting that names the script.
func (r *reader) readScript(path string, naming value) {
	text, err := readText(naming.inputs.Text, path)
	if err != nil {
		r.failf(naming.at, "cannot read a script: %v", err)
		return
	}
	statements := mqsc.NewReader(bytes.NewReader(text))
	for !r.tooManyFaults() {
		statement, err := statements.Next()
		if errors.Is(err, io.EOF) {
			return
		} else if err != nil {
			r.failCommand(Place{path, 1, 1}, mqsc.Failure(err))
			return
		}
		r.addCommand(Place{path, statement.Line, 1}, statement)
	}
}

// addInlineCommands adds those of the setting commands, which run after the scripts.
func (r *reader) addInlineCommands() {
	statements := mqsc.NewReader(strings.NewReader(strings.Join(r.inline.texts, "\n")))
	for number := 1; !r.tooManyFaults(); number++ {
		statement, err := statements.Next()
		if errors.Is(err, io.EOF) || !r.check(r.inline.at, err) {
			return
		}
		if result := statement.Check(); result.Failed() { // The command is not quoted, since it may have a password.
			r.failf(r.inline.at, "in command %d: %s", number, result.Cause)
		} else {
			r.addCommand(r.inline.at, statement)
		}
	}
}

func (r *reader) addCommand(at Place, statement mqsc.Statement) {
	result := statement.Check()
	if result.Failed() {
		r.failCommand(at, result)
		return
	}
	for _, warning := range result.Warnings {
		r.warn(at, warning)
	}
	switch command, _ := statement.Parse(); { // Check has parsed it.
	case command.Verb == "CLEAR" || command.Flag("PURGE") || command.Verb == "RESOLVE" && command.Option("ACTION") == "COMMIT":
		r.failf(at, "%s would discard messages, which a start never does: run it with ferry mqsc instead", command)
	case command.Verb != "DISPLAY": // A DISPLAY is skipped, since nobody would see its output.
		r.file.Commands = append(r.file.Commands, Command{command, statement.Text, at})
	}
}

// failCommand reports a failed result, at its own position if it has one.
func (r *reader) failCommand(at Place, result mqsc.Result) {
	if result.At != (mqsc.Position{}) {
		at.Line, at.Column = result.At.Line, result.At.Column
	}
	r.failf(at, "%s", result.Cause)
}
