package config

import (
	"slices"
	"strings"
	"sync"

	"github.com/ferrymq/ferry/internal/mq/object"
)

var systemObjects = sync.OnceValue(object.SystemObjects)

// systemObject returns the SYSTEM object of that name, as a new queue manager has it, if a block of that kind could define it.
func systemObject(kind, name string) (object.Definition, bool) {
	i := slices.IndexFunc(systemObjects(), func(def object.Definition) bool { return def.Name() == name && blockKindOf(def) == kind })
	if i < 0 {
		return object.Definition{}, false
	}
	return systemObjects()[i], true
}

// findModel returns the block that b is like, or one that stands for a SYSTEM object. It returns nil after a fault.
// chain has the blocks that are waiting for the model, b last.
//
// The model never comes from the queue manager, so that the file alone decides what it defines: on a new node, on a standby,
// and in ferry validate.
func (r *reader) findModel(b *objectBlock, chain []*objectBlock) *objectBlock {
	name, kind, at := b.like, b.syntax.Type, b.likeAt
	candidates := r.objectBlocks[blockName(kind, name)]
	if system, found := systemObject(kind, name); found && candidates == nil {
		r.warnOfScriptedModel(b)
		return &objectBlock{object: Object{Definition: system}}
	}
	if !r.check(at, r.spend(itemSize*len(candidates))) {
		return nil
	}
	for _, candidate := range candidates {
		if first := slices.Index(chain, candidate); first >= 0 {
			var names []string
			for _, waiting := range chain[first:] {
				names = append(names, waiting.syntax.Labels[0])
			}
			r.failf(at, "the %s %s is like itself: %s is like %[2]s; remove one like", kind, name, strings.Join(names, " is like "))
			return nil
		}
		if len(chain) > maxChain || r.resolveObject(candidate, chain) && candidate.depth == maxChain {
			r.failf(at, "this block is in a chain of more than %d that are like each other: shorten it", maxChain)
			return nil
		}
		if candidate.state != resolved {
			return nil
		}
	}
	// A client channel usually has the name of a server channel, and a shared definition may have that of a local one.
	candidates = prefer(candidates, func(c *objectBlock) bool {
		return (c.object.Definition.Type() == object.ClientChannel) == (b.form.Type() == object.ClientChannel)
	})
	candidates = prefer(candidates, func(c *objectBlock) bool { return c.sharing.cluster == b.sharing.cluster })
	switch len(candidates) {
	case 0:
		r.failUnknownModel(b)
	case 1:
		return candidates[0]
	default:
		r.failf(at, "like could mean the %s %s %s or %s: rename one", kind, name, candidates[0].object.At.seenFrom(at), candidates[1].object.At.seenFrom(at))
	}
	return nil
}

// prefer returns the blocks that fit, or all of them if none does.
func prefer(blocks []*objectBlock, fits func(*objectBlock) bool) []*objectBlock {
	if fitting := slices.DeleteFunc(slices.Clone(blocks), func(b *objectBlock) bool { return !fits(b) }); len(fitting) > 0 {
		return fitting
	}
	return blocks
}

// scriptThatDefines returns a command that defines or alters the model of b.
func (r *reader) scriptThatDefines(b *objectBlock) (Command, bool) {
	for _, command := range r.file.Commands {
		if command.Name == b.like && (command.Verb == "DEFINE" || command.Verb == "ALTER") && blockKindOf(command.Forms()[0]) == b.syntax.Type {
			return command, true
		}
	}
	return Command{}, false
}

func (r *reader) warnOfScriptedModel(b *objectBlock) {
	if _, seen := r.firstPlace("like "+blockName(b.syntax.Type, b.like), b.likeAt); seen {
		return
	}
	if command, found := r.scriptThatDefines(b); found {
		r.warn(b.likeAt, "like takes "+b.like+" as a new queue manager has it, without the change at "+command.At.String()+": make that change in a block")
	}
}

func (r *reader) failUnknownModel(b *objectBlock) {
	kind := b.syntax.Type
	if command, found := r.scriptThatDefines(b); found {
		r.failf(b.likeAt, "the %s %s is defined only by the command at %s, and commands run after the blocks: give it a block, or define this %[1]s in the script with LIKE",
			kind, b.like, command.At)
		return
	}
	var names []string
	for _, blocks := range r.objectBlocks {
		if block := blocks[0].syntax; block.Type == kind && blocks[0] != b {
			names = append(names, block.Labels[0])
		}
	}
	slices.Sort(names)
	for _, def := range systemObjects() {
		if blockKindOf(def) == kind {
			names = append(names, def.Name())
		}
	}
	hint := object.Hint(b.like, names)
	if hint == "" {
		hint = ": if an operator has defined it, give it a block, which ferry dump --hcl can write"
	}
	r.failf(b.likeAt, "like takes a %s block or a SYSTEM object, and none is named %s%s", kind, object.Quote(b.like), hint)
}

// inherit gives b the model's attributes that it does not set itself.
func (r *reader) inherit(b, model *objectBlock) {
	from := model.object.Definition
	b.depth, b.system = model.depth+1, model.system
	for _, keyword := range model.object.Given {
		if secret := model.object.secrets[keyword]; r.copyAttribute(b, from, keyword) && secret != nil {
			b.object.keepSecret(keyword, secret)
		}
	}
	system, isSystem := systemObject(b.syntax.Type, from.Name())
	if !isSystem || system.TypeLabel() != from.TypeLabel() || system.Name() == system.Template() {
		return
	}
	b.system = system
	template, _ := systemObject(b.syntax.Type, system.Template())
	for row, v := range system.All() {
		if _, inherited, _ := template.Lookup(row.Keyword); v != inherited {
			r.copyAttribute(b, system, row.Keyword)
		}
	}
}

// inheritOverTemplate keeps a block for the SYSTEM default object from reaching one that is like another SYSTEM object, since
// it does not reach that object either.
func (r *reader) inheritOverTemplate(b *objectBlock) {
	if b.system.Name() == "" {
		return
	}
	templates := r.objectBlocks[blockName(b.syntax.Type, b.system.Template())] // CheckDuplicates refuses a second.
	if len(templates) > 0 && r.resolveObject(templates[0], nil) {
		for _, keyword := range templates[0].object.Given {
			r.copyAttribute(b, b.system, keyword)
		}
	}
}

// copyAttribute reports whether it has copied the attribute.
func (r *reader) copyAttribute(b *objectBlock, from object.Definition, keyword string) bool {
	o := &b.object
	row, v, found := from.Lookup(keyword)
	if !found || row.ReadOnly || o.gives(keyword) {
		return false
	}
	def, err := o.Definition.Set(keyword, v.Items()...)
	if err == nil {
		err = r.spend(itemSize + len(v.String()))
	}
	o.Definition, o.Given = def, append(o.Given, keyword)
	return r.check(b.likeAt, err)
}
