package main

import (
	"errors"
	"io"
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

// pipeOf returns nil for any other output, and where the operating system cannot tell what was read.
func pipeOf(output io.Writer) pipe {
	file, ok := output.(*os.File)
	if !ok {
		return nil
	}
	info, err := file.Stat()
	if err != nil {
		return nil
	}
	return watchPipe(file, info.Mode())
}
