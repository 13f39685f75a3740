package web

import (
	"context"
	"net"
	"net/http"

	"github.com/ferrymq/ferry/internal/transport/osuser"
)

// NetConn returns the TCP connection.
func (s *socket) NetConn() net.Conn { return s.Conn }

type peerKey struct{}

// withPeer lets all the requests of a connection share one look-up of its OS user.
func withPeer(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, peerKey{}, osuser.PeerOf(conn))
}

func peerOf(r *http.Request) *osuser.Peer {
	peer, _ := r.Context().Value(peerKey{}).(*osuser.Peer)
	return peer
}
