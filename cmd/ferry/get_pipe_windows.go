package main

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/windows"
)

type windowsPipe struct{ file *os.File }

func watchPipe(file *os.File, mode fs.FileMode) pipe {
	if mode&fs.ModeNamedPipe == 0 {
		return nil
	}
	return windowsPipe{file}
}

// awaitRead relies on FlushFileBuffers, which on a pipe returns once the reader has read all.
func (p windowsPipe) awaitRead() error {
	err := p.file.Sync()
	if errors.Is(err, windows.ERROR_BROKEN_PIPE) || errors.Is(err, windows.ERROR_NO_DATA) {
		return errReaderGone
	}
	return err
}

func (windowsPipe) unread() int { return 0 }

func (windowsPipe) restore() {}
