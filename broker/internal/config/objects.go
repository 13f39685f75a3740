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

// objectKinds has the kinds of block that define one named object, with its type. That of a queue or a channel is a setting.
var objectKinds = map[string]object.Type{
	"queue": object.QLocal, "channel": object.Channel, "process": object.Process, "namelist": object.Namelist, "listener": object.Listener,
	"service": object.Service, "topic": object.Topic, "subscription": object.Sub, "comminfo": object.CommInfo, "authinfo": object.AuthInfo,
}

// blockKindOf returns the kind of block that defines an object.
func blockKindOf(def object.Definition) string {
	if def.Type() == object.ClientChannel {
		return "channel"
	}
	return string(def.Type().Namespace())
}

// objectBlock is a block of one of the objectKinds. It is resolved in its turn, or earlier if another is like it.
type objectBlock struct {
	syntax *hclsyntax.Block
	state  progress
	// object has the attributes that the block sets, and those that it has from its model.
	object Object

	form    object.Definition // It is zero if the block is to have the type of its model.
	like    string
	likeAt  Place
	sharing sharing
	start   *bool // Nil if the block leaves it out.
	startAt Place
	stopped bool

	depth  int               // The length of its chain of models.
	system object.Definition // The SYSTEM object in that chain, unless it is a default object.
}

// indexObjects lets a block be like one that comes later.
func (r *reader) indexObjects(body *hclsyntax.Body) {
	for _, block := range body.Blocks {
		if _, isObject := objectKinds[block.Type]; isObject && len(block.Labels) == 1 {
			name := blockName(block.Type, block.Labels...)
			r.objectOf[block] = &objectBlock{syntax: block}
			r.objectBlocks[name] = append(r.objectBlocks[name], r.objectOf[block])
		}
	}
}

func (r *reader) readObject(block *hclsyntax.Block) {
	b := r.objectOf[block]
	if !r.resolveObject(b, nil) {
		return
	}
	r.inheritOverTemplate(b)
	o := b.object
	o.Given = slices.Clip(o.Given)
	o.addImplied()
	switch {
	case b.sharing.cluster == "" && b.sharing.needsCluster != (Place{}):
		r.failf(b.sharing.needsCluster, `only a shared definition takes hosts and adopt: add shared = "CLUSTER"`)
	case b.sharing.cluster != "":
		r.addShared(o, b.sharing)
	case block.Type == "channel" && !r.setControl(&o, b):
	case r.check(o.At, o.Definition.Validate()):
		r.file.objects = append(r.file.objects, o)
	}
}

// addImplied sets the attributes for which a block has another default than MQSC.
func (o *Object) addImplied() {
	def := o.Definition
	switch {
	case def.IsTemplate():
	// As a sender channel does, a listener or a service runs unless its block says otherwise.
	case object.Control.Of(def) != "" && !o.gives(object.Control.Keyword()):
		imply(o, object.Control, object.ControlQMgr)
	// A subscription without a destination gets a managed queue.
	case def.Type() == object.Sub && object.Destination.Of(def) == "" && !o.gives(object.DestinationClass.Keyword()):
		imply(o, object.DestinationClass, object.Managed)
	}
}

// setControl reports whether a channel's start and stopped suit it.
func (r *reader) setControl(o *Object, b *objectBlock) bool {
	def := o.Definition
	kind := object.ChannelType.Of(def)
	o.Stopped = b.stopped
	o.Start = kind == object.Sender && !o.Stopped
	switch {
	case b.start == nil:
	case !kind.NeedsStart():
		r.failf(b.startAt, "only a channel of type SDR, SVR or RQSTR takes start; a %s needs no starting, and stopped = true stops it", kind)
		return false
	case *b.start && o.Stopped:
		r.failf(b.startAt, "a channel cannot have both start = true and stopped = true: remove one")
		return false
	default:
		o.Start = *b.start
	}
	o.Start = o.Start && !def.IsTemplate()
	r.warn(o.At, r.doors().NoEffectWarning(def))
	return !o.Stopped || r.check(o.At, r.doors().CheckStop(def))
}

// resolveObject reads a block's settings, and adds those of its model. It reports whether there was no fault.
// chain has the blocks that are like it, and are waiting for it.
func (r *reader) resolveObject(b *objectBlock, chain []*objectBlock) bool {
	if b.state != unresolved {
		return b.state == resolved
	}
	defer func(outer string) { r.block = outer }(r.block)
	r.block, b.state = blockName(b.syntax.Type, b.syntax.Labels...), faulty
	faults, name, own := r.faultCount, b.syntax.Labels[0], b.settings()
	attributes := r.takeSettings(b.syntax.Body, own)
	b.object.At = placeOf(b.syntax.LabelRanges[0])
	if r.faultCount > faults {
		return false
	}
	var model *objectBlock
	switch untyped := b.form.Type() == ""; {
	case b.like != "":
		if model = r.findModel(b, append(chain, b)); model == nil {
			return false
		}
		from := model.object.Definition
		if untyped {
			b.form = formOf(from)
		} else if b.form.TypeLabel() != from.TypeLabel() {
			r.failf(b.likeAt, "like needs a %s, and %s is a %s: name another, or leave out type", b.form.TypeLabel(), b.like, from.TypeLabel())
			return false
		}
	case untyped && b.syntax.Type == "channel":
		r.failf(b.object.At, `a channel needs a type: add type = "SDR", "RCVR", "CLUSSDR" or "CLUSRCVR"`)
		return false
	case untyped:
		b.form = object.New(objectKinds[b.syntax.Type], "")
	}
	b.object.Definition = b.form.Renamed(name)
	if r.setAttributes(&b.object, attributes, own) && model != nil {
		r.inherit(b, model)
	}
	if r.faultCount == faults {
		b.state = resolved
	}
	return b.state == resolved
}

// formOf returns the built-in defaults for the type of def.
func formOf(def object.Definition) object.Definition {
	if kind := object.ChannelType.Of(def); kind != "" {
		return object.NewChannel(kind, "")
	}
	return object.New(def.Type(), "")
}

// settings returns the block's settings that are not attributes.
func (b *objectBlock) settings() map[string]setter {
	own := map[string]setter{"like": func(v value) (err error) {
		b.like, err = v.text()
		b.likeAt = v.at
		return err
	}}
	switch b.syntax.Type {
	case "topic":
		b.sharing.addTo(own)
	case "queue":
		b.sharing.addTo(own)
		own["type"] = func(v value) error {
			word, err := v.word("local", "remote", "alias", "model")
			if err == nil {
				b.form = object.New(queueTypes[word], "")
			}
			return err
		}
	case "channel":
		own["type"], own["chltype"] = b.setChannelType, b.setChannelType
		own["start"] = func(v value) error {
			b.start, b.startAt = new(bool), v.at
			return store(b.start, value.boolean)(v)
		}
		own["stopped"] = store(&b.stopped, value.boolean)
	}
	return own
}

func (b *objectBlock) setChannelType(v value) error {
	text, err := v.text()
	if err != nil {
		return err
	}
	kind, err := object.ParseChannelKind(text)
	if err == nil {
		b.form = object.NewChannel(kind, "")
	}
	return err
}

// doors relies on the file's settings being read before its blocks.
func (r *reader) doors() object.Doors {
	return object.Doors{HTTP: r.file.Policy.HTTPChannel, AMQP: r.file.Policy.AMQPChannel}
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
		v.written = v.write()
		r.withhold(v)
		o.keepSecret(row.Keyword, v.written)
	}
	for name, text := range v.variables {
		if !row.Secret && v.has(text) {
			r.file.Public[name] = text
		}
	}
	if row.Keyword == object.ConnName.Keyword() && v.result.Type() != verbatimType {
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
