package queue

import (
	"iter"
	"math"

	"github.com/tidwall/btree"
)

// idField says which identifier of a message a search uses.
type idField int

const (
	byMessageID idField = iota
	byCorrelationID
	idFields
)

func (e *entry) hash(field idField) uint32 {
	if field == byMessageID {
		return e.messageHash
	}
	return e.correlationHash
}

type hashedKey struct {
	hash uint32
	key  Key
}

// idIndex finds messages by the hash of one id. Most ids are unique, and cost only an entry in the map.
type idIndex struct {
	first  map[uint32]Key // The lowest key with each hash.
	others *btree.BTreeG[hashedKey]
	end    Key // The index covers the keys below this one.
}

func newIDIndex(size int) *idIndex {
	return &idIndex{first: make(map[uint32]Key, size), others: btree.NewBTreeGOptions(func(a, b hashedKey) bool {
		return a.hash < b.hash || a.hash == b.hash && a.key < b.key
	}, btree.Options{NoLocks: true})}
}

func (x *idIndex) add(hash uint32, key Key) {
	if x == nil || hash == 0 || key >= x.end {
		return
	}
	if first, taken := x.first[hash]; taken {
		x.others.Set(hashedKey{hash, max(first, key)})
		key = min(first, key)
	}
	x.first[hash] = key
}

func (x *idIndex) remove(hash uint32, key Key) {
	if x == nil || hash == 0 || key >= x.end {
		return
	}
	if x.first[hash] == key {
		delete(x.first, hash)
		for next := range x.othersFrom(hash, key) {
			x.first[hash], key = next, next
			break
		}
	}
	x.others.Delete(hashedKey{hash, key})
}

func (x *idIndex) othersFrom(hash uint32, key Key) iter.Seq[Key] {
	return func(yield func(Key) bool) {
		x.others.Ascend(hashedKey{hash, key}, func(found hashedKey) bool { return found.hash == hash && yield(found.key) })
	}
}

// firstWanted returns the lowest key, from the given one on, that has the hash and is wanted. It returns zero if there is none.
func (x *idIndex) firstWanted(hash uint32, from Key, wanted func(Key) bool) Key {
	first, present := x.first[hash]
	if !present {
		return 0
	}
	if first >= from && wanted(first) {
		return first
	}
	for key := range x.othersFrom(hash, from) {
		if wanted(key) {
			return key
		}
	}
	return 0
}

// idIndexes are each built by the first search that needs one, so that a queue read only in order pays nothing.
type idIndexes [idFields]*idIndex

func (x *idIndexes) add(e *entry) {
	for field, one := range x {
		one.add(e.hash(idField(field)), e.key)
	}
}

func (x *idIndexes) remove(e *entry) {
	for field, one := range x {
		one.remove(e.hash(idField(field)), e.key)
	}
}

// extend builds some more of one index, and reports whether it is complete. The steps are short, since the journal may be
// waiting for the queue's lock.
func (x *idIndexes) extend(field idField, all *index) bool {
	const step, complete = 4096, math.MaxUint64
	if x[field] == nil {
		x[field] = newIDIndex(min(all.length, 64*step))
	}
	one := x[field]
	if one.end == complete {
		return true
	}
	next := all.walk(one.end, step, func(e *entry) {
		one.end = e.key + 1
		one.add(e.hash(field), e.key)
	})
	if next == 0 {
		one.end = complete
	}
	return next == 0
}

// hashedID narrows a search to one id. The zero value stands for all messages.
type hashedID struct {
	field idField
	hash  uint32
}
