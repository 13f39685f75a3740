package main

import (
	"errors"
	"os"
)

var errReaderGone = errors.New("broken pipe: the program that read the output has closed it")

// pipe is an output that keeps what is written until another program reads it, and loses it if that program ends first.
type pipe interface {
	// awaitRead returns once the reader has taken all that was written, or with errReaderGone.
	awaitRead() error
	// unread counts the bytes that the reader is known not to have taken.
	unread() int
	// restore undoes any change to the pipe, which other programs may write to next.
	restore()
}

// stdoutPipe returns nil if standard output is no pipe, and where the operating system cannot tell what was read.
func stdoutPipe() pipe {
	info, err := os.Stdout.Stat()
	if err != nil {
		return nil
	}
	return watchPipe(os.Stdout, info.Mode())
}
