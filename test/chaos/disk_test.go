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
	var complaints bytes.Buffer
	guard.Stderr, guard.SysProcAttr = &complaints, &unix.SysProcAttr{Setpgid: true}
	in, noInput := guard.StdinPipe()
	out, noOutput := guard.StdoutPipe()
	if err := errors.Join(noInput, noOutput, guard.Start()); err != nil {
		return nil, err
	}
	thaw = func() error {
		if err := errors.Join(in.Close(), guard.Wait()); err != nil {
			return fmt.Errorf("fsfreeze of %s: %w: %s", d.dir, err, &complaints)
		}
		return nil
	}
	if _, err := out.Read(make([]byte, 1)); err != nil {
		return nil, errors.Join(err, thaw())
	}
	return thaw, nil
}

// fill leaves about so many bytes free, until it is undone.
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

// harm is a flipped bit, or a file cut short.
type harm struct {
	path     string
	original []byte
	at       int
	cut      bool
}

func (h harm) String() string { return fmt.Sprintf("%s at %d (cut: %t)", h.path, h.at, h.cut) }

// harm picks a file under a directory, and a place in it that is not blank.
func (d disk) harm(under string, cut bool, random *rand.Rand) (h harm, err error) {
	var paths []string
	err = filepath.WalkDir(filepath.Join(d.dir, "data", under), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && filepath.Ext(path) != ".tmp" {
			paths = append(paths, path)
		}
		return err
	})
	for _, i := range random.Perm(len(paths)) {
		if h.original, err = os.ReadFile(paths[i]); err != nil || len(bytes.Trim(h.original, "\x00")) == 0 {
			continue
		}
		h.path, h.cut = paths[i], cut
		for h.at = random.IntN(len(h.original)); h.original[h.at] == 0; {
			h.at = random.IntN(len(h.original))
		}
		if cut {
			return h, d.keep(os.Truncate(h.path, int64(h.at)))
		}
		return h, d.keep(h.writeAt([]byte{h.original[h.at] ^ 1<<random.IntN(8)}))
	}
	return h, errors.Join(err, fs.ErrNotExist)
}

// undo is the operator who has a good copy.
func (d disk) undo(h harm) error {
	if h.cut {
		return d.keep(h.writeAt(h.original[h.at:]))
	}
	return d.keep(h.writeAt(h.original[h.at : h.at+1]))
}

func (h harm) writeAt(data []byte) error {
	file, err := os.OpenFile(h.path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(data, int64(h.at))
	return errors.Join(err, file.Close())
}

func (d disk) keep(err error) error { return errors.Join(err, run("sync", "--file-system", d.dir)) }
