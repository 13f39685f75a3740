package journal

import "math"

// Room describes the free space on one instance's disk, for replication.
type Room struct {
	Bytes   int64 // Left for entries with bodies. It is below zero once the reserve is in use.
	Wanted  int64 // The cost of the last entry with bodies, if it was refused.
	Segment int64 // The size of a segment.
	Written int64 // Bytes written to the log since Open.
}

// Full reports whether this disk has too little room for entries with bodies.
func (r Room) Full() bool { return r.Bytes < max(r.Wanted, 1) }

// Room returns the state of the journal's disk. It does no I/O.
func (j *Journal) Room() Room {
	in := j.inbox
	in.mu.Lock()
	defer in.mu.Unlock()
	return Room{Bytes: in.ownRoom, Wanted: in.shortage.wanted, Segment: in.segmentSize, Written: j.counters.written.Load()}
}

// NoLimit lifts the limit of LimitWritten.
const NoLimit = math.MaxInt64

// LimitWritten refuses entries with bodies that would take Room.Written past limit. A leader uses it to admit only what
// a majority has room for, which leaves their reserves for gets.
func (j *Journal) LimitWritten(limit int64) {
	in := j.inbox
	in.mu.Lock()
	defer in.mu.Unlock()
	in.writeLimit = limit
	in.updateRoom()
}

// Fits reports whether a standby can store Changes records and keep half of its reserve, which it needs to reclaim
// space. Records without bodies always fit, because they are what frees space.
func (r Room) Fits(changes ...[]byte) bool {
	var bodies int64
	for _, data := range changes {
		if _, rest, ok := cutSized(data); ok {
			bodies += int64(max(len(rest)-checksumSize, 0))
		}
	}
	return bodies == 0 || r.Bytes-bodies > -2*r.Segment
}
