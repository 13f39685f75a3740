package admin

import (
	"context"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// Spec describes an object by some of its attributes.
type Spec struct {
	// Type is object.Channel for every kind of channel. The attribute "type" (CHLTYPE) gives the
	// kind, and may be left out for a channel that exists.
	Type       object.Type
	Name       string // ignored for the queue manager
	Attributes Attributes
}

// Change is what a successful Ensure did. Before is the zero Definition if the object is new.
type Change struct {
	Before, After object.Definition
	Warnings      []string
}

// Created reports whether the object is new.
func (c Change) Created() bool { return c.Before.Type() == "" }

// Ensure alters an object to have the spec's attributes and leaves its others alone. If there is
// none, it is created from its SYSTEM default object. Errors carry reason codes.
func (s *Service) Ensure(ctx context.Context, spec Spec) (Change, error) {
	return s.change(ctx, "ALTER", false, func() (Change, error) {
		if err := s.permitSetting(ctx, spec.Type, spec.Name); err != nil {
			return Change{}, err
		}
		form, err := s.formOf(spec)
		if err != nil {
			return Change{}, err
		}
		before, exists := s.existing(form)
		base := before
		if !exists {
			base = s.fromTemplate(form)
		} else if err := sameForm(before, form); err != nil {
			return Change{}, err
		}
		after, warnings, err := spec.apply(base)
		return Change{before, after, warnings}, err
	})
}

// Check needs no queue manager. It returns the definition that the spec would make from the
// built-in defaults, and the warnings.
func (spec Spec) Check() (object.Definition, []string, error) {
	form, err := spec.form()
	if err != nil {
		return object.Definition{}, nil, err
	}
	def, warnings, err := spec.apply(form)
	if err != nil {
		return object.Definition{}, nil, err
	}
	if spec.Type == object.QMgr {
		return def, warnings, def.Conflict()
	}
	return def, warnings, def.Validate()
}

// Delete removes an object. Unless purge is set, a queue must be empty.
func (s *Service) Delete(ctx context.Context, ns object.Namespace, name string, purge bool) error {
	if err := auth.From(ctx).Check(auth.Delete, auth.Kind(strings.ToUpper(string(ns))), name); err != nil {
		return err
	}
	return s.remove(ctx, purge, func() (object.Definition, error) { return s.find(ns, name) })
}

func (s *Service) formOf(spec Spec) (object.Definition, error) {
	if spec.Type == object.QMgr {
		spec.Name = s.qmgr.Name()
	}
	if _, given := spec.channelKind(); spec.Type == object.Channel && !given {
		if def, ok := s.qmgr.Definition(object.Channels, spec.Name); ok {
			return def, nil
		}
	}
	return spec.form()
}

func (spec Spec) channelKind() (string, bool) {
	for _, name := range spec.Attributes.names() {
		if strings.EqualFold(name, "type") || strings.EqualFold(name, object.ChannelType.Keyword()) {
			return strings.Join(spec.Attributes[name], " "), true
		}
	}
	return "", false
}

func (spec Spec) form() (object.Definition, error) {
	switch {
	case spec.Type.Namespace() == "":
		return object.Definition{}, reason.Errorf(reason.ObjectTypeError, "%s is not a type of object", object.Quote(string(spec.Type)))
	case spec.Type == object.ClientChannel:
		return object.NewChannel(object.ClientConn, spec.Name), nil
	case spec.Type != object.Channel:
		return object.New(spec.Type, spec.Name), nil
	}
	text, given := spec.channelKind()
	if !given {
		return object.Definition{}, reason.Errorf(reason.AttributeValueError, "the new channel %s needs a type, such as SDR, RCVR, CLUSSDR or CLUSRCVR", object.Quote(spec.Name))
	}
	kind, err := object.ParseChannelKind(text)
	if err != nil {
		return object.Definition{}, err
	}
	return object.NewChannel(kind, spec.Name), nil
}

func (spec Spec) apply(def object.Definition) (object.Definition, []string, error) {
	var warnings []string
	if inert := def.Inert(); inert != "" {
		warnings = append(warnings, inert)
	}
	givenAs := make(map[*object.Attribute]string)
	for _, name := range spec.Attributes.names() {
		var err error
		if def, err = def.Set(name, spec.Attributes[name]...); err != nil {
			return object.Definition{}, nil, err
		}
		a, _, _ := def.Lookup(name)
		if other, twice := givenAs[a]; twice {
			return object.Definition{}, nil, reason.Errorf(reason.ParameterSyntaxError, "%s and %s are the same attribute: give one of them", other, name)
		}
		givenAs[a] = name
		if warning := def.Warning(name); warning != "" {
			warnings = append(warnings, warning)
		}
	}
	return def, warnings, nil
}
