package journal

import (
	"bufio"
	"fmt"
	"io"
)

// Tag says which part an operation belongs to. Tags are stored, so they never change meaning.
// The journal keeps 255 for itself.
type Tag uint8

// BodyRef is a slot in this journal's table of stored bodies; 0 means none. It is local:
// it may appear in a checkpoint, never in an operation, and replay may give another.
type BodyRef uint32

// Op is one operation of an entry. Both fields are valid only during Apply, unless Body is retained.
type Op struct {
	Data []byte
	Body BodyRef
}

// Part owns a piece of durable state. Its methods are called one at a time.
type Part interface {
	// Apply makes an operation take effect, live and in replay, in the log's order. It
	// must be deterministic. An error stops the journal.
	Apply(op Op) error
	// AfterApply is called after each group of entries, before their callbacks.
	AfterApply()
	// Checkpoint streams the state that the operations so far have built. Each BodyRef in
	// it must be one that the part holds a reference to.
	Checkpoint(w io.Writer) error
	// Restore reads, to EOF, what Checkpoint wrote, and retains each BodyRef that it
	// keeps. It is not called if nothing was written.
	Restore(r *bufio.Reader) error
}

// parts applies stored frames to the registered parts.
type parts struct {
	table *bodyTable
	byTag [256]Part
	order []Tag // of registration, which is the order of Checkpoint and Restore
	tags  tagSet
	// tolerate, if set, is called for an operation that fails, and the operation is then skipped.
	tolerate func()
}

func (p *parts) register(tag Tag, part Part) {
	if p.byTag[tag] != nil {
		panic(fmt.Sprintf("journal: tag %d is registered twice", tag))
	}
	p.byTag[tag] = part
	p.order = append(p.order, tag)
	p.tags.add(tag)
}

func (p *parts) lookUp(tag Tag) (Part, error) {
	if part := p.byTag[tag]; part != nil {
		return part, nil
	}
	return nil, fmt.Errorf("data with tag %d was %w", tag, ErrNewer)
}

// apply applies a frame's entries, and returns the index of the last.
func (p *parts) apply(f frame) (uint64, error) {
	index := f.Index - 1
	bodies := extent{f.file, uint32(f.offset + frameHeaderSize + f.opsSize), uint32(f.bodiesSize)}
	for rest := f.ops; len(rest) > 0; {
		entry, after, ok := cutSized(rest)
		if !ok {
			return 0, errMalformed
		}
		rest = after
		index++
		if err := p.applyEntry(entry, &bodies); err != nil {
			return 0, fmt.Errorf("apply entry %d: %w", index, err)
		}
	}
	p.afterApply()
	return index, nil
}

func (p *parts) afterApply() {
	for _, tag := range p.order {
		p.byTag[tag].AfterApply()
	}
}

// applyEntry takes the entry's bodies from the front of bodies.
func (p *parts) applyEntry(entry []byte, bodies *extent) error {
	for len(entry) > 0 {
		op, rest, ok := cutOp(entry)
		if !ok || op.stored > uint64(bodies.size) {
			return errMalformed
		}
		entry = rest
		part, err := p.lookUp(op.tag)
		if err != nil {
			return err
		}
		var ref BodyRef
		if size := uint32(op.stored); size > 0 {
			ref = p.table.add(extent{bodies.file, bodies.offset, size})
			bodies.offset += size
			bodies.size -= size
		}
		err = part.Apply(Op{Data: op.data, Body: ref})
		p.table.release(ref)
		if err != nil && p.tolerate != nil {
			p.tolerate()
		} else if err != nil {
			return partError{op.tag, err}
		}
	}
	return nil
}
