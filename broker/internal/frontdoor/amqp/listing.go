package amqp

import (
	"cmp"
	"maps"
	"slices"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/internal/transport/amqpcodec"
)

// listing is a connection as an administrator sees it.
type listing struct{ *connection }

func (c *connection) list() (leave func()) {
	return c.server.QMgr.Connect(qmgr.Connection{
		Protocol: "AMQP", Address: c.socket.RemoteAddr().String(), User: c.origin.User, Application: c.origin.Application,
	}, listing{c})
}

func (l listing) Handles() []qmgr.Handle {
	l.mu.Lock()
	handles := slices.Collect(maps.Values(l.opened))
	l.mu.Unlock()
	slices.SortFunc(handles, func(a, b qmgr.Handle) int { return cmp.Or(cmp.Compare(a.Queue, b.Queue), cmp.Compare(a.Mode, b.Mode)) })
	return handles
}

func (l listing) Stop() {
	l.abort(errorf(amqpcodec.CondConnectionForced, "an administrator stopped the connection"))
}
