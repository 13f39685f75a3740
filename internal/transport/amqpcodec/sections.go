package amqpcodec

import "iter"

// Section is the encoding of one section of a message, descriptor included. It is nil if the message has none.
type Section []byte

// Value returns what the section holds: null if it is absent.
func (s Section) Value() Value {
	_, value := s.described().Descriptor()
	return value
}

func (s Section) described() Value {
	if len(s) == 0 {
		return Value{}
	}
	v, _, _ := Read(s)
	return v
}

// Lookup finds a key in annotations, application properties or a footer.
func (s Section) Lookup(key string) (Value, bool) { return s.Value().Lookup(key) }

type Body struct {
	// Type is DescData, DescSequence or DescValue. It is zero if there is no body, which the specification does not
	// allow but clients send.
	Type  Descriptor
	Count int
	Raw   []byte
}

// Values walks what the sections hold.
func (b Body) Values() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		for rest := b.Raw; len(rest) > 0; {
			section, after, err := Read(rest)
			if _, value := section.Descriptor(); err != nil || !yield(value) {
				return
			}
			rest = after
		}
	}
}

// Sections is a message split into its sections. They are views that follow one another with no gap.
type Sections struct {
	Header                Section
	DeliveryAnnotations   Section
	MessageAnnotations    Section
	Properties            Section
	ApplicationProperties Section
	Body                  Body
	Footer                Section
}

// HopLen is the length of the header and delivery annotations, which apply to one hop only. The other sections are
// forwarded.
func (s *Sections) HopLen() int { return len(s.Header) + len(s.DeliveryAnnotations) }

// ParseMessage splits a message from outside, and checks the order of its sections and everything in them.
func ParseMessage(message []byte) (Sections, error) { return split(message, true) }

// SplitMessage splits a message that was checked before. It checks only the order of the sections.
func SplitMessage(message []byte) (Sections, error) { return split(message, false) }

func split(message []byte, validate bool) (s Sections, err error) {
	var previous Descriptor
	for start := 0; start < len(message); {
		section, rest, err := Read(message[start:])
		if err != nil {
			return Sections{}, err
		}
		d, value := section.Descriptor()
		if d < DescHeader || d > DescFooter {
			return Sections{}, malformed("expected a message section, not %s", section.typeName())
		}
		if !mayFollow(d, previous) {
			return Sections{}, malformed("the section %s may not follow %s", d, previous)
		}
		end := len(message) - len(rest)
		raw := message[start:end:end]
		if validate {
			if err := validateSection(d, section, value); err != nil {
				return Sections{}, err
			}
		}
		switch d {
		case DescHeader:
			s.Header = raw
		case DescDeliveryAnnotations:
			s.DeliveryAnnotations = raw
		case DescMessageAnnotations:
			s.MessageAnnotations = raw
		case DescProperties:
			s.Properties = raw
		case DescApplicationProperties:
			s.ApplicationProperties = raw
		case DescFooter:
			s.Footer = raw
		default:
			s.Body = Body{d, s.Body.Count + 1, message[start-len(s.Body.Raw) : end : end]}
		}
		previous, start = d, end
	}
	return s, nil
}

// mayFollow relies on the sections' descriptors being numbered in their order.
func mayFollow(d, previous Descriptor) bool {
	if previous == DescData || previous == DescSequence {
		return d == previous || d == DescFooter
	}
	return d > previous
}

func validateSection(d Descriptor, section, value Value) error {
	if err := section.Validate(); err != nil {
		return err
	}
	switch d {
	case DescHeader:
		var header Header
		return header.decode(section)
	case DescProperties:
		var properties Properties
		return properties.decode(section)
	case DescData:
		return expectKind(d, value, KindBinary)
	case DescSequence:
		return expectKind(d, value, KindList)
	case DescValue:
		return nil
	}
	// The remaining sections are maps. The keys of annotations are not checked, because clients use strings and longs
	// as well as symbols.
	if value.IsNull() {
		return nil
	}
	if err := expectKind(d, value, KindMap); err != nil || d != DescApplicationProperties {
		return err
	}
	return validateApplicationProperties(value)
}

func expectKind(d Descriptor, value Value, kind Kind) error {
	if value.Kind() != kind {
		return malformed("the section %s must hold a %s, not %s", d, kind, value.typeName())
	}
	return nil
}

func validateApplicationProperties(properties Value) error {
	for key, value := range properties.Pairs() {
		if key.Kind() != KindString {
			return malformed("an application property's name must be a string, not %s", key.typeName())
		}
		if kind := value.Underlying().Kind(); !kind.IsSimple() {
			return malformed("the application property %.60q is of type %s: put lists, maps and arrays in the body",
				string(key.payload()), kind)
		}
	}
	return nil
}
