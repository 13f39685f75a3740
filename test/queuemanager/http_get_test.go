package queuemanager

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

const (
	getJSON = "POST /v1/queues/Q/get"
	getRaw  = "POST /v1/queues/Q/get/raw"
	getIBM  = "DELETE /ibmmq/rest/v3/messaging/qmgr/QM1/queue/Q/message"
)

// sendRaw sends a request on a connection of its own, and reads nothing.
func sendRaw(t *testing.T, n *ferrytest.Node, request string) *net.TCPConn {
	t.Helper()
	conn, err := net.DialTCP("tcp", nil, &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: n.HTTPPort})
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	_, err = fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: localhost\r\nFerry-CSRF: 1\r\n\r\n", request)
	must(t, err)
	return conn
}

func readStart(t *testing.T, conn net.Conn) {
	t.Helper()
	_, err := io.ReadFull(conn, make([]byte, 100))
	must(t, err)
}

func TestAPlainGetThatIsResetLosesNothing(t *testing.T) {
	n := startWithQueue(t, "")
	for _, size := range []int{4_000_000, 300_000} {
		body := strings.Repeat("x", size)
		putToQ(t, n, client.Text(body))
		for i, request := range []string{getJSON, getRaw, getIBM} {
			conn := sendRaw(t, n, request)
			readStart(t, conn)
			must(t, conn.SetLinger(0))
			must(t, conn.Close())
			awaitBackoutCounts(t, n, fmt.Sprint(i+1, "r"))
		}
		_, header, got := httpRequest(t, n, getIBM, "")
		if got != body || header.Get("Ferry-Redelivered") != "true" || header.Get("Ferry-Backout-Count") != "3" || n.Depth("Q") != 0 {
			t.Errorf("got %d bytes with %v, and %d messages are left", len(got), header, n.Depth("Q"))
		}
	}
}

func TestAPlainGetOverTLSIsRemovedOnlyIfItIsRead(t *testing.T) {
	t.Parallel()
	ca := ferrytest.NewCertAuthority(t)
	n := ca.Enroll(ferrytest.NewNode(t, "QM1"), false)
	n.Configure(ca.HCL)
	n.Start().MQSC("DEF QL(Q)")
	big := client.Text(strings.Repeat("x", 1_000_000))
	putToQ(t, n, big, big, big)

	conn, err := tls.Dial("tcp", strings.TrimPrefix(n.URL(), "https://"), n.ClientConfig().TLS)
	must(t, err)
	_, err = fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: localhost\r\nFerry-CSRF: 1\r\nAuthorization: Bearer %s\r\n\r\n", getRaw, n.Login.Token)
	must(t, err)
	readStart(t, conn)
	must(t, conn.Close())
	awaitBackoutCounts(t, n, "1r 0 0")

	c := n.Client()
	for _, want := range []int{1, 1, 1, 0} {
		if got, err := c.Get(t.Context(), "Q", client.GetOptions{}); err != nil || len(got) != want {
			t.Fatalf("got %d messages, want %d; %v", len(got), want, err)
		}
	}
	n.Kill()
	awaitBackoutCounts(t, n.Start(), "")
}

func TestASharedStreamThatIsResetLeavesItsBatchToTheOthers(t *testing.T) {
	n := startWithQueue(t, "")
	other, _, err := n.Client().Subscribe(t.Context(), client.Pattern{Topic: "t"}, client.SubscribeOptions{Name: "S", Shared: true, Timeout: time.Hour})
	must(t, err)
	n.MustRun(strings.Repeat("x", 1_000_000), "pub", "t")
	conn := sendRaw(t, n, "POST /v1/subscribe?topic=t&name=S&shared=true")
	_, err = io.ReadFull(conn, make([]byte, 1000))
	must(t, err)
	must(t, conn.Close())
	got, err := n.Client().Get(t.Context(), other.Queue, client.GetOptions{Wait: testwait.Timeout})
	if err != nil || len(got) != 1 || !got[0].Redelivered {
		t.Errorf("got %d messages; %v", len(got), err)
	}
}

func TestAPlainGetThatIsCutShortByAStopCountsNoFailure(t *testing.T) {
	n := startWithQueue(t, "BOTHRESH(1) BOQNAME(ASIDE)")
	putToQ(t, n, client.Text(strings.Repeat("x", 1_000_000)))
	for _, stop := range []func(){n.Kill, n.Stop} {
		readStart(t, sendRaw(t, n, getRaw))
		stop()
		awaitBackoutCounts(t, n.Start(), "0r")
	}
}

func TestAPlainGetThatWasReadHasTakenEffect(t *testing.T) {
	n := startWithQueue(t, "MAXDEPTH(1)")
	for _, size := range []int{1, 100_000} {
		m := client.Text(strings.Repeat("x", size))
		for _, next := range []func(){
			func() { putToQ(t, n, m); n.MustRun("", "get", "Q") },
			func() { n.MQSC("DELETE QL(Q)\nDEF QL(Q) MAXDEPTH(1)") },
			func() { n.Stop(); n.Start() },
		} {
			putToQ(t, n, m)
			// The connection stays open and silent, which gives the queue manager the least evidence that the answer was read.
			response, err := http.ReadResponse(bufio.NewReader(sendRaw(t, n, getRaw)), nil)
			must(t, err)
			got, err := io.ReadAll(response.Body)
			must(t, response.Body.Close())
			next()
			if err != nil || len(got) != size || n.Depth("Q") != 0 {
				t.Fatalf("got %d bytes of %d (%v), and %d messages are left", len(got), size, err, n.Depth("Q"))
			}
		}
	}
}

func TestAMessageThatAGetCannotSendCountsAndIsMovedAside(t *testing.T) {
	n := startWithQueue(t, "BOTHRESH(2) BOQNAME(ASIDE)")
	long := strings.Repeat("x", 70_000)
	wide, typed := client.Text("wide"), client.Text("typed")
	wide.Properties, typed.ContentType = client.Properties{"p": client.String(long)}, "text/"+long
	for i, c := range []struct {
		request, cause string
		message        client.Message
	}{
		{getIBM, "is not text", client.Message{Body: []byte{0xff}}},
		{getIBM, "bytes of HTTP headers", wide},
		{getRaw, "bytes of HTTP headers", typed},
	} {
		putToQ(t, n, c.message, client.Text("healthy"))
		for range 2 {
			if status, _, answer := httpRequest(t, n, c.request, ""); status != http.StatusNotImplemented || !strings.Contains(answer, c.cause) {
				t.Fatalf("%s gives %d %.200s", c.request, status, answer)
			}
		}
		if status, header, answer := httpRequest(t, n, c.request, ""); answer != "healthy" || header.Get("Ferry-Redelivered") != "false" {
			t.Fatalf("%s gives %d %.200s", c.request, status, answer)
		}
		n.AwaitDepth("ASIDE", i+1)
	}
}
