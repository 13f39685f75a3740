package admin

import (
	"strings"

	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// Spec describes an object by some of its attributes.
type Spec struct {
	// Type is object.Channel for every kind of channel. The attribute "type" (CHLTYPE) gives the
	// kind, and may be left out for a channel that exists.
	Type       object.Type
	Name       string // It is ignored for the queue manager.
	Attributes Attributes
}

// plan works out the change that gives the object the spec's attributes.
func (spec Spec) plan(defs definitions, doors object.Doors) (Change, error) {
	form, err := spec.form(defs)
	if err != nil {
		return Change{}, err
	}
	before, exists, err := findExisting(defs, form)
	if err != nil {
		return Change{}, err
	}
	base := before
	if !exists {
		base = form.FromTemplate(defs)
	}
	after, warnings, err := spec.apply(base, doors)
	return Change{before, after, warnings}, err
}

func (spec Spec) channelKind() (string, bool) {
	for _, name := range spec.Attributes.names() {
		if strings.EqualFold(name, "type") || strings.EqualFold(name, object.ChannelType.Keyword()) {
			return strings.Join(spec.Attributes[name], " "), true
		}
	}
	return "", false
}

// form returns a definition that has the spec's name, type and channel type.
func (spec Spec) form(defs definitions) (object.Definition, error) {
	switch {
	case spec.Type.Namespace() == "":
		return object.Definition{}, reason.Errorf(reason.ObjectTypeError, "%s is not a type of object", object.Quote(string(spec.Type)))
	case spec.Type == object.QMgr:
		return object.New(object.QMgr, defs.QMgrDefinition().Name()), nil
	case spec.Type == object.ClientChannel:
		return object.NewChannel(object.ClientConn, spec.Name), nil
	case spec.Type != object.Channel:
		return object.New(spec.Type, spec.Name), nil
	}
	text, given := spec.channelKind()
	if !given {
		if def, ok := defs.Definition(object.Channels, spec.Name); ok {
			return def, nil
		}
		return object.Definition{}, reason.Errorf(reason.AttributeValueError, "the new channel %s needs a type, such as SDR, RCVR, CLUSSDR or CLUSRCVR", object.Quote(spec.Name))
	}
	kind, err := object.ParseChannelKind(text)
	if err != nil {
		return object.Definition{}, err
	}
	return object.NewChannel(kind, spec.Name), nil
}

// apply sets the spec's attributes on def. It also returns a warning for each that is kept without effect.
func (spec Spec) apply(def object.Definition, doors object.Doors) (object.Definition, []string, error) {
	var warnings []string
	if noEffect := doors.NoEffectWarning(def); noEffect != "" {
		warnings = append(warnings, noEffect)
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
		if warning := doors.Warning(def, name); warning != "" {
			warnings = append(warnings, warning)
		}
	}
	return def, append(warnings, def.RefusedValues()...), nil
}
