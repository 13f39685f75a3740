package main

import (
	"errors"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// linuxPipe is a pipe, or one of the Unix sockets that Node.js and ksh use in place of pipes.
type linuxPipe struct {
	fd       int
	isSocket bool
	size     int // To restore, or zero.
}

func watchPipe(file *os.File, mode fs.FileMode) pipe {
	p := &linuxPipe{fd: int(file.Fd()), isSocket: mode&fs.ModeSocket != 0}
	if p.isSocket {
		if domain, err := unix.GetsockoptInt(p.fd, unix.SOL_SOCKET, unix.SO_DOMAIN); err != nil || domain != unix.AF_UNIX {
			return nil
		}
		return p
	}
	if mode&fs.ModeNamedPipe == 0 {
		return nil
	}
	// A pipe of one page is writable only while it is empty, so poll wakes as soon as the reader has taken a message.
	// If the size cannot be set, awaitRead is only slower.
	p.size, _ = unix.FcntlInt(uintptr(p.fd), unix.F_GETPIPE_SZ, 0)
	_, _ = unix.FcntlInt(uintptr(p.fd), unix.F_SETPIPE_SZ, os.Getpagesize())
	return p
}

func (p *linuxPipe) restore() {
	if p.size > 0 {
		_, _ = unix.FcntlInt(uintptr(p.fd), unix.F_SETPIPE_SZ, p.size)
	}
}

func (p *linuxPipe) pending() (int, error) {
	if p.isSocket {
		return unix.IoctlGetInt(p.fd, unix.SIOCOUTQ)
	}
	return unix.IoctlGetInt(p.fd, unix.TIOCINQ) // FIONREAD.
}

func (p *linuxPipe) unread() int {
	if p.isSocket {
		return 0 // A socket counts its buffers, not their bytes.
	}
	n, _ := p.pending()
	return n
}

func (p *linuxPipe) poll(events int16, timeout time.Duration) (int16, error) {
	fds := []unix.PollFd{{Fd: int32(p.fd), Events: events}}
	_, err := unix.Ppoll(fds, new(unix.NsecToTimespec(timeout.Nanoseconds())), nil)
	if errors.Is(err, unix.EINTR) {
		return 0, nil
	}
	return fds[0].Revents, err
}

func (p *linuxPipe) awaitRead() error {
	wakeOn := int16(unix.POLLOUT)
	for pause := 10 * time.Microsecond; ; pause = min(2*pause, 20*time.Millisecond) {
		timeout := pause
		if wakeOn != 0 {
			timeout = time.Second
		}
		events, err := p.poll(wakeOn, timeout)
		if err != nil {
			return err
		}
		switch pending, err := p.pending(); {
		case err != nil:
			return err
		case pending == 0:
			return p.checkNothingDropped()
		case events&(unix.POLLERR|unix.POLLHUP) != 0:
			return errReaderGone
		case events&unix.POLLOUT != 0:
			wakeOn = 0 // This pipe is writable before it is empty, so poll at intervals instead.
		}
	}
}

// checkNothingDropped looks for the error that a socket gets when its reader closes it with data unread.
func (p *linuxPipe) checkNothingDropped() error {
	if !p.isSocket {
		return nil
	}
	events, err := p.poll(0, 0)
	if events&unix.POLLERR != 0 {
		return errReaderGone
	}
	return err
}
