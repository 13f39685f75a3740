package admin

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// definer runs DEFINE, ALTER and DELETE for the types that share a set of messages.
type definer struct {
	noun                      string
	created, changed, deleted string // message ids
}

// plainType is a type whose DISPLAY shows only what is defined.
type plainType struct {
	definer
	displayed string // message id
}

var plainTypes = map[object.Type]plainType{
	object.Process:  {definer{"process", "AMQ8010I", "AMQ8012I", "AMQ8011I"}, "AMQ8407I"},
	object.Namelist: {definer{"namelist", "AMQ8552I", "AMQ8551I", "AMQ8553I"}, "AMQ8550I"},
	object.Listener: {definer{"listener", "AMQ8626I", "AMQ8623I", "AMQ8628I"}, "AMQ8630I"},
	object.Service:  {definer{"service", "AMQ8625I", "AMQ8624I", "AMQ8627I"}, "AMQ8629I"},
	object.CommInfo: {definer{"comminfo", "AMQ8858I", "AMQ8860I", "AMQ8859I"}, "AMQ8861I"},
	object.AuthInfo: {definer{"authentication information object", "AMQ8563I", "AMQ8567I", "AMQ8564I"}, "AMQ8566I"},
}

func definitionHandlers() map[string]handler {
	queues := definer{"queue", "AMQ8006I", "AMQ8008I", "AMQ8007I"}
	channels := definer{"channel", "AMQ8014I", "AMQ8016I", "AMQ8015I"}
	all := map[string]handler{
		"ALTER QMGR":   definer{noun: "queue manager", changed: "AMQ8005I"}.alter,
		"DELETE QUEUE": queues.delete,
	}
	for t, d := range map[object.Type]definer{
		object.QLocal: queues, object.QRemote: queues, object.QAlias: queues, object.QModel: queues, object.Channel: channels,
		object.Topic: {"topic", "AMQ8690I", "AMQ8691I", "AMQ8692I"}, object.Sub: {"subscription", "AMQ8094I", "AMQ8098I", "AMQ8095I"},
	} {
		all["DEFINE "+string(t)], all["ALTER "+string(t)], all["DELETE "+string(t)] = d.define, d.alter, d.delete
	}
	for t, d := range plainTypes {
		all["DEFINE "+string(t)], all["ALTER "+string(t)], all["DELETE "+string(t)] = d.define, d.alter, d.delete
		all["DISPLAY "+string(t)] = d.display
	}
	return all
}

func (d definer) result(id, verb string, warnings []string) mqsc.Result {
	result := done(id, "Ferry "+d.noun+" "+verb+".")
	result.Warnings = warnings
	return result
}

func (d definer) define(s *Service, ctx context.Context, cmd mqsc.Command) (mqsc.Result, error) {
	c, err := s.change(ctx, cmd.Verb, false, func() (Change, error) { return s.planDefine(cmd) })
	return d.result(d.created, "created", c.Warnings), err
}

func (s *Service) planDefine(cmd mqsc.Command) (Change, error) {
	base, err := s.baseOf(cmd)
	if err != nil {
		return Change{}, err
	}
	before, exists := s.existing(base)
	if base.Type() == object.QLocal {
		// DEFTYPE and OWNER tell how this queue was made, so they are not copied from another.
		base = object.Owner.With(object.DefType.With(base, cmp.Or(object.DefType.Of(before), object.Predefined)), object.Owner.Of(before))
	}
	after, warnings, err := cmd.Apply(base)
	switch {
	case err != nil:
		return Change{}, err
	case exists && before.Form() != after.Form():
		err = sameForm(before, after)
	case exists && !cmd.Flag("REPLACE"):
		err = reason.Errorf(reason.DefinitionExists, "%s exists already: add REPLACE to define it afresh, or use ALTER", before)
	default:
		err = after.Validate()
	}
	return Change{before, after, warnings}, cmd.NameAt.Wrap(err)
}

// baseOf returns the definition from which DEFINE takes the attributes that it is not given.
func (s *Service) baseOf(cmd mqsc.Command) (object.Definition, error) {
	like := cmd.Option("LIKE")
	if like == "" {
		return s.fromTemplate(cmd.Forms()[0].Renamed(cmd.Name)), nil
	}
	source, err := s.findFor(cmd, like)
	if errors.Is(err, reason.DefinitionWrongType) {
		err = reason.Errorf(reason.LikeWrongType, "LIKE needs a %s, and %s is a %s", cmd.Forms()[0].Form(), like, source.Form())
	}
	return source.Renamed(cmd.Name), cmd.OptionAt("LIKE").Wrap(err)
}

// findFor returns the named object, which must be of a form that the command is about. If it is
// of another, it is returned with the error.
func (s *Service) findFor(cmd mqsc.Command, name string) (object.Definition, error) {
	forms := cmd.Forms()
	if table := cmd.Option("CHLTABLE"); table != "" {
		forms = slices.DeleteFunc(forms, func(form object.Definition) bool {
			return (form.Type() == object.ClientChannel) != (table == "CLNTTBL")
		})
	}
	if len(forms) == 0 {
		return object.Definition{}, reason.Errorf(reason.ParameterSyntaxError, "CHLTABLE(CLNTTBL) holds the channels of CHLTYPE(CLNTCONN), and no others")
	}
	for _, form := range forms {
		if def, ok := s.existing(form.Renamed(name)); ok && def.Form() == form.Form() {
			return def, nil
		}
	}
	def, err := s.find(forms[0].Type().Namespace(), name)
	if err != nil {
		return def, err
	}
	return def, reason.Errorf(reason.DefinitionWrongType, "the %s %s is a %s, not a %s", def.Type().Namespace(), name, def.Form(), forms[0].Form())
}

func (d definer) alter(s *Service, ctx context.Context, cmd mqsc.Command) (mqsc.Result, error) {
	name := cmd.Name
	if name == "" {
		name = s.qmgr.Name()
	}
	c, err := s.change(ctx, cmd.Verb, cmd.Flag("FORCE"), func() (Change, error) {
		before, err := s.findFor(cmd, name)
		if err != nil {
			return Change{}, cmd.NameAt.Wrap(err)
		}
		after, warnings, err := cmd.Apply(before)
		if err != nil {
			return Change{}, err
		}
		return Change{before, after, warnings}, cmd.NameAt.Wrap(after.Validate())
	})
	return d.result(d.changed, "changed", c.Warnings), err
}

func (d definer) delete(s *Service, ctx context.Context, cmd mqsc.Command) (mqsc.Result, error) {
	err := s.remove(ctx, cmd.Flag("PURGE"), func() (object.Definition, error) { return s.findFor(cmd, cmd.Name) })
	return d.result(d.deleted, "deleted", nil), ignoringState(cmd, err, reason.UnknownObjectName)
}

func (p plainType) display(s *Service, _ context.Context, cmd mqsc.Command) (mqsc.Result, error) {
	ns := object.Type(cmd.Type).Namespace()
	if err := s.missing(ns, cmd); err != nil {
		return mqsc.Result{}, err
	}
	var rows [][]mqsc.Field
	for _, def := range s.matching(ns, cmd.Name) {
		fields := attributeFields(def, text(cmd.Type, def.Name()))
		if def.Type() == object.Namelist {
			fields = append(fields, number("NAMCOUNT", len(object.Names.Of(def))))
		}
		rows = append(rows, fields)
	}
	return view{
		message:   mqsc.Message{ID: p.displayed, Text: "Display " + p.noun + " details."},
		noun:      p.noun,
		identity:  []string{cmd.Type},
		selectors: []string{"TRPTYPE", "AUTHTYPE"},
	}.display(cmd, rows)
}
