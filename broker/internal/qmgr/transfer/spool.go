package transfer

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/storage/journal/vfs"
)

const (
	spoolPrefix = "unfinished-load-"
	// spaceCheckBytes is how much a spool grows between two looks at the disk.
	spaceCheckBytes = 8 << 20
)

// spool keeps the messages of a file on the disk, between their check and their put. It does not outlast its load.
type spool struct {
	file   *os.File
	writer *bufio.Writer
	reader *bufio.Reader
	// room is what the journal could take when the load began. The messages need it twice: here, and on their queue.
	room, size, checkedAt int64
}

type spooled struct {
	line, number int
	message      *message.Message
}

// spoolHead comes before each encoded message. It has the two fields that the encoding leaves out.
type spoolHead struct {
	Length, Line, Number, BackoutCount uint32
	Redelivered                        bool
}

func newSpool(dir string, room int64) (*spool, error) {
	file, err := os.CreateTemp(dir, spoolPrefix+"*")
	if err != nil {
		return nil, spoolFailure(err)
	}
	_ = os.Remove(file.Name()) // Then not even a crash leaves it. Windows refuses, and needs removeSpools.
	return &spool{file: file, writer: bufio.NewWriterSize(file, 64<<10), room: room}, nil
}

func (s *spool) close() {
	_ = s.file.Close()
	_ = os.Remove(s.file.Name())
}

func removeSpools(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), spoolPrefix) {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}

func spoolFailure(err error) error {
	if err == nil {
		return nil
	}
	return reason.Errorf(reason.SpaceNotAvailable, "cannot keep the file in the data directory while it is loaded: %v", err)
}

func (s *spool) add(next spooled) error {
	m := next.message
	header := m.AppendHeader(nil)
	head := spoolHead{uint32(len(header) + len(m.Content)), uint32(next.line), uint32(next.number), uint32(m.BackoutCount), m.Redelivered}
	s.size += int64(binary.Size(head)) + int64(head.Length)
	if err := s.checkSpace(); err != nil {
		return spoolFailure(err)
	}
	_ = binary.Write(s.writer, binary.LittleEndian, head) // The writer remembers an error.
	_, _ = s.writer.Write(header)
	_, err := s.writer.Write(m.Content)
	return spoolFailure(err)
}

// checkSpace keeps a load from filling the disk, which would stop every other put.
func (s *spool) checkSpace() error {
	limit := s.room / 2
	if s.size-s.checkedAt >= spaceCheckBytes {
		free, err := vfs.OS{}.Free(filepath.Dir(s.file.Name()))
		if err != nil {
			return err
		}
		s.checkedAt, limit = s.size, min(limit, free)
	}
	if s.size > limit {
		return fmt.Errorf("the disk needs room for its messages twice, and has that for only %d MiB of them: "+
			"free some space, or load the file in parts with a count that grows each time", limit>>20)
	}
	return nil
}

// rewind ends the adding, and begins the reading.
func (s *spool) rewind() error {
	s.reader = bufio.NewReaderSize(io.NewSectionReader(s.file, 0, s.size), 64<<10)
	return spoolFailure(s.writer.Flush())
}

func (s *spool) next(reserve func(bytes int) error) (spooled, error) {
	var head spoolHead
	if err := cmp.Or(spoolFailure(binary.Read(s.reader, binary.LittleEndian, &head)), reserve(int(head.Length))); err != nil {
		return spooled{}, err
	}
	encoded := make([]byte, head.Length)
	if _, err := io.ReadFull(s.reader, encoded); err != nil {
		return spooled{}, spoolFailure(err)
	}
	m, err := message.Decode(encoded)
	if err != nil {
		return spooled{}, spoolFailure(err)
	}
	m.BackoutCount, m.Redelivered = int(head.BackoutCount), head.Redelivered
	return spooled{int(head.Line), int(head.Number), m}, nil
}
