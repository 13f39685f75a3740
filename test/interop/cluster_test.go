package interop

import (
	"bufio"
	"bytes"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	codec "github.com/ferrymq/ferry/internal/transport/amqpcodec"
	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

func TestAcrossAChannel(t *testing.T) {
	t.Parallel()
	a, b := startPair(t)
	checkBareMessage(t, a, b)
}

func TestAcrossACluster(t *testing.T) {
	t.Parallel()
	qm1, qm2, qm3 := startCluster(t)
	t.Run("the bare message", func(t *testing.T) { checkBareMessage(t, qm2, qm3) })

	send := func(t *testing.T, queue string) (shares []int) {
		before := []int{qm1.Depth(queue), qm3.Depth(queue)}
		sender := newSender(t, qm2, queue)
		for i := range 20 {
			must(t, sender.Send(testwait.Context(t), durable(i), nil))
		}
		awaitDepth(t, queue, before[0]+before[1]+20, qm1, qm3)
		return []int{qm1.Depth(queue) - before[0], qm3.Depth(queue) - before[1]}
	}
	t.Run("a link is one handle", func(t *testing.T) {
		if first, second := send(t, "BOUND"), send(t, "BOUND"); !slices.Contains(first, 20) || first[0] != second[1] {
			t.Fatalf("two links gave the instances %v and %v, want one instance each", first, second)
		}
	})
	t.Run("NOTFIXED spreads a link's messages", func(t *testing.T) {
		if shares := send(t, "SPREAD"); shares[0] < 8 || shares[1] < 8 {
			t.Fatalf("the instances got %v", shares)
		}
	})
}

// bareMessage uses encodings that no encoder would choose, so that any recoding shows.
func bareMessage(replyTo string) []byte {
	wide := func(code byte, count int, items string) string {
		return string([]byte{code, 0, 0, 0, byte(len(items) + 4), 0, 0, 0, byte(count)}) + items
	}
	reply := "\x40"
	if replyTo != "" {
		reply = string(codec.AppendString(nil, replyTo))
	}
	const id, subject, correlation = "\x80\x00\x00\x00\x00\x00\x00\x00\x07", "\xb1\x00\x00\x00\x02hi", "\xb0\x00\x00\x00\x01\xff"
	fields := id + "\x40\x40" + subject + reply + correlation + "\x40\x40"
	properties := wide(0xd0, 8, fields)
	if strings.HasPrefix(replyTo, "REPLIES@") { // The list's head is made anew with its length.
		properties = string([]byte{0xc0, byte(len(fields) + 1), 8}) + fields
	}
	return []byte("\x00\xa3\x14amqp:properties:list" + properties +
		"\x00\x80\x00\x00\x00\x00\x00\x00\x00\x74" + wide(0xd1, 4, "\xa1\x01z\x71\x00\x00\x00\x01\xa1\x01a\x56\x01") +
		"\x00\x53\x75\xb0\x00\x00\x00\x02\x00\xfe" + "\x00\x53\x75\xa0\x00" + "\x00\x53\x75\xa0\x01x")
}

func checkBareMessage(t *testing.T, from, to *ferrytest.Node) {
	from.MQSC("DEFINE QLOCAL(REPLIES)")
	for sent, want := range map[string]string{"": "", "R@ELSEWHERE": "R@ELSEWHERE", "REPLIES": "REPLIES@" + from.Name} {
		producer := attachRaw(t, from, codec.Attach{Role: codec.RoleSender, Target: &codec.Target{Terminus: codec.Terminus{Address: "SERVICE"}}})
		producer.await(codec.DescFlow)
		producer.send(&codec.Transfer{DeliveryID: codec.Some(uint32(0)), DeliveryTag: []byte{1}, MessageFormat: codec.Some(uint32(0))},
			append((&codec.Header{Durable: true}).Append(nil), bareMessage(sent)...))

		consumer := attachRaw(t, to, codec.Attach{
			Role: codec.RoleReceiver, SenderSettleMode: codec.SenderSettled, Source: &codec.Source{Terminus: codec.Terminus{Address: "SERVICE"}},
		})
		consumer.send(&codec.Flow{IncomingWindow: 9, OutgoingWindow: 9, Handle: codec.Some(uint32(0)), LinkCredit: codec.Some(uint32(1))}, nil)
		if got := consumer.await(codec.DescTransfer); !bytes.HasSuffix(got, bareMessage(want)) {
			t.Errorf("with reply-to %q came\n%q, want a header and\n%q", sent, got, bareMessage(want))
		}
	}
}

// rawLink moves payloads as bytes, which client libraries do not show.
type rawLink struct {
	t      *testing.T
	socket net.Conn
	frames *codec.FrameReader
}

func attachRaw(t *testing.T, node *ferrytest.Node, attach codec.Attach) *rawLink {
	socket, err := net.Dial("tcp", strings.TrimPrefix(node.AMQPURL(), "amqp://"))
	must(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	must(t, socket.SetDeadline(time.Now().Add(testwait.Timeout)))
	_, err = socket.Write([]byte(codec.ProtocolAMQP))
	must(t, err)
	l := &rawLink{t, socket, codec.NewFrameReader(bufio.NewReader(socket), 4096)}
	l.send(&codec.Open{MaxFrameSize: 4096}, nil)
	l.send(&codec.Begin{IncomingWindow: 9, OutgoingWindow: 9}, nil)
	l.send(&attach, nil)
	_, err = l.frames.ReadProtocolHeader()
	must(t, err)
	return l
}

func (l *rawLink) send(body interface{ Append([]byte) []byte }, payload []byte) {
	out, frame := codec.BeginFrame(nil, codec.FrameAMQP, 0)
	_, err := l.socket.Write(frame.End(append(body.Append(out), payload...)))
	must(l.t, err)
}

// await returns the payload of the next frame of a kind.
func (l *rawLink) await(want codec.Descriptor) []byte {
	for {
		frame, err := l.frames.Read()
		must(l.t, err)
		kind, _, payload, err := frame.Performative()
		must(l.t, err)
		switch kind {
		case want:
			return payload
		case codec.DescDetach, codec.DescEnd, codec.DescClose:
			l.t.Fatalf("got %q, want %s", frame.Body, want)
		}
	}
}
