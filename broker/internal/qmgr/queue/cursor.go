package queue

import "slices"

// maxRevisits bounds a cursor's list of keys to look at again. Beyond it, the cursor moves back instead.
const maxRevisits = 1024

// cursor remembers which messages a search has looked at, so that it reads each of them once.
type cursor struct {
	floor    Key         // No lower key is wanted. Only a browser raises it.
	next     [levels]Key // For each priority, the first key that has not been looked at.
	revisits []Key       // The keys before next that have become available since, in order.
}

// revisit makes the search look at a key, even if it has passed that place.
func (c *cursor) revisit(key Key) {
	if key < c.floor || key >= c.next[key.level()] {
		return
	}
	if at, listed := slices.BinarySearch(c.revisits, key); !listed {
		c.revisits = slices.Insert(c.revisits, at, key)
	}
	if len(c.revisits) > maxRevisits {
		for _, key := range c.revisits {
			c.next[key.level()] = min(c.next[key.level()], key)
		}
		c.revisits = nil
	}
}

// advance returns the first key that the search has not looked at and that is still present, or zero. first returns the lowest
// key of a wanted message from a given key on, or zero.
func (c *cursor) advance(first func(from Key) Key, present func(Key) bool) Key {
	fresh := first(c.floor)
	for fresh != 0 && fresh < c.next[fresh.level()] {
		fresh = first(c.next[fresh.level()])
	}
	for len(c.revisits) > 0 && (fresh == 0 || c.revisits[0] < fresh) {
		key := c.revisits[0]
		c.revisits = c.revisits[1:]
		if key >= c.floor && present(key) {
			return key
		}
	}
	if fresh != 0 {
		c.next[fresh.level()] = fresh + 1
	}
	return fresh
}
