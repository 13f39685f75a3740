package amqp

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	azure "github.com/Azure/go-amqp"
	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/pubsub"
	"github.com/ferrymq/ferry/broker/internal/qmgr/qmgrtest"
	"github.com/ferrymq/ferry/broker/internal/session"
	codec "github.com/ferrymq/ferry/internal/transport/amqpcodec"
	"github.com/ferrymq/ferry/test/testwait"
)

var (
	must = qmgrtest.Must
	text = qmgrtest.Text
)

// rig is a queue manager with the queue Q, behind a server.
type rig struct {
	*qmgrtest.Rig
	t           *testing.T
	ctx         context.Context
	server      *Server
	connections *session.Connections
}

func newRig(t *testing.T, definitions ...string) *rig {
	t.Parallel()
	return serve(t, Config{}, definitions...)
}

func serve(t *testing.T, config Config, definitions ...string) *rig {
	r := newServer(t, config, definitions...)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	r.server.Accept(listener)
	return r
}

// inFakeTime runs a test that waits for the server's timers. Its peers connect through memory.
func inFakeTime(t *testing.T, config Config, test func(*testing.T, *rig)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) { test(t, newServer(t, config)) })
}

// newSocket connects to the server, through memory if it has no listener.
func (r *rig) newSocket() net.Conn {
	if r.server.listener != nil {
		socket, err := net.Dial("tcp", r.server.listener.Addr().String())
		must(r.t, err)
		return socket
	}
	// Copying between two pipes gives each direction a buffer, as TCP has.
	client, near := net.Pipe()
	far, server := net.Pipe()
	forward := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		_ = to.Close()
	}
	go forward(far, near)
	go forward(near, far)
	r.server.running.Go(func(context.Context) { r.server.serve(server) })
	return client
}

func newServer(t *testing.T, config Config, definitions ...string) *rig {
	qm := qmgrtest.New(t, "QM1", append([]string{"QLOCAL Q MAXDEPTH=999999"}, definitions...)...)
	logger := hclog.NewNullLogger()
	topics, err := pubsub.Open(qm.Manager, logger)
	must(t, err)
	if config.Logger == nil {
		config.Logger = logger
	}
	if config.Auth == nil {
		config.Auth, err = auth.Open(auth.Config{QMgr: qm.Manager, Topics: topics, Logger: logger})
		must(t, err)
	}
	connections := new(session.Connections)
	sessions := session.NewManager(session.Config{QMgr: qm.Manager, Auth: config.Auth, Topics: topics, Connections: connections, Logger: logger})
	t.Cleanup(sessions.Close)
	ctx, cancel := context.WithTimeout(context.Background(), testwait.Timeout)
	r := &rig{qm, t, ctx, NewServer(sessions, config), connections}
	t.Cleanup(func() { cancel(); _ = r.server.Close(); sessions.Close(); topics.Close() })
	return r
}

func (r *rig) fill(bodies string) {
	for body := range strings.FieldsSeq(bodies) {
		r.Put("Q", text(body))
	}
}

func (r *rig) eventuallyHolds(queue, want string) {
	r.t.Helper()
	testwait.Until(r.t, func() error {
		if got := r.Bodies(queue); got != want || r.Depth(queue) != len(strings.Fields(want)) {
			return fmt.Errorf("%s holds %q at depth %d, want %q", queue, got, r.Depth(queue), want)
		}
		return nil
	})
}

func (r *rig) dial(options *azure.ConnOptions) (*azure.Conn, *azure.Session) {
	r.t.Helper()
	conn, err := azure.NewConn(r.ctx, r.newSocket(), options)
	must(r.t, err)
	r.t.Cleanup(func() { _ = conn.Close() })
	session, err := conn.NewSession(r.ctx, nil)
	must(r.t, err)
	return conn, session
}

func (r *rig) sender(address string, options *azure.SenderOptions) *azure.Sender {
	r.t.Helper()
	_, session := r.dial(nil)
	sender, err := session.NewSender(r.ctx, address, options)
	must(r.t, err)
	return sender
}

func (r *rig) receiver(address string, options *azure.ReceiverOptions) *azure.Receiver {
	r.t.Helper()
	_, session := r.dial(nil)
	receiver, err := session.NewReceiver(r.ctx, address, options)
	must(r.t, err)
	return receiver
}

func (r *rig) receive(from *azure.Receiver, want string, deliveryCount uint32) *azure.Message {
	r.t.Helper()
	m, err := from.Receive(r.ctx, nil)
	must(r.t, err)
	if m.Value != want || m.Header.DeliveryCount != deliveryCount {
		r.t.Fatalf("got %v with %+v, want %s after %d deliveries", m.Value, m.Header, want, deliveryCount)
	}
	return m
}

func durable(body string) *azure.Message {
	return &azure.Message{Header: &azure.MessageHeader{Durable: true, Priority: 4}, Value: body}
}

func wantCondition(t *testing.T, err error, condition azure.ErrCond, wanted string) {
	t.Helper()
	got, ok := errors.AsType[*azure.Error](err)
	if link, isLink := errors.AsType[*azure.LinkError](err); isLink {
		got, ok = link.RemoteErr, link.RemoteErr != nil
	} else if conn, isConn := errors.AsType[*azure.ConnError](err); isConn {
		got, ok = conn.RemoteErr, conn.RemoteErr != nil
	}
	if !ok || got.Condition != condition || !strings.Contains(got.Description, wanted) {
		t.Fatalf("got %v, want %s with %q", err, condition, wanted)
	}
}

// peer speaks frames, for what client libraries do not or will not do. It has one session, on channel 0.
type peer struct {
	t          *testing.T
	socket     net.Conn
	frames     *codec.FrameReader
	window     uint32
	received   uint32 // Transfers.
	deliveries uint32
}

func (r *rig) connect() *peer {
	socket := r.newSocket()
	r.t.Cleanup(func() { _ = socket.Close() })
	must(r.t, socket.SetDeadline(time.Now().Add(testwait.Timeout)))
	return &peer{t: r.t, socket: socket, frames: codec.NewFrameReader(bufio.NewReader(socket), 1<<20)}
}

func (r *rig) open(open codec.Open) *peer {
	p := r.connect()
	p.write([]byte(codec.ProtocolAMQP))
	p.send(&open)
	_, err := p.frames.ReadProtocolHeader()
	must(r.t, err)
	p.frames.MaxSize = open.MaxFrameSize
	p.expect(new(codec.Open))
	return p
}

func (r *rig) peer(frameSize, window uint32) *peer {
	p := r.open(codec.Open{MaxFrameSize: frameSize, ChannelMax: 9})
	p.window = window
	p.send(&codec.Begin{IncomingWindow: window, OutgoingWindow: 1 << 20, HandleMax: 9})
	p.expect(new(codec.Begin))
	return p
}

func (p *peer) write(data []byte) {
	p.t.Helper()
	_, err := p.socket.Write(data)
	must(p.t, err)
}

func frameOf(body performative, payload ...byte) []byte {
	out, frame := codec.BeginFrame(nil, codec.FrameAMQP, 0)
	return frame.End(append(body.Append(out), payload...))
}

func (p *peer) send(body performative, payload ...byte) {
	p.t.Helper()
	p.write(frameOf(body, payload...))
}

// expect decodes the next frame, and returns its payload. It skips empty frames, and flows unless one is wanted.
func (p *peer) expect(into decoder) []byte {
	p.t.Helper()
	_, wantsFlow := into.(*codec.Flow)
	for {
		frame, err := p.frames.Read()
		must(p.t, err)
		if len(frame.Body) == 0 {
			continue
		}
		kind, value, payload, err := frame.Performative()
		must(p.t, err)
		if kind == codec.DescFlow && !wantsFlow {
			continue
		}
		if kind == codec.DescTransfer {
			p.received++
		}
		if err := into.Decode(value.Clone()); err != nil {
			p.t.Fatalf("got %s, want %T: %q", kind, into, frame.Body)
		}
		return payload
	}
}

// quiet proves that nothing else was on its way, by a round trip.
func (p *peer) quiet() {
	p.t.Helper()
	p.send(p.flow(codec.Flow{Echo: true}))
	for flow := (codec.Flow{Handle: codec.Some(uint32(0))}); flow.Handle.Set; {
		p.expect(&flow)
	}
}

func (p *peer) flow(f codec.Flow) *codec.Flow {
	f.NextIncomingID, f.IncomingWindow, f.OutgoingWindow = codec.Some(p.received), p.window, 1<<20
	return &f
}

func (p *peer) credit(handle, credit uint32) {
	p.send(p.flow(codec.Flow{Handle: codec.Some(handle), DeliveryCount: codec.Some(uint32(0)), LinkCredit: codec.Some(credit)}))
}

func (p *peer) attach(a codec.Attach) {
	p.t.Helper()
	a.Name = fmt.Sprint("link ", a.Handle)
	p.send(&a)
	p.expect(new(codec.Attach))
}

func (p *peer) produce(handle uint32, queue string) {
	p.attach(codec.Attach{Handle: handle, Role: codec.RoleSender, Target: &codec.Target{Terminus: codec.Terminus{Address: queue}}})
}

func (p *peer) consume(handle uint32) {
	p.attach(codec.Attach{Handle: handle, Role: codec.RoleReceiver, Source: &codec.Source{Terminus: codec.Terminus{Address: "Q"}}})
}

func (p *peer) transfer(handle uint32) *codec.Transfer {
	p.deliveries++
	return &codec.Transfer{Handle: handle, DeliveryID: codec.Some(p.deliveries - 1), DeliveryTag: []byte{1}, MessageFormat: codec.Some(uint32(0))}
}

// request sends one message, and returns its outcome.
func (p *peer) request(handle uint32, txn, payload []byte) codec.DeliveryState {
	p.t.Helper()
	transfer := p.transfer(handle)
	transfer.State.TxnID = txn
	p.send(transfer, payload...)
	var disposition codec.Disposition
	for p.expect(&disposition); disposition.Role == codec.RoleSender; {
		p.expect(&disposition)
	}
	return disposition.State
}

func value(body performative) []byte {
	return body.Append(codec.AppendDescriptor(nil, codec.DescValue))
}

func encoded(body string) []byte {
	return codec.AppendString(codec.AppendDescriptor((&codec.Header{Durable: true}).Append(nil), codec.DescValue), body)
}
