package journal

import (
	"math"
	"time"
)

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

// shortage is a period in which entries are refused for lack of room. The zero value means none.
type shortage struct {
	refusals int64
	last     time.Time
	wanted   int64 // the cost of the last entry with bodies, if it was refused
}

// reviewShortage returns the number of refusals in the current shortage. It ends the shortage once there is room and
// the refusals have paused. The pause keeps a disk that is nearly full from flooding the log.
func (in *inbox) reviewShortage() (refusals int64, ended bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	s := in.shortage
	ended = s.refusals > 0 && time.Since(s.last) >= measureInterval && in.room-in.setAside >= s.wanted
	if ended {
		in.shortage = shortage{}
	}
	return s.refusals, ended
}

// pressure returns the room that is left. It reports whether bodies are being refused, and whether room is low: under
// four segments, or a fifth of all that the journal can have.
func (in *inbox) pressure(diskBytes int64) (room int64, refusing, low bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	return max(0, in.room-in.setAside), in.shortage.refusals > 0, in.room < max(4*in.segmentSize, diskBytes/4)
}

// admit returns ErrNoSpace if there is no room for an entry with bodies. The caller holds mu.
func (in *inbox) admit(e *Entry, cost int64) error {
	switch {
	case in.setAside+cost <= in.room:
		in.shortage.wanted = 0
		return nil
	case !e.Replacing:
		in.outOfRoom = true
		in.shortage = shortage{refusals: in.shortage.refusals + 1, last: time.Now(), wanted: cost}
	case cost <= in.replacingRoom():
		return nil
	}
	in.wakeReclaimer.Notify()
	return ErrNoSpace
}

// replacingRoom is the room for Replacing entries. It includes one segment of the reserve, here and on a majority of
// the instances. The caller holds mu.
func (in *inbox) replacingRoom() int64 {
	return min(in.ownRoom, in.writeLimit-in.written.Load()) - in.setAside + in.segmentSize
}

// ReplacingRoom returns a size up to which a Replacing entry would be taken now.
func (j *Journal) ReplacingRoom() int64 {
	in := j.inbox
	in.mu.Lock()
	defer in.mu.Unlock()
	room := in.replacingRoom()
	return max(0, max(room/2, room-in.segmentSize)-frameHeaderSize)
}

func (r *reclaimer) logShortage() {
	refusals, ended := r.j.inbox.reviewShortage()
	room, _, _ := r.j.inbox.pressure(0)
	if refusals > 0 && !r.warned {
		r.j.logger.Warn("the disk is full, so persistent messages are refused; get some messages or free some space",
			"directory", r.j.dir.root, "room_bytes", room)
	}
	if ended {
		r.j.logger.Info("the disk has room again, and persistent messages are accepted", "refusals", refusals, "room_bytes", room)
	}
	r.warned = refusals > 0 && !ended
}
