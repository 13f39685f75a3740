package queue

import "slices"

// maxAgain bounds a cursor's list of keys to look at again. Past it the cursor moves back instead.
const maxAgain = 1024

// cursor remembers which messages a search has looked at, so that it reads each of them once.
type cursor struct {
	floor Key        // Nothing below is wanted. Only a browser raises it.
	next  [lanes]Key // In each priority, the first key not looked at.
	again []Key      // Those before next that have become available since, in order.
}

// reoffer makes the search look at a key, even if it has passed that place.
func (c *cursor) reoffer(key Key) {
	if key < c.floor || key >= c.next[key.lane()] {
		return
	}
	if at, listed := slices.BinarySearch(c.again, key); !listed {
		c.again = slices.Insert(c.again, at, key)
	}
	if len(c.again) > maxAgain {
		for _, key := range c.again {
			c.next[key.lane()] = min(c.next[key.lane()], key)
		}
		c.again = nil
	}
}

// advance returns the first key that the search has not looked at and that is still there, or zero.
// First gives the lowest such key from a given one on.
func (c *cursor) advance(first func(from Key) Key, there func(Key) bool) Key {
	fresh := first(c.floor)
	for fresh != 0 && fresh < c.next[fresh.lane()] {
		fresh = first(c.next[fresh.lane()])
	}
	for len(c.again) > 0 && (fresh == 0 || c.again[0] < fresh) {
		key := c.again[0]
		c.again = c.again[1:]
		if key >= c.floor && there(key) {
			return key
		}
	}
	if fresh != 0 {
		c.next[fresh.lane()] = fresh + 1
	}
	return fresh
}
