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
		warnings, err := cmd.checkOn(form)
		if err == nil {
			return Result{Warnings: slices.Concat(cmd.Warnings, warnings)}
		}
		if failure == nil || reason.Of(failure) == reason.ParameterSyntaxError && reason.Of(err) != reason.ParameterSyntaxError {
			failure = err
		}
	}
	return Failure(failure)
}

func (c Command) checkOn(form object.Definition) ([]string, error) {
	def, warnings, err := c.Apply(form.Renamed(c.Name))
	if err != nil {
		return nil, err
	}
	if c.Verb == "DEFINE" && c.Option("LIKE") == "" {
		return warnings, c.NameAt.Wrap(def.Validate())
	}
	return warnings, c.NameAt.Wrap(def.Conflict())
}

// Checker predicts what a script would do on a new queue manager. It tracks the definitions that the script makes, and
// assumes that any other object that the script uses exists.
type Checker struct {
	objects  objectSet
	rejected map[objectKey]bool // objects whose last DEFINE fails
	findings findings
}

// NewChecker returns a checker that knows only the SYSTEM objects.
func NewChecker() *Checker {
	return &Checker{
		objects:  setOf(append(object.SystemObjects(), object.New(object.QMgr, ""))),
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
	inCluster := false
	_, _ = cmd.Expand(func(insert Insert) (string, error) { // This only finds out which inserts are used.
		inCluster = inCluster || insert == AutoCluster
		return placeholders[insert], nil
	})
	if inCluster {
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
	def, known, err := c.find(forms, cmd.Name)
	switch {
	case err != nil:
		return outcome{errs: []error{cmd.NameAt.Wrap(err)}}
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

// find looks for an object of one of the forms. If the script has none, it returns the first form.
func (c *Checker) find(forms []object.Definition, name string) (def object.Definition, known bool, err error) {
	for _, form := range forms {
		if def := c.objects[keyOf(form.Renamed(name))]; def.TypeLabel() == form.TypeLabel() {
			return def, true, nil
		}
	}
	def = forms[0].Renamed(name)
	if other, taken := c.objects[keyOf(def)]; taken {
		err = reason.Errorf(reason.DefinitionWrongType, "the %s %s is a %s, not a %s", def.Type().Namespace(), name, other.TypeLabel(), def.TypeLabel())
	}
	return def, false, err
}

func (c *Checker) assume(def object.Definition, line int) {
	why := "the script does not define these before it uses them"
	if c.rejected[keyOf(def)] {
		why = "the script's own definitions of these fail"
	}
	c.findings.needed.add(def.String(), why, line)
}

func (c *Checker) define(cmd Command, line int) outcome {
	var o outcome
	if like := cmd.Option("LIKE"); like != "" {
		o = c.derive(cmd, like, line)
	} else {
		o = c.commit(cmd, try(cmd, c.objects.templateFor(cmd.Forms()[0].Renamed(cmd.Name)), true))
	}
	c.rejected[keyOf(cmd.Forms()[0].Renamed(cmd.Name))] = o.errs != nil
	return o
}

// derive applies the command to an existing object, source: the one that ALTER changes, or that LIKE names.
func (c *Checker) derive(cmd Command, source string, line int) outcome {
	base, known, err := c.find(cmd.Forms(), source)
	switch {
	case err != nil && cmd.Verb == "DEFINE":
		err = reason.Errorf(reason.LikeWrongType, "LIKE needs a %s, and %s is a %s", base.TypeLabel(), source, c.objects[keyOf(base)].TypeLabel())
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
	if before, exists := c.objects[keyOf(o.def)]; exists && cmd.Verb == "DEFINE" {
		if _, _, err := c.find([]object.Definition{o.def}, cmd.Name); err != nil {
			o.errs = append(o.errs, cmd.NameAt.Wrap(err))
		} else if !cmd.Flag("REPLACE") {
			err := reason.Errorf(reason.DefinitionExists, "%s exists already: add REPLACE to define it afresh, or use ALTER", before)
			o.errs = append(o.errs, cmd.NameAt.Wrap(err))
		}
	}
	if o.errs == nil {
		c.objects[keyOf(o.def)] = o.def
	}
	return o
}

// try applies each setting separately, so that one error does not hide the next. If complete is true, all of base is
// known, so the result must have every attribute that it needs.
func try(cmd Command, base object.Definition, complete bool) outcome {
	o := outcome{def: base}
	noEffect := base.NoEffectWarning()
	if noEffect != "" {
		o.warnings = []string{noEffect}
	}
	single := cmd
	for _, p := range cmd.Settings {
		single.Settings = []Param{p}
		def, warnings, err := single.Apply(o.def)
		if err != nil {
			o.errs = append(o.errs, err)
			continue
		}
		o.def = def
		warnings = slices.DeleteFunc(warnings, func(warning string) bool { return warning == noEffect })
		o.warnings = append(o.warnings, warnings...)
		if a, v, ok := def.Lookup(p.Keyword); ok && noEffect == "" && len(warnings) == 0 && v != a.Default {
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
