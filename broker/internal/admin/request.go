package admin

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"github.com/ferrymq/ferry/internal/mq/mqsc"
)

// Request is a command that is given as separate parts, and not as MQSC text. It decodes from the body of IBM's runCommandJSON.
type Request struct {
	Verb       string     `json:"command"`
	Type       string     `json:"qualifier"`
	Name       string     `json:"name"` // It is case-sensitive.
	Parameters Attributes `json:"parameters"`
	Show       []string   `json:"responseParameters"` // Only DISPLAY reads it.
}

// Attributes are values as a user gave them, by MQSC keyword or readable name in any letter case.
type Attributes map[string]Texts

// Texts is one value, or the items of a list. Numbers are in decimal, and booleans true or false.
type Texts []string

// UnmarshalJSON takes a string, a number or a boolean, or an array of those.
func (t *Texts) UnmarshalJSON(data []byte) error {
	items := []json.RawMessage{data}
	if bytes.HasPrefix(data, []byte("[")) {
		items = nil
		if err := json.Unmarshal(data, &items); err != nil {
			return err
		}
	}
	*t = make(Texts, len(items))
	for i, item := range items {
		switch item[0] {
		case '"':
			if err := json.Unmarshal(item, &(*t)[i]); err != nil {
				return err
			}
		case '{', '[', 'n':
			return errors.New("an attribute's value is a string, a number, a boolean or a list of those, and not null")
		default:
			(*t)[i] = string(item)
		}
	}
	return nil
}

// names returns the keys sorted, so that the same mistakes always give the same error.
func (a Attributes) names() []string { return slices.Sorted(maps.Keys(a)) }

func (r Request) command() (mqsc.Command, error) {
	var params []mqsc.Param
	for _, name := range r.Parameters.names() {
		params = append(params, mqsc.Param{Keyword: name, Values: append([]string{}, r.Parameters[name]...)})
	}
	return mqsc.NewCommand(r.Verb, r.Type, r.Name, params, r.Show...)
}
