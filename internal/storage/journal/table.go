package journal

import (
	"fmt"
	"sync"
)

// slabSize is the number of slots that are allocated, or scanned under the lock, at a time.
const slabSize = 4096

// extent is where a body lies, with the checksum that follows it.
type extent struct{ file, offset, size uint32 }

// slot holds no pointers, so the garbage collector never scans a slab. A free slot has no
// references, and its offset is the next free slot.
type slot struct {
	extent
	refs uint32
}

// placed is a body and where it lies.
type placed struct {
	ref BodyRef
	extent
}

// storedFile is a segment or side file that recovery or a reader may need.
type storedFile struct {
	fileUse
	readers sync.WaitGroup // added to only under the table's lock, while the table has the file
}

// table maps each BodyRef to a place on disk, and counts what is live in each file.
// Only the holder of the writer's lock adds bodies.
type table struct {
	nudge signal // the reclaimer

	mu         sync.Mutex
	slabs      []*[slabSize]slot
	top        BodyRef // the highest slot ever used
	free       BodyRef
	files      map[uint32]*storedFile
	bodies     int64
	refs       int64
	freed      int64 // bytes since the last nudge
	nudgeAfter int64
}

func newTable(nudge signal) *table {
	return &table{nudge: nudge, files: map[uint32]*storedFile{}}
}

func (t *table) nudgeEvery(freedBytes int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.nudgeAfter = freedBytes
}

func (t *table) slot(ref BodyRef) *slot { return &t.slabs[ref/slabSize][ref%slabSize] }

func (t *table) held(ref BodyRef) *slot {
	if ref > t.top || t.slot(ref).refs == 0 {
		panic(fmt.Sprintf("journal: body %d is used without a reference", ref))
	}
	return t.slot(ref)
}

func (t *table) grow() BodyRef {
	t.top++
	if int(t.top/slabSize) == len(t.slabs) {
		t.slabs = append(t.slabs, new([slabSize]slot))
	}
	return t.top
}

func (t *table) occupy(ref BodyRef, e extent) {
	*t.slot(ref) = slot{e, 1}
	t.files[e.file].live += int64(e.size)
	t.bodies++
	t.refs++
}

func (t *table) vacate(ref BodyRef) {
	*t.slot(ref) = slot{extent: extent{offset: uint32(t.free)}}
	t.free = ref
}

// add enters a new body with one reference.
func (t *table) add(e extent) BodyRef {
	t.mu.Lock()
	defer t.mu.Unlock()
	ref := t.free
	if ref == 0 {
		ref = t.grow()
	} else {
		t.free = BodyRef(t.slot(ref).offset)
	}
	t.occupy(ref, e)
	return ref
}

// restore enters a checkpoint's body with one reference. Bodies come in rising order.
func (t *table) restore(p placed) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	f := t.files[p.file]
	if p.ref <= t.top || f == nil || p.size < checksumSize || int64(p.offset)+int64(p.size) > f.size {
		return errMalformed
	}
	for t.grow() < p.ref {
		t.vacate(t.top)
	}
	t.occupy(p.ref, p.extent)
	return nil
}

func (t *table) retain(ref BodyRef) {
	if ref == 0 {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.held(ref).refs++
	t.refs++
}

func (t *table) references(ref BodyRef) uint32 {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.slot(ref).refs
}

func (t *table) release(ref BodyRef) {
	if ref == 0 {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.held(ref)
	s.refs--
	t.refs--
	if s.refs > 0 {
		return
	}
	t.files[s.file].live -= int64(s.size)
	t.bodies--
	t.freed += int64(s.size)
	if t.freed >= t.nudgeAfter {
		t.freed = 0
		t.nudge.raise()
	}
	t.vacate(ref)
}

// locate finds a body, and keeps its file on disk until the caller calls readers.Done.
func (t *table) locate(ref BodyRef) (extent, *storedFile) {
	t.mu.Lock()
	defer t.mu.Unlock()
	e := t.held(ref).extent
	f := t.files[e.file]
	f.readers.Add(1)
	return e, f
}

// pin keeps a file on disk until the caller calls readers.Done. It returns nil for one that is gone.
func (t *table) pin(number uint32) *storedFile {
	t.mu.Lock()
	defer t.mu.Unlock()
	f := t.files[number]
	if f != nil {
		f.readers.Add(1)
	}
	return f
}

func (t *table) header(number uint32) fileHeader {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.files[number].fileHeader
}

// each yields the live bodies in rising order. It holds the lock only to copy a slab, so
// a body may have been released by the time it is yielded.
func (t *table) each(yield func(placed) bool) {
	slab := new([slabSize]slot)
	for i := 0; t.copySlab(i, slab); i++ {
		for k := range slab {
			if s := &slab[k]; s.refs > 0 && !yield(placed{BodyRef(i*slabSize + k), s.extent}) {
				return
			}
		}
	}
}

func (t *table) copySlab(i int, to *[slabSize]slot) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if i >= len(t.slabs) {
		return false
	}
	*to = *t.slabs[i]
	return true
}

// repoint sends a body's readers to its copy, unless it was released meanwhile.
func (t *table) repoint(from placed, to extent) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if s := t.slot(from.ref); s.refs > 0 && s.extent == from.extent {
		t.files[s.file].live -= int64(s.size)
		t.files[to.file].live += int64(to.size)
		s.extent = to
	}
}

func (t *table) addFile(h fileHeader) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.files[h.number] == nil {
		t.files[h.number] = &storedFile{fileUse: fileUse{fileHeader: h}}
	}
}

func (t *table) liveIn(number uint32) int64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.files[number].live
}

func (t *table) markDamaged(number uint32) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.files[number].damaged = true
}

// dropFile forgets a file that has no live bodies, and waits for its last readers.
func (t *table) dropFile(number uint32) {
	t.mu.Lock()
	f := t.files[number]
	delete(t.files, number)
	t.mu.Unlock()
	f.readers.Wait()
}

// survey lists the files, in no order.
func (t *table) survey() []fileUse {
	t.mu.Lock()
	defer t.mu.Unlock()
	files := make([]fileUse, 0, len(t.files))
	for _, f := range t.files {
		files = append(files, f.fileUse)
	}
	return files
}

type totals struct{ bodies, refs, bodyBytes, files, diskBytes int64 }

func (t *table) totals() totals {
	t.mu.Lock()
	defer t.mu.Unlock()
	sum := totals{bodies: t.bodies, refs: t.refs, bodyBytes: -checksumSize * t.bodies, files: int64(len(t.files))}
	for _, f := range t.files {
		sum.bodyBytes += f.live
		sum.diskBytes += f.size
	}
	return sum
}
