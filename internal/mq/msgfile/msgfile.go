// Package msgfile reads and writes the file of ferry save and ferry load, which docs/reference/message-file.md describes.
//
// A file is lines of JSON: a header, a record for each message, and an end record. A record ends with the CRC-32 of its line, and
// the end record has the count of the records and a CRC-32 of their checks. So damage to a line can be told from the deletion of
// whole lines, which a user may intend.
//
// record.go maps a message's descriptor and headers to JSON, content.go its properties and body, and values.go has the values that
// JSON lacks. writer.go and reader.go handle whole files, and copy.go passes one on without decoding it.
package msgfile

import (
	"fmt"
	"hash/crc32"
	"time"

	"github.com/ferrymq/ferry/internal/mq/message"
)

const (
	// Version rises with every change that an earlier reader would misread, which includes a new field in a record.
	Version = 1
	// MaxNumber is the highest number of a record.
	MaxNumber = 100_000_000
	// MaxLine is the length of the longest line: that of the longest message in base64, with room for its other fields.
	MaxLine = 140 << 20
	// maxShortLine bounds the header and the end record.
	maxShortLine = 64 << 10
)

// Header is a file's first line.
type Header struct {
	Version int `json:"ferry_messages"`
	// ID is made by the save. With a record's number it names a saved message, however the file is renamed or edited.
	ID      string    `json:"id"`
	Queue   string    `json:"queue,omitempty"`
	QMgr    string    `json:"qmgr,omitempty"`
	SavedAt time.Time `json:"saved_at,omitzero"`
	Depth   int       `json:"depth,omitempty"` // Of the queue, when the save began.
}

// Record is one saved message.
type Record struct {
	Number   int // From 1, in the queue's order.
	StoredID string
	Message  *message.Message
}

// End is a file's last line.
type End struct {
	Messages int `json:"messages"`
	// Held and Uncommitted count the messages that the save could not see.
	Held        int    `json:"held"`
	Uncommitted int    `json:"uncommitted"`
	Check       string `json:"check"`
}

// lastLine ends a file. A save that fails half-way writes the cause in place of the end record.
type lastLine struct {
	End    *End   `json:"end,omitempty"`
	Failed string `json:"failed,omitempty"`
}

// Error says what is wrong with a file, and where.
type Error struct {
	Line  int
	Cause error
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Cause) }

func (e *Error) Unwrap() error { return e.Cause }

// checksum is a running CRC-32.
type checksum uint32

func (c *checksum) Write(data []byte) (int, error) {
	*c = checksum(crc32.Update(uint32(*c), crc32.IEEETable, data))
	return len(data), nil
}

func (c *checksum) add(text string) { _, _ = c.Write([]byte(text)) }

func (c *checksum) String() string { return fmt.Sprintf("%08x", uint32(*c)) }

// checkField begins the last field of a record. The check covers the bytes before it.
const checkField = `,"check":"`
