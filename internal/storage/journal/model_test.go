package journal

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/ferrymq/ferry/internal/storage/journal/vfs"
)

const (
	storeTag    Tag = 7
	testDir         = "journal"
	tinySegment     = 2 << 10
)

// change is an operation of the test part: set a key to a body, make a key share
// another's body, or delete a key.
type change struct {
	verb       byte
	key, other uint32
	body       []byte
}

func set(key uint32, body []byte) change { return change{verb: 's', key: key, body: body} }
func share(key, other uint32) change     { return change{verb: 'l', key: key, other: other} }
func del(key uint32) change              { return change{verb: 'd', key: key} }

func entryOf(changes ...change) *Entry {
	e := new(Entry)
	for _, c := range changes {
		data := littleEndian.AppendUint32(littleEndian.AppendUint32([]byte{c.verb}, c.key), c.other)
		if c.verb == 's' {
			e.AddWithBody(storeTag, data, c.body[:len(c.body)/3], c.body[len(c.body)/3:])
		} else {
			e.Add(storeTag, data)
		}
	}
	return e
}

func bodyOf(key uint32, size int) []byte {
	body := make([]byte, size)
	for i := range body {
		body[i] = byte(uint32(i)*(2*key+1) + key>>(i%4*8))
	}
	return body
}

// state is the model: what the store must hold. Counting operations exposes one applied twice.
type state struct {
	ops    uint32
	bodies map[uint32][]byte
}

func (s state) after(changes []change) state {
	next := state{s.ops + uint32(len(changes)), map[uint32][]byte{}}
	maps.Copy(next.bodies, s.bodies)
	for _, c := range changes {
		shared, ok := next.bodies[c.other]
		delete(next.bodies, c.key)
		if c.verb == 's' {
			next.bodies[c.key] = c.body
		} else if c.verb == 'l' && ok {
			next.bodies[c.key] = shared
		}
	}
	return next
}

func (s state) equal(o state) bool {
	return s.ops == o.ops && maps.EqualFunc(s.bodies, o.bodies, bytes.Equal)
}

// randomChanges churns a few keys, and now and then touches one of many long-lived ones.
func randomChanges(rng *rand.Rand) []change {
	key := func() uint32 {
		if rng.IntN(8) == 0 {
			return 10 + rng.Uint32N(30)
		}
		return rng.Uint32N(4)
	}
	changes := make([]change, 1+rng.IntN(3))
	for i := range changes {
		switch n := rng.IntN(100); {
		case n < 2:
			changes[i] = set(key(), bodyOf(rng.Uint32(), tinySegment+rng.IntN(tinySegment)))
		case n < 65:
			changes[i] = set(key(), bodyOf(rng.Uint32(), rng.IntN(300)))
		case n < 75:
			changes[i] = share(key(), key())
		default:
			changes[i] = del(key())
		}
	}
	return changes
}

// store is a Part that maps keys to bodies.
type store struct {
	*Journal
	mu     sync.Mutex
	ops    uint32
	refs   map[uint32]BodyRef
	groups int
}

var errUnknownVerb = errors.New("unknown verb")

func newStore(o Options) *store {
	s := &store{Journal: New(o), refs: map[uint32]BodyRef{}}
	s.Register(storeTag, storePart{s})
	return s
}

func tiny(fs vfs.FS) Options {
	return Options{Dir: testDir, FS: fs, SegmentSize: tinySegment, CacheSize: 1 << 10}
}

func mustOpen(t testing.TB, o Options) *store {
	t.Helper()
	s := newStore(o)
	must(t, s.Open())
	t.Cleanup(func() { s.Close() })
	return s
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (s *store) do(changes ...change) error { return s.Commit(entryOf(changes...)) }

func (s *store) get(key uint32) ([]byte, error) {
	s.mu.Lock()
	ref := s.refs[key]
	s.Retain(ref)
	s.mu.Unlock()
	defer s.Release(ref)
	return s.Read(ref)
}

func (s *store) state() (state, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	got := state{s.ops, map[uint32][]byte{}}
	distinct := map[BodyRef]bool{}
	for key, ref := range s.refs {
		body, err := s.Read(ref)
		if err != nil {
			return got, err
		}
		got.bodies[key], distinct[ref] = body, true
	}
	if held := s.Stats().Bodies; held != int64(len(distinct)) {
		return got, fmt.Errorf("the journal holds %d bodies, the store %d", held, len(distinct))
	}
	return got, nil
}

func (s *store) expect(t testing.TB, want state) {
	t.Helper()
	got, err := s.state()
	must(t, err)
	if !got.equal(want) {
		t.Fatalf("got %d keys after %d operations; want %d after %d, with the same bodies",
			len(got.bodies), got.ops, len(want.bodies), want.ops)
	}
}

// churn commits n random entries, and returns the state that they lead to.
func (s *store) churn(t testing.TB, from state, seed uint64, n int) state {
	t.Helper()
	rng := rand.New(rand.NewPCG(seed, 1))
	for range n {
		changes := randomChanges(rng)
		must(t, s.do(changes...))
		from = from.after(changes)
	}
	return from
}

// recovered opens a journal, reads all of it, and closes it.
func recovered(o Options) (state, error) {
	s := newStore(o)
	if err := s.Open(); err != nil {
		return state{}, err
	}
	got, err := s.state()
	return got, errors.Join(err, s.Close())
}

type storePart struct{ *store }

func (s storePart) Apply(op Op) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(op.Data) != 9 {
		return errUnknownVerb
	}
	key, ref := littleEndian.Uint32(op.Data[1:]), op.Body
	switch op.Data[0] {
	case 's', 'd':
	case 'l':
		ref = s.refs[littleEndian.Uint32(op.Data[5:])]
	default:
		return errUnknownVerb
	}
	s.ops++
	s.Retain(ref)
	s.Release(s.refs[key])
	delete(s.refs, key)
	if ref != 0 {
		s.refs[key] = ref
	}
	return nil
}

func (s storePart) AfterApply() { s.groups++ }

func (s storePart) Checkpoint(w io.Writer) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	b := littleEndian.AppendUint32(nil, s.ops)
	for _, key := range slices.Sorted(maps.Keys(s.refs)) {
		b = littleEndian.AppendUint32(littleEndian.AppendUint32(b, key), uint32(s.refs[key]))
	}
	_, err := w.Write(b)
	return err
}

func (s storePart) Restore(r *bufio.Reader) error {
	b, err := io.ReadAll(r)
	if err != nil {
		return err
	}
	s.ops = littleEndian.Uint32(b)
	for pair := range slices.Chunk(b[4:], 8) {
		ref := BodyRef(littleEndian.Uint32(pair[4:]))
		s.Retain(ref)
		s.refs[littleEndian.Uint32(pair)] = ref
	}
	return nil
}
