package journal

import (
	"bytes"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/internal/storage/journal/vfs/fakefs"
)

func TestAFullDiskIsPredictedAndLoggedOnce(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var log bytes.Buffer
		fs := fakefs.New()
		fs.SetCapacity(512 << 10)
		s := mustOpen(t, Options{Dir: testDir, FS: fs, SegmentSize: 16 << 10, Logger: hclog.New(&hclog.LoggerOptions{Output: &log})})
		expect := func(low, refusing bool, warnings, recoveries int) {
			t.Helper()
			time.Sleep(3 * measureInterval)
			synctest.Wait()
			if got := s.Stats(); got.LowOnRoom != low || got.Refusing != refusing ||
				strings.Count(log.String(), "[WARN]  the disk is full") != warnings ||
				strings.Count(log.String(), "[INFO]  the disk has room again") != recoveries {
				t.Fatalf("%+v, and the log is\n%s", got, &log)
			}
		}
		key := uint32(0)
		put := func() error {
			key++
			return s.do(set(key, bodyOf(key, 4000)))
		}
		expect(false, false, 0, 0)
		for !s.Stats().LowOnRoom {
			must(t, put())
		}
		expect(true, false, 0, 0)
		for range 200 {
			if err := put(); !errors.Is(err, ErrNoSpace) {
				must(t, err)
			}
			synctest.Wait()
		}
		expect(true, true, 1, 0)
		fs.SetCapacity(4 << 20)
		expect(false, false, 1, 1)
	})
}
