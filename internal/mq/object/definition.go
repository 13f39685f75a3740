package object

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/internal/mq/reason"
)

// Definition is an object's type, name and attributes. It is immutable, and cheap to copy. The zero
// Definition has no type and no attributes.
type Definition struct {
	schema *schema
	name   string
	values []Value // in the order of schema.attributes; shared, so never written
}

// New returns a definition with the built-in defaults. Channels come from NewChannel.
func New(t Type, name string) Definition { return newDefinition(t, "", name) }

// NewChannel returns a channel's definition with the built-in defaults.
func NewChannel(kind ChannelKind, name string) Definition {
	if kind == ClientConn {
		return newDefinition(ClientChannel, kind, name)
	}
	return newDefinition(Channel, kind, name)
}

func newDefinition(t Type, kind ChannelKind, name string) Definition {
	s := findSchema(t, kind)
	if s == nil {
		panic(fmt.Sprintf("object: no type %q with channel type %q", t, kind))
	}
	return Definition{s, name, s.defaults}
}

// noSchema is the schema of the zero Definition.
var noSchema schema

func (d Definition) schemaOrNone() *schema { return cmp.Or(d.schema, &noSchema) }

func (d Definition) Type() Type { return d.schemaOrNone().typ }

func (d Definition) Name() string { return d.name }

// String names the object as MQSC does, such as QLOCAL(ORDERS).
func (d Definition) String() string {
	if d.Type() == ClientChannel {
		return fmt.Sprintf("%s(%s)", Channel, d.name)
	}
	return fmt.Sprintf("%s(%s)", d.Type(), d.name)
}

// TypeLabel returns the label of the type, or for a channel of its channel type: QLOCAL, or CHLTYPE(SDR). Definitions with the
// same label have the same attributes.
func (d Definition) TypeLabel() string { return d.schemaOrNone().label() }

func (d Definition) Equal(other Definition) bool {
	return d.schema == other.schema && d.name == other.name && slices.Equal(d.values, other.values)
}

func (d Definition) Renamed(name string) Definition {
	d.name = name
	return d
}

// Converted returns a copy of to with d's values for the attributes that they share. It makes a local queue from its
// model, or a cluster sender from its partner's cluster receiver.
func (d Definition) Converted(to Definition) Definition {
	to.values = slices.Clone(to.values)
	for a, v := range d.All() {
		if slot, ok := to.schema.slots[a.Keyword]; ok && a.Keyword != channelTypeAttribute.Keyword {
			to.values[slot] = v
		}
	}
	return to
}

// All yields every attribute with its value, in the order of the table.
func (d Definition) All() iter.Seq2[*Attribute, Value] {
	return func(yield func(*Attribute, Value) bool) {
		for slot, v := range d.values {
			if !yield(d.schema.attributes[slot], v) {
				return
			}
		}
	}
}

// Lookup finds an attribute by its MQSC keyword or its readable name, in any letter case.
func (d Definition) Lookup(name string) (*Attribute, Value, bool) {
	slot, ok := d.schemaOrNone().slots[strings.ToUpper(name)]
	if !ok {
		return nil, Value{}, false
	}
	return d.schema.attributes[slot], d.values[slot], true
}

// Set returns a copy in which the named attribute has the value that a user wrote. Only a List
// takes several texts. The error's reason is ParameterSyntaxError for an unknown attribute,
// AttributeValueError for a bad value and NotSupported for a refused one.
func (d Definition) Set(name string, text ...string) (Definition, error) {
	a, current, ok := d.Lookup(name)
	if !ok {
		return d, d.unknownAttribute(name)
	}
	v, err := a.parse(text)
	if err != nil {
		return d, err
	}
	if a.ReadOnly && v != current {
		return d, reason.Errorf(reason.AttributeValueError, "%s of %s is %s and cannot be set", a.Keyword, d, current)
	}
	if err := d.checkAccepted(a, v); err != nil {
		return d, err
	}
	return d.with(d.schema.slots[a.Keyword], v), nil
}

func (d Definition) with(slot int, v Value) Definition {
	if d.values[slot] != v {
		d.values = slices.Clone(d.values)
		d.values[slot] = v
	}
	return d
}

// TypesWithAttribute returns the labels of the types that have the named attribute, among those that share d's attribute
// table: the queue types for a queue, or the channel types for a channel.
func (d Definition) TypesWithAttribute(name string) []string {
	var types []string
	for _, s := range schemas {
		if _, has := s.slots[strings.ToUpper(name)]; has && s.sharesTable(d.schema) {
			types = append(types, s.label())
		}
	}
	return types
}

func (s *schema) sharesTable(other *schema) bool { return &s.table[0] == &other.table[0] }

func (d Definition) unknownAttribute(name string) error {
	if types := d.TypesWithAttribute(name); types != nil {
		return reason.Errorf(reason.ParameterSyntaxError, "%s is an attribute of %s, not of %s", name, OneOf(types), d.TypeLabel())
	}
	return reason.Errorf(reason.ParameterSyntaxError, "%s has no attribute %s%s", d.TypeLabel(), Quote(name), Hint(name, d.schema.spellings(name)))
}

// Warning is Doors.Warning for a queue manager whose doors have their default channels.
func (d Definition) Warning(name string) string { return Doors{}.Warning(d, name) }

// NoEffectWarning is Doors.NoEffectWarning for a queue manager whose doors have their default channels.
func (d Definition) NoEffectWarning() string { return Doors{}.NoEffectWarning(d) }
