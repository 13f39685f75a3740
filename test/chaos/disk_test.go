//go:build chaos && linux

package chaos

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"

	"golang.org/x/sys/unix"
)

const diskSize = 512 << 20

// disk is an ext4 file system in a file, mounted at dir.
type disk struct{ image, dir string }

func run(line ...string) error {
	if output, err := exec.Command(line[0], line[1:]...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", line, err, output)
	}
	return nil
}

func (d disk) format() error {
	return errors.Join(os.Mkdir(d.dir, 0o700), run("mkfs.ext4", "-q", "-m0", d.image, fmt.Sprint(diskSize>>10, "k")), d.mount())
}

func (d disk) mount() error { return run("mount", "-o", "loop", d.image, d.dir) }

// cutPower loses whatever was not synced, by stopping the file system without a flush of its data or its own log.
func (d disk) cutPower() error {
	const shutdown, noLogFlush = 0x8004587d, 2 // EXT4_IOC_SHUTDOWN, and its flag.
	root, err := os.Open(d.dir)
	if err != nil {
		return err
	}
	return errors.Join(unix.IoctlSetPointerInt(int(root.Fd()), shutdown, noLogFlush), root.Close(), run("umount", d.dir), d.mount())
}

// freeze makes every write wait. A process of its own thaws the disk when its input closes, and so also if the test is killed.
func (d disk) freeze() (thaw func() error, err error) {
	guard := exec.Command("sh", "-c", `trap '' HUP INT QUIT TERM PIPE; fsfreeze --freeze "$0" || exit; echo; read -r _; fsfreeze --unfreeze "$0"`, d.dir)
	var stderr bytes.Buffer
	guard.Stderr, guard.SysProcAttr = &stderr, &unix.SysProcAttr{Setpgid: true}
	in, inErr := guard.StdinPipe()
	out, outErr := guard.StdoutPipe()
	if err := errors.Join(inErr, outErr, guard.Start()); err != nil {
		return nil, err
	}
	thaw = func() error {
		if err := errors.Join(in.Close(), guard.Wait()); err != nil {
			return fmt.Errorf("fsfreeze of %s: %w: %s", d.dir, err, &stderr)
		}
		return nil
	}
	if _, err := out.Read(make([]byte, 1)); err != nil {
		return nil, errors.Join(err, thaw())
	}
	return thaw, nil
}

// fill leaves about free bytes available, until undo is called.
func (d disk) fill(free int64) (undo func() error, err error) {
	ballast, err := os.Create(filepath.Join(d.dir, "ballast"))
	if err != nil {
		return nil, err
	}
	defer ballast.Close()
	var stat unix.Statfs_t
	if err := unix.Statfs(d.dir, &stat); err != nil {
		return nil, err
	}
	if err := unix.Fallocate(int(ballast.Fd()), 0, 0, max(int64(stat.Bavail)*stat.Bsize-free, 1)); err != nil && !errors.Is(err, unix.ENOSPC) {
		return nil, err
	}
	return func() error { return os.Remove(ballast.Name()) }, nil
}

// corruption is a flipped bit, or a truncated file.
type corruption struct {
	path     string
	original []byte
	at       int
	cut      bool
}

func (c corruption) String() string { return fmt.Sprintf("%s at %d (cut: %t)", c.path, c.at, c.cut) }

// corrupt damages a random file under a directory, at a byte that is not zero.
func (d disk) corrupt(under string, cut bool, random *rand.Rand) (c corruption, err error) {
	var paths []string
	err = filepath.WalkDir(filepath.Join(d.dir, "data", under), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && filepath.Ext(path) != ".tmp" {
			paths = append(paths, path)
		}
		return err
	})
	for _, i := range random.Perm(len(paths)) {
		if c.original, err = os.ReadFile(paths[i]); err != nil || len(bytes.Trim(c.original, "\x00")) == 0 {
			continue
		}
		c.path, c.cut = paths[i], cut
		for c.at = random.IntN(len(c.original)); c.original[c.at] == 0; {
			c.at = random.IntN(len(c.original))
		}
		if cut {
			return c, d.syncAfter(os.Truncate(c.path, int64(c.at)))
		}
		return c, d.syncAfter(c.writeAt([]byte{c.original[c.at] ^ 1<<random.IntN(8)}))
	}
	return c, errors.Join(err, fs.ErrNotExist)
}

// undo restores the original bytes, as an operator with a good copy would.
func (d disk) undo(c corruption) error {
	if c.cut {
		return d.syncAfter(c.writeAt(c.original[c.at:]))
	}
	return d.syncAfter(c.writeAt(c.original[c.at : c.at+1]))
}

func (c corruption) writeAt(data []byte) error {
	file, err := os.OpenFile(c.path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(data, int64(c.at))
	return errors.Join(err, file.Close())
}

func (d disk) syncAfter(err error) error {
	return errors.Join(err, run("sync", "--file-system", d.dir))
}
