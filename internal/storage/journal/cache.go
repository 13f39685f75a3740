package journal

import (
	"sort"
	"sync"
)

// cache keeps the most recently written frames. Their buffers are never reused, so a body
// is handed out without a copy.
type cache struct {
	limit int64

	mu     sync.Mutex
	frames []cachedFrame // oldest first, which is also the order of place
	size   int64
}

type cachedFrame struct {
	place uint64
	bytes []byte
}

func placeOf(file, offset uint32) uint64 { return uint64(file)<<32 | uint64(offset) }

func (f cachedFrame) weight() int64 {
	const overhead = 64
	return int64(len(f.bytes)) + overhead
}

func (c *cache) add(file, offset uint32, bytes []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	f := cachedFrame{placeOf(file, offset), bytes}
	c.frames = append(c.frames, f)
	c.size += f.weight()
	for c.size > c.limit && len(c.frames) > 0 {
		c.size -= c.frames[0].weight()
		c.frames[0] = cachedFrame{}
		c.frames = c.frames[1:]
	}
}

func (c *cache) get(e extent) ([]byte, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	place := placeOf(e.file, e.offset)
	i := sort.Search(len(c.frames), func(i int) bool { return c.frames[i].place > place })
	if i == 0 {
		return nil, false
	}
	f := c.frames[i-1]
	start := place - f.place
	if start >= uint64(len(f.bytes)) {
		return nil, false
	}
	end := start + uint64(e.size) - checksumSize
	return f.bytes[start:end:end], true
}
