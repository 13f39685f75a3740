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

// withQ starts a parallel test of a queue manager QM1, whose queue Q has the attributes. ASIDE can be its BOQNAME.
func withQ(t *testing.T, attributes string) *ferrytest.Node {
	t.Parallel()
	n := ferrytest.NewNode(t, "QM1").Start()
	n.MQSC("DEF QL(ASIDE)\nDEF QL(Q) " + attributes)
	return n
}

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func putToQ(t *testing.T, n *ferrytest.Node, messages ...client.Message) {
	t.Helper()
	_, err := n.Client().Put(t.Context(), "Q", client.PutOptions{}, messages...)
	noError(t, err)
}

// awaitMarks waits until Q shows its messages as given: each one's backout count, with an r if it is redelivered.
func awaitMarks(t *testing.T, n *ferrytest.Node, want string) {
	t.Helper()
	testwait.Until(t, func() error {
		page, err := n.Client().Browse(t.Context(), "Q", client.BrowseOptions{})
		if err != nil {
			return err
		}
		var marks []string
		for _, m := range page.Messages {
			marks = append(marks, fmt.Sprint(m.BackoutCount, map[bool]string{true: "r"}[m.Redelivered]))
		}
		if got := strings.Join(marks, " "); got != want {
			return fmt.Errorf("Q shows %q, want %q", got, want)
		}
		return nil
	})
}

// sendOn sends a request on a connection of its own, and reads nothing.
func sendOn(t *testing.T, n *ferrytest.Node, request string) *net.TCPConn {
	t.Helper()
	conn, err := net.DialTCP("tcp", nil, &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: n.HTTPPort})
	noError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	_, err = fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: localhost\r\nFerry-CSRF: 1\r\n\r\n", request)
	noError(t, err)
	return conn
}

func readStart(t *testing.T, conn net.Conn) {
	t.Helper()
	_, err := io.ReadFull(conn, make([]byte, 100))
	noError(t, err)
}

func TestAPlainGetThatIsResetLosesNothing(t *testing.T) {
	n := withQ(t, "")
	for _, size := range []int{4_000_000, 300_000} {
		body := strings.Repeat("x", size)
		putToQ(t, n, client.Text(body))
		for i, request := range []string{getJSON, getRaw, getIBM} {
			conn := sendOn(t, n, request)
			readStart(t, conn)
			noError(t, conn.SetLinger(0))
			noError(t, conn.Close())
			awaitMarks(t, n, fmt.Sprint(i+1, "r"))
		}
		_, header, got := ask(t, n, getIBM, "")
		if got != body || header.Get("Ferry-Redelivered") != "true" || header.Get("Ferry-Backout-Count") != "3" || n.Depth("Q") != 0 {
			t.Errorf("got %d bytes with %v, and %d messages are left", len(got), header, n.Depth("Q"))
		}
	}
}

func TestAPlainGetOverTLSIsRemovedOnlyIfItIsRead(t *testing.T) {
	t.Parallel()
	realm := ferrytest.NewRealm(t)
	n := realm.Admit(ferrytest.NewNode(t, "QM1"), false)
	n.Configure(realm.HCL)
	n.Start().MQSC("DEF QL(Q)")
	big := client.Text(strings.Repeat("x", 1_000_000))
	putToQ(t, n, big, big, big)

	conn, err := tls.Dial("tcp", strings.TrimPrefix(n.URL(), "https://"), n.ClientConfig().TLS)
	noError(t, err)
	_, err = fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: localhost\r\nFerry-CSRF: 1\r\nAuthorization: Bearer %s\r\n\r\n", getRaw, n.Login.Token)
	noError(t, err)
	readStart(t, conn)
	noError(t, conn.Close())
	awaitMarks(t, n, "1r 0 0")

	c := n.Client()
	for _, want := range []int{1, 1, 1, 0} {
		if got, err := c.Get(t.Context(), "Q", client.GetOptions{}); err != nil || len(got) != want {
			t.Fatalf("got %d messages, want %d; %v", len(got), want, err)
		}
	}
	n.Kill()
	awaitMarks(t, n.Start(), "")
}

func TestASharedStreamThatIsResetLeavesItsBatchToTheOthers(t *testing.T) {
	n := withQ(t, "")
	other, _, err := n.Client().Subscribe(t.Context(), client.Pattern{Topic: "t"}, client.SubscribeOptions{Name: "S", Shared: true, Timeout: time.Hour})
	noError(t, err)
	n.MustRun(strings.Repeat("x", 1_000_000), "pub", "t")
	conn := sendOn(t, n, "POST /v1/subscribe?topic=t&name=S&shared=true")
	_, err = io.ReadFull(conn, make([]byte, 1000))
	noError(t, err)
	noError(t, conn.Close())
	got, err := n.Client().Get(t.Context(), other.Queue, client.GetOptions{Wait: testwait.Patience})
	if err != nil || len(got) != 1 || !got[0].Redelivered {
		t.Errorf("got %d messages; %v", len(got), err)
	}
}

func TestAPlainGetThatIsCutShortByAStopCountsNoFailure(t *testing.T) {
	n := withQ(t, "BOTHRESH(1) BOQNAME(ASIDE)")
	putToQ(t, n, client.Text(strings.Repeat("x", 1_000_000)))
	for _, stop := range []func(){n.Kill, n.Stop} {
		readStart(t, sendOn(t, n, getRaw))
		stop()
		awaitMarks(t, n.Start(), "0r")
	}
}

func TestAPlainGetThatWasReadHasTakenEffect(t *testing.T) {
	n := withQ(t, "MAXDEPTH(1)")
	for _, size := range []int{1, 100_000} {
		m := client.Text(strings.Repeat("x", size))
		for _, next := range []func(){
			func() { putToQ(t, n, m); n.MustRun("", "get", "Q") },
			func() { n.MQSC("DELETE QL(Q)\nDEF QL(Q) MAXDEPTH(1)") },
			func() { n.Stop(); n.Start() },
		} {
			putToQ(t, n, m)
			// The connection stays open and silent, which leaves the queue manager the least to go by.
			response, err := http.ReadResponse(bufio.NewReader(sendOn(t, n, getRaw)), nil)
			noError(t, err)
			got, err := io.ReadAll(response.Body)
			noError(t, response.Body.Close())
			next()
			if err != nil || len(got) != size || n.Depth("Q") != 0 {
				t.Fatalf("got %d bytes of %d (%v), and %d messages are left", len(got), size, err, n.Depth("Q"))
			}
		}
	}
}

func TestAMessageThatAGetCannotSendCountsAndIsMovedAside(t *testing.T) {
	n := withQ(t, "BOTHRESH(2) BOQNAME(ASIDE)")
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
			if status, _, answer := ask(t, n, c.request, ""); status != http.StatusNotImplemented || !strings.Contains(answer, c.cause) {
				t.Fatalf("%s gives %d %.200s", c.request, status, answer)
			}
		}
		if status, header, answer := ask(t, n, c.request, ""); answer != "healthy" || header.Get("Ferry-Redelivered") != "false" {
			t.Fatalf("%s gives %d %.200s", c.request, status, answer)
		}
		n.AwaitDepth("ASIDE", i+1)
	}
}
