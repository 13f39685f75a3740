package repository

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/ferrymq/ferry/internal/transport/portmux"
)

// client makes requests of other members, and checks their certificates.
type client struct {
	*env
	ownState *ownStateStore
	process  process // this one
}

func newClient(env *env, ownState *ownStateStore) *client {
	host, _ := os.Hostname()
	where := fmt.Sprintf("%s on host %s", env.config.Mux.Addr(), host)
	self := process{ID: rand.Text(), Started: time.Now().UTC(), Where: where, Instance: env.config.Instance}
	return &client{env: env, ownState: ownState, process: self}
}

// fromSelf names this member as the sender of a request.
func (c *client) fromSelf(req request) request {
	req.From, req.Incarnation = c.config.QMID, c.ownState.read().Version.Incarnation
	return req
}

// hello asks who is at address.
func (c *client) hello(ctx context.Context, address string) (helloReply, error) {
	answer, err := c.call(ctx, address, c.fromSelf(request{Hello: true, Process: c.process}))
	return answer.Hello, err
}

// call makes one request of the member at address.
func (c *client) call(ctx context.Context, address string, req request) (reply, error) {
	ctx, cancel := context.WithTimeout(ctx, c.settings.RequestTimeout)
	defer cancel()
	conn, err := c.config.Mux.Dial(ctx, address, portmux.Preamble{Protocol: portmux.Lookup, Cluster: c.config.Cluster})
	if err != nil {
		return reply{}, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if req.Owned != nil && !conn.Owns(req.Owned.QMID) {
		return reply{}, conn.NotAllowedError(req.Owned.QMID)
	}
	if !req.Hello && req.Owned == nil && !conn.MayBeFull() {
		return reply{}, conn.NotAllowedError("a full repository")
	}
	var answer reply
	if err = json.NewEncoder(conn).Encode(req); err == nil {
		answer, err = readMessage[reply](conn)
	}
	switch {
	case err != nil && ctx.Err() != nil:
		return reply{}, fmt.Errorf("%s did not answer in time", address)
	case err != nil:
		return reply{}, fmt.Errorf("request to %s: %w", address, err)
	case answer.Refusal != "":
		return reply{}, refusedError(answer.Refusal)
	case answer.Error != "":
		return reply{}, errors.New(answer.Error)
	case req.Hello && (!conn.Owns(answer.Hello.QMID) || !conn.IsNamed(answer.Hello.Name)):
		return reply{}, conn.NotAllowedError(answer.Hello.QMID)
	}
	return answer, nil
}
