package msgfile

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/ferrymq/ferry/internal/mq/message"
)

// marshal is json.Marshal, but leaves <, > and & readable.
func marshal(value any) ([]byte, error) {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSuffix(encoded.Bytes(), []byte("\n")), err
}

// isPlain reports whether a string is ASCII that JSON writes without an escape. Most are, and need no encoder or decoder.
func isPlain[T ~string | ~[]byte](s T) bool {
	for i := range len(s) {
		if b := s[i]; b < ' ' || b > '~' || b == '"' || b == '\\' {
			return false
		}
	}
	return true
}

func marshalString(s string) ([]byte, error) {
	if isPlain(s) {
		return append(append(append(make([]byte, 0, len(s)+len(`""`)), '"'), s...), '"'), nil
	}
	return marshal(s)
}

// unmarshalString is given one valid JSON value.
func unmarshalString(data []byte, into *string) error {
	if data[0] == '"' && isPlain(data[1:len(data)-1]) {
		*into = string(data[1 : len(data)-1])
		return nil
	}
	return json.Unmarshal(data, into)
}

// text is a string that need not be UTF-8, since AMQP clients send some fields as bytes. JSON would replace those bytes, so such
// a string is written as an object.
type text string

type textBytes struct {
	Base64 []byte `json:"base64"`
}

func (t text) MarshalJSON() ([]byte, error) {
	if utf8.ValidString(string(t)) {
		return marshalString(string(t))
	}
	return marshal(textBytes{[]byte(t)})
}

func (t *text) UnmarshalJSON(data []byte) error {
	if unmarshalString(data, (*string)(t)) == nil {
		return nil
	}
	var other textBytes
	if json.Unmarshal(data, &other) != nil || other.Base64 == nil {
		return fmt.Errorf(`%.60s must be a string, or like {"base64": "/w=="}`, data)
	}
	*t = text(other.Base64)
	return nil
}

// moment is a time to the millisecond. One that RFC 3339 cannot write is a number of milliseconds since 1970.
type moment time.Time

func (m moment) IsZero() bool { return time.Time(m).IsZero() }

func (m moment) MarshalJSON() ([]byte, error) {
	t := time.Time(m).UTC()
	if t.Year() < 1 || t.Year() > 9999 {
		return strconv.AppendInt(nil, t.UnixMilli(), 10), nil
	}
	return t.MarshalJSON()
}

func (m *moment) UnmarshalJSON(data []byte) error {
	var t time.Time
	err := t.UnmarshalJSON(data)
	milliseconds := t.UnixMilli()
	if err != nil {
		if milliseconds, err = strconv.ParseInt(string(data), 10, 64); err != nil {
			return fmt.Errorf(`%.60s must be a time such as "2026-01-02T15:04:05Z"`, data)
		}
	}
	*m = moment(time.UnixMilli(milliseconds))
	return nil
}

type id message.ID

func (i id) MarshalText() ([]byte, error) { return []byte(message.ID(i).String()), nil }

func (i *id) UnmarshalText(data []byte) error {
	parsed, err := message.ParseID(string(data))
	*i = id(parsed)
	return err
}

// property is a property's value. A string stands for itself.
type property typedValue

type typedValue struct {
	Type  string `json:"type"`
	Value string `json:"value"`
}

func (p property) MarshalJSON() ([]byte, error) {
	if p.Type == "string" {
		return marshalString(p.Value)
	}
	return marshal(typedValue(p))
}

func (p *property) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		p.Type = "string"
		return unmarshalString(data, &p.Value)
	}
	if json.Unmarshal(data, (*typedValue)(p)) != nil || p.Type == "" {
		return fmt.Errorf(`the property value %.60s must be a string, or like {"type": "long", "value": "7"}`, data)
	}
	return nil
}
