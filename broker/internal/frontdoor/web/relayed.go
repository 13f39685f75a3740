package web

import (
	"context"
	"net/http"

	"github.com/ferrymq/ferry/internal/transport/certs"
	"github.com/ferrymq/ferry/internal/transport/portmux"
)

type relayedKey struct{}

// MarkRelayed wraps the handler for the requests that other queue managers pass on.
func MarkRelayed(handler http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		handler.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), relayedKey{}, true)))
	})
}

func wasRelayed(r *http.Request) bool { return r.Context().Value(relayedKey{}) != nil }

// Partner returns the certificate of the queue manager that relayed the request, or nil without TLS.
func (x *Exchange) Partner() *certs.Identity {
	if conn, ok := x.Request.Context().Value(connKey{}).(*portmux.Conn); ok {
		return conn.Peer
	}
	return nil
}
