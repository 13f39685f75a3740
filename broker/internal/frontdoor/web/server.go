package web

import (
	"context"
	"crypto/tls"
	"errors"
	"log"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/internal/transport/peerlog"
)

const (
	// MaxConnections is the limit for Listen. Further connections wait to be accepted.
	MaxConnections = 20_000
	maxHeaderBytes = 256 << 10
	// ShutdownTimeout is how long the requests under way may hold up a stop.
	ShutdownTimeout = 3 * time.Second
)

// Serve runs an HTTP server until stop is called. It calls failed if the listener ends before that, and failedTLS
// for each handshake that fails.
// The server has no ReadTimeout or WriteTimeout, which would cut gets that wait; an Exchange bounds the time of its bodies.
func Serve(listener net.Listener, handler http.Handler, logger hclog.Logger, failed func(error), failedTLS func(from, cause string)) (stop func() error) {
	server := &http.Server{
		Handler:           handler,
		ConnContext:       connContext,
		MaxHeaderBytes:    maxHeaderBytes,
		ReadHeaderTimeout: 30 * time.Second,
		IdleTimeout:       5 * time.Minute,
		ErrorLog:          log.New(&serverLog{logger: logger, failedTLS: failedTLS}, "", 0),
	}
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			failed(err)
		}
	})
	return func() error {
		defer serving.Wait()
		ctx, cancel := context.WithTimeout(context.Background(), ShutdownTimeout)
		defer cancel()
		if server.Shutdown(ctx) != nil {
			return server.Close()
		}
		return nil
	}
}

// serverLog takes what package http logs, which is mostly the failure of a client's TLS handshake.
type serverLog struct {
	logger    hclog.Logger
	throttle  peerlog.Throttle
	failedTLS func(from, cause string)
}

func (l *serverLog) Write(line []byte) (int, error) {
	entry := strings.TrimPrefix(strings.TrimSpace(string(line)), "http: ")
	if rest, isTLS := strings.CutPrefix(entry, "TLS handshake error from "); isTLS {
		from, cause, _ := strings.Cut(rest, ": ")
		l.failedTLS(from, cause)
	}
	if l.throttle.Due(entry) {
		l.logger.Warn(entry)
	}
	return len(line), nil
}

// connKey is the key of a request's connection, below any TLS, in its context.
type connKey struct{}

func connContext(ctx context.Context, conn net.Conn) context.Context {
	if secured, ok := conn.(*tls.Conn); ok {
		conn = secured.NetConn()
	}
	return context.WithValue(withPeer(ctx, conn), connKey{}, conn)
}

// socketOf returns nil unless the request has a connection to itself that came from Listen.
func socketOf(r *http.Request) *socket {
	if s, ok := r.Context().Value(connKey{}).(*socket); ok && r.ProtoMajor == 1 {
		return s
	}
	return nil
}
