package journal

import (
	"fmt"
	"sync"

	"github.com/ferrymq/ferry/internal/wake"
)

// slabSize is the number of slots that are allocated, or scanned under the lock, at a time.
const slabSize = 4096

// extent is the place of a body on disk. The size includes the checksum that follows the body.
type extent struct{ file, offset, size uint32 }

// slot holds no pointers, so the garbage collector never scans a slab. A free slot has no
// references, and its offset is the next free slot.
type slot struct {
	extent
	refs uint32
}

type placedBody struct {
	ref BodyRef
	extent
}

// storedFile is a segment or side file that recovery or a reader may need.
type storedFile struct {
	fileUse
	readers sync.WaitGroup // added to only under the table's lock, while the table has the file
}

// bodyTable maps each BodyRef to a place on disk, and counts the live bytes in each file. Only the holder of the
// writer's lock adds bodies.
type bodyTable struct {
	wakeReclaimer wake.Signal

	mu        sync.Mutex
	slabs     []*[slabSize]slot
	top       BodyRef // the highest slot ever used
	free      BodyRef
	files     map[uint32]*storedFile
	bodies    int64
	refs      int64
	bodyBytes int64 // of the live bodies, without their checksums
	peakBytes int64 // the highest bodyBytes since takePeak was last called
	freed     int64 // bytes released since the reclaimer was last woken
	wakeAfter int64
}

func newBodyTable(wakeReclaimer wake.Signal) *bodyTable {
	return &bodyTable{wakeReclaimer: wakeReclaimer, files: map[uint32]*storedFile{}}
}

func (t *bodyTable) wakeEvery(freedBytes int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.wakeAfter = freedBytes
}

func (t *bodyTable) slot(ref BodyRef) *slot { return &t.slabs[ref/slabSize][ref%slabSize] }

func (t *bodyTable) held(ref BodyRef) *slot {
	if ref > t.top || t.slot(ref).refs == 0 {
		panic(fmt.Sprintf("journal: body %d is used without a reference", ref))
	}
	return t.slot(ref)
}

func (t *bodyTable) grow() BodyRef {
	t.top++
	if int(t.top/slabSize) == len(t.slabs) {
		t.slabs = append(t.slabs, new([slabSize]slot))
	}
	return t.top
}

func (t *bodyTable) occupy(ref BodyRef, e extent) {
	*t.slot(ref) = slot{e, 1}
	t.files[e.file].live += int64(e.size)
	t.bodies++
	t.refs++
	t.bodyBytes += int64(e.size) - checksumSize
	t.peakBytes = max(t.peakBytes, t.bodyBytes)
}

func (t *bodyTable) vacate(ref BodyRef) {
	*t.slot(ref) = slot{extent: extent{offset: uint32(t.free)}}
	t.free = ref
}

// add enters a new body with one reference.
func (t *bodyTable) add(e extent) BodyRef {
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
func (t *bodyTable) restore(p placedBody) error {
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

func (t *bodyTable) retain(ref BodyRef) {
	if ref == 0 {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.held(ref).refs++
	t.refs++
}

func (t *bodyTable) references(ref BodyRef) uint32 {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.slot(ref).refs
}

func (t *bodyTable) release(ref BodyRef) {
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
	t.bodyBytes -= int64(s.size) - checksumSize
	t.freed += int64(s.size)
	if t.freed >= t.wakeAfter {
		t.freed = 0
		t.wakeReclaimer.Notify()
	}
	t.vacate(ref)
}

// locate finds a body, and keeps its file on disk until the caller calls readers.Done.
func (t *bodyTable) locate(ref BodyRef) (extent, *storedFile) {
	t.mu.Lock()
	defer t.mu.Unlock()
	e := t.held(ref).extent
	f := t.files[e.file]
	f.readers.Add(1)
	return e, f
}

// pin keeps a file on disk until the caller calls readers.Done. It returns nil for one that is gone.
func (t *bodyTable) pin(number uint32) *storedFile {
	t.mu.Lock()
	defer t.mu.Unlock()
	f := t.files[number]
	if f != nil {
		f.readers.Add(1)
	}
	return f
}

func (t *bodyTable) file(number uint32) fileUse {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.files[number].fileUse
}

// each yields the live bodies in rising order. It holds the lock only to copy a slab, so
// a body may have been released by the time it is yielded.
func (t *bodyTable) each(yield func(placedBody) bool) {
	slab := new([slabSize]slot)
	for i := 0; t.copySlab(i, slab); i++ {
		for k := range slab {
			if s := &slab[k]; s.refs > 0 && !yield(placedBody{BodyRef(i*slabSize + k), s.extent}) {
				return
			}
		}
	}
}

func (t *bodyTable) copySlab(i int, to *[slabSize]slot) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if i >= len(t.slabs) {
		return false
	}
	*to = *t.slabs[i]
	return true
}

// repoint sends a body's readers to its copy, unless it was released meanwhile.
func (t *bodyTable) repoint(from placedBody, to extent) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if s := t.slot(from.ref); s.refs > 0 && s.extent == from.extent {
		t.files[s.file].live -= int64(s.size)
		t.files[to.file].live += int64(to.size)
		s.extent = to
	}
}

func (t *bodyTable) addFile(h fileHeader) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.files[h.number] == nil {
		t.files[h.number] = &storedFile{fileUse: fileUse{fileHeader: h}}
	}
}

func (t *bodyTable) markDamaged(number uint32) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.files[number].damaged = true
}

// dropFile forgets a file that has no live bodies, and waits for its last readers.
func (t *bodyTable) dropFile(number uint32) {
	t.mu.Lock()
	f := t.files[number]
	delete(t.files, number)
	t.mu.Unlock()
	f.readers.Wait()
}

// listFiles returns the files, in no order.
func (t *bodyTable) listFiles() []fileUse {
	t.mu.Lock()
	defer t.mu.Unlock()
	files := make([]fileUse, 0, len(t.files))
	for _, f := range t.files {
		files = append(files, f.fileUse)
	}
	return files
}

// takePeak returns the bytes of the live bodies, and the most that there were since the last call. A backlog can come
// and go between two of the reclaimer's rounds, so the reclaimer cannot find the peak by sampling.
func (t *bodyTable) takePeak() (live, peak int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	peak, t.peakBytes = t.peakBytes, t.bodyBytes
	return t.bodyBytes, peak
}

type totals struct{ bodies, refs, bodyBytes, files, diskBytes int64 }

func (t *bodyTable) totals() totals {
	t.mu.Lock()
	defer t.mu.Unlock()
	sum := totals{bodies: t.bodies, refs: t.refs, bodyBytes: t.bodyBytes, files: int64(len(t.files))}
	for _, f := range t.files {
		sum.diskBytes += f.size
	}
	return sum
}
