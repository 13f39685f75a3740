package loadgen

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/transport/amqpcodec"
	"github.com/ferrymq/ferry/test/testwait"
)

// rig is a queue manager with the queues IN and OUT, and a small run through IN.
type rig struct {
	Config
	t     *testing.T
	node  *broker.Broker
	admin *client.Client
	size  int
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	node := must(broker.Start(broker.Config{DataDir: t.TempDir(), Listen: "127.0.0.1:0", HTTP: "127.0.0.1:0", AMQP: "127.0.0.1:0"}))
	t.Cleanup(func() { _ = node.Close() })
	in := Endpoint{URL: must(ParseURL(node.AMQPAddr())), Address: "IN"}
	r := &rig{t: t, node: node, admin: must(client.New(client.Config{URL: node.HTTPAddr()})), size: 100, Config: Config{
		To: in, From: in, Producers: 3, Window: 16, Consumers: 2, Prefetch: 8, Persistent: true, Count: 500, Timeout: testwait.Timeout,
	}}
	r.mqsc("DEFINE QLOCAL(IN) MAXDEPTH(999999999)")
	r.mqsc("DEFINE QLOCAL(OUT)")
	return r
}

func (r *rig) mqsc(command string) {
	r.t.Helper()
	if result := must(r.admin.MQSC(r.t.Context(), command)); result.Reason != 0 {
		r.t.Fatal(result.Text)
	}
}

func (r *rig) connect() (*Load, error) {
	r.Tracker = NewTracker(r.Producers, r.size)
	return Connect(r.t.Context(), r.Config)
}

func (r *rig) run() (Result, error) { return must(r.connect()).Run(r.t.Context()) }

func (r *rig) wantDepth(want int) {
	r.t.Helper()
	testwait.Until(r.t, func() error {
		if depth := must(r.admin.Queue(r.t.Context(), "IN")).Status.Depth; depth != want {
			return fmt.Errorf("the depth is %d, not %d", depth, want)
		}
		return nil
	})
}

// session is that of an independent client.
func (r *rig) session() *amqp.Session {
	conn := must(amqp.Dial(r.t.Context(), r.To.URL.String(), nil))
	r.t.Cleanup(func() { _ = conn.Close() })
	return must(conn.NewSession(r.t.Context(), nil))
}

func (r *rig) put(body string) {
	if err := must(r.session().NewSender(r.t.Context(), "IN", nil)).Send(r.t.Context(), amqp.NewMessage([]byte(body)), nil); err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) get() *amqp.Message {
	ctx, cancel := context.WithTimeout(r.t.Context(), testwait.Timeout)
	defer cancel()
	return must(must(r.session().NewReceiver(ctx, "IN", nil)).Receive(ctx, nil))
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, and want one with %q", err, text)
	}
}

func TestEveryMessageArrivesOnce(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(*rig){
		"windows":                  func(*rig) {},
		"one at a time":            func(r *rig) { r.Window, r.Prefetch, r.Count = 1, 1, 50 },
		"fewer than the producers": func(r *rig) { r.Count = 2 },
		"several frames":           func(r *rig) { r.size, r.Count = 5*maxFrameSize/2, 10 },
		"smallest, not persistent": func(r *rig) { r.size, r.Persistent, r.Window, r.Count = MinSize, false, 5000, 20_000 },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			change(r)
			result, err := r.run()
			if err != nil || result.Sent != r.Count || result.Confirmed != r.Count || result.Received != r.Count ||
				result.Rate <= 0 || result.ConfirmLatency.Max <= 0 || result.EndToEndLatency.Max <= 0 {
				t.Errorf("got %+v, %v", result, err)
			}
			r.wantDepth(0)
		})
	}
}

func TestBacklogIsFilledThenCollected(t *testing.T) {
	r := newRig(t)
	r.Consumers = 0
	if result, err := r.run(); err != nil || result.Confirmed != r.Count || result.Rate <= 0 {
		t.Fatalf("got %+v, %v", result, err)
	}
	r.wantDepth(int(r.Count))
	filled := r.Tracker

	r.Consumers = 2
	if _, err := r.connect(); !errors.Is(err, ErrOtherRun) {
		t.Errorf("another run got %v", err)
	}
	r.Producers, r.Tracker = 0, filled
	if result, err := must(Connect(t.Context(), r.Config)).Run(t.Context()); err != nil || result.Received != r.Count {
		t.Errorf("got %+v, %v", result, err)
	}
	r.wantDepth(0)
}

func TestMessagesAreAsAsked(t *testing.T) {
	t.Parallel()
	for _, persistent := range []bool{true, false} {
		t.Run(fmt.Sprint(persistent), func(t *testing.T) {
			r := newRig(t)
			r.Consumers, r.Count, r.Persistent = 0, 1, persistent
			must(r.run())
			if m := r.get(); (m.Header != nil && m.Header.Durable) != persistent || len(m.GetData()) != r.size {
				t.Errorf("got %+v and %d bytes", m.Header, len(m.GetData()))
			}
		})
	}
}

func TestFaultsOnTheWayFailTheRun(t *testing.T) {
	t.Parallel()
	for want, fault := range map[string]func(body []byte) [][]byte{
		"1 missing, 0 doubled, 0 damaged": func([]byte) [][]byte { return nil },
		"0 missing, 1 doubled, 0 damaged": func(body []byte) [][]byte { return [][]byte{body, body} },
		"0 missing, 0 doubled, 1 damaged": func(body []byte) [][]byte { return [][]byte{body[:len(body)-1]} },
	} {
		t.Run(want, func(t *testing.T) {
			r := newRig(t)
			r.Consumers, r.Count = 0, 5
			must(r.run())
			ctx, session := t.Context(), r.session()
			in, out := must(session.NewReceiver(ctx, "IN", &amqp.ReceiverOptions{Credit: 5})), must(session.NewSender(ctx, "OUT", nil))
			for i := range 5 {
				message := must(in.Receive(ctx, nil))
				bodies := message.Data
				if i == 2 {
					bodies = fault(message.GetData())
				}
				for _, body := range bodies {
					_ = out.Send(ctx, amqp.NewMessage(body), nil) // The counts show a failure.
				}
			}
			r.Producers, r.Consumers, r.From.Address = 0, 2, "OUT"
			load := must(Connect(ctx, r.Config))
			load.config.Timeout = time.Second // All that will arrive is on the queue already.
			_, err := load.Run(ctx)
			wantError(t, err, want)
		})
	}
}

func TestAUsersMessageIsGivenBack(t *testing.T) {
	t.Parallel()
	for _, when := range []string{"before", "during"} {
		t.Run(when, func(t *testing.T) {
			r := newRig(t)
			var err error
			if when == "before" {
				r.put("an order")
				_, err = r.connect()
			} else {
				load := must(r.connect())
				r.put("an order")
				_, err = load.Run(t.Context())
			}
			if !errors.Is(err, ErrForeign) {
				t.Errorf("got %v", err)
			}
			r.wantDepth(1)
			if m := r.get(); string(m.GetData()) != "an order" || (m.Header != nil && m.Header.DeliveryCount != 0) {
				t.Errorf("got %q, %+v", m.GetData(), m.Header)
			}
		})
	}
}

func TestRefusalsCarryTheBrokersReason(t *testing.T) {
	r := newRig(t)
	r.mqsc("ALTER QLOCAL(IN) MAXDEPTH(7)")
	r.Consumers = 0
	result, err := r.run()
	wantError(t, err, "2053")
	if result.Confirmed != 7 || result.Refused != result.Sent-7 {
		t.Errorf("got %+v", result)
	}
	r.To.Address = "NONE"
	_, err = r.connect()
	wantError(t, err, "2085")
}

func TestCancellingLeavesTheQueueEmpty(t *testing.T) {
	r := newRig(t)
	r.Count = 0
	load := must(r.connect())
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		for load.Done() < 100 && ctx.Err() == nil {
			time.Sleep(time.Millisecond)
		}
		cancel()
	}()
	if result, err := load.Run(ctx); err != nil || result.Received != result.Sent || result.Sent < 100 {
		t.Errorf("got %+v, %v", result, err)
	}
	r.wantDepth(0)
}

func TestLosingTheBrokerFailsTheRun(t *testing.T) {
	r := newRig(t)
	r.Count = 0
	load := must(r.connect())
	go r.node.Close()
	_, err := load.Run(t.Context())
	wantError(t, err, r.To.URL.Host)
}

func TestAFixedRateKeepsItsSchedule(t *testing.T) {
	r := newRig(t)
	r.Rate, r.Count = 200, 41
	if result, err := r.run(); err != nil || result.Seconds < 0.2 {
		t.Errorf("the last of 41 is due after 0.2 s, but got %+v, %v", result, err)
	}
	// All are due at once, so the last has waited for nearly the whole run, though each is confirmed soon after it is sent.
	r.Rate, r.Producers, r.Window, r.Count = 100_000_000, 1, 1, 200
	if result, err := r.run(); err != nil || float64(result.EndToEndLatency.Max) < 0.95*1e6*result.Seconds {
		t.Errorf("got %+v in %v s, %v", result.EndToEndLatency, result.Seconds, err)
	}
}

func TestWrongListeners(t *testing.T) {
	r := newRig(t)
	for want, greeting := range map[string]string{"no AMQP 1.0 listener": "HTTP/1.1 400", "did not finish": ""} {
		listener := must(net.Listen("tcp", "127.0.0.1:0"))
		defer listener.Close()
		go func() {
			if conn, err := listener.Accept(); err == nil {
				defer conn.Close()
				_, _ = io.WriteString(conn, greeting)
				_, _ = io.Copy(io.Discard, conn)
			}
		}()
		r.From.URL, r.Timeout = must(ParseURL(listener.Addr().String())), testwait.Timeout
		if greeting == "" {
			r.Timeout = 300 * time.Millisecond
		}
		_, err := r.connect()
		wantError(t, err, want)
	}
}

func TestParseURL(t *testing.T) {
	for text, want := range map[string]string{
		"host": "amqp://host:5672", "AMQPS://host/": "amqps://host:5671", "[::1]:7": "amqp://[::1]:7", "ann:p%2Fw@host": "amqps://ann:p%2Fw@host:5671",
		"amqp://ann:p@host": "amqp://ann:p@host:5672", "ann:p@localhost": "amqp://ann:p@localhost:5672", "ann:p@[::1]:7": "amqp://ann:p@[::1]:7",
	} {
		if got, err := ParseURL(text); err != nil || got.String() != want {
			t.Errorf("%s: got %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"amqp://", "http://ann:secret@host", "host:0", "host:70000", "host/queue", "ann:secret/x@host", "ann:secret%@host"} {
		if _, err := ParseURL(text); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func TestAMessageAllocatesNothing(t *testing.T) {
	load := &Load{config: Config{Producers: 1, Window: 1, Prefetch: 1, Tracker: NewTracker(1, 1024)}}
	load.message = amqpcodec.AppendBinary(amqpcodec.AppendDescriptor(nil, amqpcodec.DescData), load.config.Tracker.template)
	p := newProducer(load, &link{maxFrameSize: maxFrameSize, outgoingLimit: sessionWindow, creditLimit: sessionWindow}, 0)
	c := newConsumer(load, new(link))
	c.flowing = true
	// The two are joined back to back: each takes the other for the broker.
	deliver := func(frames []byte, to handler) {
		for len(frames) > 0 {
			size := binary.BigEndian.Uint32(frames)
			d, v, payload, err := amqpcodec.Frame{Body: frames[amqpcodec.FrameHeaderLen:size]}.Performative()
			if err != nil || to.handle(d, v, payload, 1) != nil {
				t.Fatal("a frame is malformed")
			}
			frames = frames[size:]
		}
	}
	var out []byte
	allocations := testing.AllocsPerRun(1000, func() {
		out, _ = p.fill(out[:0], 1)
		deliver(out, c)
		deliver(c.caughtUp(), p)
	})
	if confirmed := load.confirmed.Load(); allocations != 0 || confirmed != 1001 {
		t.Errorf("%v allocations a message, for %d messages", allocations, confirmed)
	}
}
