package multicast

import (
	"encoding/binary"
	"time"
)

const (
	// repairTime is how long a fragment stays in the history at least. The sender waits for that, so the size of the
	// history also limits its rate.
	repairTime = 100 * time.Millisecond
	maxHistory = 256 << 20
	// maxUnsent bounds the bytes that wait to be sent. Beyond it payloads are dropped, which receivers report as a gap.
	maxUnsent = 64 << 20
	// fragmentCost is the overhead that each fragment adds to those limits.
	fragmentCost = 64
	// firstHeartbeat follows the last data soon, since only a later datagram shows that the last was lost.
	firstHeartbeat = 10 * time.Millisecond
	burst          = 64 // The most datagrams that one call of due returns.
)

type fragment struct {
	sequence uint64
	flags    byte
	payload  []byte
	sent     time.Time
}

func (f fragment) cost() int { return len(f.payload) + fragmentCost }

// sender numbers fragments, and keeps a history of them. It reads no clock and does no I/O.
type sender struct {
	session         uint64
	limit           int // The size of the history, in bytes.
	maxBeatInterval time.Duration
	began           time.Time
	numbered        uint64 // The last number given to a fragment.
	sent            uint64 // The number of the last fragment sent.
	unsent          []fragment
	unsentBytes     int
	history         []fragment // Its numbers are consecutive.
	historyBytes    int
	nextBeat        time.Time
	beatInterval    time.Duration
}

func (s *sender) add(payload []byte) {
	if s.unsentBytes > maxUnsent {
		s.numbered++
		return
	}
	for flags := byte(firstFragment); flags&lastFragment == 0; {
		size := min(len(payload), fragmentSize)
		if size == len(payload) {
			flags |= lastFragment
		}
		s.numbered++
		f := fragment{sequence: s.numbered, flags: flags, payload: payload[:size]}
		s.unsent, s.unsentBytes = append(s.unsent, f), s.unsentBytes+f.cost()
		payload, flags = payload[size:], flags&^firstFragment
	}
}

func (s *sender) datagram(k kind, f fragment, now time.Time) datagram {
	return datagram{kind: k, flags: f.flags, session: s.session, sequence: f.sequence, age: uint64(now.Sub(s.began).Milliseconds()), payload: f.payload}
}

// due returns what to send to the group now, and when to ask again. The zero time is never.
func (s *sender) due(now time.Time) (out []datagram, again time.Time) {
	for len(s.unsent) > 0 && len(out) < burst {
		f := s.unsent[0]
		for len(s.history) > 0 && (s.historyBytes+f.cost() > s.limit || f.sequence != s.sent+1) {
			if free := s.history[0].sent.Add(repairTime); free.After(now) {
				return out, free
			}
			s.historyBytes -= s.history[0].cost()
			s.history[0], s.history = fragment{}, s.history[1:]
		}
		if s.began.IsZero() {
			s.began = now
		}
		s.unsent[0], s.unsent, s.unsentBytes = fragment{}, s.unsent[1:], s.unsentBytes-f.cost()
		f.sent, s.sent = now, f.sequence
		if s.limit > 0 {
			s.history, s.historyBytes = append(s.history, f), s.historyBytes+f.cost()
		}
		out = append(out, s.datagram(data, f, now))
		s.nextBeat, s.beatInterval = now.Add(firstHeartbeat), firstHeartbeat
	}
	if len(s.unsent) > 0 {
		return out, now
	}
	if !s.began.IsZero() && !s.nextBeat.After(now) {
		out = append(out, s.datagram(heartbeat, fragment{sequence: s.numbered}, now))
		s.beatInterval = min(2*s.beatInterval, max(s.maxBeatInterval, firstHeartbeat))
		s.nextBeat = now.Add(s.beatInterval)
	}
	return out, s.nextBeat
}

// repair answers a request with the wanted fragments, and says so if some have left the history.
func (s *sender) repair(wanted []byte, now time.Time) (out []datagram) {
	oldest, lost := s.sent+1, false
	if len(s.history) > 0 {
		oldest = s.history[0].sequence
	}
	for range maxRequested {
		sequence, size := binary.Uvarint(wanted)
		if size <= 0 {
			break
		}
		wanted = wanted[size:]
		switch {
		case sequence < oldest:
			lost = true
		case sequence <= s.sent:
			out = append(out, s.datagram(data, s.history[sequence-oldest], now))
		case len(s.unsent) == 0 && sequence <= s.numbered && len(out) == 0: // It was dropped unsent.
			oldest, lost = s.numbered+1, true
		}
	}
	if lost {
		out = append(out, s.datagram(gone, fragment{sequence: oldest}, now))
	}
	return out
}
