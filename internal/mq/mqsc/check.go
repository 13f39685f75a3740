package mqsc

import (
	"errors"
	"slices"

	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// Check validates a statement without a queue manager: its syntax, whether Ferry supports it, its attributes' ranges,
// and what would be kept without effect or refused. It assumes that the SYSTEM default objects are unaltered.
func (s Statement) Check() Result {
	cmd, err := s.Parse()
	if err != nil {
		return Failure(err)
	}
	if !cmd.rule.setsAttributes() {
		return Result{Warnings: cmd.Warnings}
	}
	// Without CHLTYPE the channel may be of any kind, so the command passes if it suits one. If it suits none, an error
	// about a value is more useful than one about a keyword of another kind.
	var failure error
	for _, form := range cmd.Forms() {
		o := try(cmd, form.Renamed(cmd.Name), cmd.Verb == "DEFINE" && cmd.Option("LIKE") == "")
		if o.errs == nil {
			return Result{Warnings: slices.Concat(cmd.Warnings, o.warnings)}
		}
		err := o.errs[0]
		if failure == nil || reason.Of(failure) == reason.ParameterSyntaxError && reason.Of(err) != reason.ParameterSyntaxError {
			failure = err
		}
	}
	return Failure(failure)
}

// Checker predicts what a script would do on a new queue manager. It tracks the definitions that the script makes, and
// assumes that any other object that the script uses exists.
type Checker struct {
	objects  objectSet
	rejected map[objectKey]bool // objects whose last DEFINE fails
	findings findings
}

// defaultDoors are those of a queue manager whose file names no channel for them.
var defaultDoors object.Doors

// NewChecker returns a checker that knows only the SYSTEM objects.
func NewChecker() *Checker {
	return &Checker{
		objects:  setOf(append(object.SystemObjects(), object.NewQMgr(""))),
		rejected: map[objectKey]bool{},
	}
}

// outcome is the result of checking one command. It lists every error, whereas a queue manager stops at the first.
type outcome struct {
	def      object.Definition
	errs     []error
	warnings []string
	honoured []string // the keywords of changed attributes that have an effect
}

// Check adds the script's next statement to the report, and returns its predicted result.
func (c *Checker) Check(s Statement) Result {
	cmd, err := s.Parse()
	o := outcome{errs: []error{err}}
	if err == nil {
		c.noteConditions(cmd, s.Line)
		o = c.run(cmd, s.Line)
		o.warnings = append(o.warnings, cmd.Warnings...)
	}
	c.findings.add(s.Line, cmd, o)
	if o.errs != nil {
		return Failure(o.errs[0])
	}
	return Result{Warnings: o.warnings}
}

// noteConditions reports what a command needs besides objects.
func (c *Checker) noteConditions(cmd Command, line int) {
	if cmd.Verb == "START" && cmd.Type == string(object.Service) {
		c.findings.needed.add(cmd.String(), "the configuration file must allow the programs of these", line)
	}
	if slices.Contains(cmd.inserts, AutoCluster) {
		c.findings.needed.add(string(AutoCluster), "the queue manager must be in exactly one cluster", line)
	}
}

func (c *Checker) run(cmd Command, line int) outcome {
	switch {
	case cmd.Verb == "DEFINE":
		return c.define(cmd, line)
	case cmd.Verb == "ALTER":
		return c.derive(cmd, cmd.Name, line)
	case cmd.Verb == "DISPLAY" || cmd.Name == "":
		return outcome{}
	}
	forms := cmd.Forms()
	if len(forms) == 0 {
		forms = slices.DeleteFunc(object.Forms(), func(form object.Definition) bool { return string(form.Type()) != cmd.Type })
	}
	if cmd.Option("CHLTABLE") == "CLNTTBL" {
		forms = []object.Definition{object.NewChannel(object.ClientConn, "")}
	}
	if len(forms) == 0 {
		return outcome{}
	}
	def, known, err := object.Find(c.objects, cmd.Name, forms...)
	switch {
	case err != nil:
		return outcome{errs: []error{cmd.NameAt.Wrap(err)}}
	case known && cmd.Verb == "START" && def.ServesClients() && def.NoEffectWarning() != "":
		return outcome{def: def, warnings: []string{def.NoEffectWarning()}}
	case known && cmd.Verb == "STOP" && defaultDoors.CheckStop(def) != nil:
		return outcome{errs: []error{cmd.NameAt.Wrap(defaultDoors.CheckStop(def))}}
	case known && cmd.Verb == "DELETE" && defaultDoors.CheckDelete(def) != nil:
		return outcome{errs: []error{cmd.NameAt.Wrap(defaultDoors.CheckDelete(def))}}
	case known && cmd.Verb == "START" && def.NoEffectWarning() != "":
		_, why := splitVerdict(def.NoEffectWarning())
		return outcome{errs: []error{unsupported(cmd.NameAt, "START %s is refused: %s", cmd.Type, why)}}
	case known && cmd.Verb == "DELETE":
		delete(c.objects, keyOf(def))
	case !known && (cmd.Verb != "DELETE" || !cmd.Flag("IGNSTATE")):
		c.assume(def, line)
	}
	return outcome{}
}

func (c *Checker) assume(def object.Definition, line int) {
	why := "the script does not define these before it uses them"
	if c.rejected[keyOf(def)] {
		why = "the script's own definitions of these fail"
	}
	c.findings.needed.add(def.String(), why, line)
}

func (c *Checker) define(cmd Command, line int) outcome {
	form := cmd.Forms()[0].Renamed(cmd.Name)
	var o outcome
	if like := cmd.Option("LIKE"); like != "" {
		o = c.derive(cmd, like, line)
	} else {
		o = c.commit(cmd, try(cmd, form.FromTemplate(c.objects), true))
	}
	c.rejected[keyOf(form)] = o.errs != nil
	return o
}

// derive applies the command to an existing object, source: the one that ALTER changes, or that LIKE names.
func (c *Checker) derive(cmd Command, source string, line int) outcome {
	base, known, err := object.Find(c.objects, source, cmd.Forms()...)
	switch {
	case err != nil && cmd.Verb == "DEFINE":
		err = reason.Errorf(reason.LikeWrongType, "LIKE needs a %s, and %s is a %s", cmd.Forms()[0].TypeLabel(), source, base.TypeLabel())
		return outcome{errs: []error{cmd.OptionAt("LIKE").Wrap(err)}}
	case err != nil:
		return outcome{errs: []error{cmd.NameAt.Wrap(err)}}
	case known:
		return c.commit(cmd, try(cmd, base.Renamed(cmd.Name), true))
	}
	c.assume(base, line)
	// Without CHLTYPE the channel may be of any kind, so the command is checked against the one that suits it best.
	var trials []outcome
	for _, form := range cmd.Forms() {
		trials = append(trials, try(cmd, form.Renamed(cmd.Name), false))
	}
	return slices.MinFunc(trials, func(a, b outcome) int { return a.severity() - b.severity() })
}

// commit records the definition, unless the command fails.
func (c *Checker) commit(cmd Command, o outcome) outcome {
	before, exists, err := object.Find(c.objects, cmd.Name, o.def)
	if err == nil && exists && cmd.Verb == "DEFINE" && !cmd.Flag("REPLACE") {
		err = reason.Errorf(reason.DefinitionExists, "%s exists already: add REPLACE to define it afresh, or use ALTER", before)
	}
	if err != nil {
		o.errs = append(o.errs, cmd.NameAt.Wrap(err))
	}
	if o.errs == nil {
		c.objects[keyOf(o.def)] = o.def
	}
	return o
}

// try applies the command to base. If complete is true, all of base is known, so the result must have every attribute
// that it needs.
func try(cmd Command, base object.Definition, complete bool) (o outcome) {
	o.def, o.warnings, o.errs = cmd.applyEach(base)
	for _, p := range cmd.Settings {
		hasEffect := base.NoEffectWarning() == "" && o.def.Warning(p.Keyword) == ""
		if a, v, ok := o.def.Lookup(p.Keyword); ok && hasEffect && v != a.Default {
			o.honoured = append(o.honoured, a.Keyword)
		}
	}
	err := o.def.Conflict()
	if complete && o.errs == nil && base.Type() != object.QMgr {
		err = o.def.Validate()
	}
	if err != nil {
		o.errs = append(o.errs, cmd.NameAt.Wrap(err))
	}
	return o
}

// severity ranks outcomes. A keyword of another form counts as worse than any number of bad values.
func (o outcome) severity() int {
	total := len(o.errs)
	for _, err := range o.errs {
		if errors.Is(err, reason.ParameterSyntaxError) {
			total += MaxCommandLength
		}
	}
	return total
}
