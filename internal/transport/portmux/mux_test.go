package portmux

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/test/testwait"
)

func listen(t *testing.T, logger hclog.Logger) *Mux {
	t.Helper()
	m, err := Listen("127.0.0.1:0", logger)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { m.Close() })
	return m
}

func handle(t *testing.T, m *Mux, s Service) (remove func()) {
	t.Helper()
	s.Serve = func(conn *Conn) {
		defer conn.Close()
		fmt.Fprintf(conn, "%s/%s/%d", s.Protocol, s.Cluster, conn.Version)
	}
	remove, err := m.Handle(s)
	if err != nil {
		t.Fatal(err)
	}
	return remove
}

// outcome is what the service wrote, or the error.
func outcome(m *Mux, p Preamble) string {
	conn, err := m.Dial(context.Background(), fmt.Sprint("localhost:", m.Addr().Port), p)
	if err != nil {
		return err.Error()
	}
	defer conn.Close()
	text, _ := io.ReadAll(conn)
	return fmt.Sprintf("%s agreed %d", text, conn.Version)
}

func TestStreamsAreRoutedOrRefused(t *testing.T) {
	m := listen(t, nil)
	handle(t, m, Service{Protocol: Channel, MinVersion: 2, MaxVersion: 4})
	handle(t, m, Service{Protocol: Lookup, Cluster: "A"})
	removeB := handle(t, m, Service{Protocol: Lookup, Cluster: "B"})
	handle(t, m, Service{Protocol: Raft, Cluster: "A", Admit: func(p Preamble) error {
		if p.Group != "g" || p.Voter != "v" {
			return errors.New("is another voter")
		}
		return nil
	}})
	for _, test := range []struct {
		preamble Preamble
		want     string
	}{
		{Preamble{Protocol: Channel, MaxVersion: 3}, "channel//3 agreed 3"},
		{Preamble{Protocol: Channel, MinVersion: 3, MaxVersion: 9}, "channel//4 agreed 4"},
		{Preamble{Protocol: Channel}, "speaks versions 2 to 4 of the channel protocol, and the caller 1 to 1"},
		{Preamble{Protocol: Channel, MinVersion: 5}, "upgrade the older one"},
		{Preamble{Protocol: Lookup, Cluster: "B"}, "lookup/B/1 agreed 1"},
		{Preamble{Protocol: Lookup, Cluster: "X"}, "is not in cluster X; it is in A, B"},
		{Preamble{Protocol: Gossip, Cluster: "A"}, "does not serve the gossip protocol"},
		{Preamble{Protocol: Raft, Cluster: "A", Group: "g", Voter: "v"}, "raft/A/1 agreed 1"},
		{Preamble{Protocol: Raft, Cluster: "A", Group: "h", Voter: "v"}, "is another voter"},
		{Preamble{Protocol: Raft, Voter: strings.Repeat("v", maxFrame)}, "over the limit"},
	} {
		if got := outcome(m, test.preamble); !strings.Contains(got, test.want) {
			t.Errorf("got %q, want %q", got, test.want)
		}
	}

	if _, err := m.Handle(Service{Protocol: Lookup, Cluster: "B"}); err == nil {
		t.Error("a second service took the place of the first")
	}
	removeB()
	var refused *RefusedError
	if _, err := m.Dial(t.Context(), m.Addr().String(), Preamble{Protocol: Lookup, Cluster: "B"}); !errors.As(err, &refused) || refused.Cause != WrongCluster {
		t.Errorf("after removal: %v", err)
	}
	handle(t, m, Service{Protocol: Lookup, Cluster: "B"})
	removeB()
	if got := outcome(m, Preamble{Protocol: Lookup, Cluster: "B"}); got != "lookup/B/1 agreed 1" {
		t.Errorf("a stale remove hit the successor: %s", got)
	}
}

func TestPortInUse(t *testing.T) {
	_, err := Listen(listen(t, nil).Addr().String(), nil)
	if err == nil || !strings.Contains(err.Error(), "the port is in use") || !strings.Contains(err.Error(), "--listen") {
		t.Errorf("got %v", err)
	}
}

func TestDialingSomethingElse(t *testing.T) {
	m := listen(t, nil)
	web := httptest.NewServer(http.NotFoundHandler())
	defer web.Close()
	_, err := m.Dial(t.Context(), web.Listener.Addr().String(), Preamble{Protocol: Channel})
	if !errors.Is(err, ErrNotFerry) || !strings.Contains(err.Error(), "it speaks HTTP") {
		t.Errorf("got %v", err)
	}

	ctx, cancel := context.WithCancel(t.Context())
	m.SetDialer(func(context.Context, string, string) (net.Conn, error) {
		silent, _ := net.Pipe()
		go cancel()
		return silent, nil
	})
	if _, err := m.Dial(ctx, m.Addr().String(), Preamble{Protocol: Channel}); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled dial gave %v", err)
	}
}

type lockedLog struct {
	sync.Mutex
	strings.Builder
}

func TestOtherProtocolsAreLoggedOnceWithAdvice(t *testing.T) {
	for first, advice := range map[string]string{
		"GET / HTTP/1.1\r\n\r\n":           "--http",
		"AMQP\x00\x01\x00\x00":             "--amqp",
		"\x16\x03\x01\x02\x00\x01\x00\x01": "has no tls block",
		"TSH \x00\x00\x01\x0c":             "IBM MQ",
		"hi\n":                             "unknown protocol",
	} {
		var log lockedLog
		m := listen(t, hclog.New(&hclog.LoggerOptions{Output: &log, Mutex: &log}))
		for range 3 {
			conn, err := net.DialTCP("tcp", nil, m.Addr())
			if err != nil {
				t.Fatal(err)
			}
			fmt.Fprint(conn, first)
			_ = conn.CloseWrite()
			_, _ = io.Copy(io.Discard, conn) // Until the port hangs up.
			conn.Close()
		}
		m.Close()
		if text := log.String(); strings.Count(text, "\n") != 1 || !strings.Contains(text, advice) {
			t.Errorf("%q logged %q, want one line with %q", first, text, advice)
		}
	}
}

func TestDatagramsGoToTheirCluster(t *testing.T) {
	from, to := listen(t, nil), listen(t, nil)
	var received sync.Map
	for _, cluster := range []string{"A", "AB"} {
		if _, err := to.HandleDatagrams(cluster, func(payload []byte, source netip.AddrPort) {
			received.Store(cluster, fmt.Sprint(string(payload), source.Port()))
		}); err != nil {
			t.Fatal(err)
		}
	}
	testwait.Until(t, func() error {
		var err error
		for _, cluster := range []string{"A", "AB", "OTHER"} {
			err = errors.Join(err, from.SendDatagram(to.Addr().AddrPort(), cluster, []byte("for "+cluster)))
		}
		for _, cluster := range []string{"A", "AB"} {
			if got, _ := received.Load(cluster); got != fmt.Sprint("for "+cluster, from.Addr().Port) {
				err = errors.Join(err, fmt.Errorf("%s received %v", cluster, got))
			}
		}
		return err
	})
}

func FuzzFrames(f *testing.F) {
	var good bytes.Buffer
	if err := writeFrame(&good, Preamble{Protocol: Raft, Cluster: "A", MinVersion: 1}); err != nil {
		f.Fatal(err)
	}
	f.Add(good.Bytes())
	f.Add([]byte("FERRY\x01\xff\xff"))
	f.Add([]byte("FERRY\x01\x01Apayload"))
	f.Fuzz(func(t *testing.T, data []byte) {
		source := bytes.NewReader(data)
		_, _ = readFrame[Preamble](source)
		if used := len(data) - source.Len(); used > headerSize+maxFrame {
			t.Errorf("read %d bytes", used)
		}
		if cluster, payload, ok := splitDatagram(data); ok && len(magic)+2+len(cluster)+len(payload) != len(data) {
			t.Errorf("split into %q and %q", cluster, payload)
		}
	})
}
