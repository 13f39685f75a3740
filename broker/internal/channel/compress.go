package channel

import (
	"bytes"
	"compress/zlib"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/pierrec/lz4/v4"

	"github.com/ferrymq/ferry/internal/mq/object"
)

// The values of COMPMSG and COMPHDR.
const (
	uncompressed  = "NONE"
	runLength     = "RLE"
	zlibFast      = "ZLIBFAST"
	zlibHigh      = "ZLIBHIGH"
	lz4Fast       = "LZ4FAST"
	lz4High       = "LZ4HIGH"
	anyMethod     = "ANY"
	systemHeaders = "SYSTEM"
)

// The supported methods, in the order in which ANY prefers them.
var (
	messageMethods = []string{lz4Fast, zlibFast, lz4High, zlibHigh, runLength}
	headerMethods  = []string{systemHeaders}
)

// compressionOffer is one end's COMPMSG and COMPHDR.
type compressionOffer struct {
	Messages []string `json:"messages,omitempty"`
	Headers  []string `json:"headers,omitempty"`
}

func offerOf(def object.Definition) compressionOffer {
	return compressionOffer{object.MessageCompression.Of(def), object.HeaderCompression.Of(def)}
}

// compression is the pair of methods that a connection uses.
type compression struct {
	Messages string `json:"messages"`
	Headers  string `json:"headers"`
}

// negotiate chooses the methods for this offer, which is the sender's, and the receiver's.
func (o compressionOffer) negotiate(receivers compressionOffer) compression {
	return compression{
		Messages: firstShared(o.Messages, receivers.Messages, messageMethods),
		Headers:  firstShared(o.Headers, receivers.Headers, headerMethods),
	}
}

// firstShared is the sender's first method that the receiver has too. Every receiver has NONE.
func firstShared(senders, receivers, known []string) string {
	accepted := expandAny(receivers, known)
	for _, method := range expandAny(senders, accepted) {
		if method == uncompressed || slices.Contains(accepted, method) && slices.Contains(known, method) {
			return method
		}
	}
	return uncompressed
}

// expandAny replaces the first ANY of a list by all. A later one could add nothing, and matches no known method.
func expandAny(list, all []string) []string {
	if i := slices.Index(list, anyMethod); i >= 0 {
		return slices.Concat(list[:i], all, list[i+1:])
	}
	return list
}

func (c compression) check() error {
	messagesOK := c.Messages == uncompressed || slices.Contains(messageMethods, c.Messages)
	headersOK := c.Headers == uncompressed || slices.Contains(headerMethods, c.Headers)
	if !messagesOK || !headersOK {
		return fmt.Errorf("protocol error: the partner chose compression %.20q and %.20q", c.Messages, c.Headers)
	}
	return nil
}

// codec compresses blocks. It keeps tables and buffers, so it serves one goroutine.
type codec interface {
	// compress returns the compressed block, which is valid until the next call.
	compress(block []byte) []byte
	// decompress fills dst exactly, or fails. It never produces more.
	decompress(dst, packed []byte) error
}

// newCodec returns nil for NONE.
func newCodec(method string) codec {
	switch method {
	case zlibFast:
		return &zlibCodec{level: zlib.BestSpeed}
	case zlibHigh:
		return &zlibCodec{level: zlib.DefaultCompression}
	case lz4Fast, runLength: // LZ4 encodes a run of bytes as one match.
		return &lz4Codec{compressor: new(lz4.Compressor)}
	case lz4High:
		return &lz4Codec{compressor: &lz4.CompressorHC{Level: lz4.Level1}}
	case systemHeaders:
		return &lz4Codec{compressor: new(lz4.Compressor), chained: true}
	}
	return nil
}

var errWrongSize = errors.New("a compressed block is not of the size that it claims")

type zlibCodec struct {
	level  int
	out    bytes.Buffer
	writer *zlib.Writer
	reader io.Reader
}

func (z *zlibCodec) compress(block []byte) []byte {
	if z.writer == nil {
		z.writer, _ = zlib.NewWriterLevel(nil, z.level) // It fails only on an unknown level.
	}
	z.out.Reset()
	z.writer.Reset(&z.out)
	_, _ = z.writer.Write(block) // Neither call can fail on a buffer.
	_ = z.writer.Close()
	return z.out.Bytes()
}

func (z *zlibCodec) decompress(dst, packed []byte) (err error) {
	if used, ok := z.reader.(zlib.Resetter); ok {
		err = used.Reset(bytes.NewReader(packed), nil)
	} else {
		z.reader, err = zlib.NewReader(bytes.NewReader(packed))
	}
	if err == nil {
		_, err = io.ReadFull(z.reader, dst)
	}
	if err != nil {
		return err
	}
	// Reading the end verifies the checksum.
	if n, err := z.reader.Read(make([]byte, 1)); n > 0 || !errors.Is(err, io.EOF) {
		return errWrongSize
	}
	return nil
}

type lz4Codec struct {
	compressor interface {
		CompressBlockWithDict(src, dst, dict []byte) (int, error)
	}
	out []byte
	// chained uses a connection's last block as the dictionary of the next, since one header is much like another.
	chained bool
	last    []byte
}

func (l *lz4Codec) compress(block []byte) []byte {
	bound := lz4.CompressBlockBound(len(block))
	l.out = slices.Grow(l.out[:0], bound)[:bound]
	n, _ := l.compressor.CompressBlockWithDict(block, l.out, l.last) // It cannot fail with that much room.
	return l.out[:n]
}

func (l *lz4Codec) decompress(dst, packed []byte) error {
	n, err := lz4.UncompressBlockWithDict(packed, dst, l.last)
	if err == nil && n != len(dst) {
		return errWrongSize
	}
	return err
}

// remember must be called for each block that is sent or received, compressed or not, to keep both ends' dictionaries equal.
func remember(c codec, block []byte) {
	if l, ok := c.(*lz4Codec); ok && l.chained {
		l.last = bytes.Clone(block)
	}
}
