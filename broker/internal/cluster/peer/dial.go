package peer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/transport/portmux"
	"github.com/ferrymq/ferry/internal/wake"
	"github.com/ferrymq/ferry/repository"
)

const (
	dialTimeout = 5 * time.Second
	// failurePause is how long a failed dial answers for later calls too, so that many calls make few dials.
	failurePause = 250 * time.Millisecond
)

// Member says how to call a member.
type Member struct {
	Cluster, Name, QMID string
	Channel             string // One of its cluster receivers.
	Address             string // That channel's CONNAME.
}

// MemberOf chooses the cluster receiver with the highest NETPRTY, as routing does.
func MemberOf(cluster string, m *repository.Member) Member {
	var best repository.Receiver
	for i, r := range m.Receivers {
		if i == 0 || r.NetPriority > best.NetPriority {
			best = r
		}
	}
	return Member{Cluster: cluster, Name: m.Name, QMID: m.QMID, Channel: best.Channel, Address: best.ConnName}
}

// dialing is a stream to a member, or the attempt to make one.
type dialing struct {
	done   chan struct{} // It is closed once stream or err is set.
	stream *stream
	err    error
}

// Open starts a call, which keeps the stream open until either end closes it. ctx bounds only the opening.
func (s *Streams) Open(ctx context.Context, to Member, kind string) (*Call, error) {
	for retried := false; ; retried = true {
		d := s.streamTo(to)
		select {
		case <-d.done:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		if d.err != nil {
			return nil, d.err
		}
		call, err := d.stream.newCall(0)
		if err == nil {
			d.stream.send(frame{frameOpen, call.id, []byte(kind)})
		}
		if err == nil || retried { // The stream may have ended this very moment.
			return call, err
		}
	}
}

// Ask makes a call of one request and one reply.
func (s *Streams) Ask(ctx context.Context, to Member, kind string, request, reply any) error {
	call, err := s.Open(ctx, to, kind)
	if err != nil {
		return err
	}
	defer call.Close()
	// If the call has been refused already, Receive says why.
	if err := call.Send(request); err != nil && call.ctx.Err() == nil {
		return err
	}
	return call.Receive(ctx, reply)
}

func (s *Streams) streamTo(to Member) *dialing {
	s.mu.Lock()
	defer s.mu.Unlock()
	if d := s.outbound[to]; d != nil && (d.stream == nil || d.stream.ctx.Err() == nil) {
		return d
	}
	d := &dialing{done: make(chan struct{})}
	s.outbound[to] = d
	if !s.tasks.Go(func(ctx context.Context) { s.runOutbound(ctx, to, d) }) {
		d.err = errStopping
		close(d.done)
	}
	return d
}

func (s *Streams) runOutbound(ctx context.Context, to Member, d *dialing) {
	conn, err := s.dial(ctx, to)
	s.mu.Lock()
	if d.err = err; err == nil {
		d.stream = newStream(ctx, conn, maxRequest, maxReply)
	}
	s.mu.Unlock()
	close(d.done)
	if err == nil {
		d.stream.run()
	} else {
		wake.Sleep(ctx, failurePause)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.outbound[to] == d {
		delete(s.outbound, to)
	}
}

// dial tries all of a member's addresses at once, since only the active one of its instances answers.
func (s *Streams) dial(ctx context.Context, to Member) (conn *portmux.Conn, failure error) {
	addresses, err := object.ParseConnName(to.Address)
	if err != nil || len(addresses) == 0 {
		return nil, fmt.Errorf("%s has no cluster receiver with a CONNAME to call", to.Name)
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	type outcome struct {
		conn *portmux.Conn
		err  error
	}
	outcomes := make(chan outcome)
	for _, address := range addresses {
		go func() {
			conn, err := s.greet(ctx, address, to)
			outcomes <- outcome{conn, err}
		}()
	}
	for range addresses {
		switch o := <-outcomes; {
		case o.err == nil && conn == nil:
			conn = o.conn
			cancel()
		case o.err == nil:
			_ = o.conn.Close()
		case failure == nil || Refused(o.err) || errors.Is(failure, ErrUnsupported): // A standby's answer says the least.
			failure = o.err
		}
	}
	if conn != nil {
		return conn, nil
	}
	return nil, failure
}

func (s *Streams) greet(ctx context.Context, address string, to Member) (*portmux.Conn, error) {
	conn, err := s.config.Mux.Dial(ctx, address, portmux.Preamble{Protocol: portmux.Peer, Cluster: to.Cluster})
	if refused, isRefusal := errors.AsType[*portmux.RefusedError](err); isRefusal {
		switch refused.Cause {
		case portmux.NotServed:
			return nil, fmt.Errorf("%s cannot be asked: %w", to.Name, ErrUnsupported)
		case portmux.Blocked, portmux.OtherOSUser:
			return nil, &refusal{Cause: err.Error(), Reason: reason.NotAuthorized}
		default:
		}
	}
	if err != nil {
		return nil, err
	}
	stopInterrupting := context.AfterFunc(ctx, func() { _ = conn.Close() })
	err = s.sayHello(conn, to)
	if !stopInterrupting() {
		err = fmt.Errorf("%s does not answer at %s", to.Name, address)
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}

func (s *Streams) sayHello(conn *portmux.Conn, to Member) error {
	if !conn.IsNamed(to.Name) {
		return conn.NotAllowedError(to.Name)
	}
	greeting, _ := json.Marshal(hello{Name: s.config.Name, QMID: s.config.QMID, To: to.QMID, Channel: to.Channel}) // It has only strings.
	if _, err := conn.Write(frame{kind: frameHello, payload: greeting}.appendTo(nil)); err != nil {
		return err
	}
	answer, err := readFrame(conn, maxRequest)
	if err == nil && answer.kind != frameHello {
		err = decodeRefusal(answer.payload)
	}
	if err != nil {
		return lost(err)
	}
	return nil
}
