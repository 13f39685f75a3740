package amqp

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/internal/storage/journal/vfs/fakefs"
	codec "github.com/ferrymq/ferry/internal/transport/amqpcodec"
	"github.com/ferrymq/ferry/test/testwait"
)

func (p *peer) wantClose(condition codec.Condition, wanted string) {
	p.t.Helper()
	var closing codec.Close
	p.expect(&closing)
	if closing.Error == nil || closing.Error.Condition != condition || !strings.Contains(closing.Error.Description, wanted) {
		p.t.Fatalf("the connection closed with %v, want %s and %q", closing.Error, condition, wanted)
	}
}

func TestTransfersKeepWithinTheWindowAndTheFrameSize(t *testing.T) {
	r := newRig(t)
	body := strings.Repeat("x", 2000)
	r.fill(body)
	p := r.peer(512, 2)
	p.consume(0)
	p.credit(0, 1)
	var whole []byte
	for transfer := (codec.Transfer{More: true}); transfer.More; {
		whole = append(whole, p.expect(&transfer)...)
		if transfer.More && p.received%2 == 0 {
			p.window = 0
			p.quiet()
			p.window = 2
			p.send(p.flow(codec.Flow{}))
		}
	}
	if !bytes.HasSuffix(whole, []byte(body)) || p.received != 5 {
		t.Fatalf("%d bytes came in %d frames", len(whole), p.received)
	}
}

func TestADrainSendsWhatThereIsFirst(t *testing.T) {
	r := newRig(t)
	r.fill("a b")
	p := r.peer(512, 9)
	p.consume(0)
	p.send(p.flow(codec.Flow{Handle: codec.Some(uint32(0)), LinkCredit: codec.Some(uint32(10)), Drain: true}))
	p.expect(new(codec.Transfer))
	p.expect(new(codec.Transfer))
	var flow codec.Flow
	p.expect(&flow)
	if flow.DeliveryCount.Value != 10 || flow.LinkCredit.Value != 0 || !flow.Drain {
		t.Fatalf("got %+v", flow)
	}
}

func TestWithdrawnCreditGivesMessagesBack(t *testing.T) {
	r := newRig(t)
	r.fill("a b c")
	p := r.peer(512, 1)
	p.consume(0)
	p.credit(0, 3)
	testwait.Until(t, func() error {
		if left := r.Bodies("Q"); left != "" {
			return fmt.Errorf("%q is not taken", left)
		}
		return nil
	})
	p.credit(0, 1)
	testwait.Until(t, func() error {
		if left := r.Bodies("Q"); left != "b c" {
			return fmt.Errorf("%q is back", left)
		}
		return nil
	})
	if count := r.Messages("Q")[0].BackoutCount; count != 0 {
		t.Fatalf("a message that never left has count %d", count)
	}
}

func TestAnAbortedDeliveryLeavesNothing(t *testing.T) {
	r := newRig(t)
	p := r.peer(512, 9)
	p.produce(0, "Q")
	first := p.transfer(0)
	first.More = true
	p.send(first, encoded("lost")...)
	p.send(&codec.Transfer{Aborted: true})
	p.request(0, nil, encoded("kept"))
	r.Holds("Q", "kept")
}

func TestAProducerThatOutrunsTheDiskIsHeldByCredit(t *testing.T) {
	r := newRig(t)
	p := r.peer(512, 9)
	p.produce(0, "Q")
	var flow codec.Flow
	p.expect(&flow)
	disk := make(chan struct{})
	resume := sync.OnceFunc(func() { close(disk) })
	defer resume()
	r.FS.SetHook(func(fakefs.Kind, string) error { <-disk; return nil })
	for range flow.LinkCredit.Value {
		p.send(p.transfer(0), encoded("x")...)
	}
	p.send(p.flow(codec.Flow{Handle: codec.Some(uint32(0)), DeliveryCount: codec.Some(p.deliveries), Echo: true}))
	p.expect(&flow)
	if flow.LinkCredit.Value != 0 {
		t.Fatalf("with the disk stalled the credit is %d", flow.LinkCredit.Value)
	}
	p.send(p.transfer(0), encoded("over")...)
	var detach codec.Detach
	p.expect(&detach)
	if detach.Error.Condition != codec.CondTransferLimitExceeded {
		t.Fatalf("got %v", detach.Error)
	}
	resume()
	r.eventuallyHolds("Q", strings.TrimSpace(strings.Repeat("x ", producerCredit)))
}

const coordinator, producer, consumer = 0, 1, 2

// transact takes the first message of Q, and puts one to OUT, in a transaction that it leaves open.
func transact(r *rig, settled bool) (p *peer, txn []byte) {
	r.fill("a b")
	p = r.peer(4096, 99)
	p.attach(codec.Attach{Handle: coordinator, Role: codec.RoleSender, Coordinator: &codec.Coordinator{}})
	p.produce(producer, "OUT")
	p.consume(consumer)
	txn = p.request(coordinator, nil, value(&codec.Declare{})).DeclaredID
	p.credit(consumer, 1)
	p.expect(new(codec.Transfer))
	p.send(&codec.Disposition{Role: codec.RoleReceiver, Settled: settled, State: codec.DeliveryState{Type: codec.DescAccepted, TxnID: txn}})
	if state := p.request(producer, txn, encoded("A")); state.Type != codec.DescAccepted || !bytes.Equal(state.TxnID, txn) {
		r.t.Fatalf("the put has state %+v", state)
	}
	r.Holds("OUT", "")
	return p, txn
}

func TestATransactionCommitsAcrossQueues(t *testing.T) {
	for _, settled := range []bool{true, false} {
		t.Run(fmt.Sprint("settled ", settled), func(t *testing.T) {
			r := newRig(t, "QLOCAL OUT")
			p, txn := transact(r, settled)
			if state := p.request(coordinator, nil, value(&codec.Discharge{TxnID: txn})); state.Type != codec.DescAccepted {
				t.Fatalf("got %v", state.Rejection())
			}
			after := r.AfterPowerLoss()
			after.Holds("Q", "b")
			after.Holds("OUT", "A")
			if state := p.request(coordinator, nil, value(&codec.Discharge{TxnID: txn})); state.Rejection().Condition != codec.CondUnknownTransaction {
				t.Fatalf("a second discharge got %+v", state)
			}
		})
	}
}

func TestATransactionIsUndoneHoweverItFails(t *testing.T) {
	for name, end := range map[string]func(*rig, *peer, []byte){
		"rollback": func(_ *rig, p *peer, txn []byte) {
			p.request(coordinator, nil, value(&codec.Discharge{TxnID: txn, Fail: true}))
			p.send(&codec.Disposition{Role: codec.RoleReceiver, Settled: true})
		},
		"lost connection": func(_ *rig, p *peer, _ []byte) { _ = p.socket.Close() },
		"lost coordinator": func(_ *rig, p *peer, _ []byte) {
			p.send(&codec.Detach{Handle: consumer, Closed: true})
			p.send(&codec.Detach{Handle: coordinator, Closed: true})
		},
		"refused put": func(r *rig, p *peer, txn []byte) {
			p.request(producer, txn, encoded("one too many"))
			state := p.request(coordinator, nil, value(&codec.Discharge{TxnID: txn}))
			if refusal := state.Rejection(); refusal == nil || refusal.Condition != codec.CondTransactionRollback || !strings.Contains(refusal.Description, "2053") {
				r.t.Errorf("the commit got %+v", refusal)
			}
			p.send(&codec.Disposition{Role: codec.RoleReceiver, Settled: true})
		},
	} {
		for _, settled := range []bool{true, false} {
			t.Run(fmt.Sprint(name, ", settled ", settled), func(t *testing.T) {
				r := newRig(t, "QLOCAL OUT MAXDEPTH=1")
				p, txn := transact(r, settled)
				end(r, p, txn)
				r.eventuallyHolds("Q", "a b")
				r.eventuallyHolds("OUT", "")
				if count := r.Messages("Q")[0].BackoutCount; count != 1 {
					t.Fatalf("the count is %d", count)
				}
			})
		}
	}
}

func TestABadFrameClosesOnlyItsConnection(t *testing.T) {
	r := newRig(t)
	bystander := r.sender("Q", nil)
	deep := codec.AppendNull(nil)
	for range codec.MaxDepth + 1 {
		list, items := codec.BeginList(nil)
		deep = items.End(append(list, deep...))
	}
	for name, c := range map[string]struct {
		frames    func(*peer) []byte
		condition codec.Condition
	}{
		"oversized":   {func(*peer) []byte { return []byte{0x7f, 0, 0, 0, 2, 0, 0, 0} }, codec.CondFramingError},
		"undersized":  {func(*peer) []byte { return []byte{0, 0, 0, 4, 2, 0, 0, 0} }, codec.CondFramingError},
		"no value":    {func(*peer) []byte { return []byte{0, 0, 0, 9, 2, 0, 0, 0, 0xff} }, codec.CondDecodeError},
		"second open": {func(*peer) []byte { return frameOf(&codec.Open{MaxFrameSize: 512}) }, codec.CondIllegalState},
		"deep body": {func(p *peer) []byte {
			return frameOf(p.transfer(0), append(codec.AppendDescriptor(nil, codec.DescValue), deep...)...)
		}, codec.CondDecodeError},
	} {
		t.Log(name)
		p := r.peer(4096, 9)
		p.produce(0, "Q")
		p.write(c.frames(p))
		if name == "deep body" {
			p.expect(new(codec.Disposition))
		}
		p.wantClose(c.condition, "")
	}
	must(t, bystander.Send(r.ctx, durable("fine"), nil))
	r.Holds("Q", "fine")
}

func TestAnUnknownHandleEndsOnlyItsSession(t *testing.T) {
	p := newRig(t).peer(512, 9)
	p.send(p.transfer(5), encoded("x")...)
	var end codec.End
	p.expect(&end)
	if end.Error.Condition != codec.CondUnattachedHandle {
		t.Fatalf("got %v", end.Error)
	}
	p.send(&codec.End{})
	p.send(&codec.Begin{HandleMax: 1})
	p.expect(new(codec.Begin))
}

func TestAClientIDIsUsedOnceIfItAsks(t *testing.T) {
	r := newRig(t)
	open := codec.Open{ContainerID: "app", MaxFrameSize: 512, DesiredCapabilities: []string{soleConnection}}
	first := r.open(open)
	r.open(open).wantClose(codec.CondInvalidField, "connected already")
	first.send(&codec.Close{})
	first.expect(new(codec.Close))
	again := r.open(open)
	again.send(&codec.Begin{})
	again.expect(new(codec.Begin))
}

type safeBuffer struct {
	sync.Mutex
	bytes.Buffer
}

func TestAnotherProtocolLeavesALogLineWithTheCure(t *testing.T) {
	t.Parallel()
	log := new(safeBuffer)
	r := serve(t, Config{Logger: hclog.New(&hclog.LoggerOptions{Output: &log.Buffer, Mutex: log})})
	for first, advice := range map[string]string{"TSH \x00\x00\x01\x0c": "over AMQP 1.0", "AMQP\x00\x00\x09\x01": "use an AMQP 1.0 client", "GET / HTTP/1.1": "--http"} {
		p := r.connect()
		p.write([]byte(first))
		answer, _ := io.ReadAll(p.socket)
		log.Lock()
		if string(answer) != string(codec.ProtocolAMQP) || !strings.Contains(log.String(), advice) {
			t.Errorf("%q got %q, and the log is %s", first, answer, log.String())
		}
		log.Unlock()
	}
}

// Whatever follows a working consumer's set-up, the connection must end with a close and give its messages back.
func FuzzConnection(f *testing.F) {
	id := codec.Some(uint32(0))
	f.Add(slices.Concat(
		frameOf(&codec.Attach{Name: "c", Handle: 1, Coordinator: &codec.Coordinator{}}),
		frameOf(&codec.Transfer{Handle: 1, DeliveryID: id}, value(&codec.Declare{})...),
		frameOf(&codec.Disposition{Role: codec.RoleReceiver, State: codec.DeliveryState{Type: codec.DescAccepted, TxnID: []byte{7: 1}}}),
		frameOf(&codec.Transfer{Handle: 1, DeliveryID: codec.Some(uint32(1))}, value(&codec.Discharge{TxnID: []byte{7: 1}})...),
	))
	f.Add(slices.Concat(
		frameOf(&codec.Attach{Name: "t", Handle: 1, Target: &codec.Target{Terminus: codec.Terminus{Dynamic: true}}}),
		frameOf(&codec.Transfer{Handle: 1, DeliveryID: id, More: true}, encoded("x")...),
		frameOf(&codec.Flow{Handle: id, LinkCredit: codec.Some(uint32(9)), Drain: true, IncomingWindow: 9}),
		frameOf(&codec.Disposition{Role: codec.RoleReceiver, Last: codec.Some(uint32(99)), State: codec.Rejected(nil)}),
		frameOf(&codec.Detach{Closed: true}), frameOf(&codec.End{}),
	))
	f.Fuzz(func(t *testing.T, frames []byte) {
		r := serve(t, Config{})
		r.fill("a b c")
		p := r.peer(4096, 9)
		p.consume(0)
		p.credit(0, 2)
		p.expect(new(codec.Transfer))
		p.write(frames)
		must(t, p.socket.(*net.TCPConn).CloseWrite())
		var last codec.Descriptor
		frame, err := p.frames.Read()
		for ; err == nil; frame, err = p.frames.Read() {
			last, _, _, _ = frame.Performative()
		}
		status, _ := r.QueueStatus("Q")
		if !errors.Is(err, io.EOF) || last != codec.DescClose || status.UncommittedGets+status.UncommittedPuts+status.Inputs+status.Outputs > 0 {
			t.Fatalf("the connection ended with %s and %v, and left %+v", last, err, status)
		}
	})
}
