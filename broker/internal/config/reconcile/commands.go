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

// commandRecord is the outcome of one command. Scripts are remembered command by command, so that adding a line to one
// does not repeat its START or DEFINE REPLACE over what an operator has done.
type commandRecord struct {
	// Done is unset if a crash leaves it unknown whether the command ran.
	Done    bool   `json:"done,omitempty"`
	Failure string `json:"failure,omitempty"`
}

// commandKeys names each command by its text, without the indentation, and by the number of equal commands before it.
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

// runCommands runs the scripts' commands that have not run before.
func (r *Reconciler) runCommands(ctx context.Context) error {
	keys := commandKeys(r.File.Commands)
	if err := r.forgetCommands(keys); err != nil {
		return err
	}
	if err := r.summariseScripts(keys); err != nil {
		return err
	}
	for i, command := range r.File.Commands {
		record, begun, err := r.commandRecords.Get(keys[i])
		if err == nil && !record.Done {
			record, err = r.runCommand(ctx, keys[i], command, begun)
		}
		if err != nil {
			return err
		}
		if record.Failure != "" {
			r.failures = append(r.failures, fmt.Sprintf("%s at %s failed when it ran: %s", command.Command, command.At, record.Failure))
		}
	}
	if err := r.summariseScripts(keys); err != nil { // This time it leaves out the commands that have just failed.
		return err
	}
	return r.saveScriptRecords()
}

// forgetCommands drops the records of commands that have left the scripts, and of those that must run again because
// a new command before them deletes or replaces the object that they define.
func (r *Reconciler) forgetCommands(keys []string) error {
	stale, err := r.commandRecords.All()
	if err != nil {
		return err
	}
	replaced := make(map[string]bool)
	for i, command := range r.File.Commands {
		_, known := stale[keys[i]]
		if def, defines := r.target(command.Command); defines {
			target := config.Key(def)
			if replaced[target] {
				continue
			}
			replaced[target] = !known && (command.Verb == "DELETE" || command.Flag("REPLACE"))
		}
		delete(stale, keys[i])
	}
	for key := range stale {
		if err := r.commandRecords.Erase(key); err != nil {
			return err
		}
	}
	return nil
}

// runCommand runs one command. begun is set if a crash interrupted an earlier attempt, which may have succeeded.
func (r *Reconciler) runCommand(ctx context.Context, key string, command config.Command, begun bool) (commandRecord, error) {
	if err := r.commandRecords.Save(key, commandRecord{}); err != nil {
		return commandRecord{}, err
	}
	edited, err := r.keepOperatorChanges(command.Command)
	if err != nil {
		return commandRecord{}, err
	}
	outcome := r.Admin.Run(ctx, edited).Err()
	// A listener with CONTROL(QMGR) has been started before any script runs.
	alreadyStarted := command.Verb == "START" && errors.Is(outcome, reason.ListenerRunning)
	alreadyDone := begun && isRepetition(command, outcome)
	if alreadyStarted || alreadyDone {
		outcome = nil
	}
	cause, err := r.refusal(outcome)
	if err != nil {
		return commandRecord{}, err
	}
	if cause != "" {
		r.Logger.Warn("a script's command failed", "at", command.At.String(), "command", command.String(), "error", cause)
	}
	record := commandRecord{Done: true, Failure: cause}
	return record, r.commandRecords.Save(key, record)
}

// isRepetition reports whether err is what the command gives when it is run a second time.
func isRepetition(command config.Command, err error) bool {
	switch command.Verb {
	case "DEFINE":
		return errors.Is(err, reason.DefinitionExists)
	case "DELETE":
		return errors.Is(err, reason.UnknownObjectName)
	}
	return errors.Is(err, reason.ChannelNotActive) || errors.Is(err, reason.ListenerStopped) || errors.Is(err, reason.ServiceStopped)
}
