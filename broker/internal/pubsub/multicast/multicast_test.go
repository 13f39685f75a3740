package multicast

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"
	"time"
)

// simulate sends payloads over a network that loses, repeats and reorders, on a clock of its own.
func simulate(seed uint64, history int, loss float64) (sent, got [][]byte, lost uint64) {
	random, now := rand.New(rand.NewPCG(seed, 0)), time.Unix(1e9, 0)
	s := sender{session: 7, limit: history, maxBeatInterval: time.Second}
	r := receiver{joined: now, streams: map[uint64]*stream{},
		deliver: func(payload []byte) { got = append(got, payload) }, report: func(_ string, n uint64) { lost += n }}
	var flying []datagram
	for tick := range 8000 {
		now = now.Add(time.Millisecond)
		if tick < 300 {
			sent = append(sent, append(fmt.Append(nil, tick, " "), make([]byte, random.IntN(3*fragmentSize))...))
			s.add(sent[tick])
		}
		out, _ := s.due(now)
		requests, _ := r.due(now)
		for _, q := range requests {
			out = append(out, q.datagram)
		}
		arriving := slices.Concat(flying, out)
		random.Shuffle(len(arriving), func(i, j int) { arriving[i], arriving[j] = arriving[j], arriving[i] })
		flying = nil
		for _, d := range arriving {
			switch fate := random.Float64(); {
			case fate < loss:
			case d.kind == request:
				flying = append(flying, s.repair(d.payload, now)...)
			case fate > 0.9:
				flying = append(flying, d)
				fallthrough
			default:
				r.receive(d, netip.AddrPort{}, now)
			}
		}
	}
	if r.buffered != 0 {
		panic(fmt.Sprint("the receiver still counts bytes: ", r.buffered))
	}
	return sent, got, lost
}

func TestGapsAreRepaired(t *testing.T) {
	for seed := range uint64(10) {
		if sent, got, lost := simulate(seed, 1<<20, 0.2); lost > 0 || !slices.EqualFunc(sent, got, bytes.Equal) {
			t.Errorf("seed %d: %d of %d came, and %d datagrams were lost", seed, len(got), len(sent), lost)
		}
	}
}

func TestAGapPastRepairIsReportedAndTheRestComesInOrder(t *testing.T) {
	for seed := range uint64(10) {
		sent, got, lost := simulate(seed, 0, 0.2)
		if lost < uint64(len(sent)-len(got)) || len(got) == len(sent) || len(got) < len(sent)/4 {
			t.Errorf("seed %d: %d of %d came, and %d datagrams were reported", seed, len(got), len(sent), lost)
		}
		for _, payload := range got {
			i := slices.IndexFunc(sent, func(other []byte) bool { return bytes.Equal(other, payload) })
			if i < 0 {
				t.Fatalf("seed %d: %.8q is damaged, repeated or out of order", seed, payload)
			}
			sent = sent[i+1:]
		}
	}
}

func TestOnlyTheSameKeyIsAccepted(t *testing.T) {
	keys := [][]byte{nil, []byte("one"), []byte("two")}
	for i, theirs := range keys {
		for j, ours := range keys {
			packet := newCodec(Settings{}, theirs).encode(datagram{sender: "A", kind: data, sequence: 1, payload: make([]byte, 40)})
			if _, ok := newCodec(Settings{}, ours).decode(packet); ok != (i == j) {
				t.Errorf("signed with %q, read with %q: %v", theirs, ours, ok)
			}
		}
	}
}

func FuzzDatagram(f *testing.F) {
	c := newCodec(Settings{}, nil)
	f.Add(c.encode(datagram{kind: data, sequence: 3, flags: 3})[len(c.prefix):], c.encode(datagram{kind: gone, sequence: 2})[len(c.prefix):])
	f.Fuzz(func(t *testing.T, first, second []byte) {
		now := time.Unix(1e9, 0)
		s := sender{limit: 1 << 20}
		s.add([]byte("x"))
		s.due(now)
		r := receiver{joined: now, streams: map[uint64]*stream{}, deliver: func([]byte) {}, report: func(string, uint64) {}}
		for _, tail := range [][]byte{first, second} {
			if d, ok := c.decode(slices.Concat(c.prefix, tail)); ok {
				s.repair(d.payload, now)
				r.receive(d, netip.AddrPort{}, now)
			}
		}
		if _, open := r.due(now.Add(2 * gapTimeout)); open || r.buffered < 0 {
			t.Errorf("a gap stays open, with %d bytes held", r.buffered)
		}
	})
}
