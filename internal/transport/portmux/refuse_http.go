package portmux

import (
	"fmt"
	"io"
	"net"
	"time"
)

// RefuseHTTP tells a client whose first bytes were HTTP what the port is for, in the form of the HTTP API's errors. It does
// nothing for any other client. The caller closes the connection.
func RefuseHTTP(conn net.Conn, first []byte, portFor string) {
	if !isHTTP(first) {
		return
	}
	body := fmt.Sprintf(`{"error":{"message":"this is the queue manager's port for %s, and not its HTTP API: `+
		`use its HTTP address, whose port is 9080 unless --http says otherwise"}}`+"\n", portFor)
	_ = conn.SetDeadline(time.Now().Add(time.Second))
	_, _ = fmt.Fprintf(conn, "HTTP/1.1 421 Misdirected Request\r\nContent-Type: application/json\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%s", len(body), body)
	_, _ = io.CopyN(io.Discard, conn, 1<<20) // Closing with a request unread would reset the connection, and lose the answer.
}
