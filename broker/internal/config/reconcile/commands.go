package reconcile

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/config"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/object"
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

// commandFailure is a command that failed, in this run as a step or in an earlier one.
type commandFailure struct {
	text   string
	isStep bool
}

// chooseCommands drops the records of the commands that have left the scripts or must run again, and sums up what the scripts say.
func (r *Reconciler) chooseCommands(keys []string) error {
	r.summariseScripts(keys)
	stale, replaced := maps.Clone(r.commandRecords.records), make(map[string]bool)
	for i, command := range r.File.Commands {
		record, known := stale[keys[i]]
		def, defines := r.subjectOf(command.Command)
		key := config.Key(def)
		again := r.Force && r.isOverruled(command, record)
		if defines {
			// The commands after a new one that deletes or replaces an object have to run again.
			again = again || replaced[key]
			replaced[key] = replaced[key] || (!known || again) && (command.Verb == "DELETE" || command.Flag("REPLACE"))
		}
		if !again {
			delete(stale, keys[i])
		}
	}
	for key := range stale {
		if err := r.commandRecords.erase(key); err != nil {
			return err
		}
	}
	r.summariseScripts(keys)
	return nil
}

// isOverruled reports that Force runs a command again: it has failed, or is about an object that an operator has deleted.
func (r *Reconciler) isOverruled(command config.Command, record commandRecord) bool {
	def, defines := r.subjectOf(command.Command)
	if command.Verb == "DELETE" && defines {
		_, exists := r.current(def)
		return record.Failure != "" && exists && r.scripted[config.Key(def)].endsWithDelete
	}
	return record.Failure != "" || defines && r.isDeletedByOperator(r.scripted[config.Key(def)])
}

// runCommands runs the scripts' commands that have not run before.
func (r *Reconciler) runCommands(ctx context.Context, keys []string) (err error) {
	for i, command := range r.File.Commands {
		record, begun := r.commandRecords.records[keys[i]]
		due := !record.Done
		if due {
			if record, err = r.runCommand(ctx, keys[i], command, begun); err != nil {
				return err
			}
		}
		if record.Failure != "" {
			r.failures = append(r.failures, commandFailure{fmt.Sprintf("%s at %s failed when it ran: %s", command.Command, command.At, record.Failure), due})
		}
	}
	r.summariseScripts(keys) // This time it leaves out the commands that have just failed.
	if r.Force {
		if err := r.undoScriptDrift(ctx); err != nil {
			return err
		}
	}
	return r.saveScriptRecords()
}

// runCommand runs one command. begun is set if a crash interrupted an earlier attempt, which may have succeeded.
func (r *Reconciler) runCommand(ctx context.Context, key string, command config.Command, begun bool) (commandRecord, error) {
	if err := r.commandRecords.save(key, commandRecord{}); err != nil {
		return commandRecord{}, err
	}
	edited, err := r.keepOperatorChanges(command.Command)
	if err != nil {
		return commandRecord{}, err
	}
	def, _ := r.subjectOf(r.commands.Expanded(command.Command))
	before, existed := r.current(def)
	inEffect := command.Verb == "DELETE" && def.Type() != "" && !existed || r.isSuspendedAlready(command)
	memberships := r.membershipsThrough(before)
	outcome := r.commands.Run(ctx, edited).Err()
	if isInThatState(command, outcome) || begun && isRepetition(command, outcome) {
		outcome = nil
	}
	after, _ := r.current(def)
	record := commandRecord{Done: true}
	if outcome != nil || !inEffect {
		step := commandStep(command, before, after)
		step.Note = joinNotes(step.Note, r.departureNote(memberships))
		if record.Failure, err = r.report(step, outcome); err != nil {
			return record, err
		}
	}
	return record, r.commandRecords.save(key, record)
}

// isSuspendedAlready reports a SUSPEND of a member that was suspended before any command ran.
func (r *Reconciler) isSuspendedAlready(command config.Command) bool {
	isResume := func(other config.Command) bool { return other.Verb == "RESUME" }
	return command.Verb == "SUSPEND" && slices.Contains(r.suspended, command.Option("CLUSTER")) && !slices.ContainsFunc(r.File.Commands, isResume)
}

// commandStep takes the object that the command is about, which is zero where there is none.
func commandStep(command config.Command, before, after object.Definition) client.Step {
	step := client.Step{Action: client.ActionRun, Kind: "command", Name: command.Name, Subject: command.String(), At: command.At.String()}
	switch {
	case before.Type() == "" && after.Type() == "":
		step.Subject = strings.TrimSpace(step.Subject + " " + command.Options())
		if command.Type == "CHLAUTH" && !strings.HasPrefix(command.Option("ACTION"), "REMOVE") {
			if rule, err := auth.RuleOf(command.Command); err == nil {
				step.Note = ruleNote(&rule)
			}
		}
	case after.Type() == "":
		step.Note = deletionNote(before)
	case before.Type() == "":
		step.Changes = initialValues(after, func(keyword string) bool {
			return slices.ContainsFunc(command.Settings, func(p mqsc.Param) bool { return p.Keyword == keyword })
		})
	default:
		step.Changes = Differences(before, after)
	}
	return step
}

// isInThatState reports whether a START or STOP has found its object as it asks. A block, or CONTROL(QMGR), may have started it.
func isInThatState(command config.Command, err error) bool {
	switch command.Verb {
	case "START":
		return errors.Is(err, reason.ChannelInUse) || errors.Is(err, reason.ListenerRunning) || errors.Is(err, reason.ServiceRunning)
	case "STOP":
		return errors.Is(err, reason.ChannelNotActive) || errors.Is(err, reason.ListenerStopped) || errors.Is(err, reason.ServiceStopped)
	}
	return false
}

// isRepetition reports whether err is what the command gives when it is run a second time.
func isRepetition(command config.Command, err error) bool {
	return command.Verb == "DEFINE" && errors.Is(err, reason.DefinitionExists) || command.Verb == "DELETE" && errors.Is(err, reason.UnknownObjectName)
}
