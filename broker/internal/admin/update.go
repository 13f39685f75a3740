package admin

import (
	"cmp"
	"context"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/internal/mq/etag"
	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// Update is a Spec that may repeat what the object has already, as the body of a PUT does. Only what differs is checked and
// warned of. An attribute whose Texts are nil gets the value that a new object would have.
type Update struct {
	Spec
	// KeepsType lets a queue that exists keep its type, whatever the Spec's.
	KeepsType bool
	// Source names the object from which the attributes were read, if they were. It has the secrets that they hide.
	Source string
	// Replace gives the attributes that are left out their defaults, as DEFINE with REPLACE does. Force is that of ALTER.
	Replace, Force bool
}

// Put creates or alters an object with the rights and the audit records of DEFINE and ALTER, if the context's etag.Condition holds.
func (s *Service) Put(ctx context.Context, u Update) (Change, error) {
	verb := "ALTER"
	if u.Replace {
		verb = "DEFINE"
	}
	// Client channels have names of their own, so the right and the condition must be checked among those.
	if text, given := u.channelKind(); given && u.Type == object.Channel {
		if kind, _ := object.ParseChannelKind(text); kind == object.ClientConn {
			u.Type = object.ClientChannel
		}
	}
	c, err := s.editor.change(ctx, s.scope, verb, u.Force, func() (Change, error) {
		if u.KeepsType {
			u.Type = cmp.Or(s.editor.current(u.Type.Namespace(), u.Name).Type(), u.Type)
		}
		if err := s.editor.checkDefineRight(ctx, u.Type, u.Name); err != nil {
			return Change{}, err
		}
		if err := s.editor.checkCondition(ctx, u.Type.Namespace(), u.Name); err != nil {
			return Change{}, err
		}
		return s.editor.planUpdate(auth.From(ctx), u, s.scope.auth.Doors())
	})
	if c.Before.Equal(c.After) {
		c.Warnings = nil
	}
	return c, err
}

func (e editor) checkCondition(ctx context.Context, ns object.Namespace, name string) error {
	condition := etag.From(ctx)
	if condition.IsZero() {
		return nil
	}
	return condition.Check("the "+string(ns)+" "+object.Quote(name), e.tagOf(e.current(ns, name)))
}

// Tag returns the entity tag of an object of this queue manager.
func (s *Service) Tag(def object.Definition) string { return s.editor.tagOf(def) }

// tagOf is blank for the zero Definition. An object that is deleted and defined again gets another tag, so that a repeated
// deletion cannot discard the new one's messages.
func (e editor) tagOf(def object.Definition) string {
	if def.Type() == "" {
		return ""
	}
	dates := e.qmgr.Catalog.Dates(def)
	for a, v := range def.All() {
		if a.Secret && v != a.Default { // The tag leaves out the secret, so only the time can show that it has changed.
			return etag.OfDefinition(def, dates.Altered.UTC())
		}
	}
	return etag.OfDefinition(def, dates.Created.UTC())
}

// current also finds a non-durable subscription, which is in no catalog. It returns the zero Definition if there is no such object.
func (e editor) current(ns object.Namespace, name string) object.Definition {
	if sub := e.topics.Engine.Index.ByName(name); ns == object.Subs && sub != nil {
		return sub.Definition
	}
	def, _ := e.defs.Definition(ns, name)
	return def
}

func (e editor) planUpdate(p *auth.Principal, u Update, doors object.Doors) (Change, error) {
	form, err := u.form(e.defs)
	if err != nil {
		return Change{}, err
	}
	if _, _, err := findExisting(e.defs, form); err != nil {
		return Change{}, err
	}
	before, defaults := e.current(form.Type().Namespace(), form.Name()), e.defaultsOf(form)
	base := before
	if before.Type() == "" || u.Replace {
		base = defaults
	}
	if before.Type() == object.QLocal { // These two tell how the queue was made.
		base = object.Owner.With(object.DefType.With(base, object.DefType.Of(before)), object.Owner.Of(before))
	}
	settings, err := e.settingsOf(p, u, base, before)
	if err != nil {
		return Change{}, err
	}
	changes, err := base.Changes(settings, defaults)
	if err != nil {
		return Change{}, err
	}
	spec := Spec{Attributes: Attributes{}}
	for keyword, texts := range changes {
		spec.Attributes[keyword] = texts
	}
	after, warnings, err := spec.apply(base, doors)
	return Change{before, after, warnings}, err
}

// defaultsOf returns what an object starts as. For a SYSTEM default object, that is what a new queue manager has.
func (e editor) defaultsOf(form object.Definition) object.Definition {
	if form.Type() == object.QMgr {
		return object.NewQMgr(form.Name())
	}
	if form.IsTemplate() {
		return form.FromTemplate(noObjects{}).WithoutClientLimits()
	}
	return form.FromTemplate(e.defs)
}

type noObjects struct{}

func (noObjects) Definition(object.Namespace, string) (object.Definition, bool) {
	return object.Definition{}, false
}

// settingsOf returns the update's attributes with the hidden secrets put back. A copy loses those that only the queue manager
// sets, as it does with LIKE.
func (e editor) settingsOf(p *auth.Principal, u Update, base, before object.Definition) (map[string][]string, error) {
	isCopy := u.Source != "" && (u.Source != u.Name || before.Type() == "")
	settings := map[string][]string{}
	for name, texts := range u.Attributes {
		switch a, _, known := base.Lookup(name); {
		case known && a.ReadOnly && isCopy:
		case known && a.Hides(texts):
			secret, err := e.secretOf(p, a, cmp.Or(u.Source, u.Name), base, before)
			if err != nil {
				return nil, err
			}
			settings[name] = secret
		default:
			settings[name] = texts
		}
	}
	return settings, nil
}

// secretOf takes a secret from the source or, if that lacks it, from the object itself. Like LIKE, it needs the right to display the source.
func (e editor) secretOf(p *auth.Principal, a *object.Attribute, source string, base, before object.Definition) ([]string, error) {
	if source != base.Name() {
		if err := p.Check(auth.Display, auth.KindOf(base.Type()), source); err != nil {
			return nil, err
		}
	}
	for _, def := range []object.Definition{e.current(base.Type().Namespace(), source), before} {
		if _, v, _ := def.Lookup(a.Keyword); v.String() != "" {
			return v.Items(), nil
		}
	}
	return nil, reason.Errorf(reason.AttributeValueError, "%s is hidden in the request, and %s has none here to take it from: give its value", a.Name, object.Quote(source))
}

// Atomically runs commands that depend on what do has read of the security records, while no other command changes any.
func (s *Service) Atomically(ctx context.Context, do func(*Service) error) error {
	err := s.Exclusively(s.scope.logger, do)
	if err == nil {
		s.scope.awaitOtherMembers(ctx)
	}
	return err
}

// RulesFor returns the channel authentication records that DISPLAY CHLAUTH with MATCH(RUNCHECK) shows, and needs its right.
func (s *Service) RulesFor(ctx context.Context, cmd mqsc.Command) ([]auth.Rule, error) {
	if err := s.commands["DISPLAY CHLAUTH"].right.require(ctx, cmd); err != nil {
		return nil, err
	}
	attempt, err := attemptOf(call{cmd, s.scope})
	if err != nil {
		return nil, err
	}
	return s.scope.auth.RulesFor(attempt), nil
}
