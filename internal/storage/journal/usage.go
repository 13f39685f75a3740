package journal

import (
	"cmp"
	"math/bits"
	"slices"
)

const (
	firstSegmentSize   = 1 << 20
	defaultSegmentSize = 32 << 20
	smallDiskSegment   = 64 << 10 // the least that the default shrinks to
	minSegmentSize     = 1 << 10
	maxSegmentSize     = 1 << 30
)

// chooseSegmentSize returns the size that was asked for, within limits. The default is at most 1/32 of the space that
// the journal can have.
func chooseSegmentSize(asked, space int64) int64 {
	if asked > 0 {
		return min(max(asked, minSegmentSize), maxSegmentSize)
	}
	fit := int64(1) << (bits.Len64(uint64(max(space/32, smallDiskSegment))) - 1)
	return min(fit, defaultSegmentSize)
}

// usage holds the figures behind every decision about disk space. Its methods do no I/O.
type usage struct {
	segmentSize    int64
	free           int64 // on the file system, when last measured
	checkpointSize int64
	logSince       int64 // bytes of frames after the checkpoint
	opsSince       int64 // the part of logSince that is not bodies
	reserveFile    int64 // the size of the reserve file, which free does not include
	checkpointRefs int64 // references to bodies, when the checkpoint was taken
	refs           int64 // references to bodies, at the reclaimer's last round
}

func (u *usage) logged(h frameHeader) {
	u.logSince += h.size()
	u.opsSince += h.opsSize
}

// nextCheckpointSize is an estimate: state grows about as fast as the operations that build it.
func (u *usage) nextCheckpointSize() int64 { return u.checkpointSize + u.opsSince }

// liveCheckpointSize guesses how much of the last checkpoint a new one would repeat. Most of it describes messages,
// and each of those holds one reference.
func (u *usage) liveCheckpointSize() int64 {
	if u.refs >= u.checkpointRefs {
		return u.checkpointSize
	}
	return int64(float64(u.checkpointSize) * float64(u.refs) / float64(u.checkpointRefs))
}

// presentCheckpointSize guesses the size of one taken now, from the messages alone.
func (u *usage) presentCheckpointSize() int64 {
	const perMessage = bodyRecordSize + 32
	return u.liveCheckpointSize() + perMessage*max(u.refs-u.checkpointRefs, 0)
}

// reserve is the space that bodies may not use, so that removals can still be logged, a side file written and a
// checkpoint taken. The reserve file holds some of it.
func (u *usage) reserve() int64 {
	return 4*u.segmentSize + 2*u.nextCheckpointSize() - min(u.reserveFile, u.nextCheckpointSize()+u.segmentSize/2)
}

// lowOnRoom reports whether bodies will soon be refused.
func (u *usage) lowOnRoom() bool { return u.free < u.reserve()+4*u.segmentSize }

// sparesKept returns how many spares to keep when the disk is short of room. One spare lets removals be logged after
// another program has taken the reserve. Until that happens, a spare would only use up the room that Replacing entries
// need.
func (u *usage) sparesKept() int {
	if u.reserveFile > 0 && u.segmentSize <= u.free && u.free < u.reserve() {
		return 0
	}
	return 1
}

// nextSegmentSize doubles the current size, but leaves enough of the disk for a checkpoint.
func (u *usage) nextSegmentSize(current int64) int64 {
	return min(2*current, u.segmentSize, max(u.free-u.presentCheckpointSize(), u.free/16)/4)
}

type fileUse struct {
	fileHeader
	live    int64
	damaged bool // a body in it could not be moved
}

func (f fileUse) garbage() int64 { return f.size - fileHeaderSize - f.live }

// plan picks the closed files to move bodies out of, and says whether a checkpoint is due. Unless the disk is short of
// room, a checkpoint is due only when the log or the garbage is several times its size.
func (u *usage) plan(files []fileUse, outOfRoom bool) (sources []fileUse, due bool) {
	worthwhile := max(2*u.segmentSize, 4*u.checkpointSize)
	due = u.logSince >= worthwhile
	sparsePercent := int64(50) // of a file that is garbage
	if outOfRoom || u.lowOnRoom() {
		// With less than a segment free, the log continues in small segments, which must be reclaimed sooner.
		worthwhile, sparsePercent = min(u.segmentSize, max(u.free+u.reserveFile-u.presentCheckpointSize(), u.segmentSize/16))/4, 25
	}
	sources, gain := u.reclaimable(files, sparsePercent)
	return sources, due || gain >= worthwhile
}

// reclaimable picks the files to move bodies out of next, and adds up the garbage that can be given back.
func (u *usage) reclaimable(files []fileUse, sparsePercent int64) (sources []fileUse, gain int64) {
	var dead, waiting int64
	var sparse, small []fileUse
	for _, f := range files {
		switch {
		case f.live == 0:
			dead += f.size
		case f.damaged:
		case 100*f.garbage() >= sparsePercent*f.size:
			sparse = append(sparse, f)
			waiting += f.garbage()
		case f.kind == sideFile && f.size < u.segmentSize/8:
			small = append(small, f)
		}
	}
	slices.SortFunc(sparse, func(a, b fileUse) int {
		return cmp.Or(cmp.Compare(a.live*b.size, b.live*a.size), cmp.Compare(a.number, b.number))
	})
	sources = u.addThoseThatFit(nil, sparse)
	if len(sources) == 0 {
		waiting = 0
	} else {
		sources = u.addThoseThatFit(sources, small) // Otherwise each long-lived body would end up in a file of its own.
	}
	return sources, dead + waiting
}

// addThoseThatFit adds to chosen the candidates whose bodies fit in one side file.
func (u *usage) addThoseThatFit(chosen, candidates []fileUse) []fileUse {
	room := u.free - u.nextCheckpointSize() - u.segmentSize
	budget := min(max(u.segmentSize, u.checkpointSize), maxSegmentSize)
	var total int64
	for _, f := range chosen {
		total += f.live
	}
	for _, f := range candidates {
		if after := total + f.live; after <= room && (after <= budget || len(chosen) == 0) {
			chosen, total = append(chosen, f), after
		}
	}
	return chosen
}

// keptSegments returns the oldest segment whose records are usually kept, and the oldest that is kept for a standby
// that wants it.
func (u *usage) keptSegments(files []fileUse, active uint32, outOfRoom bool) (usual, oldest uint32) {
	const always, atLeast = 2, 8
	if outOfRoom || u.lowOnRoom() {
		return active, active
	}
	var live int64
	for _, f := range files {
		live += f.live
	}
	return segmentBefore(files, always), segmentBefore(files, max(atLeast, int(live/u.segmentSize)))
}

// segmentBefore returns the number of the segment n before the newest, or of the oldest if there are fewer.
func segmentBefore(files []fileUse, n int) uint32 {
	var numbers []uint32
	for _, f := range files {
		if f.kind == logFile {
			numbers = append(numbers, f.number)
		}
	}
	slices.Sort(numbers)
	return numbers[max(len(numbers)-1-n, 0)]
}
