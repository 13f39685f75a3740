//go:build chaos && linux

package chaos

import (
	"bufio"
	"cmp"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	mathrand "math/rand/v2"
	"net"
	"slices"
	"time"

	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/transport/amqpcodec"
	"github.com/ferrymq/ferry/internal/wake"
)

// session is a small AMQP client with one link for messages, and one to the transaction coordinator. Go has no library with transactions.
type session struct {
	tcp    *net.TCPConn
	socket net.Conn
	in     *amqpcodec.FrameReader
	out    []byte
	next   uint32 // The next delivery's id.
}

const (
	workLink, coordinatorLink = 0, 1
	frameSize                 = 128 << 10
	answerTimeout             = 8 * time.Second
)

// connect returns a session with the link attached, on any of the member's nodes.
func (m *member) connect(link amqpcodec.Attach) (*session, error) {
	n := m.nodes[mathrand.IntN(len(m.nodes))]
	socket, err := net.DialTimeout("tcp", n.Address+":5672", 2*time.Second)
	if err != nil {
		return nil, err
	}
	tcp := socket.(*net.TCPConn)
	if trust := n.harness.trust.Clone(); trust != nil {
		trust.ServerName = n.Address
		socket = tls.Client(socket, trust)
	}
	s := &session{tcp: tcp, socket: socket, in: amqpcodec.NewFrameReader(bufio.NewReader(socket), frameSize), out: []byte(amqpcodec.ProtocolAMQP)}
	link.Name = rand.Text()
	s.send(&amqpcodec.Open{ContainerID: rand.Text(), MaxFrameSize: frameSize, IdleTimeout: 2000}, nil)
	s.send(&amqpcodec.Begin{IncomingWindow: math.MaxInt32, OutgoingWindow: math.MaxInt32, HandleMax: coordinatorLink}, nil)
	s.send(&link, nil)
	if err = s.flush(); err == nil {
		_, err = s.in.ReadProtocolHeader()
	}
	if err = cmp.Or(err, s.await(amqpcodec.DescAttach, new(amqpcodec.Attach))); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

// close sends no AMQP close first, like a process that exits.
func (s *session) close() { _ = s.tcp.Close() }

func (s *session) send(body interface{ Append([]byte) []byte }, payload []byte) {
	out, frame := amqpcodec.BeginFrame(s.out, amqpcodec.FrameAMQP, 0)
	s.out = frame.End(append(body.Append(out), payload...))
}

func (s *session) flush() (err error) {
	_ = s.socket.SetDeadline(time.Now().Add(answerTimeout))
	if len(s.out) > 0 {
		_, err = s.socket.Write(s.out)
		s.out = s.out[:0]
	}
	return err
}

var errEndedByPeer = errors.New("the queue manager has ended the link, the session or the connection")

// read returns no performative for a heartbeat, and an error for a detach, an end or a close.
func (s *session) read() (kind amqpcodec.Descriptor, value amqpcodec.Value, payload []byte, err error) {
	if !s.in.Ready() {
		if err := s.flush(); err != nil {
			return 0, value, nil, err
		}
	}
	frame, err := s.in.Read()
	if err != nil || len(frame.Body) == 0 {
		return 0, value, nil, err
	}
	kind, value, payload, err = frame.Performative()
	if kind == amqpcodec.DescDetach || kind == amqpcodec.DescEnd || kind == amqpcodec.DescClose {
		err = errEndedByPeer
	}
	return kind, value, payload, err
}

func (s *session) await(wanted amqpcodec.Descriptor, into interface{ Decode(amqpcodec.Value) error }) error {
	for {
		if kind, value, _, err := s.read(); err != nil {
			return err
		} else if kind == wanted {
			return into.Decode(value)
		}
	}
}

// transfer sends messages, and returns the outcome of each, even with an error. For a declare, it also returns the new id.
func (s *session) transfer(link uint32, txn []byte, encoded ...[]byte) (outcomes []outcome, declared []byte, err error) {
	first := s.next
	for _, message := range encoded {
		s.send(&amqpcodec.Transfer{
			Handle: link, DeliveryID: amqpcodec.Some(s.next), DeliveryTag: fmt.Append(nil, s.next), MessageFormat: amqpcodec.Some[uint32](0),
			State: amqpcodec.DeliveryState{TxnID: txn},
		}, message)
		s.next++
	}
	outcomes = make([]outcome, len(encoded))
	for left := len(encoded); left > 0; {
		var d amqpcodec.Disposition
		if err := s.await(amqpcodec.DescDisposition, &d); err != nil {
			return outcomes, nil, err
		}
		declared = slices.Clone(d.State.DeclaredID)
		for id := d.First; id <= d.Last.Or(d.First); id++ {
			outcomes[id-first] = outcomeOf(d.State)
			left--
		}
	}
	return outcomes, declared, nil
}

func outcomeOf(state amqpcodec.DeliveryState) outcome {
	if state.Type == amqpcodec.DescAccepted || state.Type == amqpcodec.DescDeclared {
		return committed
	}
	if rejection := state.Rejection(); rejection != nil {
		value, _ := rejection.Info.Lookup("reason")
		if code, _ := value.Int(); reason.Code(code) == reason.OutcomePending {
			return unknown
		}
	}
	return notCommitted
}

// sender is a producer's session, which it makes again after a failure.
type sender struct {
	*session
	member  *member
	address string
}

// open returns once there is credit.
func (s *sender) open() (err error) {
	if s.session != nil {
		return nil
	}
	s.session, err = s.member.connect(amqpcodec.Attach{Source: new(amqpcodec.Source), Target: &amqpcodec.Target{Terminus: amqpcodec.Terminus{Address: s.address}}})
	if err != nil {
		return err
	}
	s.send(&amqpcodec.Attach{Name: "coordinator", Handle: coordinatorLink, Source: new(amqpcodec.Source), Coordinator: new(amqpcodec.Coordinator)}, nil)
	if err = s.await(amqpcodec.DescAttach, new(amqpcodec.Attach)); err == nil {
		err = s.await(amqpcodec.DescFlow, new(amqpcodec.Flow))
	}
	s.dropAfter(err)
	return err
}

func (s *sender) dropAfter(err error) {
	if err != nil {
		s.close()
		s.session = nil
	}
}

// overAMQP sends again, with the same key, each message whose outcome it has not learnt.
func (h *harness) overAMQP(m *member, address string) send {
	s := &sender{member: m, address: address}
	return func(f *flow, first int, contents []content) []outcome {
		if s.open() != nil {
			return all(notCommitted, contents)
		}
		outcomes, mayBeFull := all(unknown, contents), f.backlog() > maxDepth/2
		for {
			s.sendUnknown(contents, outcomes)
			if !slices.Contains(outcomes, unknown) {
				return outcomes
			}
			h.checker.count("AMQP batches sent again")
			if mayBeFull {
				f.mayCommitLate(first, outcomes)
			}
			for wake.Sleep(h.checker, 100*time.Millisecond) && s.open() != nil {
			}
			if h.checker.Err() != nil {
				return outcomes
			}
		}
	}
}

// sendUnknown sends the messages whose outcomes are unknown, and fills in those that it learns.
func (s *sender) sendUnknown(contents []content, outcomes []outcome) {
	var indexes []int
	var batch []content
	for i, o := range outcomes {
		if o == unknown {
			indexes, batch = append(indexes, i), append(batch, contents[i])
		}
	}
	learnt, _, err := s.transfer(workLink, nil, asAMQP(batch, true)...)
	for i, o := range learnt {
		outcomes[indexes[i]] = o
	}
	s.dropAfter(err)
}

// inAMQPTransactions cannot ask how a commit whose answer was lost has ended: AMQP has no such question.
func (h *harness) inAMQPTransactions(m *member, address string) send {
	s := &sender{member: m, address: address}
	return func(_ *flow, _ int, contents []content) []outcome {
		if s.open() != nil {
			return all(notCommitted, contents)
		}
		o, err := s.transact(asAMQP(contents, false))
		s.dropAfter(err)
		return all(o, contents)
	}
}

// transact rolls back a few transactions that could have committed.
func (s *session) transact(batch [][]byte) (outcome, error) {
	value := amqpcodec.AppendDescriptor(nil, amqpcodec.DescValue)
	_, txn, err := s.transfer(coordinatorLink, nil, new(amqpcodec.Declare).Append(value))
	if err != nil || txn == nil {
		return notCommitted, err
	}
	outcomes, _, err := s.transfer(workLink, txn, batch...)
	if err != nil {
		return notCommitted, err
	}
	discharge := amqpcodec.Discharge{TxnID: txn, Fail: slices.Contains(outcomes, notCommitted) || mathrand.IntN(20) == 0}
	outcomes, _, err = s.transfer(coordinatorLink, nil, discharge.Append(value))
	if discharge.Fail {
		return notCommitted, err
	}
	return outcomes[0], err
}
