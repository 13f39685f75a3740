package config

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/cluster"
	"github.com/ferrymq/ferry/broker/internal/cluster/shared"
	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// definitions is an object.Catalog, by Key.
type definitions map[string]object.Definition

func definitionsOf(defs []object.Definition) definitions {
	set := make(definitions, len(defs))
	for _, def := range defs {
		set[Key(def)] = def
	}
	return set
}

func (set definitions) Definition(ns object.Namespace, name string) (object.Definition, bool) {
	def, found := set[string(ns)+"/"+name]
	return def, found
}

// objectDumper writes the blocks of a dump that define objects.
type objectDumper struct {
	*dumper
	present, initial definitions // What the queue manager has, and what a new one has.
	inFile           map[string]Object
	started, stopped map[string]bool
	receivers        map[string]bool // The keys of the channels that cluster blocks have defined.
}

func (d *dumper) newObjectDumper() *objectDumper {
	o := &objectDumper{
		dumper: d, present: definitionsOf(d.state.Definitions), initial: definitionsOf(append(object.SystemObjects(), object.NewQMgr(d.state.QMgr))),
		inFile: make(map[string]Object), started: make(map[string]bool), stopped: make(map[string]bool), receivers: make(map[string]bool),
	}
	for _, given := range d.file.Objects(d.state.QMgr) {
		o.inFile[Key(given.Definition)] = given
	}
	for _, name := range d.state.Started {
		o.started[name] = true
	}
	for _, name := range d.state.Stopped {
		o.stopped[name] = true
	}
	return o
}

// commands returns the MQSC for what no block can say.
func (d *objectDumper) commands() (commands []string) {
	for _, def := range systemObjects() {
		if _, exists := d.present[Key(def)]; !exists && d.state.Doors.CheckDelete(def) == nil {
			commands = append(commands, mqsc.DeleteCommand(def))
		}
	}
	for _, suspension := range d.state.Suspensions {
		commands = append(commands, suspension.Command())
	}
	return commands
}

func (d *objectDumper) writeAll() {
	clusters := d.writeClusters()
	var implied []string
	if qmgr, _ := d.present.Definition(object.QMgrs, d.state.QMgr); slices.Contains(clusters, object.Repos.Of(qmgr)) {
		implied = []string{object.Repos.Keyword()} // The role says it.
	}
	place := func(def object.Definition) int { return slices.Index(object.Namespaces(), def.Type().Namespace()) }
	for _, def := range slices.SortedFunc(slices.Values(d.state.Definitions), func(a, b object.Definition) int {
		return cmp.Or(cmp.Compare(place(a), place(b)), cmp.Compare(a.Name(), b.Name()))
	}) {
		_, hasBlock := d.inFile[Key(def)]
		switch unchanged := def.Equal(d.initial[Key(def)]) && (def.Type() != object.Channel || !d.stopped[def.Name()]); {
		case def.Type() == object.QMgr:
			if keywords := d.keywordsFor(def, implied...); keywords != nil {
				d.writeBlock("queue_manager", nil, func() { d.writeAttributes(def, keywords) })
			}
		case d.receivers[Key(def)], unchanged && !hasBlock:
		default:
			d.writeObject(def)
		}
	}
	for _, block := range d.state.Shared {
		d.writeShared(block)
	}
}

// writeClusters writes a cluster block where the file has one, or where only that can say which applications are balanced.
// It returns the names of those clusters.
func (d *objectDumper) writeClusters() (names []string) {
	blocks := slices.DeleteFunc(slices.Clone(d.file.written), func(b *writtenBlock) bool { return b.kind != "cluster" })
	for _, balanced := range d.state.Balanced {
		if !slices.ContainsFunc(blocks, func(b *writtenBlock) bool { return b.labels[0] == balanced.Cluster }) {
			blocks = append(blocks, &writtenBlock{kind: "cluster", labels: []string{balanced.Cluster}})
		}
	}
	qmgr, _ := d.present.Definition(object.QMgrs, d.state.QMgr)
	for _, block := range blocks {
		name := block.labels[0]
		receiver, isMember := d.receiverFor(name)
		if !isMember {
			continue
		}
		names, d.receivers[Key(receiver)] = append(names, name), true
		d.writeBlock(block.kind, block.labels, func() {
			if object.Repos.Of(qmgr) == name {
				d.set("role", `"full"`)
			}
			d.dumper.writeAll(block.settings, []string{"role", "channel", "balance", "stopped"})
			if receiver.Name() != cluster.DefaultReceiverName(name, d.state.QMgr) {
				d.set("channel", quote(receiver.Name()))
			}
			for _, balanced := range d.state.Balanced {
				if balanced.Cluster == name {
					d.set("balance", quoteList(balanced.Patterns))
				}
			}
			d.writeControl(receiver)
			d.writeAttributes(receiver, d.keywordsFor(receiver, object.Cluster.Keyword()))
		})
	}
	return names
}

// receiverFor returns the receiver that the file's block for the cluster has defined or, if that is gone, another.
func (d *objectDumper) receiverFor(name string) (object.Definition, bool) {
	joins := func(def object.Definition) bool {
		return object.ChannelType.Of(def) == object.ClusterReceiver && object.Cluster.Of(def) == name && !def.IsTemplate()
	}
	for _, c := range d.file.Clusters {
		if def := d.present[Key(c.receiverOn(d.state.QMgr).Definition)]; c.Name == name && joins(def) {
			return def, true
		}
	}
	if i := slices.IndexFunc(d.state.Definitions, joins); i >= 0 {
		return d.state.Definitions[i], true
	}
	return object.Definition{}, false
}

func (d *objectDumper) writeObject(def object.Definition) {
	d.writeBlock(blockKindOf(def), []string{def.Name()}, func() {
		if def.Type() == object.QLocal && object.DefType.Of(def) != object.Predefined {
			d.writeLine("# This queue was made from a model. Where it does not exist, it becomes DEFTYPE(PREDEFINED).")
		}
		d.writeType(def)
		d.writeControl(def)
		d.writeAttributes(def, d.keywordsFor(def))
	})
}

func (d *objectDumper) writeType(def object.Definition) {
	if kind := object.ChannelType.Of(def); kind != "" {
		d.set("type", quote(string(kind)))
	}
	for word, t := range queueTypes {
		if t == def.Type() && t != object.QLocal {
			d.set("type", quote(word))
		}
	}
}

func (d *objectDumper) writeControl(def object.Definition) {
	switch kind, started := object.ChannelType.Of(def), d.started[def.Name()]; {
	case def.Type() != object.Channel:
	case d.stopped[def.Name()]:
		d.set("stopped", "true")
	case def.IsTemplate():
	case kind == object.Sender && !started:
		d.set("start", "false")
	case kind != object.Sender && started:
		d.set("start", "true")
	}
}

// keywordsFor lists the attributes that a block for def has to give: those that it would not otherwise have, on this queue
// manager or on a new one, and those that the file gives, since to leave one out would reset it.
func (d *objectDumper) keywordsFor(def object.Definition, leftOut ...string) (keywords []string) {
	inherited, initial := def.FromTemplate(d.present), def.FromTemplate(d.initial)
	if system := d.initial[Key(def)]; system.TypeLabel() == def.TypeLabel() {
		inherited, initial = system, system
	}
	implied := Object{Definition: def}
	implied.addImplied()
	for row, v := range def.All() {
		_, a, _ := inherited.Lookup(row.Keyword)
		_, b, _ := initial.Lookup(row.Keyword)
		_, ifLeftOut, _ := implied.Definition.Lookup(row.Keyword)
		isTopicString := row.Keyword == object.TopicString.Keyword() && v.String() != "" // A block is checked by itself, and needs it.
		needed := v != a || v != b || v != ifLeftOut || isTopicString || d.inFile[Key(def)].gives(row.Keyword)
		if needed && !row.ReadOnly && !slices.Contains(leftOut, row.Keyword) {
			keywords = append(keywords, row.Keyword)
		}
	}
	return keywords
}

func (d *objectDumper) writeAttributes(def object.Definition, keywords []string) {
	given := d.inFile[Key(def)]
	for _, keyword := range keywords {
		row, v, _ := def.Lookup(keyword)
		_, inFile, _ := given.Definition.Lookup(keyword)
		switch secret := given.secrets[keyword]; {
		case def.WhyRefused(row, v) != "":
			d.writeLine("# " + row.Format(v) + " has no effect and is refused, so it is left out.")
		case !row.Secret || v.String() == "":
			d.set(row.Name, attributeLiteral(row, v))
		case secret != nil && inFile == v:
			d.write(secret)
		default:
			d.writeStandIns(row.Name, v.Items(), false)
		}
	}
}

func (d *objectDumper) writeShared(block shared.Block) {
	edit := block.Edit
	def, err := shared.Content{Type: edit.Type, Attributes: edit.Attributes}.Instance(block.Cluster, edit.Name)
	if err != nil {
		d.writeLine("\n# The shared definition " + object.Quote(edit.Name) + " is left out: " + strings.Join(strings.Fields(mqsc.Failure(err).Cause), " "))
		return
	}
	d.writeBlock(blockKindOf(def), []string{edit.Name}, func() {
		d.writeType(def)
		d.set("shared", quote(block.Cluster))
		if len(edit.Hosts) > 0 {
			d.set("hosts", quoteList(edit.Hosts))
		}
		if edit.Adopt {
			d.set("adopt", "true")
		}
		for row, v := range def.All() {
			if _, given := edit.Attributes[row.Keyword]; given {
				d.set(row.Name, attributeLiteral(row, v))
			}
		}
	})
}
