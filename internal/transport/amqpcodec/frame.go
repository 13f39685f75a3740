package amqpcodec

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"slices"
)

// ProtocolHeader is the eight bytes with which each side opens a layer of a connection.
type ProtocolHeader string

// The protocol headers of AMQP 1.0.0.
const (
	ProtocolAMQP ProtocolHeader = "AMQP\x00\x01\x00\x00"
	ProtocolTLS  ProtocolHeader = "AMQP\x02\x01\x00\x00"
	ProtocolSASL ProtocolHeader = "AMQP\x03\x01\x00\x00"
)

type FrameType uint8

const (
	FrameAMQP FrameType = 0
	FrameSASL FrameType = 1
)

const (
	// FrameHeaderLen covers a frame's size (4 bytes), its body's offset in words (1), its type (1) and its channel (2).
	FrameHeaderLen = 8
	// MinMaxFrameSize is the size of frame that every peer must accept.
	MinMaxFrameSize = 512
)

// Frame is one frame. One with no body only keeps the connection alive.
type Frame struct {
	Type    FrameType
	Channel uint16
	Body    []byte
}

// Performative validates the value that begins the body. It returns which performative or SASL frame that is, the value
// for that type's Decode, and for a transfer the payload.
func (f Frame) Performative() (d Descriptor, v Value, payload []byte, err error) {
	if v, payload, err = Read(f.Body); err == nil && !isRoutine(f.Body[:len(f.Body)-len(payload)]) {
		err = v.Validate()
	}
	if err != nil {
		return 0, Value{}, nil, err
	}
	first, last := DescOpen, DescClose
	if f.Type == FrameSASL {
		first, last = DescSASLMechanisms, DescSASLOutcome
	}
	d, _ = v.Descriptor()
	switch {
	case d < first || d > last:
		return 0, Value{}, nil, malformed("a frame of type %d cannot begin with %s", f.Type, v.typeName())
	case d != DescTransfer && len(payload) > 0:
		return 0, Value{}, nil, malformed("%d bytes follow %s, but only a transfer has a payload", len(payload), d)
	}
	return d, v, payload, nil
}

// isRoutine recognises the short flows, transfers and dispositions that come with every message. They need no Validate:
// they are too short to nest deeply, and their Decode checks each field that it reads.
func isRoutine(performative []byte) bool {
	return len(performative) > 3 && len(performative) < MaxDepth && performative[0] == codeDescribed && performative[1] == codeSmallUlong &&
		Descriptor(performative[2]) >= DescFlow && Descriptor(performative[2]) <= DescDisposition
}

// FrameBuilder marks where a frame began. Append the performative and any payload, then call End.
type FrameBuilder struct{ start int }

func BeginFrame(dst []byte, frameType FrameType, channel uint16) ([]byte, FrameBuilder) {
	return append(dst, 0, 0, 0, 0, FrameHeaderLen/4, byte(frameType), byte(channel>>8), byte(channel)), FrameBuilder{len(dst)}
}

func (b FrameBuilder) Len(dst []byte) int { return len(dst) - b.start }

func (b FrameBuilder) End(dst []byte) []byte {
	binary.BigEndian.PutUint32(dst[b.start:], size32(b.Len(dst)))
	return dst
}

// FrameReader reads protocol headers and frames from a stream. After an error the stream is unusable.
type FrameReader struct {
	// MaxSize is the size of the largest frame to accept. It may change between frames.
	MaxSize uint32

	stream *bufio.Reader
	large  []byte // Holds a frame that does not fit in the stream's buffer.
}

// NewFrameReader reads from stream. Frames that fit in its buffer are not copied.
func NewFrameReader(stream *bufio.Reader, maxSize uint32) *FrameReader {
	return &FrameReader{MaxSize: maxSize, stream: stream}
}

// ReadProtocolHeader returns the next eight bytes, whatever they are, so that the caller can identify a client that
// speaks another protocol.
func (r *FrameReader) ReadProtocolHeader() (ProtocolHeader, error) {
	var header [len(ProtocolAMQP)]byte
	n, err := io.ReadFull(r.stream, header[:])
	return ProtocolHeader(header[:n]), err
}

// Ready reports whether a whole frame is buffered, so that Read will not block. A caller can use it to batch its work.
func (r *FrameReader) Ready() bool {
	buffered, _ := r.stream.Peek(r.stream.Buffered())
	return len(buffered) >= FrameHeaderLen && uint64(binary.BigEndian.Uint32(buffered)) <= uint64(len(buffered))
}

// Read returns the next frame, whose body is valid until the next Read. The error is io.EOF only between frames.
func (r *FrameReader) Read() (Frame, error) {
	header, err := r.stream.Peek(FrameHeaderLen)
	if len(header) == 0 {
		return Frame{}, err
	} else if err != nil {
		return Frame{}, midFrame(err)
	}
	size, offset := binary.BigEndian.Uint32(header), 4*uint32(header[4])
	frame := Frame{Type: FrameType(header[5]), Channel: binary.BigEndian.Uint16(header[6:])}
	switch {
	case size > r.MaxSize || int(size) < 0:
		return Frame{}, CondFramingError.Errorf("a frame of %d bytes is over the maximum frame size, %d", size, r.MaxSize)
	case offset < FrameHeaderLen || offset > size:
		return Frame{}, CondFramingError.Errorf("a frame of %d bytes cannot have its body at offset %d", size, offset)
	case frame.Type > FrameSASL:
		return Frame{}, CondFramingError.Errorf("%d is not a type of frame", frame.Type)
	case offset == size:
		r.large = nil // An idle connection gives its memory back.
	}
	whole, err := r.take(int(size))
	if err != nil {
		return Frame{}, midFrame(err)
	}
	frame.Body = whole[offset:size:size]
	return frame, nil
}

func (r *FrameReader) take(size int) ([]byte, error) {
	if size <= r.stream.Size() {
		whole, err := r.stream.Peek(size)
		if err == nil {
			_, err = r.stream.Discard(size)
		}
		return whole, err
	}
	// Memory grows with the bytes that arrive, not with the size that the peer claims.
	for r.large = r.large[:0]; len(r.large) < size; {
		have := len(r.large)
		r.large = slices.Grow(r.large, min(size-have, max(have, r.stream.Size())))
		r.large = r.large[:min(size, cap(r.large))]
		if _, err := io.ReadFull(r.stream, r.large[have:]); err != nil {
			return nil, err
		}
	}
	return r.large, nil
}

func midFrame(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}
