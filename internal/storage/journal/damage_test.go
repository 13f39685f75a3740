package journal

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/internal/storage/journal/vfs/fakefs"
	"github.com/ferrymq/ferry/internal/transport/wire"
)

// sample is a closed journal with a checkpoint, a side file, a segment that only the
// checkpoint needs, and a log that crosses a link.
type sample struct {
	files map[string][]byte
	want  state
}

func newSample(t testing.TB) sample {
	fs := fakefs.New()
	s := mustOpen(t, tiny(fs))
	var want state
	do := func(changes ...change) {
		must(t, s.do(changes...))
		want = want.after(changes)
	}
	do(set(1, bodyOf(1, 40)), set(2, bodyOf(2, 1500)))
	do(set(2, bodyOf(2, 1500)), share(3, 1))
	do(set(4, bodyOf(4, 1400)))
	must(t, s.Checkpoint())
	for key := range uint32(4) {
		do(set(5+key, bodyOf(key, 120)), del(6))
	}
	must(t, s.Close())
	if stats := s.Stats(); stats.MovedBytes == 0 || stats.Files != 4 {
		t.Fatalf("the sample is not as described: %+v", stats)
	}
	return sample{fs.Files(), want}
}

// with returns the sample with one file replaced, or removed if data is nil.
func (s sample) with(path string, data []byte) *fakefs.FS {
	fs := fakefs.New()
	for p, d := range s.files {
		if p != path {
			fs.SetFile(p, d)
		} else if data != nil {
			fs.SetFile(p, data)
		}
	}
	return fs
}

// check requires that a change to a file is harmless, or reported against that file.
func (s sample) check(path string, data []byte) (*DamageError, error) {
	got, err := recovered(tiny(s.with(path, data)))
	if damage, ok := errors.AsType[*DamageError](err); ok && damage.File == path {
		return damage, nil
	}
	if err == nil && !got.equal(s.want) {
		err = fmt.Errorf("silently recovered to operation %d of %d", got.ops, s.want.ops)
	}
	return nil, err
}

func TestEveryFlippedBitIsHarmlessOrReported(t *testing.T) {
	t.Parallel()
	s := newSample(t)
	reported := 0
	for path, data := range s.files {
		for at := range data {
			flipped := slices.Clone(data)
			flipped[at] ^= 1 << (at % 8)
			damage, err := s.check(path, flipped)
			if err != nil {
				t.Fatalf("%s, byte %d: %v", path, at, err)
			}
			if damage != nil {
				reported++
				if damage.Offset > int64(at) {
					t.Fatalf("%s, byte %d: blamed on a later offset: %v", path, at, damage)
				}
			}
		}
	}
	if reported < 3000 {
		t.Fatalf("only %d flips were reported, fewer than there are live bytes", reported)
	}
}

func TestTruncatedAndMissingFilesAreHarmlessOrReported(t *testing.T) {
	t.Parallel()
	s := newSample(t)
	for path, data := range s.files {
		if _, err := s.check(path, nil); err != nil {
			t.Errorf("without %s: %v", path, err)
		}
		for size := 0; size < len(data); size += 1 + size/16 {
			if _, err := s.check(path, data[:size]); err != nil {
				t.Fatalf("%s cut to %d: %v", path, size, err)
			}
		}
	}
}

// Zeros over a frame's header look like the end mark.
func TestZeroedRangesAreHarmlessOrReported(t *testing.T) {
	t.Parallel()
	s := newSample(t)
	for path, data := range s.files {
		for at := 0; at+64 <= len(data); at += 8 {
			zeroed := slices.Clone(data)
			clear(zeroed[at : at+64])
			if bytes.Equal(zeroed, data) {
				continue
			}
			if _, err := s.check(path, zeroed); err != nil {
				t.Fatalf("%s zeroed at %d: %v", path, at, err)
			}
		}
	}
}

func TestALogWhoseEndIsWipedIsReported(t *testing.T) {
	t.Parallel()
	s := newSample(t)
	path := lastSegment(s.files)
	wiped := slices.Clone(s.files[path])
	clear(wiped[fileHeaderSize:])
	if damage, err := s.check(path, wiped); err != nil || damage == nil || !strings.Contains(damage.Reason, "commits are lost") {
		t.Fatal(damage, err)
	}
}

func lastSegment(files map[string][]byte) (last string) {
	for path := range files {
		if strings.HasSuffix(path, logSuffix) {
			last = max(last, path)
		}
	}
	return last
}

func corrupt(t *testing.T, fs *fakefs.FS, body []byte) (path string) {
	t.Helper()
	for path, data := range fs.Files() {
		if at := bytes.Index(data, body); at >= 0 {
			f, err := fs.Open(path)
			must(t, err)
			defer f.Close()
			_, err = f.WriteAt([]byte{^body[0]}, int64(at))
			must(t, err)
			return path
		}
	}
	t.Fatal("the body is not on disk")
	return ""
}

func TestBadLastFrameIsCutAndLoggedUntilIdlenessSealsIt(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		fs := fakefs.New()
		s := mustOpen(t, tiny(fs))
		first, last := []change{set(1, bodyOf(1, 50))}, bodyOf(2, 50)
		must(t, s.do(first...))
		must(t, s.do(set(2, last)))

		torn := fs.AfterKill()
		path := corrupt(t, torn, last)
		for _, wantLog := range []bool{true, false} {
			var log bytes.Buffer
			o := tiny(torn)
			o.Logger = hclog.New(&hclog.LoggerOptions{Output: &log})
			got, err := recovered(o)
			must(t, err)
			if !got.equal(state{}.after(first)) || strings.Contains(log.String(), filepath.Base(path)) != wantLog {
				t.Fatalf("recovered to operation %d, with log %q", got.ops, &log)
			}
		}

		time.Sleep(2*idleTime + time.Millisecond)
		sealed := fs.AfterPowerLoss(0)
		corrupt(t, sealed, last)
		before := sealed.Files()
		_, err := recovered(tiny(sealed))
		if damage, ok := errors.AsType[*DamageError](err); !ok || damage.File != path {
			t.Fatalf("got %v, want damage in %s", err, path)
		}
		if !maps.EqualFunc(before, sealed.Files(), bytes.Equal) {
			t.Fatal("a damaged directory was changed")
		}
	})
}

func TestBodyThatHoldsACopyOfTheLogIsNotTakenForFrames(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		fs := fakefs.New()
		o := Options{Dir: testDir, FS: fs, SegmentSize: 64 << 10}
		s := mustOpen(t, o)
		want := s.churn(t, state{}, 1, 5)
		marker := []byte("a copy of the log follows")
		files := fs.Files()
		must(t, s.do(set(1, slices.Concat(marker, files[lastSegment(files)][:16<<10]))))
		torn := fs.AfterKill()
		corrupt(t, torn, marker)
		o.FS = torn
		mustOpen(t, o).expect(t, want)
	})
}

func TestDamagedBodyStaysDamagedWhenItsNeighboursMove(t *testing.T) {
	t.Parallel()
	fs := fakefs.New()
	s := mustOpen(t, tiny(fs))
	bad, good := bodyOf(100, 50), bodyOf(101, 50)
	must(t, s.do(set(100, bad), set(101, good)))
	path := corrupt(t, fs, bad)
	s.churn(t, state{}, 1, 50)
	must(t, s.Checkpoint())
	must(t, s.Close())

	s = mustOpen(t, tiny(fs))
	_, err := s.get(100)
	if damage, ok := errors.AsType[*DamageError](err); !ok || damage.File != path {
		t.Fatalf("got %v, want damage in %s", err, path)
	}
	if body, err := s.get(101); err != nil || !bytes.Equal(body, good) {
		t.Fatalf("its neighbour was lost: %v", err)
	}
	must(t, s.do(del(100)))
	must(t, s.Checkpoint())
	must(t, s.Close())
	_, err = recovered(tiny(fs))
	must(t, err)
}

// FuzzRecovery overwrites part of a file.
func FuzzRecovery(f *testing.F) {
	s := newSample(f)
	paths := slices.Sorted(maps.Keys(s.files))
	for i := range paths {
		f.Add(uint8(i), uint16(fileHeaderSize), []byte("FERRYJNL\x00\xff"))
	}
	f.Fuzz(func(t *testing.T, file uint8, offset uint16, patch []byte) {
		path := paths[int(file)%len(paths)]
		data := slices.Clone(s.files[path])
		at := int(offset) % len(data)
		copy(data[at:], patch)
		if _, err := s.check(path, data); err != nil {
			t.Fatal(err)
		}
	})
}

// FuzzFrameContents reaches behind the checksums, which FuzzRecovery cannot forge.
func FuzzFrameContents(f *testing.F) {
	f.Add(uint8(entriesFrame), wire.AppendBytes(nil, entryOf(del(1), share(2, 1)).ops))
	f.Add(uint8(entriesFrame), wire.AppendBytes(nil, entryOf(set(1, []byte("no such body"))).ops))
	f.Add(uint8(linkFrame), fileHeader{kind: logFile, number: 2, salt: 1, size: tinySegment}.encode())
	f.Add(uint8(9), []byte{})
	f.Fuzz(func(t *testing.T, kind uint8, ops []byte) {
		fs := fakefs.New()
		s := mustOpen(t, tiny(fs))
		must(t, s.writer.call(func() error {
			_, _, err := s.writer.log.append(frameHeader{kind: frameKind(kind)}, ops[:min(len(ops), tinySegment/2)], nil)
			return err
		}))
		_, err := recovered(tiny(fs.AfterKill()))
		_, damaged := errors.AsType[*DamageError](err)
		if err != nil && !damaged && !errors.Is(err, ErrNewer) && !errors.Is(err, errUnknownVerb) {
			t.Fatal(err)
		}
	})
}

func TestRecoverySealsWhatItServes(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		fs, body := fakefs.New(), bodyOf(1, 50)
		must(t, mustOpen(t, tiny(fs)).do(set(1, body)))
		fs = fs.AfterKill()
		mustOpen(t, tiny(fs))
		fs = fs.AfterPowerLoss(0)
		corrupt(t, fs, body)
		if _, err := recovered(tiny(fs)); !errors.As(err, new(*DamageError)) {
			t.Fatalf("got %v, want damage", err)
		}
	})
}

// The search for a later frame reads in windows, and the seal may straddle two of them.
func TestSealIsFoundAtAnyDistance(t *testing.T) {
	t.Parallel()
	for size := scanBuffer - 3*frameHeaderSize; size < scanBuffer; size += 7 {
		fs, body := fakefs.New(), bodyOf(1, size)
		o := Options{Dir: testDir, FS: fs, SegmentSize: 2 * scanBuffer}
		s := mustOpen(t, o)
		must(t, errors.Join(s.do(set(1, body)), s.Close()))
		corrupt(t, fs, body)
		if _, err := recovered(o); !errors.As(err, new(*DamageError)) {
			t.Fatalf("with %d bytes: got %v, want damage", size, err)
		}
	}
}

func TestInspectionKeepsTheBodiesOfAPartWhoseCheckpointIsDamaged(t *testing.T) {
	t.Parallel()
	sample, path := newSample(t), filepath.Join(testDir, checkpointName)
	data := slices.Clone(sample.files[path])
	const endChunk = chunkHeaderSize + checksumSize
	data[len(data)-endChunk-1] ^= 1 // The part's chunk is the one before it.
	s := newStore(tiny(sample.with(path, data)))
	found, err := s.Inspect()
	must(t, err)
	defer found.Close()
	var sizes []int
	for _, ref := range found.Unclaimed {
		body, err := s.Read(ref)
		must(t, err)
		sizes = append(sizes, len(body))
	}
	slices.Sort(sizes)
	if !slices.Equal(sizes, []int{40, 1400, 1500}) {
		t.Errorf("the unclaimed bodies have sizes %v", sizes)
	}
}
