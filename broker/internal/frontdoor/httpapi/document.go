package httpapi

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/admin"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// document is the body of a PUT of a definition. It is either what a GET returns, or just the attributes.
type document struct {
	attributes admin.Attributes // Those that are null have nil Texts.
	// fields has the top level of what a GET returns. It is nil if the body has just the attributes.
	fields map[string]json.RawMessage
	// Name is that of the object which was read. Type and Hosts are blank if the body does not give them.
	Name  string   `json:"name"`
	Type  string   `json:"type"`
	Hosts []string `json:"hosts"`
}

// readDocument takes the type of what a GET returns. No attribute is called name, attributes or hosts, so those tell the forms apart.
func readDocument(x *web.Exchange, resource reflect.Type) (doc document, err error) {
	body, err := x.AdminBody()
	if err != nil {
		return doc, err
	}
	var fields map[string]json.RawMessage
	if err := web.DecodeJSON(body, &fields); err != nil {
		return doc, err
	}
	if fields["name"] != nil || fields["attributes"] != nil || fields["hosts"] != nil {
		if err := doc.readFields(fields, resource); err != nil {
			return doc, err
		}
		if body = fields["attributes"]; body == nil {
			body = []byte("{}")
		}
	}
	var given map[string]*admin.Texts
	if err := web.DecodeJSON(body, &given); err != nil {
		return doc, err
	}
	doc.attributes = admin.Attributes{}
	for name, texts := range given {
		if doc.attributes[name] = nil; texts != nil {
			doc.attributes[name] = *texts
		}
	}
	return doc, nil
}

func (doc *document) readFields(fields map[string]json.RawMessage, resource reflect.Type) error {
	if err := checkFieldNames(fields, resource, "; beside name, hosts or attributes, an attribute goes inside attributes"); err != nil {
		return err
	}
	doc.fields = fields
	// These have just been decoded, so they can be encoded.
	body, _ := json.Marshal(map[string]json.RawMessage{"name": fields["name"], "type": fields["type"], "hosts": fields["hosts"]})
	return web.DecodeJSON(body, doc)
}

// checkFieldNames refuses a field that the resource's JSON does not have in exactly that spelling.
func checkFieldNames(fields map[string]json.RawMessage, resource reflect.Type, advice string) error {
	var known []string
	for f := range resource.Fields() {
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		known = append(known, name)
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if !slices.Contains(known, name) {
			return web.BadRequest("the body has the unknown field %s%s%s", object.Quote(name), web.Hint(name, known), advice)
		}
	}
	return nil
}

// flag reports whether a field of the top level is true.
func (doc document) flag(field string) bool { return string(doc.fields[field]) == "true" }

// text returns a field of the top level, or "" if that is not a text.
func (doc document) text(field string) (text string) {
	_ = json.Unmarshal(doc.fields[field], &text)
	return text
}

// takeType removes the type from the attributes, and returns it from wherever the body gives it.
func (doc document) takeType() (string, error) {
	word := strings.Join(doc.attributes["type"], ",")
	delete(doc.attributes, "type")
	switch {
	case word == "":
		return doc.Type, nil
	case doc.Type != "" && !strings.EqualFold(word, doc.Type):
		return "", web.BadRequest("the body has the type %s, and %s in its attributes: make them the same", object.Quote(doc.Type), object.Quote(word))
	}
	return word, nil
}

// renamingWarning says that a name in the body renames nothing, if the body has changed an object of another name.
func (doc document) renamingWarning(name string, changed bool) []string {
	if !changed || doc.Name == "" || doc.Name == name {
		return nil
	}
	return []string{"the body has the name " + object.Quote(doc.Name) + ", and has been applied to " + object.Quote(name) + ": the path names the object, and nothing is renamed"}
}
