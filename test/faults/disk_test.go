//go:build faults && linux

package faults

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

// disk is an ext4 file system in a file, mounted at dir. A node goes on it with node.Dir = disk.dataDir().
type disk struct {
	tb     testing.TB
	dir    string
	frozen bool
}

// newDisk mounts a disk of that many bytes until the test ends.
func newDisk(tb testing.TB, size int64) *disk {
	tb.Helper()
	parent := tb.TempDir()
	d, image := &disk{tb: tb, dir: filepath.Join(parent, "disk")}, filepath.Join(parent, "image")
	d.check(os.Mkdir(d.dir, 0o700))
	d.run("mkfs.ext4", "-q", "-m0", "-b4096", image, fmt.Sprint(size>>10, "k"))
	d.run("mount", "-o", "loop", image, d.dir)

	// The shell waits for the end of its input, so it also cleans up after a test binary that is killed or times out.
	// The unmount is lazy because a node that was made before the disk is killed after it.
	cleaner := exec.Command("sh", "-c", `read -r _; mountpoint -q "$0" || exit; fsfreeze --unfreeze "$0"; umount --lazy "$0"`, d.dir)
	cleaner.SysProcAttr = &unix.SysProcAttr{Setpgid: true}
	input, err := cleaner.StdinPipe()
	d.check(err)
	d.check(cleaner.Start())
	tb.Cleanup(func() {
		if err := errors.Join(input.Close(), cleaner.Wait()); err != nil {
			tb.Errorf("cannot unmount %s: %v", d.dir, err)
		}
	})
	return d
}

func (d *disk) check(err error) {
	d.tb.Helper()
	if err != nil {
		d.tb.Fatal(err)
	}
}

func (d *disk) run(line ...string) {
	d.tb.Helper()
	if output, err := exec.Command(line[0], line[1:]...).CombinedOutput(); err != nil {
		d.tb.Fatalf("%s: %v: %s", line, err, output)
	}
}

func (d *disk) dataDir() string { return filepath.Join(d.dir, "data") }

func (d *disk) ballast() string { return filepath.Join(d.dir, "ballast") }

// available returns the bytes that are free.
func (d *disk) available() int64 {
	d.tb.Helper()
	var stat unix.Statfs_t
	d.check(unix.Statfs(d.dir, &stat))
	return int64(stat.Bavail) * stat.Bsize
}

// fill leaves about that many bytes available, until free is called. Called again, it takes what has come free since.
func (d *disk) fill(leave int64) {
	d.tb.Helper()
	ballast, err := os.OpenFile(d.ballast(), os.O_CREATE|os.O_WRONLY, 0o600)
	d.check(err)
	defer ballast.Close()
	info, err := ballast.Stat()
	d.check(err)
	if excess := d.available() - leave; excess > 0 {
		if err := unix.Fallocate(int(ballast.Fd()), 0, info.Size(), excess); !errors.Is(err, unix.ENOSPC) {
			d.check(err)
		}
	}
}

// free gives back what fill took.
func (d *disk) free() {
	d.tb.Helper()
	if err := os.Remove(d.ballast()); !errors.Is(err, fs.ErrNotExist) {
		d.check(err)
	}
	d.run("sync", "--file-system", d.dir)
}

// freeze makes every write wait until thaw. A process that waits for the disk cannot be killed, so the clean-up must thaw
// the disk before it kills the nodes. Create the nodes before calling freeze.
func (d *disk) freeze() {
	d.tb.Helper()
	d.run("fsfreeze", "--freeze", d.dir)
	d.frozen = true
	d.tb.Cleanup(d.thaw)
}

func (d *disk) thaw() {
	d.tb.Helper()
	if d.frozen {
		d.frozen = false
		d.run("fsfreeze", "--unfreeze", d.dir)
	}
}
