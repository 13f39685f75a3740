package peer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/transport/portmux"
)

// Caller is a member whose stream has been admitted.
type Caller struct {
	Cluster, Name, QMID string
	Address             string // Where it has called from.
	Channel             string // The cluster receiver here whose rules have admitted it.
	// User is that channel's user, whose authority each request needs.
	User *auth.Principal
}

type admission struct {
	caller  Caller
	attempt auth.Attempt
}

func (s *Streams) accept(ctx context.Context, conn *portmux.Conn) {
	admitted, err := s.readHello(ctx, conn)
	in := newStream(ctx, conn, maxReply, maxRequest)
	in.serve = func(call *Call, kind string) { s.serve(admitted.caller, call, kind) }
	in.review = func() { s.review(in, admitted) }
	if err != nil {
		in.refuse(err)
	} else {
		s.mu.Lock()
		s.inbound[in] = true
		s.mu.Unlock()
		in.review() // A change between the first check and the listing has missed it.
	}
	if in.ctx.Err() == nil {
		in.send(frame{kind: frameHello})
	}
	in.run()
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.inbound, in)
}

func (s *Streams) readHello(ctx context.Context, conn *portmux.Conn) (a admission, err error) {
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	_ = conn.SetReadDeadline(time.Now().Add(silenceLimit)) // If it fails, so does the read.
	first, err := readFrame(conn, 4096)
	var h hello
	switch {
	case err != nil:
		return a, err
	case first.kind != frameHello || json.Unmarshal(first.payload, &h) != nil || object.ValidateName(object.QMgr, h.Name) != nil ||
		object.ValidateName(object.Channel, h.Channel) != nil || h.QMID != conn.Preamble.From.QMID:
		return a, errors.New("protocol error: the stream starts without a valid hello")
	case !conn.IsNamed(h.Name) || !conn.Owns(h.QMID):
		return a, conn.NotAllowedError(h.Name + ", with QMID " + h.QMID)
	case h.To != s.config.QMID:
		return a, fmt.Errorf("this is %s, and not the member with QMID %.80s", s.config.QMID, h.To)
	}
	a.caller = Caller{Cluster: conn.Preamble.Cluster, Name: h.Name, QMID: h.QMID, Address: conn.RemoteAddr().String(), Channel: h.Channel}
	a.attempt = auth.Attempt{Channel: h.Channel, QMgr: h.Name, Address: conn.RemoteIP(), Certificate: conn.Peer}
	a.caller.User, err = s.config.Admit(a.caller, a.attempt)
	return a, err
}

func (s *Streams) serve(from Caller, call *Call, kind string) {
	handler, found := s.handlers.Load(kind)
	if !found {
		call.finish(fmt.Errorf("%s was asked for %.32q, but %w", s.config.Name, kind, ErrUnsupported))
		return
	}
	s.tasks.Go(func(context.Context) {
		err := handler.(Handler)(call.ctx, from, call)
		if call.stream.ctx.Err() == nil { // Otherwise the error is only an effect of the stream's end.
			call.finish(err)
		}
	})
}

// Review ends the streams that would not be admitted now, or would have another user.
func (s *Streams) Review() {
	s.mu.Lock()
	inbound := maps.Clone(s.inbound)
	s.mu.Unlock()
	for in := range inbound {
		in.review()
	}
}

// Readmit is Review for the stream of a call that is being served. A handler calls it before it acts under changed rules.
func (c *Call) Readmit() error {
	c.stream.review()
	return context.Cause(c.stream.ctx)
}

func (s *Streams) review(in *stream, a admission) {
	if in.ctx.Err() != nil {
		return
	}
	if user, err := s.config.Admit(a.caller, a.attempt); err != nil {
		in.refuse(err)
	} else if user.Owner() != a.caller.User.Owner() {
		in.end(errors.New("the channel's user has changed, which takes a new stream"))
	}
}
