package channel

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/broker/internal/qmgr/qmgrtest"
	"github.com/ferrymq/ferry/internal/transport/wire"
)

func TestTheEndsAgreeOnTheSendersFirstSharedMethod(t *testing.T) {
	for lists, want := range map[string]string{
		"ZLIBHIGH,RLE RLE,ZLIBHIGH": zlibHigh,
		"ZLIBHIGH,RLE NONE,RLE":     runLength,
		"ZLIBHIGH NONE":             uncompressed,
		"ZLIBHIGH LZ4HIGH":          uncompressed,
		"NONE,RLE ANY":              uncompressed,
		"LZ4HIGH ANY":               lz4High,
		"ANY ZLIBHIGH,RLE":          zlibHigh,
		"ANY NONE":                  uncompressed,
		"ANY ANY":                   lz4Fast,
		"FUTURE,RLE ANY":            runLength,
	} {
		senders, receivers, _ := strings.Cut(lists, " ")
		if got := firstShared(strings.Split(senders, ","), strings.Split(receivers, ","), messageMethods); got != want {
			t.Errorf("%s: got %s, want %s", lists, got, want)
		}
	}
}

func TestCompressedMessagesArriveWholeInFewerBytes(t *testing.T) {
	noise := make([]byte, blockSize+99)
	random := rand.New(rand.NewPCG(1, 0))
	for i := range noise {
		noise[i] = byte('!' + random.IntN(90))
	}
	bodies := []string{"", "x", string(noise), strings.Repeat("order 42, ", blockSize/2)}
	for _, method := range messageMethods {
		t.Run(method, func(t *testing.T) {
			a, b := pair(t, "COMPMSG="+method, "COMPMSG=ANY")
			for _, body := range bodies {
				a.Put("Q@B", text(body))
			}
			a.awaitDepth("B", 0)
			for i, m := range b.Messages("Q") {
				if qmgrtest.Body(m) != bodies[i] {
					t.Fatalf("message %d came changed", i)
				}
			}
			x, y := a.status(), b.status()
			if x.MessageCompression != method || y.MessageCompression != method || b.Depth("Q") != len(bodies) || x.Bytes != y.Bytes || x.Bytes > 2*blockSize {
				t.Fatalf("got %+v and %+v", x, y)
			}
		})
	}
}

func TestHeaderCompressionShrinksSmallMessages(t *testing.T) {
	t.Parallel()
	sizes := make(map[string]uint64)
	for _, receivers := range []string{"NONE", "NONE,SYSTEM"} {
		a, b := ends(t, 0, "SDR CONNAME=B COMPHDR=SYSTEM", "RCVR COMPHDR="+receivers)
		for range 50 {
			a.Put("Q@B", text("x"))
		}
		must(t, a.channels.Start("A.B"))
		b.awaitDepth("Q", 50)
		sizes[b.status().HeaderCompression] = b.status().Bytes
	}
	t.Log(sizes)
	if sizes[systemHeaders] == 0 || sizes[systemHeaders] >= sizes[uncompressed] {
		t.Fatal("the headers did not shrink")
	}
}

// frameOf returns the frame that a packer writes for one small message.
func frameOf(p *packer, header, content []byte) []byte {
	var sent bytes.Buffer
	conn := &frameConn{out: bufio.NewWriter(&sent)}
	size := p.write(conn, header, content)
	_ = conn.flush()
	return sent.Bytes()[sent.Len()-size:]
}

func TestAFrameCannotExpandBeyondItsClaimOrTheLimit(t *testing.T) {
	for _, method := range messageMethods {
		agreed := compression{method, uncompressed}
		packed := newCodec(method).compress(make([]byte, 5000))
		for claim, fits := range map[uint64]bool{5000: true, 4999: false, 5001: false, 1 << 62: false} {
			frame := wire.AppendBytes(binary.AppendUvarint([]byte{0}, claim), packed)
			if _, err := newPacker(agreed).unpack(frame, 6000); (err == nil) != fits {
				t.Errorf("%s, claiming %d: %v", method, claim, err)
			}
		}
		if _, err := newPacker(agreed).unpack(frameOf(newPacker(agreed), nil, make([]byte, 5000)), 4999); err == nil {
			t.Errorf("%s passed the limit", method)
		}
	}
}

func FuzzPacking(f *testing.F) {
	for i, method := range messageMethods {
		f.Add(uint8(i), frameOf(newPacker(compression{method, systemHeaders}), make([]byte, 99), make([]byte, 999)))
	}
	f.Fuzz(func(t *testing.T, choice uint8, data []byte) {
		const limit = 1 << 20
		agreed := compression{messageMethods[int(choice)%len(messageMethods)], systemHeaders}
		if encoded, _ := newPacker(agreed).unpack(data, limit); len(encoded) > limit {
			t.Fatalf("%d bytes came out", len(encoded))
		}
		out, in := newPacker(agreed), newPacker(agreed)
		for _, header := range [][]byte{data, data[len(data)/3:], data} {
			if got, err := in.unpack(frameOf(out, header, data), 2*len(data)); err != nil || !bytes.Equal(got, slices.Concat(header, data)) {
				t.Fatalf("got %q, %v", got, err)
			}
		}
	})
}
