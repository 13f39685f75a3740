package peer

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/ferrymq/ferry/internal/mq/reason"
)

// A frame is: type (1) | call (4) | length (4) | payload. Numbers are big-endian. The caller numbers its calls from 1,
// and call 0 stands for the stream itself.
type frame struct {
	kind    frameType
	call    uint32
	payload []byte
}

type frameType byte

const (
	frameHello     frameType = 'H' // The caller's first frame holds a hello. The answer is an empty one, or an end.
	frameOpen      frameType = 'O' // It starts a call, and holds the call's kind.
	frameValue     frameType = 'V'
	frameEnd       frameType = 'E' // It ends a call or the stream. It is empty, or holds a refusal.
	frameHeartbeat frameType = 'B'

	headerSize = 9
	// A reply can hold a message of the greatest MAXMSGL.
	maxRequest, maxReply = 1 << 20, 128 << 20
)

func (f frame) appendTo(to []byte) []byte {
	to = binary.BigEndian.AppendUint32(append(to, byte(f.kind)), f.call)
	return append(binary.BigEndian.AppendUint32(to, uint32(len(f.payload))), f.payload...)
}

func readFrame(r io.Reader, limit int) (frame, error) {
	var header [headerSize]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return frame{}, err
	}
	f, size := frame{kind: frameType(header[0]), call: binary.BigEndian.Uint32(header[1:])}, int64(binary.BigEndian.Uint32(header[5:]))
	if size > int64(limit) {
		return frame{}, fmt.Errorf("protocol error: a frame of %d bytes is over the limit of %d", size, limit)
	}
	// Memory follows the bytes that come, and not the length that is claimed.
	payload := bytes.NewBuffer(make([]byte, 0, min(size, 64<<10)+bytes.MinRead))
	_, err := io.CopyN(payload, r, size)
	f.payload = payload.Bytes()
	return f, err
}

type hello struct {
	Name    string `json:"name"`
	QMID    string `json:"qmid"`
	To      string `json:"to"`      // The QMID of the member that is called.
	Channel string `json:"channel"` // That member's cluster receiver.
}

// ErrUnsupported says that the other member does not serve such calls: it runs an older release, or is not active yet.
var ErrUnsupported = errors.New("it does not serve this request, as an older release does not")

// refusal is an error that the other member has sent.
type refusal struct {
	Cause       string      `json:"cause"`
	Reason      reason.Code `json:"reason,omitempty"`
	Unsupported bool        `json:"unsupported,omitempty"`
}

func encodeRefusal(err error) []byte {
	if err == nil {
		return nil
	}
	r := refusal{Cause: err.Error(), Unsupported: errors.Is(err, ErrUnsupported)}
	r.Reason, _ = errors.AsType[reason.Code](err)
	encoded, _ := json.Marshal(r) // It has only strings and numbers.
	return encoded
}

// decodeRefusal returns io.EOF for an end without an error.
func decodeRefusal(payload []byte) error {
	if len(payload) == 0 {
		return io.EOF
	}
	r := new(refusal)
	if err := json.Unmarshal(payload, r); err != nil {
		return fmt.Errorf("protocol error: %w", err)
	}
	return r
}

func (r *refusal) Error() string { return r.Cause }

func (r *refusal) Unwrap() error {
	switch {
	case r.Unsupported:
		return ErrUnsupported
	case r.Reason != reason.None:
		return r.Reason
	}
	return nil
}

// Refused reports whether the other member has answered with this error. Any other error means that it could not be asked.
func Refused(err error) bool { return errors.As(err, new(*refusal)) }
