package peer

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/transport/portmux"
	"github.com/ferrymq/ferry/test/testwait"
)

type testMember struct {
	*Streams
	Member
	streams atomic.Int32 // How many it has been called on.
	refusal atomic.Pointer[error]
}

func (m *testMember) Caller() portmux.Caller                  { return portmux.Caller{QMID: m.QMID} }
func (m *testMember) AdmitCaller(*portmux.Conn) error         { m.streams.Add(1); return nil }
func (m *testMember) AdmitCalled(string, *portmux.Conn) error { return nil }
func (m *testMember) BlockedBy(*portmux.RefusedError)         {}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startMember(t *testing.T, name string) *testMember {
	mux, err := portmux.Listen("127.0.0.1:0", nil)
	must(t, err)
	m := &testMember{Member: Member{Cluster: "C", Name: name, QMID: name + "_1", Channel: "TO." + name, Address: fmt.Sprintf("127.0.0.1(%d)", mux.Addr().Port)}}
	m.Streams = New(Config{Name: name, QMID: m.QMID, Mux: mux, Admit: func(Caller, auth.Attempt) (*auth.Principal, error) {
		if refusal := m.refusal.Load(); refusal != nil {
			return nil, *refusal
		}
		return nil, nil
	}})
	_, err = mux.Guard("C", m)
	must(t, errors.Join(err, m.Listen("C")))
	m.Handle("echo", func(ctx context.Context, _ Caller, call *Call) error {
		for {
			var value []byte
			if err := call.Receive(ctx, &value); err != nil {
				return err
			}
			_ = call.Send(value)
		}
	})
	t.Cleanup(func() {
		m.Close()
		_ = mux.Close()
	})
	return m
}

func TestCallsShareOneStream(t *testing.T) {
	a, b := startMember(t, "A"), startMember(t, "B")
	var asking sync.WaitGroup
	for i := range 500 {
		asking.Go(func() {
			var got int
			if err := a.Ask(testwait.Context(t), b.Member, "echo", i, &got); err != nil || got != i {
				t.Errorf("call %d got %d, %v", i, got, err)
			}
		})
	}
	asking.Wait()
	if n := b.streams.Load(); n != 1 {
		t.Errorf("there were %d streams", n)
	}
}

func TestTheCallerLearnsHowACallHasEnded(t *testing.T) {
	a, b, ctx := startMember(t, "A"), startMember(t, "B"), testwait.Context(t)
	b.Handle("quiet", func(context.Context, Caller, *Call) error { return nil })
	b.Handle("refuse", func(_ context.Context, from Caller, _ *Call) error {
		return reason.Errorf(reason.GetInhibited, "not for %s", from.Name)
	})
	for kind, want := range map[string]error{"quiet": io.EOF, "refuse": reason.GetInhibited, "unknown": ErrUnsupported} {
		if err := a.Ask(ctx, b.Member, kind, 1, new(int)); !errors.Is(err, want) || Refused(err) == (kind == "quiet") {
			t.Errorf("%s: got %v, want %v", kind, err, want)
		}
	}
	replaced := b.Member
	replaced.QMID = "B_0"
	if err := a.Ask(ctx, replaced, "echo", 1, new(int)); !Refused(err) {
		t.Errorf("a call to another QMID got %v", err)
	}
	if err := a.Ask(ctx, b.Member, "echo", make([]byte, maxRequest+1), new([]byte)); err == nil || Refused(err) {
		t.Errorf("a request over the limit got %v", err)
	}

	call, err := a.Open(ctx, b.Member, "echo")
	must(t, err)
	b.Close()
	if err := call.Receive(ctx, new(int)); err == nil || errors.Is(err, io.EOF) || Refused(err) {
		t.Errorf("a lost stream looks like an answer: %v", err)
	}
}

func TestAReviewEndsTheCallsOfAMemberThatIsBlocked(t *testing.T) {
	a, b, ctx := startMember(t, "A"), startMember(t, "B"), testwait.Context(t)
	call, err := a.Open(ctx, b.Member, "echo")
	must(t, err)
	b.refusal.Store(new(reason.Errorf(reason.NotAuthorized, "blocked")))
	b.Review()
	if err := call.Receive(ctx, new(int)); !errors.Is(err, reason.NotAuthorized) {
		t.Errorf("the open call got %v", err)
	}
	if err := a.Ask(ctx, b.Member, "echo", 1, new(int)); !errors.Is(err, reason.NotAuthorized) {
		t.Errorf("a new call got %v", err)
	}
	b.refusal.Store(nil)
	testwait.Until(t, func() error { return a.Ask(ctx, b.Member, "echo", 1, new(int)) })
}

func TestACallThatIsNotReadEndsAlone(t *testing.T) {
	a, b, ctx := startMember(t, "A"), startMember(t, "B"), testwait.Context(t)
	b.Handle("deaf", func(ctx context.Context, _ Caller, _ *Call) error {
		<-ctx.Done()
		return nil
	})
	call, err := a.Open(ctx, b.Member, "deaf")
	must(t, err)
	for i := range maxUnread + 1 {
		_ = call.Send(i)
	}
	if err := call.Receive(ctx, new(int)); !Refused(err) {
		t.Errorf("got %v", err)
	}
	must(t, a.Ask(ctx, b.Member, "echo", 1, new(int)))
	if n := b.streams.Load(); n != 1 {
		t.Errorf("there were %d streams", n)
	}
}

func FuzzFrames(f *testing.F) {
	f.Add(frame{frameValue, 1, []byte("{}")}.appendTo(frame{frameOpen, 1, []byte("echo")}.appendTo(nil)))
	f.Add(frame{frameEnd, 0, encodeRefusal(reason.Errorf(reason.NotAuthorized, "no"))}.appendTo(nil))
	f.Fuzz(func(t *testing.T, data []byte) {
		s := newStream(t.Context(), nil, maxReply, maxRequest)
		s.serve = func(*Call, string) {}
		var again []byte
		for r := bytes.NewReader(data); ; {
			got, err := readFrame(r, maxRequest)
			if err != nil || s.dispatch(got) != nil {
				break
			}
			again = got.appendTo(again)
		}
		if !bytes.HasPrefix(data, again) || s.unread < 0 || s.unread > len(data) {
			t.Errorf("%q was read as %q, with %d bytes unread", data, again, s.unread)
		}
	})
}
