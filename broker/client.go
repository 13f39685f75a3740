package broker

import (
	"net/http"
	"strings"
	"time"

	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/client"
)

// Client returns a client of this queue manager. It works until Close, is safe for concurrent use, and connects within the
// process, so it needs no port, certificate or login. It is an administrator, named mqm if the queue manager has users.
//
// On an instance of a replicated queue manager, its calls fail with [client.ReasonQMgrNotAvailable] while another is active.
func (b *Broker) Client() *client.Client { return b.client }

// serveInProcess serves the HTTP API to the broker's own client.
func (b *Broker) serveInProcess(api http.Handler) (stop func() error) {
	listener := web.NewInProcess()
	transport := &http.Transport{
		DialContext: listener.Dial, DialTLSContext: listener.Dial, MaxIdleConnsPerHost: 64,
		IdleConnTimeout:       time.Minute, // Sooner than the server, whose close could cross a put and leave its outcome unknown.
		ExpectContinueTimeout: time.Minute, // An oversized put is refused before its body is sent.
	}
	address := strings.Replace(b.doors.find("http").localURL, "%", "%25", 1)                              // The % begins an IPv6 zone.
	b.client, _ = client.New(client.Config{URL: address, HTTPClient: &http.Client{Transport: transport}}) // The address is valid.
	stopServer := b.runHTTPServer(listener, api)
	return func() error {
		transport.CloseIdleConnections() // The server would wait for a connection that has never been used.
		return stopServer()
	}
}
