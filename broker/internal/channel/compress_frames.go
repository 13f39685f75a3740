package channel

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/ferrymq/ferry/internal/transport/wire"
)

const (
	// blockSize bounds the work between heartbeats, so that compressing a large message does not look like silence.
	blockSize = 256 << 10
	// smallestBlock is the smallest size that is worth compressing.
	smallestBlock = 32
	// maxPackingOverhead is room for the length prefixes in the frame of the largest message.
	maxPackingOverhead = 4 << 10
)

// packer turns one connection's messages into frames, or frames into messages.
//
// Without compression a frame is a message's header and then its content. With any, it is the lengths of those two,
// and then the blocks of each, every block after its own length. A block that is as long as its original is the original.
type packer struct {
	headers, contents codec
	frame             []byte
	sinceBeat         int
}

func newPacker(agreed compression) *packer {
	return &packer{headers: newCodec(agreed.Headers), contents: newCodec(agreed.Messages)}
}

func (p *packer) plain() bool { return p.headers == nil && p.contents == nil }

// write buffers a message's frame, and returns its size.
func (p *packer) write(conn *frameConn, header, content []byte) int {
	if p.plain() {
		conn.write(frameMessage, header, content)
		return len(header) + len(content)
	}
	frame := binary.AppendUvarint(binary.AppendUvarint(p.frame[:0], uint64(len(header))), uint64(len(content)))
	frame = p.appendBlocks(conn, frame, p.headers, header)
	frame = p.appendBlocks(conn, frame, p.contents, content)
	conn.write(frameMessage, frame)
	if cap(frame) <= 2*blockSize {
		p.frame = frame
	}
	return len(frame)
}

func (p *packer) appendBlocks(conn *frameConn, frame []byte, c codec, data []byte) []byte {
	for block := range slices.Chunk(data, blockSize) {
		packed := block
		if c != nil && len(block) >= smallestBlock {
			if shrunk := c.compress(block); len(shrunk) > 0 && len(shrunk) < len(block) {
				packed = shrunk
			}
		}
		frame = wire.AppendBytes(frame, packed)
		remember(c, block)
		p.sinceBeat += len(block)
		if p.sinceBeat >= blockSize {
			p.sinceBeat = 0
			conn.write(frameHeartbeat)
			_ = conn.flush() // A failure shows again at the batch's flush.
		}
	}
	return frame
}

// unpack returns the encoded message in a frame. It allocates nothing for one that claims more than limit bytes.
func (p *packer) unpack(frame []byte, limit int) ([]byte, error) {
	if p.plain() {
		return frame, nil
	}
	r := wire.NewReader(frame)
	header, content := r.Uvarint(), r.Uvarint()
	if header > uint64(limit) || content > uint64(limit)-header {
		return nil, fmt.Errorf("a compressed message is over the limit of %d bytes", limit)
	}
	encoded := make([]byte, header+content)
	err := expandBlocks(&r, p.headers, encoded[:header])
	if err == nil {
		err = expandBlocks(&r, p.contents, encoded[header:])
	}
	if err == nil && r.More() {
		err = errWrongSize
	}
	return encoded, errors.Join(r.Err(), err)
}

func expandBlocks(r *wire.Reader, c codec, dst []byte) error {
	for block := range slices.Chunk(dst, blockSize) {
		switch packed := r.Bytes(); {
		case len(packed) == len(block):
			copy(block, packed)
		case c == nil || len(packed) == 0:
			return errWrongSize
		default:
			if err := c.decompress(block, packed); err != nil {
				return err
			}
		}
		remember(c, block)
	}
	return nil
}
