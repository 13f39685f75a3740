package object

import (
	"encoding/json"
	"errors"
	"fmt"
)

const storedVersion = 1

// stored is a definition as the journal holds it:
//
//	{"v":1,"type":"CHANNEL","chltype":"SDR","name":"A.B","attributes":{"BATCHSZ":["10"]}}
//
// It lists only attributes that differ from the built-in defaults, each as MQSC's texts. So the
// tables can grow, and an older Ferry refuses only a definition that uses what it does not know.
type stored struct {
	Version     int                 `json:"v"`
	Type        Type                `json:"type"`
	ChannelKind ChannelKind         `json:"chltype,omitempty"`
	Name        string              `json:"name"`
	Attributes  map[string][]string `json:"attributes,omitempty"`
}

// MarshalJSON gives the stored form, which includes secrets. Users see All and Attribute.Show.
func (d Definition) MarshalJSON() ([]byte, error) {
	if d.schema == nil {
		return []byte("null"), nil
	}
	s := stored{storedVersion, d.schema.typ, d.schema.kind, d.name, make(map[string][]string)}
	for a, v := range d.All() {
		if v != a.Default {
			s.Attributes[a.Keyword] = v.Items()
		}
	}
	return json.Marshal(s)
}

func (d *Definition) UnmarshalJSON(data []byte) error {
	var s *stored
	if err := json.Unmarshal(data, &s); err != nil || s == nil {
		return err
	}
	read, err := s.definition()
	if err != nil {
		return fmt.Errorf("cannot read the definition of %s(%s), which a newer Ferry may have written: %w", s.Type, s.Name, err)
	}
	*d = read
	return nil
}

func (s *stored) definition() (Definition, error) {
	if s.Version != storedVersion {
		return Definition{}, fmt.Errorf("its format is %d, not %d", s.Version, storedVersion)
	}
	schema := findSchema(s.Type, s.ChannelKind)
	if schema == nil {
		return Definition{}, errors.New("its type is unknown")
	}
	d := Definition{schema, s.Name, schema.defaults}
	for keyword, texts := range s.Attributes {
		slot, ok := schema.slots[keyword]
		if !ok {
			return Definition{}, fmt.Errorf("its attribute %s is unknown", Quote(keyword))
		}
		v, err := schema.attributes[slot].parse(texts)
		if err != nil {
			return Definition{}, err
		}
		d = d.with(slot, v)
	}
	return d, nil
}
