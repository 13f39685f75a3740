package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"sync"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/message"
)

// batchBytes limits the bodies in a batch. It leaves room for base64 within the smallest request limit.
const batchBytes = 1 << 20

// boundBatchBytes bounds the input that --bind keeps in memory.
const boundBatchBytes = message.MaxLength

// inputItem is the body of one message, from a file or from a line.
type inputItem struct {
	body []byte
	file string
	line int
}

func (i inputItem) origin() string {
	switch i.file {
	case "":
		return fmt.Sprintf("line %d", i.line)
	case "-":
		return "standard input"
	default:
		return i.file
	}
}

// inputSource yields items, and ends after its first error.
type inputSource = iter.Seq2[inputItem, error]

// openInput returns the lines of stdin, or else the files. It checks every file first, so that nothing is put if a name
// is mistyped.
func openInput(stdin io.Reader, files []string) (inputSource, error) {
	if len(files) == 0 {
		return inputLines(stdin), nil
	}
	for _, name := range files {
		if name == "-" {
			continue
		}
		info, err := os.Stat(name)
		if err != nil {
			return nil, err
		}
		if info.IsDir() {
			return nil, fmt.Errorf("%s is a directory: name each file", name)
		}
	}
	return func(yield func(inputItem, error) bool) {
		for _, name := range files {
			body, err := readWhole(stdin, name)
			if !yield(inputItem{body: body, file: name}, err) || err != nil {
				return
			}
		}
	}, nil
}

// inputLines yields each line, without its line ending or a byte-order mark.
func inputLines(stdin io.Reader) inputSource {
	return func(yield func(inputItem, error) bool) {
		lines := bufio.NewReaderSize(stdin, 64<<10)
		first, err := lines.Peek(1)
		// The decoder waits for three bytes, so it would hold back a short first line that cannot have a mark.
		if err == nil && first[0] >= 0xEF {
			lines = bufio.NewReader(transform.NewReader(lines, unicode.BOMOverride(transform.Nop)))
		}
		for item := (inputItem{line: 1}); err == nil; item.line++ {
			if item.body, err = readInputLine(lines, item); err == nil && !yield(item, nil) {
				return
			}
		}
		if !errors.Is(err, io.EOF) {
			yield(inputItem{}, err)
		}
	}
}

// readInputLine reads one line. A last line needs no line ending, but a line that an error cut short is dropped.
func readInputLine(lines *bufio.Reader, item inputItem) ([]byte, error) {
	var line []byte
	for {
		piece, err := lines.ReadSlice('\n')
		line = append(line, piece...)
		switch {
		case len(line) > message.MaxLength+len("\r\n"):
			return nil, tooLongForMessage(item.origin())
		case err == nil:
			return bytes.TrimSuffix(line[:len(line)-1], []byte("\r")), nil
		case errors.Is(err, io.EOF) && len(line) > 0:
			return line, nil
		case !errors.Is(err, bufio.ErrBufferFull):
			return nil, err
		}
	}
}

func readWhole(stdin io.Reader, name string) ([]byte, error) {
	input, err := openFileOrStdin(stdin, name)
	if err != nil {
		return nil, err
	}
	defer input.Close()
	body, err := io.ReadAll(io.LimitReader(input, message.MaxLength+1))
	if len(body) > message.MaxLength {
		return nil, tooLongForMessage(inputItem{file: name}.origin())
	}
	return body, err
}

func tooLongForMessage(what string) error {
	return fmt.Errorf("%s is longer than the %d MiB that a message can hold", what, message.MaxLength>>20)
}

// batcher reads input while the previous batch is being put. The next batch is whatever has been read by then: one line
// of a slow stream, or many of a fast one. It needs no timer.
type batcher struct {
	mu      sync.Mutex
	changed *sync.Cond
	items   []inputItem
	bytes   int
	ended   bool
	err     error
}

func readAhead(ctx context.Context, source inputSource) *batcher {
	b := new(batcher)
	b.changed = sync.NewCond(&b.mu)
	context.AfterFunc(ctx, func() { b.end(errInterrupted) })
	go func() {
		for item, err := range source {
			if err != nil {
				b.end(err)
			}
			if !b.add(item) {
				return
			}
		}
		b.end(nil)
	}()
	return b
}

func (b *batcher) add(item inputItem) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	for !b.ended && len(b.items) > 0 && (len(b.items) == client.MaxBatch || b.bytes+len(item.body) > batchBytes) {
		b.changed.Wait()
	}
	if b.ended {
		return false
	}
	b.items = append(b.items, item)
	b.bytes += len(item.body)
	b.changed.Broadcast()
	return true
}

func (b *batcher) end(err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.ended {
		b.ended, b.err = true, err
	}
	b.changed.Broadcast()
}

// next waits for input, and returns a batch. An empty batch means the end of the input.
func (b *batcher) next(ctx context.Context) ([]inputItem, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for len(b.items) == 0 && !b.ended {
		b.changed.Wait()
	}
	if len(b.items) == 0 {
		return nil, b.err
	}
	if ctx.Err() != nil {
		return nil, errInterrupted
	}
	batch := b.items
	b.items, b.bytes = nil, 0
	b.changed.Broadcast()
	return batch, nil
}

// whole returns all of the input as one batch.
func (b *batcher) whole(ctx context.Context) ([]inputItem, error) {
	var all []inputItem
	size := 0
	for {
		batch, err := b.next(ctx)
		if err != nil || len(batch) == 0 {
			return all, err
		}
		all = append(all, batch...)
		for _, item := range batch {
			size += len(item.body)
		}
		if len(all) > client.MaxBatch || size > boundBatchBytes {
			return nil, fmt.Errorf("--bind takes at most %d messages and %d MiB, as does --group: split the input, or in place of --bind choose the instance with --qmgr",
				client.MaxBatch, boundBatchBytes>>20)
		}
	}
}
