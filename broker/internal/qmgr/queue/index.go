package queue

import (
	"iter"
	"slices"
	"sort"
)

const (
	chunkSize = 128
	// Neighbouring chunks this small are joined, so that a few scattered entries do not each keep a chunk's memory.
	joinBelow = chunkSize / 4
)

// index keeps entries in key order, in chunks that are never empty. A queue fills the chunks completely, where a B-tree would
// leave its nodes half empty, and a search skips a chunk that has no available entry.
type index struct {
	chunks []*chunk
	length int
	parked int
}

type chunk struct {
	entries   []entry
	available int
	parked    int   // How many of the available entries are parked.
	due       int64 // No entry expires or ends its delay before this.
}

// position locates an entry until the next insertion or removal.
type position struct{ chunk, offset int }

func (x *index) at(p position) *entry { return &x.chunks[p.chunk].entries[p.offset] }

// seek returns where key is, or where it would go. The index must not be empty.
func (x *index) seek(key Key) position {
	c := 0
	if first := x.chunks[0].entries; key > first[len(first)-1].key {
		c = sort.Search(len(x.chunks), func(i int) bool { return x.chunks[i].entries[0].key > key }) - 1
	}
	entries := x.chunks[c].entries
	return position{c, sort.Search(len(entries), func(i int) bool { return entries[i].key >= key })}
}

func (x *index) find(key Key) (position, bool) {
	if x.length == 0 {
		return position{}, false
	}
	p := x.seek(key)
	return p, p.offset < len(x.chunks[p.chunk].entries) && x.at(p).key == key
}

// get returns the entry with that key, or nil.
func (x *index) get(key Key) *entry {
	if p, found := x.find(key); found {
		return x.at(p)
	}
	return nil
}

// insert adds an entry whose next deadline is due.
func (x *index) insert(e entry, due int64) {
	p := x.makeRoom(e.key)
	c := x.chunks[p.chunk]
	c.entries = slices.Insert(c.entries, p.offset, e)
	c.due = min(c.due, due)
	x.count(c, e.state, +1)
	x.length++
}

// makeRoom returns the position for a new key, in a chunk that is not full.
func (x *index) makeRoom(key Key) position {
	if x.length == 0 {
		x.chunks = append(x.chunks, &chunk{due: never})
		return position{}
	}
	p := position{chunk: len(x.chunks) - 1}
	if last := x.chunks[p.chunk].entries; key > last[len(last)-1].key {
		p.offset = len(last)
	} else {
		p = x.seek(key)
	}
	full := x.chunks[p.chunk]
	if len(full.entries) < chunkSize {
		return p
	}
	// Splitting at the insertion point, not the middle, keeps chunks full when keys arrive almost in order.
	rest := &chunk{entries: append(make([]entry, 0, chunkSize), full.entries[p.offset:]...), due: full.due}
	x.chunks = slices.Insert(x.chunks, p.chunk+1, rest)
	if p.offset == chunkSize {
		return position{chunk: p.chunk + 1}
	}
	full.entries = full.entries[:p.offset]
	for _, e := range rest.entries {
		x.count(full, e.state, -1)
		x.count(rest, e.state, +1)
	}
	return p
}

func (x *index) remove(p position) {
	c := x.chunks[p.chunk]
	x.count(c, c.entries[p.offset].state, -1)
	if p.offset == 0 {
		c.entries = c.entries[1:]
	} else {
		c.entries = slices.Delete(c.entries, p.offset, p.offset+1)
	}
	x.length--
	switch {
	case len(c.entries) == 0:
		x.dropChunk(p.chunk)
	case p.chunk > 0 && len(x.chunks[p.chunk-1].entries)+len(c.entries) <= joinBelow:
		before := x.chunks[p.chunk-1]
		before.entries = slices.Concat(before.entries, c.entries)
		before.available += c.available
		before.parked += c.parked
		before.due = min(before.due, c.due)
		x.dropChunk(p.chunk)
	}
}

func (x *index) dropChunk(i int) {
	if i == 0 && len(x.chunks) > 1 {
		x.chunks[0] = nil
		x.chunks = x.chunks[1:]
		return
	}
	x.chunks = slices.Delete(x.chunks, i, i+1)
}

func (x *index) setState(p position, s state) {
	c := x.chunks[p.chunk]
	e := &c.entries[p.offset]
	x.count(c, e.state, -1)
	x.count(c, s, +1)
	e.state = s
}

// count adds an entry in that state to a chunk's counts, or with a change of -1 subtracts it.
func (x *index) count(c *chunk, s state, change int) {
	if s.available() {
		c.available += change
	}
	if s.has(parked) {
		c.parked += change
		x.parked += change
	}
}

// from yields the entries from key on, within the chunks that wanted accepts. The loop may change an entry's state, but not
// insert or remove.
func (x *index) from(key Key, wanted func(*chunk) bool) iter.Seq2[position, *entry] {
	return func(yield func(position, *entry) bool) {
		if x.length == 0 {
			return
		}
		for p := x.seek(key); p.chunk < len(x.chunks); p = (position{chunk: p.chunk + 1}) {
			c := x.chunks[p.chunk]
			for ; p.offset < len(c.entries) && wanted(c); p.offset++ {
				if !yield(p, &c.entries[p.offset]) {
					return
				}
			}
		}
	}
}

// walk calls do for up to limit entries from key on. It returns the key at which to go on, or zero after the last entry.
func (x *index) walk(key Key, limit int, do func(*entry)) (next Key) {
	for _, e := range x.from(key, anyChunk) {
		if limit == 0 {
			return e.key
		}
		limit--
		do(e)
	}
	return 0
}

func anyChunk(*chunk) bool { return true }

func withAvailable(c *chunk) bool { return c.available > 0 }

func withUnparked(c *chunk) bool { return c.available > c.parked }
