package reconcile

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/config"
	"github.com/ferrymq/ferry/client"
)

// securityRecord is what the file last said about an authority record or a channel authentication record. The rules are those of
// objects, with the whole record as one attribute.
type securityRecord struct {
	// Command is the one that makes the record.
	Command string `json:"command"`
	// Created is set if the file created the record, and so may delete it.
	Created bool `json:"created,omitempty"`
	// Pending is set from just before the record is made until it has been.
	Pending bool `json:"pending,omitempty"`
}

type keptRecord struct{ name, cause string }

// currentRecords returns the queue manager's records by name.
func (r *Reconciler) currentRecords() map[string]config.Record {
	all := make(map[string]config.Record)
	for _, record := range r.security.Records() {
		all[record.String()] = config.Record{Authority: &record}
	}
	for _, rule := range r.security.Rules() {
		all[rule.String()] = config.Record{Rule: &rule}
	}
	return all
}

// applyRecords sets before it deletes, so that a rule which replaces another leaves no moment without either.
func (r *Reconciler) applyRecords(ctx context.Context) error {
	if len(r.File.Records)+len(r.securityRecords.records) == 0 {
		return nil
	}
	current, wanted := r.currentRecords(), make(map[string]bool)
	for _, record := range r.File.Records {
		wanted[record.String()] = true
		if err := r.applyRecord(ctx, record, current[record.String()]); err != nil {
			return err
		}
	}
	for _, name := range r.securityRecords.keys() {
		if wanted[name] {
			continue
		}
		if err := r.removeRecord(ctx, name, current[name]); err != nil {
			return err
		}
	}
	return nil
}

func exists(record config.Record) bool { return record.Authority != nil || record.Rule != nil }

func (r *Reconciler) applyRecord(ctx context.Context, wanted, current config.Record) error {
	name, command := wanted.String(), wanted.Command()
	last, known := r.securityRecords.records[name]
	settled := known && !last.Pending
	switch forced := r.Force && !r.scriptedRecords[name]; {
	case settled && !forced && (last.Command == command || !exists(current)): // What an operator has done stays.
	case exists(current) && current.Command() == command:
	default:
		step := recordStep(client.ActionChange, wanted)
		step.Changes, step.Note = recordChanges(current, wanted), ruleNote(wanted.Rule)
		if !exists(current) {
			step.Action, last = client.ActionCreate, securityRecord{Command: command, Created: true, Pending: true}
			if err := r.securityRecords.save(name, last); err != nil {
				return err
			}
		}
		if cause, err := r.report(step, r.setRecord(ctx, wanted, current)); err != nil || cause != "" {
			r.refusals[name] = cause
			return err
		}
	}
	if now := (securityRecord{Command: wanted.Command(), Created: last.Created}); now != last {
		return r.securityRecords.save(name, now)
	}
	return nil
}

// setRecord makes a record what the file says. A long list to block takes several commands.
func (r *Reconciler) setRecord(ctx context.Context, wanted, current config.Record) error {
	commands := []string{wanted.Command()}
	if wanted.Rule != nil {
		commands = ruleCommands(*wanted.Rule, current.Rule)
	} else if current.Authority != nil {
		commands[0] += " AUTHRMV(" + strings.Join(current.Authority.Rights.Words(), ",") + ")"
	}
	for _, command := range commands {
		if err := r.commands.RunText(ctx, command, 1).Err(); err != nil {
			return err
		}
	}
	return nil
}

// ruleCommands changes a long list by adding and then removing, so that an entry which stays is blocked throughout.
func ruleCommands(wanted auth.Rule, current *auth.Rule) (commands []string) {
	if current == nil || len(wanted.Blocked) <= auth.MaxBlockedAtOnce {
		return wanted.Commands()
	}
	inParts := func(rule auth.Rule, action string) {
		for rule.Blocked = range slices.Chunk(rule.Blocked, auth.MaxBlockedAtOnce) {
			commands = append(commands, strings.TrimSuffix(rule.Command(), "(REPLACE)")+action)
		}
	}
	left := slices.DeleteFunc(slices.Clone(current.Blocked), func(entry string) bool { return slices.Contains(wanted.Blocked, entry) })
	inParts(wanted, "(ADD)")
	inParts(auth.Rule{Profile: wanted.Profile, Type: wanted.Type, Blocked: left}, "(REMOVE)")
	return commands
}

func (r *Reconciler) removeRecord(ctx context.Context, name string, current config.Record) error {
	if !exists(current) || r.scriptedRecords[name] {
		return r.securityRecords.erase(name)
	}
	var outcome error
	step := recordStep(client.ActionDelete, current)
	switch last := r.securityRecords.records[name]; {
	case !last.Created:
		outcome = errNotCreated
	case last.Command != current.Command():
		outcome = errAltered
	}
	if outcome != nil {
		step.Note = operatorsWorkNote
	}
	if outcome == nil || r.Force {
		outcome = r.commands.RunText(ctx, deleteCommand(current), 1).Err()
	}
	step.Changes = recordChanges(current, config.Record{})
	cause, err := r.report(step, outcome)
	if err != nil || cause != "" {
		r.keptRecords = append(r.keptRecords, keptRecord{name, cause})
		return err
	}
	return r.securityRecords.erase(name)
}

func deleteCommand(record config.Record) string {
	switch {
	case record.Authority != nil:
		return "DELETE " + record.String()
	case record.Rule.Type.Blocks(): // A profile has only one such rule.
		return "SET " + record.String() + " ACTION(REMOVEALL)"
	}
	return "SET " + record.String() + " ACTION(REMOVE)"
}

func recordStep(action client.Action, record config.Record) client.Step {
	step := client.Step{Action: action, Kind: "authority record", Subject: record.String(), At: placeText(record.At)}
	if record.Rule != nil {
		step.Kind, step.Name = "channel authentication record", record.Rule.Profile
	} else {
		step.Name = record.Authority.Profile
	}
	return step
}

var recordKeywords = []string{"AUTHLIST", "USERLIST", "ADDRLIST", "USERSRC", "MCAUSER", "CHCKCLNT", "WARN", "DESCR"}

// recordValues returns, by keyword, what is not part of a record's name.
func recordValues(record config.Record) map[string]string {
	switch rule := record.Rule; {
	case record.Authority != nil:
		return map[string]string{"AUTHLIST": strings.Join(record.Authority.Rights.Words(), ",")}
	case rule != nil:
		values := map[string]string{"USERSRC": rule.Source, "MCAUSER": rule.MCAUser, "CHCKCLNT": rule.CheckClient, "DESCR": rule.Description}
		values[rule.Type.SubjectKeyword()] = strings.Join(rule.Blocked, ",")
		if rule.Warn {
			values["WARN"] = "YES"
		}
		return values
	}
	return nil
}

func recordChanges(before, after config.Record) (changes []client.ValueChange) {
	was, is := recordValues(before), recordValues(after)
	for _, keyword := range recordKeywords {
		changes = append(changes, valueChange(keyword, was[keyword], is[keyword])...)
	}
	return changes
}

func (r *Reconciler) recordDrift(withFailedSteps bool) (drift []string) {
	if len(r.File.Records)+len(r.keptRecords) == 0 {
		return nil
	}
	all := r.currentRecords()
	for _, wanted := range r.File.Records {
		name := wanted.String()
		current := all[name]
		switch changes, cause := recordChanges(current, wanted), r.refusals[name]; {
		case exists(current) && changes == nil, r.scriptedRecords[name], cause != "" && !withFailedSteps:
		case cause != "":
			drift = append(drift, notApplied(name, wanted.At, cause))
		case !exists(current):
			drift = append(drift, name+" is in the file, but has been deleted")
		default:
			for _, change := range changes {
				drift = append(drift, fmt.Sprintf("%s has %s(%s); the file says %[2]s(%[4]s)", name, change.Name, change.Old, change.New))
			}
		}
	}
	for _, left := range r.keptRecords {
		if current := all[left.name]; withFailedSteps && exists(current) {
			drift = append(drift, keptBecause(current.String(), left.cause))
		}
	}
	return drift
}

// recordsOfScripts returns the names of the records that the scripts set or delete.
func recordsOfScripts(commands []config.Command) map[string]bool {
	names := make(map[string]bool)
	for _, command := range commands {
		switch command.Type {
		case "AUTHREC":
			records, _ := auth.RecordsOf(command.Command) // A command with a fault sets none.
			for _, record := range records {
				names[record.String()] = true
			}
		case "CHLAUTH":
			if rule, err := auth.RuleOf(command.Command); err == nil {
				names[rule.String()] = true
			}
		}
	}
	return names
}

// unknownRecords lists those that neither a block nor a script mentions.
func (r *Reconciler) unknownRecords() (unknown []string) {
	current := r.currentRecords()
	for _, record := range r.File.Records {
		delete(current, record.String())
	}
	for name := range current {
		if _, kept := r.securityRecords.records[name]; !kept && !r.scriptedRecords[name] {
			unknown = append(unknown, name)
		}
	}
	slices.Sort(unknown)
	return unknown
}
