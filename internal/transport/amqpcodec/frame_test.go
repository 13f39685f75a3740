package amqpcodec

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"reflect"
	"slices"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"
)

func frameOf(frameType FrameType, channel uint16, body []byte) []byte {
	dst, frame := BeginFrame(nil, frameType, channel)
	return frame.End(append(dst, body...))
}

func readerOf(stream []byte, maxSize uint32) *FrameReader {
	return NewFrameReader(bufio.NewReaderSize(bytes.NewReader(stream), 64), maxSize)
}

func TestFrameLayout(t *testing.T) {
	if got := frameOf(FrameSASL, 258, []byte("x")); !bytes.Equal(got, unhex("00000009 02 01 0102 'x'")) {
		t.Errorf("got % x", got)
	}
	r := readerOf(unhex("'AMQP' 03010000  0000000d 03 00 0007 ffffffff 'x'  00000008 02 00 0000  00000009 02 00 0000"), 13)
	if header, err := r.ReadProtocolHeader(); header != ProtocolSASL || err != nil {
		t.Errorf("got %q, %v", header, err)
	}
	for _, want := range []Frame{{FrameAMQP, 7, []byte("x")}, {Body: []byte{}}} {
		ready := r.Ready()
		if got, err := r.Read(); !ready || err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("ready %v, got %+v, %v; want %+v", ready, got, err, want)
		}
	}
	if r.Ready() {
		t.Error("part of a frame counts as ready")
	}
}

func TestBadFrames(t *testing.T) {
	for input, cause := range map[string]string{
		"00000201 02 00 0000": "513 bytes is over the maximum frame size, 512",
		"00000007 02 00 0000": "offset 8",
		"00000008 01 00 0000": "offset 4",
		"00000008 03 00 0000": "offset 12",
		"00000008 02 02 0000": "not a type of frame",
	} {
		_, err := readerOf(unhex(input), MinMaxFrameSize).Read()
		wantRefusal(t, err, CondFramingError, cause)
	}
	for cause, frame := range map[string]Frame{
		"cannot begin with amqp:sasl-init:list": {Body: unhex("005341 45")},
		"cannot begin with amqp:open:list":      {Type: FrameSASL, Body: unhex("005310 45")},
		"only a transfer has a payload":         {Body: unhex("005317 45 40")},
	} {
		_, _, _, err := frame.Performative()
		wantRefusal(t, err, CondDecodeError, cause)
	}
}

func TestClaimedFrameSizeTakesNoMemory(t *testing.T) {
	r := readerOf(unhex("7fffffff 02 00 0000"), DefaultMaxFrameSize)
	if _, err := r.Read(); !errors.Is(err, io.ErrUnexpectedEOF) || cap(r.large) > 1024 {
		t.Errorf("got %v, holding %d bytes", err, cap(r.large))
	}
}

func TestFramesSurviveShortReads(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		bodies := rapid.SliceOfN(rapid.SliceOfN(rapid.Byte(), 0, 300), 0, 5).Draw(t, "bodies")
		var stream []byte
		for i := range bodies {
			bodies[i] = bytes.Repeat(bodies[i], 1+i*i)
			stream = append(stream, frameOf(FrameAMQP, uint16(i), bodies[i])...)
		}
		cut := rapid.IntRange(0, 107).Draw(t, "bytes of a last frame")
		stream = append(stream, frameOf(FrameAMQP, 0, make([]byte, 100))[:cut]...)
		r := NewFrameReader(bufio.NewReaderSize(iotest.HalfReader(bytes.NewReader(stream)), 64), 1<<20)
		for i, body := range bodies {
			if frame, err := r.Read(); err != nil || int(frame.Channel) != i || !bytes.Equal(frame.Body, body) {
				t.Fatalf("frame %d: got %+v, %v", i, frame, err)
			}
		}
		if _, err := r.Read(); errors.Is(err, io.EOF) != (cut == 0) || errors.Is(err, io.ErrUnexpectedEOF) != (cut > 0) {
			t.Fatalf("the stream ends with %v", err)
		}
	})
}

func FuzzFrame(f *testing.F) {
	for _, vector := range compositeVectors {
		body := vectorBytes(vector.hex)
		f.Add(frameOf(FrameType(body[2]>>6), 0, body))
	}
	f.Fuzz(func(t *testing.T, stream []byte) {
		frame, err := readerOf(stream, 4096).Read()
		if err != nil {
			return
		}
		d, v, _, err := frame.Performative()
		if err != nil {
			return
		}
		first := blank(d)
		if first.Decode(v) != nil {
			return
		}
		encoded := first.Append(nil)
		if second, err := decode(encoded); err != nil || !reflect.DeepEqual(first, second) {
			t.Fatalf("%+v came back as %+v, %v", first, second, err)
		}
	})
}

// hotPaths are what a broker does for each message.
func hotPaths(t testing.TB) map[string]func() error {
	header := Header{Durable: true}
	properties := Properties{MessageID: ValueOf(AppendString(nil, "ID:1234567890")), To: []byte("ORDERS")}
	message := properties.Append(header.Append(nil))
	message = mapOf(AppendString(nil, "colour"), AppendString(nil, "red")).Append(AppendDescriptor(message, DescApplicationProperties))
	message = AppendBinary(AppendDescriptor(message, DescData), make([]byte, 1024))
	buf := make([]byte, 0, 4096)
	source := bytes.NewReader(nil)
	reader := NewFrameReader(bufio.NewReader(source), 4096)
	rejected := Rejected(&Error{Condition: CondNotFound, Description: "no such queue"})
	rejected.TxnID = []byte{1}
	transfer := Transfer{Handle: 1, DeliveryID: Some[uint32](70000), DeliveryTag: []byte{1, 2, 3, 4}, MessageFormat: Some[uint32](0)}
	wire := frameOf(FrameAMQP, 0, slices.Concat(transfer.Append(nil), message))
	return map[string]func() error{
		"write transfer frame": func() error {
			dst, frame := BeginFrame(buf, FrameAMQP, 0)
			if !bytes.Equal(frame.End(append(transfer.Append(dst), message...)), wire) {
				return errors.New("the frame differs")
			}
			return nil
		},
		"read transfer frame": func() error {
			source.Reset(wire)
			frame, _ := reader.Read()
			_, v, _, _ := frame.Performative()
			return new(Transfer).Decode(v)
		},
		"flow round trip": func() error {
			flow := Flow{one, 5000, 70000, 5000, one, one, one, one, true, false, someMap}
			return flow.Decode(ValueOf(flow.Append(buf)))
		},
		"accept round trip": func() error {
			d := Disposition{Role: RoleReceiver, First: 70000, Settled: true, State: DeliveryState{Type: DescAccepted}}
			return d.Decode(ValueOf(d.Append(buf)))
		},
		"reject round trip": func() error {
			d := Disposition{State: rejected}
			return d.Decode(ValueOf(d.Append(buf)))
		},
		"parse message": func() error {
			_, err := ParseMessage(message)
			return err
		},
		"split and look up": func() error {
			s, err := SplitMessage(message)
			if _, ok := s.ApplicationProperties.Lookup("colour"); !ok {
				t.Fatal("the property is missing")
			}
			return err
		},
		"rewrite a field": func() error {
			_, err := AppendWithField(buf, message, FieldReplyTo, properties.MessageID)
			return err
		},
	}
}

func TestHotPathsDoNotAllocate(t *testing.T) {
	for name, run := range hotPaths(t) {
		var err error
		if allocations := testing.AllocsPerRun(10, func() { err = run() }); allocations > 0 || err != nil {
			t.Errorf("%s: %v allocations, %v", name, allocations, err)
		}
	}
}

func BenchmarkHotPaths(b *testing.B) {
	for name, run := range hotPaths(b) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if err := run(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
