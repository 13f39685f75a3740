package client

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
)

// Properties are a message's named values.
type Properties map[string]Property

// Property is a typed value, held as text so that no digit is lost.
//
// In JSON a plain string, boolean or null stands for itself, a whole number for a long, and another number for a double. Any
// type can be written as {"type": "short", "value": "7"}.
type Property struct {
	// Type is string, boolean, byte, short, int, long, float, double, bytes or null, or the name of another of
	// AMQP's simple types.
	Type string
	// Value is hexadecimal for bytes.
	Value string
}

// String makes a property of type string.
func String(value string) Property { return Property{"string", value} }

// Bool makes a property of type boolean.
func Bool(value bool) Property { return Property{"boolean", strconv.FormatBool(value)} }

// Long makes a property of type long.
func Long(value int64) Property { return Property{"long", strconv.FormatInt(value, 10)} }

// Double makes a property of type double.
func Double(value float64) Property {
	return Property{"double", strconv.FormatFloat(value, 'g', -1, 64)}
}

// MarshalJSON uses the plain form where every JSON reader keeps both type and value.
func (p Property) MarshalJSON() ([]byte, error) {
	const exactInFloat = 1 << 53
	switch p.Type {
	case "string":
		return json.Marshal(p.Value)
	case "boolean":
		if value, err := strconv.ParseBool(p.Value); err == nil {
			return json.Marshal(value)
		}
	case "long":
		if value, err := strconv.ParseInt(p.Value, 10, 64); err == nil && -exactInFloat < value && value < exactInFloat {
			return json.Marshal(value)
		}
	}
	return json.Marshal(map[string]string{"type": p.Type, "value": p.Value})
}

// UnmarshalJSON implements [json.Unmarshaler].
func (p *Property) UnmarshalJSON(data []byte) error {
	if plain, ok := plainProperty(data); ok {
		*p = plain
		return nil
	}
	var fields map[string]json.RawMessage
	if json.Unmarshal(data, &fields) == nil && len(fields) == 2 {
		typeName, _ := plainProperty(fields["type"])
		if value, ok := plainProperty(fields["value"]); ok && typeName.Type == "string" {
			*p = Property{typeName.Value, value.Value}
			return nil
		}
	}
	return fmt.Errorf(`the property value %.60s must be a string, a number, a boolean, or like {"type": "short", "value": 7}`, data)
}

// plainProperty reads valid JSON, unless it is an object or an array.
func plainProperty(data []byte) (Property, bool) {
	switch text := string(data); {
	case text == "" || text[0] == '{' || text[0] == '[':
		return Property{}, false
	case text[0] == '"':
		err := json.Unmarshal(data, &text)
		return String(text), err == nil
	case text == "null":
		return Property{Type: "null"}, true
	case text == "true" || text == "false":
		return Property{"boolean", text}, true
	case strings.ContainsAny(text, ".eE"):
		return Property{"double", text}, true
	default:
		return Property{"long", text}, true
	}
}
