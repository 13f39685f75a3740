package history

import (
	"encoding/binary"
	"slices"

	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
)

// sample is one object in one round. A channel's messages are its puts, and its backlog is its depth.
type sample struct {
	round      int64
	puts, gets int64
	queue.Level
}

// series has the samples of the rounds in which one object changed. In any other round, the level stayed and nothing was counted.
//
// A sample is encoded as five differences from what the sample before leads one to expect: a byte with a bit for each that is not
// zero, and then those as varints. A queue whose consumers keep up takes two bytes a round.
type series struct {
	base, last sample // Those before and at the end of encoded.
	encoded    []byte
	recent     [rateRounds]struct{ round, puts, gets int64 } // A round's place is its remainder.
}

const (
	// seriesOverhead is the memory of a series and its entry in a map, in bytes.
	seriesOverhead = 320
	maxEncodedSize = 1 + 5*binary.MaxVarintLen64
)

func newSeries(level queue.Level) *series {
	return &series{base: sample{Level: level}, last: sample{Level: level}}
}

func (s *series) size() int { return seriesOverhead + cap(s.encoded) }

func (s *series) add(next sample) {
	var buffer [maxEncodedSize]byte
	encoded := buffer[:1]
	for i, difference := range [...]int64{
		next.round - s.last.round - 1, next.puts, next.gets - next.puts, next.Depth - s.last.Depth - next.puts + next.gets, next.Oldest - s.last.Oldest,
	} {
		if difference != 0 {
			encoded[0] |= 1 << i
			encoded = binary.AppendVarint(encoded, difference)
		}
	}
	if needed := len(s.encoded) + len(encoded); needed > cap(s.encoded) { // Left to itself, append would leave half the memory unused.
		s.encoded = append(slices.Grow([]byte(nil), needed+needed/16+16), s.encoded...)
	}
	s.encoded, s.last = append(s.encoded, encoded...), next
	recent := &s.recent[next.round%rateRounds]
	recent.round, recent.puts, recent.gets = next.round, next.puts, next.gets
}

// reader goes through a series in order.
type reader struct {
	current sample
	rest    []byte
}

func (s *series) reader() reader { return reader{s.base, s.encoded} }

// advance returns the object's sample for a round, which is not before that of the last call.
func (r *reader) advance(round int64) sample {
	for len(r.rest) > 0 {
		next, rest := decode(r.current, r.rest)
		if next.round > round {
			break
		}
		r.current, r.rest = next, rest
	}
	if r.current.round == round {
		return r.current
	}
	return sample{round: round, Level: r.current.Level}
}

func decode(before sample, encoded []byte) (_ sample, rest []byte) {
	var d [5]int64
	rest = encoded[1:]
	for i := range d {
		if encoded[0]&(1<<i) != 0 {
			var size int
			d[i], size = binary.Varint(rest)
			rest = rest[size:]
		}
	}
	level := queue.Level{Depth: before.Depth + d[3] - d[2], Oldest: before.Oldest + d[4]}
	return sample{round: before.round + 1 + d[0], puts: d[1], gets: d[1] + d[2], Level: level}, rest
}

// forget drops the samples up to and including a round.
func (s *series) forget(round int64) {
	r := s.reader()
	r.advance(round)
	if len(r.rest) < len(s.encoded) {
		s.base, s.encoded = r.current, slices.Clone(r.rest)
	}
}

// countsAfter adds up the rounds after the given one, which is among the last rateRounds.
func (s *series) countsAfter(round int64) (puts, gets int64) {
	for _, recent := range s.recent {
		if recent.round > round {
			puts, gets = puts+recent.puts, gets+recent.gets
		}
	}
	return puts, gets
}
