package web

import (
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/session"
)

// clientHeader tells a client from others of the same user, host and User-Agent. Its name is in the canonical form.
const clientHeader = "Ferry-Client"

// applyChannel applies the state and the limits of the channel that governs HTTP clients. A request that settles work is
// always let in: a client must be able to learn the outcome of a commit, and to finish a prepared branch.
func (x *Exchange) applyChannel(route Route) error {
	switch {
	case x.Session == nil || route.Has(Settling):
		return nil
	case route.Has(Messaging):
		return x.Session.EnterForRequest(x.describe())
	}
	return x.Session.CheckChannel()
}

func (x *Exchange) describe() session.Request {
	r := session.Request{Protocol: door.Name, Address: x.Request.RemoteAddr, Application: x.Request.UserAgent(), ClientID: x.Request.Header.Get(clientHeader)}
	if x.socket != nil {
		r.Socket = x.socket
	}
	return r
}

// Agent describes the request to a part of the queue manager that reads a queue for it. Stopping the agent ends the request.
func (x *Exchange) Agent() qmgr.Agent { return x.AgentFor(x.describe()) }
