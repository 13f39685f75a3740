package config

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"

	"github.com/ferrymq/ferry/broker/internal/ops/export"
)

// Dump is a running queue manager, written as a configuration file.
type Dump struct {
	Text     []byte
	standIns map[standIn]string
}

// standIn is an environment variable that a dump writes in place of a secret.
type standIn struct {
	Setting
	variable string
}

// Secret returns the secret for which the variable stands. It does so only for the very setting that the dump has, so that
// no other expression can move the secret elsewhere, or test a guess.
func (d Dump) Secret(s Setting, variable string) (string, bool) {
	secret, found := d.standIns[standIn{s, variable}]
	return secret, found
}

// dumper writes a Dump. The objects and records come from the queue manager, and all else from the file.
type dumper struct {
	file  *File
	state export.State

	body      strings.Builder
	block     string // The block being written, as Setting has it.
	standIns  map[standIn]string
	variables map[string]bool // The names of the standIns.
	locals    map[string]bool // The locals that the text so far needs.

	secretLocals map[string]bool // The locals that may spell out a secret.
	secrets      []string        // The secrets that they may spell out.
}

// Dump writes the queue manager that runs with this file, which may be the zero File, and with those overrides.
// Equal configurations give equal texts.
func (f *File) Dump(state export.State, overrides Overrides) Dump {
	d := &dumper{
		file: f, state: state,
		standIns: make(map[standIn]string), variables: make(map[string]bool), locals: make(map[string]bool), secretLocals: make(map[string]bool),
	}
	d.findSecretLocals()
	objects := d.newObjectDumper()
	d.writeTopLevel(overrides.node, objects.commands())
	top := d.body.String()
	d.body.Reset()

	for _, block := range f.written {
		if block.kind != "" && block.kind != "cluster" && (block.kind != "repository" || overrides.repository == nil) {
			d.writeBlock(block.kind, block.labels, func() { d.writeAll(block.settings, nil) })
		}
	}
	if overrides.repository != nil {
		d.writeBlock("repository", nil, func() { d.writeAll(overrides.repository, nil) })
	}
	objects.writeAll()
	d.writeRecords()

	text := hclwrite.Format([]byte(d.header() + top + d.localsBlock() + d.body.String()))
	if len(text) > maxFileSize {
		text = fmt.Appendf(text, "\n# A file may have up to %d MiB: divide these blocks among the files of a directory.\n", maxFileSize>>20)
	}
	return Dump{text, d.standIns}
}

func (d *dumper) header() string {
	text := "# The configuration of queue manager " + d.state.QMgr + ". A relative path starts from the directory that holds it.\n"
	if len(d.variables) > 0 {
		text += "#\n# Secrets are left out. Before a start or a reload, set these variables, or read each secret with file():\n#   " +
			strings.Join(slices.Sorted(maps.Keys(d.variables)), "\n#   ") + "\n"
	}
	return text + "\n"
}

// writeTopLevel leaves out the scripts, since the blocks say all that they have done.
func (d *dumper) writeTopLevel(overrides []*written, commands []string) {
	var own []*written
	if len(d.file.written) > 0 {
		own = d.file.written[0].settings
	}
	leftOut := []string{"mqsc", "commands"}
	for _, w := range overrides {
		leftOut = append(leftOut, w.name)
	}
	d.writeAll(overrides, nil)
	d.writeAll(own, leftOut)
	if commands != nil {
		d.body.WriteString("\n# What operators have ordered, and no block can say.\n")
		d.set("commands", quoteList(commands))
	}
}

// writeBlock calls fill to write the settings.
func (d *dumper) writeBlock(kind string, labels []string, fill func()) {
	d.block = blockName(kind, labels...)
	d.body.WriteString("\n" + kind)
	for _, label := range labels {
		d.body.WriteString(" " + quoteLabel(label))
	}
	d.body.WriteString(" {")
	fill()
	d.body.WriteString("}\n")
}

// writeLine lets a block without settings stay on one line.
func (d *dumper) writeLine(line string) {
	if strings.HasSuffix(d.body.String(), "{") {
		d.body.WriteByte('\n')
	}
	d.body.WriteString(line + "\n")
}

func (d *dumper) set(name, source string) { d.writeLine(name + " = " + source) }

func (d *dumper) writeAll(settings []*written, leftOut []string) {
	for _, w := range settings {
		if !slices.Contains(leftOut, w.name) {
			d.write(w)
		}
	}
}

// write repeats a setting as it is written, unless that would show a secret or bring in a local for nothing.
func (d *dumper) write(w *written) {
	reached := make(map[string]bool)
	d.reach(w.uses, reached)
	usesSecret := slices.ContainsFunc(slices.Collect(maps.Keys(reached)), func(name string) bool { return d.secretLocals[name] })
	holdsSecret := func(secret string) bool { return strings.Contains(strings.Join(w.texts, "\n"), secret) }
	mayBeSecret := w.secret || w.hasInput && d.block != "" // Such as a program's argument. No top-level setting is one.
	switch {
	case w.reveals, usesSecret && (mayBeSecret || slices.ContainsFunc(d.secrets, holdsSecret)):
		d.writeStandIns(w.name, w.texts, w.isList)
	case usesSecret, len(reached) > 0 && !w.reads:
		d.set(w.name, w.literal)
	default:
		maps.Copy(d.locals, reached)
		d.set(w.name, w.source)
	}
}

// reach adds the locals, and all that they use, to a set.
func (d *dumper) reach(names []string, set map[string]bool) {
	for _, name := range names {
		if !set[name] {
			set[name] = true
			d.reach(d.file.locals[name].uses, set)
		}
	}
}

func (d *dumper) findSecretLocals() {
	var all []*written
	for _, block := range d.file.written {
		all = append(all, block.settings...)
	}
	for _, o := range d.file.Objects(d.state.QMgr) {
		all = slices.AppendSeq(all, maps.Values(o.secrets))
	}
	for _, w := range all {
		if w.reveals && len(w.uses) > 0 {
			d.reach(w.uses, d.secretLocals)
			d.secrets = append(d.secrets, w.texts...)
		}
	}
	// A local may be only a part of a secret, such as the password in a connection string.
	for name, l := range d.file.locals {
		if d.secretLocals[name] && l.text != "" {
			d.secrets = append(d.secrets, l.text)
		}
		d.secretLocals[name] = d.secretLocals[name] || l.hasEntries
	}
}

var notInVariable = regexp.MustCompile(`[^A-Z0-9]+`)

// writeStandIns writes an environment variable in place of each secret.
func (d *dumper) writeStandIns(name string, secrets []string, isList bool) {
	stem := StandInPrefix + notInVariable.ReplaceAllString(strings.ToUpper(strings.TrimSpace(d.block+" "+name)), "_")
	var variables, calls []string
	for range secrets {
		variable := stem
		for n := 2; d.variables[variable]; n++ {
			variable = stem + "_" + strconv.Itoa(n)
		}
		d.variables[variable] = true
		variables, calls = append(variables, variable), append(calls, "env("+quote(variable)+")")
	}
	source := strings.Join(calls, "")
	if isList {
		source = list(calls)
	}
	for i, variable := range variables {
		d.standIns[standIn{Setting{d.block, name, withoutLayout(source)}, variable}] = secrets[i]
	}
	d.set(name, source)
}

func (d *dumper) localsBlock() string {
	var b strings.Builder
	for _, name := range slices.Sorted(maps.Keys(d.locals)) {
		b.WriteString(name + " = " + d.file.locals[name].source + "\n")
	}
	if b.Len() == 0 {
		return ""
	}
	return "\nlocals {\n" + b.String() + "}\n"
}

func (d *dumper) writeRecords() {
	for _, r := range d.state.Records {
		values := map[string][]string{"OBJTYPE": {string(r.Kind)}, "PROFILE": {r.Profile}, "AUTHADD": r.Rights.Words()}
		entity := "principal"
		if r.Entity.Group {
			entity = "group"
		}
		d.writeBlock("authority_record", nil, func() {
			d.writeOptions(authoritySettings[:2], values)
			d.set(entity, quote(r.Entity.Name))
			d.writeOptions(authoritySettings[2:], values)
		})
	}
	for _, r := range d.state.Rules {
		values := map[string][]string{
			"PROFILE": {r.Profile}, "TYPE": {string(r.Type)}, "DESCR": {r.Description}, "ADDRESS": {r.Address}, "SSLCERTI": {r.Issuer},
			"USERSRC": {r.Source}, "MCAUSER": {r.MCAUser}, "CHCKCLNT": {r.CheckClient}, r.Type.SubjectKeyword(): {r.Subject},
		}
		if r.Type.Blocks() {
			values[r.Type.SubjectKeyword()] = append([]string{}, r.Blocked...)
		}
		d.writeBlock("channel_auth_record", nil, func() {
			d.writeOptions(ruleSettings, values)
			if r.Warn {
				d.set("warn", "true")
			}
		})
	}
}

// writeOptions takes the values by MQSC keyword, and leaves out those that are blank.
func (d *dumper) writeOptions(settings []recordSetting, values map[string][]string) {
	for _, s := range settings {
		switch texts := values[s.keyword]; {
		case texts == nil:
		case s.isList:
			d.set(s.name, quoteList(texts))
		case texts[0] != "":
			d.set(s.name, quote(texts[0]))
		}
	}
}
