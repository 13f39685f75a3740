package main

import (
	"errors"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// darwinPipe relies on a pipe's size being its unread bytes. That holds only while the reader has it open: if the
// reader reads a message and exits at once, that message counts as unread, and is delivered again.
type darwinPipe struct{ file *os.File }

func watchPipe(file *os.File, mode fs.FileMode) pipe {
	if mode&fs.ModeNamedPipe == 0 {
		return nil
	}
	return darwinPipe{file}
}

func (p darwinPipe) awaitRead() error {
	for pause := 10 * time.Microsecond; ; pause = min(2*pause, 20*time.Millisecond) {
		info, err := p.file.Stat()
		if err != nil {
			return err
		}
		fds := []unix.PollFd{{Fd: int32(p.file.Fd()), Events: unix.POLLOUT}}
		switch _, err := unix.Poll(fds, 0); {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return err
		case fds[0].Revents&(unix.POLLERR|unix.POLLHUP) != 0:
			return errReaderGone
		case info.Size() == 0:
			return nil
		}
		time.Sleep(pause)
	}
}

func (darwinPipe) unread() int { return 0 }

func (darwinPipe) restore() {}
