package web

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/internal/transport/certs"
	"github.com/ferrymq/ferry/internal/transport/portmux"
)

const (
	// MaxConnections is the limit for Listen. Further connections wait to be accepted.
	MaxConnections = 20_000
	maxHeaderBytes = 256 << 10
	// ShutdownTimeout is how long the requests under way may hold up a stop.
	ShutdownTimeout = 3 * time.Second
)

// Serve runs an HTTP server until stop is called. It calls failed if the listener ends before that.
// The server has no ReadTimeout or WriteTimeout, which would cut gets that wait; an Exchange bounds the time of its bodies.
func Serve(listener net.Listener, handler http.Handler, logger hclog.Logger, failed func(error)) (stop func() error) {
	server := &http.Server{
		Handler:           handler,
		ConnContext:       connContext,
		MaxHeaderBytes:    maxHeaderBytes,
		ReadHeaderTimeout: 30 * time.Second,
		IdleTimeout:       5 * time.Minute,
		ErrorLog:          logger.StandardLogger(&hclog.StandardLoggerOptions{ForceLevel: hclog.Warn}),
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

// connKey is the key of a request's connection, below any TLS, in its context.
type connKey struct{}

func connContext(ctx context.Context, conn net.Conn) context.Context {
	if secured, ok := conn.(*tls.Conn); ok {
		conn = secured.NetConn()
	}
	return context.WithValue(ctx, connKey{}, conn)
}

type relayedKey struct{}

// MarkRelayed wraps the handler for the requests that other queue managers pass on.
func MarkRelayed(handler http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		handler.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), relayedKey{}, true)))
	})
}

func wasRelayed(r *http.Request) bool { return r.Context().Value(relayedKey{}) != nil }

// partnerOf returns the certificate of the queue manager that relayed a request, or nil without TLS.
func partnerOf(r *http.Request) *certs.Identity {
	if conn, ok := r.Context().Value(connKey{}).(*portmux.Conn); ok {
		return conn.Peer
	}
	return nil
}

// socketOf returns nil unless the request has a connection to itself that came from Listen.
func socketOf(r *http.Request) *socket {
	if s, ok := r.Context().Value(connKey{}).(*socket); ok && r.ProtoMajor == 1 {
		return s
	}
	return nil
}
