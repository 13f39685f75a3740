package admin

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// definitionCommands runs DEFINE, ALTER and DELETE for every type of object, and DISPLAY for the types that have
// nothing to show but their attributes.
type definitionCommands struct{ editor }

// typeMessages has what messages call a type of object, and the ids of IBM MQ's messages about it.
type typeMessages struct{ noun, created, changed, deleted, displayed string }

var queueMessages = typeMessages{"queue", "AMQ8006I", "AMQ8008I", "AMQ8007I", ""}

var messagesByType = map[string]typeMessages{
	"QUEUE": queueMessages, "QLOCAL": queueMessages, "QREMOTE": queueMessages, "QALIAS": queueMessages, "QMODEL": queueMessages,
	"QMGR":     {noun: "queue manager", changed: "AMQ8005I"},
	"CHANNEL":  {"channel", "AMQ8014I", "AMQ8016I", "AMQ8015I", ""},
	"TOPIC":    {"topic", "AMQ8690I", "AMQ8691I", "AMQ8692I", ""},
	"SUB":      {"subscription", "AMQ8094I", "AMQ8098I", "AMQ8095I", ""},
	"PROCESS":  {"process", "AMQ8010I", "AMQ8012I", "AMQ8011I", "AMQ8407I"},
	"NAMELIST": {"namelist", "AMQ8552I", "AMQ8551I", "AMQ8553I", "AMQ8550I"},
	"LISTENER": {"listener", "AMQ8626I", "AMQ8623I", "AMQ8628I", "AMQ8630I"},
	"SERVICE":  {"service", "AMQ8625I", "AMQ8624I", "AMQ8627I", "AMQ8629I"},
	"COMMINFO": {"comminfo", "AMQ8858I", "AMQ8860I", "AMQ8859I", "AMQ8861I"},
	"AUTHINFO": {"authentication information object", "AMQ8563I", "AMQ8567I", "AMQ8564I", "AMQ8566I"},
}

func (d definitionCommands) define(ctx context.Context, cmd call) (mqsc.Result, error) {
	c, err := d.change(ctx, cmd.scope, cmd.Verb, false, func() (Change, error) { return d.planDefine(cmd) })
	if err == nil && cmd.Uses(mqsc.AutoCluster) {
		c.Warnings = append(c.Warnings, d.removeBlockReceiver(ctx, cmd, c.After)...)
	}
	m := messagesByType[cmd.Type]
	return done(m.created, "Ferry "+m.noun+" created.", c.Warnings...), err
}

func (d definitionCommands) planDefine(cmd call) (Change, error) {
	base, err := d.baseOf(cmd)
	if err != nil {
		return Change{}, err
	}
	before, exists, wrongType := findExisting(d.defs, base)
	if base.Type() == object.QLocal {
		// DEFTYPE and OWNER tell how this queue was made, so they are not copied from another.
		base = object.Owner.With(object.DefType.With(base, cmp.Or(object.DefType.Of(before), object.Predefined)), object.Owner.Of(before))
	}
	after, warnings, err := cmd.Apply(base)
	ofBlock, replaces := d.blockReceiver(cmd.Command, after)
	switch {
	case err != nil:
		return Change{}, err
	case wrongType != nil:
		err = wrongType
	case exists && !cmd.Flag("REPLACE") && (!replaces || ofBlock.Name() != cmd.Name):
		err = reason.Errorf(reason.DefinitionExists, "%s exists already: add REPLACE to define it afresh, or use ALTER", before)
	default:
		err = after.Validate()
	}
	return Change{before, after, warnings}, cmd.NameAt.Wrap(err)
}

// baseOf returns the definition from which DEFINE takes the attributes that it is not given.
func (d definitionCommands) baseOf(cmd call) (object.Definition, error) {
	like := cmd.Option("LIKE")
	if like == "" {
		return cmd.Forms()[0].Renamed(cmd.Name).FromTemplate(d.defs), nil
	}
	source, err := d.findFor(cmd, like)
	if errors.Is(err, reason.DefinitionWrongType) {
		err = reason.Errorf(reason.LikeWrongType, "LIKE needs a %s, and %s is a %s", cmd.Forms()[0].TypeLabel(), like, source.TypeLabel())
	}
	return source.Renamed(cmd.Name), cmd.OptionAt("LIKE").Wrap(err)
}

// findFor returns the named object, which must have a type (and a CHLTYPE) that the command is about. An object of
// another type is returned with the error.
func (d definitionCommands) findFor(cmd call, name string) (object.Definition, error) {
	forms := cmd.Forms()
	if table := cmd.Option("CHLTABLE"); table != "" {
		forms = slices.DeleteFunc(forms, func(form object.Definition) bool {
			return (form.Type() == object.ClientChannel) != (table == "CLNTTBL")
		})
	}
	if len(forms) == 0 {
		return object.Definition{}, reason.Errorf(reason.ParameterSyntaxError, "CHLTABLE(CLNTTBL) holds the channels of CHLTYPE(CLNTCONN), and no others")
	}
	def, found, err := object.Find(d.defs, name, forms...)
	if !found {
		return object.Definition{}, notFound(d.defs, def.Type().Namespace(), name)
	}
	return def, err
}

func (d definitionCommands) alter(ctx context.Context, cmd call) (mqsc.Result, error) {
	c, err := d.change(ctx, cmd.scope, cmd.Verb, cmd.Flag("FORCE"), func() (Change, error) {
		before, err := d.findFor(cmd, cmp.Or(cmd.Name, d.qmgr.Name())) // ALTER QMGR gives no name.
		if err != nil {
			return Change{}, cmd.NameAt.Wrap(err)
		}
		after, warnings, err := cmd.Apply(before)
		if err != nil {
			return Change{}, err
		}
		return Change{before, after, warnings}, cmd.NameAt.Wrap(after.Validate())
	})
	m := messagesByType[cmd.Type]
	return done(m.changed, "Ferry "+m.noun+" changed.", c.Warnings...), err
}

func (d definitionCommands) delete(ctx context.Context, cmd call) (mqsc.Result, error) {
	var def object.Definition
	err := d.remove(ctx, cmd.scope, cmd.Flag("PURGE"), func() (_ object.Definition, err error) {
		if def, err = d.findFor(cmd, cmd.Name); err == nil && cmd.Flag("AUTHREC") && recordHolders(cmd, def) != nil {
			// Without its own record, a user may get more from a generic one.
			err = auth.From(ctx).CheckRole(auth.Admin, "delete authority records")
		}
		return def, err
	})
	if err == nil && cmd.Flag("AUTHREC") {
		err = deleteRecordsOf(ctx, cmd, def)
	}
	m := messagesByType[cmd.Type]
	return done(m.deleted, "Ferry "+m.noun+" deleted."), ignoreState(cmd, err, reason.UnknownObjectName)
}

// recordHolders lists those who have an authority record for exactly that object.
func recordHolders(cmd call, def object.Definition) (holders []auth.Entity) {
	for _, r := range cmd.scope.auth.Records() {
		if r.Kind == auth.KindOf(def.Type()) && r.Profile == def.Name() {
			holders = append(holders, r.Entity)
		}
	}
	return holders
}

// deleteRecordsOf carries out AUTHREC(YES).
func deleteRecordsOf(ctx context.Context, cmd call, def object.Definition) error {
	holders := recordHolders(cmd, def)
	if holders == nil {
		return nil
	}
	difference, err := cmd.scope.auth.DeleteRecords(auth.KindOf(def.Type()), def.Name(), holders)
	if err == nil {
		cmd.scope.logRecords(ctx, "DELETE "+def.String()+" AUTHREC(YES)", "AUTHREC", def.Name(), difference)
	}
	return err
}

func (d definitionCommands) display(_ context.Context, cmd call) (mqsc.Result, error) {
	ns, m := object.Type(cmd.Type).Namespace(), messagesByType[cmd.Type]
	if err := checkExists(d.qmgr.Catalog, ns, cmd); err != nil {
		return mqsc.Result{}, err
	}
	var rows [][]mqsc.Field
	for _, def := range matching(d.qmgr.Catalog, ns, cmd.Name) {
		fields := objectFields(d.qmgr.Catalog, def, text(cmd.Type, def.Name()))
		if def.Type() == object.Namelist {
			fields = append(fields, number("NAMCOUNT", len(object.Names.Of(def))))
		}
		rows = append(rows, fields)
	}
	return view{
		message:   mqsc.Message{ID: m.displayed, Text: "Display " + m.noun + " details."},
		noun:      m.noun,
		identity:  []string{cmd.Type},
		selectors: []string{"TRPTYPE", "AUTHTYPE"},
	}.display(cmd, rows)
}
