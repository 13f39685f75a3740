package reconcile

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/config"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// commandRecord is the fate of one command. Scripts are remembered command by command, so that adding a line to one
// does not repeat its START or DEFINE REPLACE over what an operator has done.
type commandRecord struct {
	// Done is unset if a crash leaves it unknown whether the command ran.
	Done    bool   `json:"done,omitempty"`
	Failure string `json:"failure,omitempty"`
}

// commandKeys names each command by its text, without the indentation, and by how many like it come before.
func commandKeys(commands []config.Command) []string {
	keys := make([]string, len(commands))
	seen := make(map[[sha256.Size]byte]int)
	for i, command := range commands {
		var text []byte
		for line := range strings.Lines(command.Text) {
			text = append(append(text, strings.TrimSpace(line)...), '\n')
		}
		digest := sha256.Sum256(text)
		keys[i] = fmt.Sprintf("%x/%d", digest, seen[digest])
		seen[digest]++
	}
	return keys
}

func (a *Applied) runCommands(ctx context.Context) error {
	keys := commandKeys(a.File.Commands)
	if err := a.forgetCommands(keys); err != nil {
		return err
	}
	if err := a.readScripts(keys); err != nil {
		return err
	}
	for i, command := range a.File.Commands {
		record, begun, err := a.commandRecords.Get(keys[i])
		if err == nil && !record.Done {
			record, err = a.runCommand(ctx, keys[i], command, begun)
		}
		if err != nil {
			return err
		}
		if record.Failure != "" {
			a.failures = append(a.failures, fmt.Sprintf("%s at %s failed when it ran: %s", command.Command, command.At, record.Failure))
		}
	}
	if err := a.readScripts(keys); err != nil { // Now without the commands that have just failed.
		return err
	}
	return a.rememberScripts()
}

// forgetCommands drops the records of commands that have left the scripts, and of those that must run again because
// a new command before them wipes the object that they define.
func (a *Applied) forgetCommands(keys []string) error {
	stale, err := a.commandRecords.All()
	if err != nil {
		return err
	}
	wiped := make(map[string]bool)
	for i, command := range a.File.Commands {
		_, known := stale[keys[i]]
		if def, defines := a.target(command.Command); defines {
			target := config.Key(def)
			if wiped[target] {
				continue
			}
			wiped[target] = !known && (command.Verb == "DELETE" || command.Flag("REPLACE"))
		}
		delete(stale, keys[i])
	}
	for key := range stale {
		if err := a.commandRecords.Erase(key); err != nil {
			return err
		}
	}
	return nil
}

func (a *Applied) runCommand(ctx context.Context, key string, command config.Command, begun bool) (commandRecord, error) {
	if err := a.commandRecords.Save(key, commandRecord{}); err != nil {
		return commandRecord{}, err
	}
	sparing, err := a.spareAlterations(command.Command)
	if err != nil {
		return commandRecord{}, err
	}
	outcome := a.Admin.Run(ctx, sparing).Err()
	// A listener with CONTROL(QMGR) is running before any script does.
	if begun && isRepetition(command, outcome) || command.Verb == "START" && errors.Is(outcome, reason.ListenerRunning) {
		outcome = nil
	}
	cause, err := a.refusal(outcome)
	if err != nil {
		return commandRecord{}, err
	}
	if cause != "" {
		a.Logger.Warn("a script's command failed", "at", command.At.String(), "command", command.String(), "error", cause)
	}
	record := commandRecord{Done: true, Failure: cause}
	return record, a.commandRecords.Save(key, record)
}

// isRepetition reports whether err is what the command gives when it has just been run.
func isRepetition(command config.Command, err error) bool {
	switch command.Verb {
	case "DEFINE":
		return errors.Is(err, reason.DefinitionExists)
	case "DELETE":
		return errors.Is(err, reason.UnknownObjectName)
	}
	return errors.Is(err, reason.ChannelNotActive) || errors.Is(err, reason.ListenerStopped) || errors.Is(err, reason.ServiceStopped)
}
