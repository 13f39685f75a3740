package config

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/ferrymq/ferry/internal/mq/object"
)

var queueTypes = map[string]object.Type{"local": object.QLocal, "remote": object.QRemote, "alias": object.QAlias, "model": object.QModel}

func (r *reader) readQMgr(block *hclsyntax.Block) {
	o := &r.file.qmgr
	o.At = placeOf(block.TypeRange)
	if r.setAttributes(o, r.takeSettings(block.Body, nil), nil) {
		r.check(o.At, o.Definition.Conflict())
	}
}

func (r *reader) readQueue(block *hclsyntax.Block) {
	kind := "local"
	var s sharing
	own := s.addTo(map[string]setter{"type": func(v value) (err error) {
		kind, err = v.word("local", "remote", "alias", "model")
		return err
	}})
	rest := r.takeSettings(block.Body, own)
	if queueType, known := queueTypes[kind]; known {
		r.addSharable(Object{Definition: object.New(queueType, block.Labels[0]), At: placeOf(block.LabelRanges[0])}, s, rest, own)
	}
}

func (r *reader) readChannel(block *hclsyntax.Block) {
	var kind object.ChannelKind
	var startAt Place
	start, faults := true, r.faultCount
	setKind := func(v value) error {
		text, err := v.text()
		if err == nil {
			kind, err = object.ParseChannelKind(text)
		}
		return err
	}
	own := map[string]setter{"type": setKind, "chltype": setKind, "start": func(v value) (err error) {
		startAt = v.at
		start, err = v.boolean()
		return err
	}}
	rest := r.takeSettings(block.Body, own)
	at := placeOf(block.LabelRanges[0])
	switch {
	case r.faultCount > faults:
	case kind == "":
		r.failf(at, `a channel needs a type: add type = "SDR", "RCVR", "CLUSSDR" or "CLUSRCVR"`)
	case kind != object.Sender && startAt != Place{}:
		r.failf(startAt, "only a channel of type SDR takes start; a %s needs no starting", kind)
	default:
		def := object.NewChannel(kind, block.Labels[0])
		r.warn(at, r.doors().NoEffectWarning(def))
		r.addObject(Object{Definition: def, Start: start && kind == object.Sender && !def.IsTemplate(), At: at}, rest, own)
	}
}

// doors relies on the file's settings being read before its blocks.
func (r *reader) doors() object.Doors {
	return object.Doors{HTTP: r.file.Policy.HTTPChannel, AMQP: r.file.Policy.AMQPChannel}
}

// objectReader returns the reader for a kind of block whose settings are all attributes.
func objectReader(t object.Type) func(*reader, *hclsyntax.Block) {
	return func(r *reader, block *hclsyntax.Block) {
		o := Object{Definition: object.New(t, block.Labels[0]), At: placeOf(block.LabelRanges[0])}
		if !r.setAttributes(&o, r.takeSettings(block.Body, nil), nil) {
			return
		}
		// As a sender channel does, a listener or a service runs unless its block says otherwise.
		if def := o.Definition; object.Control.Of(def) != "" && !o.gives(object.Control.Keyword()) && !def.IsTemplate() {
			imply(&o, object.Control, object.ControlQMgr)
		}
		// A subscription without a destination gets a managed queue.
		if def := o.Definition; t == object.Sub && object.Destination.Of(def) == "" && !o.gives(object.DestinationClass.Keyword()) && !def.IsTemplate() {
			imply(&o, object.DestinationClass, object.Managed)
		}
		r.addObject(o, nil, nil)
	}
}

func (r *reader) addObject(o Object, attributes []*hclsyntax.Attribute, own map[string]setter) {
	if r.setAttributes(&o, attributes, own) && r.check(o.At, o.Definition.Validate()) {
		r.file.objects = append(r.file.objects, o)
	}
}

// setAttributes reports whether all the attributes were valid. own has the block's other settings, for hints.
func (r *reader) setAttributes(o *Object, attributes []*hclsyntax.Attribute, own map[string]setter) bool {
	faults := r.faultCount
	for _, attribute := range attributes {
		name, at := attribute.Name, placeOf(attribute.NameRange)
		row, _, known := o.Definition.Lookup(name)
		switch {
		case !known:
			r.failUnknown(at, o.Definition, name, own)
		case o.gives(row.Keyword):
			r.failf(at, "%s is %s, which this block sets already", name, row.Keyword)
		default:
			r.setAttribute(o, row, attribute)
		}
	}
	return r.faultCount == faults
}

func (r *reader) setAttribute(o *Object, row *object.Attribute, attribute *hclsyntax.Attribute) {
	v, given := r.evaluate(attribute)
	if !given {
		return
	}
	if row.Secret {
		r.withhold(v)
	}
	for name, text := range v.variables {
		if !row.Secret && text != "" && slices.ContainsFunc(v.texts, func(shown string) bool { return strings.Contains(shown, text) }) {
			r.file.Public[name] = text
		}
	}
	if row.Keyword == object.ConnName.Keyword() {
		v.texts = connName(v.texts)
	}
	def, err := o.Definition.Set(v.name, v.texts...)
	if r.check(v.at, err) {
		o.Definition, o.Given = def, append(o.Given, row.Keyword)
		r.warn(v.at, r.doors().Warning(def, v.name))
	}
}

// connName lets a CONNAME be written as the file's other addresses are: HOST:PORT, or a list of those.
func connName(texts []string) []string {
	entries := strings.Split(strings.Join(texts, ","), ",")
	for i, entry := range entries {
		entries[i] = object.FormatConnName(strings.TrimSpace(entry))
	}
	return []string{strings.Join(entries, ",")}
}

// failUnknown reports an unknown attribute, with the types that have it or with a similar name.
func (r *reader) failUnknown(at Place, def object.Definition, name string, own map[string]setter) {
	if owners := def.TypesWithAttribute(name); owners != nil {
		r.failf(at, "%s is an attribute of %s, not of %s: remove it, or change the type", name, object.OneOf(owners), def.TypeLabel())
		return
	}
	valid := slices.Sorted(maps.Keys(own))
	for row := range def.All() {
		if !row.ReadOnly {
			valid = append(valid, row.Name)
		}
	}
	r.failf(at, "%s has no attribute %s%s", def.TypeLabel(), object.Quote(name), object.Hint(name, valid))
}
