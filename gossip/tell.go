package gossip

import (
	"context"
	"encoding/json"
	"io"

	"golang.org/x/sync/errgroup"

	"github.com/ferrymq/ferry/internal/transport/portmux"
)

const (
	maxPushSize  = 64 << 10
	pushesAtOnce = 64
)

// pushMessage is the one JSON object on a notice stream. The receiver answers with one byte when it has acted on it.
type pushMessage[S comparable, N any] struct {
	Node   string  `json:"node"`
	Meta   meta[S] `json:"meta"`
	Notice *N      `json:"notice,omitempty"`
}

// Push takes this member's state, and the notice if there is one, to every live member. It returns when each has
// acted on them, failed or timed out. A member that it misses learns the state by gossip, but not the notice.
func (p *Pool[S, N]) Push(ctx context.Context, notice *N) {
	w := pushMessage[S, N]{Node: p.name, Meta: p.table.ownMeta(), Notice: notice}
	var tells errgroup.Group
	tells.SetLimit(pushesAtOnce)
	for _, peer := range p.Peers() {
		if peer.Up {
			tells.Go(func() error { return p.pushTo(ctx, peer.Address, w) })
		}
	}
	if err := tells.Wait(); err != nil {
		p.config.Logger.Debug("a member missed a notice", "error", err)
	}
}

func (p *Pool[S, N]) pushTo(ctx context.Context, address string, w pushMessage[S, N]) error {
	ctx, cancel := context.WithTimeout(ctx, p.config.Timeout)
	defer cancel()
	conn, err := p.config.Mux.Dial(ctx, address, portmux.Preamble{Protocol: portmux.Notice, Cluster: p.config.Cluster})
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if err := json.NewEncoder(conn).Encode(w); err != nil {
		return err
	}
	_, err = io.ReadFull(conn, make([]byte, 1))
	return err
}

func (p *Pool[S, N]) receivePush(conn *portmux.Conn) {
	defer conn.Close()
	ctx, cancel := context.WithTimeout(p.ctx, p.config.Timeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	var w pushMessage[S, N]
	if err := json.NewDecoder(io.LimitReader(conn, maxPushSize)).Decode(&w); err != nil {
		p.config.Logger.Debug("cannot read a notice", "from", conn.RemoteAddr().String(), "error", err)
		return
	}
	if !conn.Owns(w.Meta.Member) {
		p.config.Logger.Warn("ignored a notice", "error", conn.Impostor(w.Meta.Member))
		return
	}
	// A sender that was taken for dead needs two exchanges: one to hear of it, and one to deny it.
	for try := 0; !p.table.recordPush(w.Node, w.Meta) && !w.Meta.Left && try < 2; try++ {
		if err := p.Join(addressOf(w.Node)); err != nil {
			p.config.Logger.Debug("cannot reach the sender of a notice", "error", err)
			break
		}
	}
	p.config.OnChange()
	if w.Notice != nil && conn.MayBeFull() {
		p.config.OnNotice(ctx, *w.Notice)
	}
	_, _ = conn.Write([]byte{1}) // A sender that has gone needs no answer.
}
