package interop

import (
	"bufio"
	"net"
	"strings"
	"testing"
	"time"

	codec "github.com/ferrymq/ferry/internal/transport/amqpcodec"
	"github.com/ferrymq/ferry/test/testwait"
)

// No client library at hand sends these frames in this order.
func TestACommitCannotAcceptAMessageThatHasGoneBack(t *testing.T) {
	node := startWork(t, 1)
	socket, err := net.Dial("tcp", strings.TrimPrefix(node.AMQPURL(), "amqp://"))
	must(t, err)
	defer socket.Close()
	must(t, socket.SetDeadline(time.Now().Add(testwait.Timeout)))
	frames := codec.NewFrameReader(bufio.NewReader(socket), 1<<20)
	type body interface{ Append([]byte) []byte }
	send := func(performative body, payload ...byte) {
		out, frame := codec.BeginFrame(nil, codec.FrameAMQP, 0)
		_, err := socket.Write(frame.End(append(performative.Append(out), payload...)))
		must(t, err)
	}
	await := func(want codec.Descriptor) codec.Value {
		for {
			frame, err := frames.Read()
			must(t, err)
			if kind, value, _, err := frame.Performative(); err == nil && kind == want {
				return value.Clone()
			}
		}
	}
	control := func(id uint32, request body) codec.DeliveryState {
		send(&codec.Transfer{Handle: 1, DeliveryID: codec.Some(id), DeliveryTag: []byte{1}}, request.Append(codec.AppendDescriptor(nil, codec.DescValue))...)
		var answer codec.Disposition
		must(t, answer.Decode(await(codec.DescDisposition)))
		return answer.State
	}

	_, err = socket.Write([]byte(codec.ProtocolAMQP))
	must(t, err)
	send(&codec.Open{MaxFrameSize: 4096})
	_, err = frames.ReadProtocolHeader()
	must(t, err)
	send(&codec.Begin{IncomingWindow: 9, OutgoingWindow: 9, HandleMax: 9})
	send(&codec.Attach{Name: "in", Role: codec.RoleReceiver, Source: &codec.Source{Terminus: codec.Terminus{Address: "WORK"}}})
	send(&codec.Attach{Name: "control", Handle: 1, Role: codec.RoleSender, Coordinator: &codec.Coordinator{}})
	txn := control(0, &codec.Declare{}).DeclaredID
	send(&codec.Flow{IncomingWindow: 9, Handle: codec.Some(uint32(0)), LinkCredit: codec.Some(uint32(1))})
	await(codec.DescTransfer)
	send(&codec.Detach{Closed: true})
	await(codec.DescDetach)
	send(&codec.Disposition{Role: codec.RoleReceiver, Settled: true, State: codec.DeliveryState{Type: codec.DescAccepted, TxnID: txn}})
	if state := control(1, &codec.Discharge{TxnID: txn}); state.Type != codec.DescRejected || node.Depth("WORK") != 1 {
		t.Fatalf("the commit was %s, and the depth is %d", state.Type, node.Depth("WORK"))
	}
}
