package journal

import (
	"sort"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/ferrymq/ferry/internal/storage/journal/vfs"
)

// maxHandles bounds the files kept open for reading, beyond those being read just now.
const maxHandles = 32

type reader struct {
	dir   *directory
	table *bodyTable
	cache cache
	// prefixes has an entry for each large body that ReadPrefix has read recently.
	prefixes *lru.Cache[extent, *checkedPrefix]

	mu         sync.Mutex
	handles    *simplelru.LRU[uint32, *handle]
	open       map[uint32]int // handles not yet closed, in handles or not
	fileClosed sync.Cond      // signalled when a file's last handle is closed
	closed     bool
}

// handle is an open file. reader.handles counts as one of its users, and the last one closes it.
type handle struct {
	vfs.File
	number uint32
	users  int
}

func newReader(dir *directory, t *bodyTable, cacheSize int64) *reader {
	r := &reader{dir: dir, table: t, cache: cache{limit: cacheSize}, open: map[uint32]int{}}
	r.fileClosed.L = &r.mu
	r.handles, _ = simplelru.NewLRU[uint32, *handle](maxHandles, nil)
	r.prefixes, _ = lru.New[extent, *checkedPrefix](maxCheckedPrefixes) // These fail only on a size below one.
	return r
}

func (r *reader) read(ref BodyRef) ([]byte, error) {
	if ref == 0 {
		return nil, nil
	}
	location, file := r.table.locate(ref)
	defer file.readers.Done()
	if body, ok := r.cache.get(location); ok {
		return body, nil
	}
	return r.load(file.fileHeader, location, make([]byte, location.size))
}

const badBody = "a message body fails its checksum"

// load reads a body into buf, which has the extent's size, and verifies it.
func (r *reader) load(file fileHeader, location extent, buf []byte) ([]byte, error) {
	offset := int64(location.offset)
	if err := r.readPiece(file, location, buf, offset); err != nil {
		return nil, err
	}
	if !endsWithChecksum(file.checksumSeed(offset), buf) {
		return nil, r.dir.damage(file.name(), offset, badBody)
	}
	return buf[:len(buf)-checksumSize], nil
}

// readPiece fills buf from an offset in the file that lies within the body.
func (r *reader) readPiece(file fileHeader, location extent, buf []byte, offset int64) error {
	h, err := r.acquire(file)
	if err == nil {
		err = readAt(h, buf, offset)
		r.release(h)
	}
	if err != nil {
		return r.dir.wrapError(err, file.name(), int64(location.offset))
	}
	return nil
}

// loadFrame reads and verifies the frame at offset. It also returns the frame's raw bytes.
func (r *reader) loadFrame(segment fileHeader, offset int64) (f frame, bytes []byte, err error) {
	defer func() {
		if err != nil {
			err = r.dir.wrapError(err, segment.name(), offset)
		}
	}()
	file, err := r.acquire(segment)
	if err != nil {
		return f, nil, err
	}
	defer r.release(file)
	bytes = make([]byte, frameHeaderSize)
	if err := readAt(file, bytes, offset); err != nil {
		return f, nil, err
	}
	h, ok := decodeFrameHeader(bytes, segment, offset)
	if !ok {
		return f, nil, errMalformed
	}
	bytes = make([]byte, h.size())
	if err := readAt(file, bytes, offset); err != nil {
		return f, nil, err
	} else if checksum(segment.checksumSeed(offset), bytes[frameHeaderSize:]) != h.sum {
		return f, nil, errMalformed
	}
	return frame{h, segment.number, offset, bytes[frameHeaderSize:][:h.opsSize]}, bytes, nil
}

func (r *reader) acquire(file fileHeader) (*handle, error) {
	r.mu.Lock()
	closed := r.closed
	h, found := r.handles.Get(file.number)
	if found {
		h.users++
	}
	r.mu.Unlock()
	if closed {
		return nil, ErrClosed
	} else if found {
		return h, nil
	}
	f, err := r.dir.fs.Open(r.dir.path(file.name()))
	if err != nil {
		return nil, err
	}
	h = &handle{File: f, number: file.number, users: 1}
	r.release(r.keep(h))
	return h, nil
}

// keep puts h in handles, and returns the handle that it evicted, if any.
func (r *reader) keep(h *handle) (evicted *handle) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.open[h.number]++
	if r.closed || r.handles.Contains(h.number) {
		return nil
	}
	if r.handles.Len() >= maxHandles {
		_, evicted, _ = r.handles.RemoveOldest()
	}
	h.users++
	r.handles.Add(h.number, h)
	return evicted
}

func (r *reader) release(h *handle) {
	if h == nil {
		return
	}
	r.mu.Lock()
	h.users--
	last := h.users == 0
	r.mu.Unlock()
	if !last {
		return
	}
	h.Close()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.open[h.number]--
	if r.open[h.number] == 0 {
		delete(r.open, h.number)
		r.fileClosed.Broadcast()
	}
}

// forget closes a file that is about to be deleted or renamed, because Windows allows neither on an open file. It waits
// in case a reader of another file is just evicting the handle.
func (r *reader) forget(number uint32) {
	r.mu.Lock()
	h, _ := r.handles.Peek(number)
	r.handles.Remove(number)
	r.mu.Unlock()
	r.release(h)

	r.mu.Lock()
	defer r.mu.Unlock()
	for r.open[number] > 0 {
		r.fileClosed.Wait()
	}
}

func (r *reader) close() {
	r.mu.Lock()
	handles := r.handles.Values()
	r.handles.Purge()
	r.closed = true
	r.mu.Unlock()
	for _, h := range handles {
		r.release(h)
	}
}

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

func (c *cache) get(location extent) ([]byte, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	place := placeOf(location.file, location.offset)
	i := sort.Search(len(c.frames), func(i int) bool { return c.frames[i].place > place })
	if i == 0 {
		return nil, false
	}
	f := c.frames[i-1]
	start := place - f.place
	if start >= uint64(len(f.bytes)) {
		return nil, false
	}
	end := start + uint64(location.size) - checksumSize
	return f.bytes[start:end:end], true
}
