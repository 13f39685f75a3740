package journal

import "math"

// Room is what an instance of a replicated queue manager must know of its own disk.
type Room struct {
	Bytes   int64 // Left for entries with bodies. It is below zero once the reserve is in use.
	Wanted  int64 // The cost of the last entry with bodies, if it was refused.
	Segment int64 // The size of one.
	Written int64 // To the log, since Open.
}

// Full reports that this disk is a reason to refuse entries with bodies.
func (r Room) Full() bool { return r.Bytes < max(r.Wanted, 1) }

// Room does no I/O.
func (j *Journal) Room() Room {
	in := j.inbox
	in.mu.Lock()
	defer in.mu.Unlock()
	return Room{Bytes: in.ownRoom, Wanted: in.shortage.wanted, Segment: in.segmentSize, Written: j.counters.written.Load()}
}

// NoLimit lifts the limit of LimitWritten.
const NoLimit = math.MaxInt64

// LimitWritten refuses entries with bodies that would take Room.Written past a limit. So a leader admits only what
// a majority has room for, and their reserves are left for gets.
func (j *Journal) LimitWritten(limit int64) {
	in := j.inbox
	in.mu.Lock()
	defer in.mu.Unlock()
	in.writeLimit = limit
	in.updateRoom()
}

// Fits reports whether records leave a standby half of its reserve, with which it can still reclaim space.
// Those without bodies always do, since they are what frees it.
func (r Room) Fits(changes ...[]byte) bool {
	var bodies int64
	for _, data := range changes {
		if _, rest, ok := cutSized(data); ok {
			bodies += int64(max(len(rest)-checksumSize, 0))
		}
	}
	return bodies == 0 || r.Bytes-bodies > -2*r.Segment
}
