package diskwatch

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/internal/storage/journal/vfs"
	"github.com/ferrymq/ferry/internal/storage/journal/vfs/fakefs"
)

// slowDisk takes some time for each sync.
type slowDisk struct {
	vfs.FS
	syncTime atomic.Int64
}

type slowFile struct {
	vfs.File
	disk *slowDisk
}

func (d *slowDisk) Create(path string) (vfs.File, error) {
	f, err := d.FS.Create(path)
	return slowFile{f, d}, err
}

func (d *slowDisk) Open(path string) (vfs.File, error) {
	f, err := d.FS.Open(path)
	return slowFile{f, d}, err
}

func (f slowFile) Sync() error {
	time.Sleep(time.Duration(f.disk.syncTime.Load()))
	return f.File.Sync()
}

func watch(t *testing.T, syncTime time.Duration) (*Watch, *slowDisk) {
	disk := &slowDisk{FS: fakefs.New()}
	disk.syncTime.Store(int64(syncTime))
	w := Start(disk, "data", DefaultLimit, hclog.NewNullLogger())
	t.Cleanup(w.Close)
	return w, disk
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func TestADiskIsHungOnlyIfNoWriteEndsInTime(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		bytes    int
		syncTime time.Duration
		hung     bool
	}{
		"slow":                      {100, DefaultLimit - time.Second, false},
		"too slow":                  {100, DefaultLimit + time.Second, true},
		"slow to sync much":         {4 * slowestRate, DefaultLimit + 3*time.Second, false},
		"too slow even for so much": {4 * slowestRate, DefaultLimit + 5*time.Second, true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w, _ := watch(t, c.syncTime)
				hung := w.Hung()
				f, err := w.Create("data/file")
				for i := 0; i < 3 && err == nil; i++ {
					if _, err = f.WriteAt(make([]byte, c.bytes), 0); err == nil {
						err = f.Sync()
					}
				}
				if err != nil || isClosed(hung) != c.hung {
					t.Errorf("hung: %t, error: %v", isClosed(hung), err)
				}
				if w.HungFor() != 0 || isClosed(w.Hung()) {
					t.Error("it is hung after a write has ended")
				}
			})
		})
	}
}

func TestAnIdleDiskIsProbed(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		w, disk := watch(t, 0)
		time.Sleep(time.Minute)
		if isClosed(w.Hung()) {
			t.Fatal("a healthy disk is hung")
		}
		disk.syncTime.Store(int64(time.Minute))
		began := time.Now()
		<-w.Hung()
		if took := time.Since(began); took > DefaultLimit+probeAfter+2*tick || w.HungFor() < DefaultLimit {
			t.Errorf("after %v it is hung for %v", took, w.HungFor())
		}
	})
}
