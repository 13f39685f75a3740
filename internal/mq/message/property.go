package message

import (
	"math"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/transport/amqpcodec"
)

// MaxPropertyNameLength is the most bytes that a put may give a property's name.
const MaxPropertyNameLength = 4095

type Property struct {
	Name  string
	Value PropertyValue
}

// Properties returns the application properties in the sender's order. Of those with one name, only the first counts.
func (c Content) Properties() []Property {
	sections, _ := amqpcodec.SplitMessage(c)
	var properties []Property
	seen := map[string]bool{}
	for key, value := range sections.ApplicationProperties.Value().Pairs() {
		if text, ok := key.Text(); ok && !seen[string(text)] {
			name := string(text)
			seen[name] = true
			properties = append(properties, Property{name, propertyValueOf(value)})
		}
	}
	return properties
}

func (c Content) Property(name string) (PropertyValue, bool) {
	sections, _ := amqpcodec.SplitMessage(c)
	value, ok := sections.ApplicationProperties.Lookup(name)
	return propertyValueOf(value), ok
}

func checkProperties(properties []Property) error {
	seen := make(map[string]bool, len(properties))
	for _, property := range properties {
		if err := checkPropertyName(property.Name); err != nil {
			return err
		}
		if seen[property.Name] {
			return reason.Errorf(reason.PropertyNameError, "property %.60q is given twice: keep one", property.Name)
		}
		seen[property.Name] = true
		if property.Value.kind == amqpcodec.KindString && !utf8.ValidString(property.Value.data) {
			return reason.Errorf(reason.PropertyTypeError,
				"property %.60q is not valid UTF-8: convert it, or give it the type bytes", property.Name)
		}
	}
	return nil
}

// checkPropertyName allows more than JMS's identifiers, since AMQP does and names like trace-id are common.
func checkPropertyName(name string) error {
	switch {
	case name == "":
		return reason.Errorf(reason.PropertyNameError, "a property has no name: give it one")
	case len(name) > MaxPropertyNameLength:
		return reason.Errorf(reason.PropertyNameError,
			"the property name %.60q... has %d bytes: use at most %d", name, len(name), MaxPropertyNameLength)
	case !utf8.ValidString(name):
		return reason.Errorf(reason.PropertyNameError, "the property name %.60q is not valid UTF-8: convert it", name)
	case strings.ContainsFunc(name, unicode.IsControl):
		return reason.Errorf(reason.PropertyNameError, "the property name %.60q holds a control character: remove it", name)
	case strings.TrimSpace(name) != name:
		return reason.Errorf(reason.PropertyNameError, "the property name %.60q begins or ends with a space: remove it", name)
	}
	return nil
}

func appendProperties(dst []byte, properties []Property) []byte {
	if len(properties) == 0 {
		return dst
	}
	dst, pairs := amqpcodec.BeginMap(amqpcodec.AppendDescriptor(dst, amqpcodec.DescApplicationProperties))
	for _, property := range properties {
		dst = property.Value.append(amqpcodec.AppendString(dst, property.Name))
	}
	return pairs.End(dst)
}

// PropertyValue is a value of one of AMQP's simple types. The zero value is null, and == compares type and value.
// ParseProperty makes a value of any type.
type PropertyValue struct {
	kind amqpcodec.Kind
	bits uint64 // A boolean, integer, char or timestamp, or a float or double as a float64's bits.
	data string // A string, symbol, bytes, uuid or decimal.
}

func BoolValue(b bool) PropertyValue {
	if b {
		return PropertyValue{kind: amqpcodec.KindBool, bits: 1}
	}
	return PropertyValue{kind: amqpcodec.KindBool}
}

func LongValue(n int64) PropertyValue {
	return PropertyValue{kind: amqpcodec.KindLong, bits: uint64(n)}
}

// floatingValue maps all NaNs to one value, as their text form does.
func floatingValue(kind amqpcodec.Kind, f float64) PropertyValue {
	if math.IsNaN(f) {
		f = math.NaN()
	}
	return PropertyValue{kind: kind, bits: math.Float64bits(f)}
}

func StringValue(s string) PropertyValue { return PropertyValue{kind: amqpcodec.KindString, data: s} }

// propertyValueOf converts an AMQP value, ignoring any descriptor. A list, map or array, which valid content never has
// as a property, becomes null.
func propertyValueOf(value amqpcodec.Value) PropertyValue {
	value = value.Underlying()
	kind := value.Kind()
	if !kind.IsSimple() {
		return PropertyValue{}
	}
	if f, ok := value.Float(); ok {
		return floatingValue(kind, f)
	}
	bits, data := value.Simple()
	return PropertyValue{kind: kind, bits: bits, data: string(data)}
}

func (v PropertyValue) append(dst []byte) []byte {
	if v.kind == amqpcodec.KindFloat {
		v.bits = uint64(math.Float32bits(float32(math.Float64frombits(v.bits))))
	}
	return amqpcodec.AppendSimple(dst, v.kind, v.bits, v.data)
}
