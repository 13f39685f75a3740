package multicast

import (
	"encoding/binary"
	"maps"
	"net/netip"
	"slices"
	"time"
)

const (
	requestInterval = 10 * time.Millisecond
	maxRequested    = 128
	gapTimeout      = 5 * time.Second
	// Bounds on what senders can make a receiver keep.
	maxSessions = 1024
	maxBuffered = 64 << 20
)

// stream is the receiver's state for one session of one sender.
type stream struct {
	sender  string
	address netip.AddrPort
	next    uint64              // The fragments before this number are delivered or given up.
	highest uint64              // The highest number that the sender is known to have used.
	early   map[uint64]fragment // The fragments that have come after a gap.
	partial []byte              // The start of a payload; nil between payloads, and after a gap.

	lastReceived, lastProgress, lastRequest time.Time
}

// receiver puts each sender's fragments in order. It reads no clock and does no I/O.
type receiver struct {
	joined   time.Time
	streams  map[uint64]*stream
	buffered int // Bytes, in all streams.

	deliver func(payload []byte)
	report  func(sender string, fragments uint64)
}

func (r *receiver) receive(d datagram, from netip.AddrPort, now time.Time) {
	s := r.streams[d.session]
	if s == nil {
		if d.kind == gone {
			return
		}
		s = r.begin(d, now)
	}
	if s.next > s.highest {
		s.lastProgress = now
	}
	s.address, s.lastReceived = from, now
	switch d.kind {
	case gone:
		r.skipTo(s, min(d.sequence, s.highest+1), now)
	case heartbeat:
		s.highest = max(s.highest, d.sequence)
	case data:
		s.highest = max(s.highest, d.sequence)
		mayBuffer := d.sequence > s.next && r.buffered < maxBuffered
		if _, has := s.early[d.sequence]; !has && (d.sequence == s.next || mayBuffer) {
			f := fragment{flags: d.flags, payload: d.payload}
			s.early[d.sequence], r.buffered = f, r.buffered+f.cost()
			r.advance(s, now)
		}
	}
}

// begin expects all of a session that began after this receiver did, and of an older one only what comes from now on.
func (r *receiver) begin(d datagram, now time.Time) *stream {
	if len(r.streams) >= maxSessions {
		quietest := slices.MinFunc(slices.Collect(maps.Keys(r.streams)), func(a, b uint64) int { return r.streams[a].lastReceived.Compare(r.streams[b].lastReceived) })
		r.skipTo(r.streams[quietest], r.streams[quietest].highest+1, now)
		r.dropPartial(r.streams[quietest])
		delete(r.streams, quietest)
	}
	s := &stream{sender: d.sender, next: 1, early: make(map[uint64]fragment)}
	if d.age > uint64(now.Sub(r.joined).Milliseconds()) {
		s.next = max(d.sequence, 1)
		if d.kind == heartbeat {
			s.next = d.sequence + 1
		}
	}
	s.highest, r.streams[d.session] = s.next-1, s
	return s
}

// advance joins the fragments that are next in order, and delivers each complete payload.
func (r *receiver) advance(s *stream, now time.Time) {
	for f, has := s.early[s.next]; has; f, has = s.early[s.next] {
		delete(s.early, s.next)
		s.next, s.lastProgress = s.next+1, now
		r.buffered -= f.cost()
		if f.flags&firstFragment != 0 {
			r.dropPartial(s)
			s.partial = []byte{}
		}
		if s.partial == nil || len(s.partial)+len(f.payload) > MaxPayload {
			r.dropPartial(s)
			continue
		}
		s.partial, r.buffered = append(s.partial, f.payload...), r.buffered+len(f.payload)
		if whole := s.partial; f.flags&lastFragment != 0 {
			r.dropPartial(s)
			r.deliver(whole)
		}
	}
}

func (r *receiver) dropPartial(s *stream) { s.partial, r.buffered = nil, r.buffered-len(s.partial) }

// skipTo gives up on the fragments before end that have not come, and delivers those that have.
func (r *receiver) skipTo(s *stream, end uint64, now time.Time) {
	var lost uint64
	for _, resume := range append(slices.Sorted(maps.Keys(s.early)), end) {
		resume = min(resume, end)
		if resume > s.next {
			lost, s.next, s.lastProgress = lost+resume-s.next, resume, now
			r.dropPartial(s)
			r.advance(s, now)
		}
	}
	if lost > 0 {
		r.report(s.sender, lost)
	}
}

type addressed struct {
	datagram
	to netip.AddrPort
}

// due returns the repair requests to send now, and whether any gap is open.
func (r *receiver) due(now time.Time) (requests []addressed, open bool) {
	for session, s := range r.streams {
		if s.next <= s.highest && now.Sub(s.lastProgress) > gapTimeout {
			r.skipTo(s, s.highest+1, now)
		}
		if s.next > s.highest {
			continue
		}
		open = true
		if now.Sub(s.lastRequest) < requestInterval {
			continue
		}
		var wanted []byte
		for sequence, count := s.next, 0; sequence <= s.highest && count < maxRequested; sequence++ {
			if _, has := s.early[sequence]; !has {
				wanted, count = binary.AppendUvarint(wanted, sequence), count+1
			}
		}
		s.lastRequest, requests = now, append(requests, addressed{datagram{kind: request, session: session, payload: wanted}, s.address})
	}
	return requests, open
}
