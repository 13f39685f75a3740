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
func (p *Pool[S, N]) Push(ctx context.Context, notice *N) { p.PushTo(ctx, p.Peers(), notice) }

// PushTo is Push for some of the peers.
func (p *Pool[S, N]) PushTo(ctx context.Context, peers []Peer[S], notice *N) {
	message := pushMessage[S, N]{Node: p.name, Meta: p.table.ownMeta(), Notice: notice}
	var pushes errgroup.Group
	pushes.SetLimit(pushesAtOnce)
	for _, peer := range peers {
		if peer.Up {
			pushes.Go(func() error { return p.send(ctx, peer.Address, message) })
		}
	}
	if err := pushes.Wait(); err != nil {
		p.config.Logger.Debug("a member missed a notice", "error", err)
	}
}

func (p *Pool[S, N]) send(ctx context.Context, address string, message pushMessage[S, N]) error {
	ctx, cancel := context.WithTimeout(ctx, p.config.Timeout)
	defer cancel()
	conn, err := p.config.Mux.Dial(ctx, address, portmux.Preamble{Protocol: portmux.Notice, Cluster: p.config.Cluster})
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if err := json.NewEncoder(conn).Encode(message); err != nil {
		return err
	}
	_, err = io.ReadFull(conn, make([]byte, 1))
	return err
}

func (p *Pool[S, N]) receivePush(conn *portmux.Conn) {
	defer conn.Close()
	ctx, cancel := context.WithTimeout(p.tasks.Context(), p.config.Timeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	var message pushMessage[S, N]
	if err := json.NewDecoder(io.LimitReader(conn, maxPushSize)).Decode(&message); err != nil {
		p.config.Logger.Debug("cannot read a notice", "from", conn.RemoteAddr().String(), "error", err)
		return
	}
	if !conn.Owns(message.Meta.Member) {
		p.config.Logger.Warn("ignored a notice", "error", conn.NotAllowedError(message.Meta.Member))
		return
	}
	if err := p.config.Gate.AdmitPush(conn, message.Meta.Member, message.Meta.State); err != nil {
		p.config.Logger.Debug("ignored a notice", "error", err)
		return
	}
	// A sender that was declared dead needs two exchanges: one to learn of that, and one to refute it.
	for try := 0; !p.table.recordPush(message.Node, message.Meta) && !message.Meta.Left && try < 2; try++ {
		if err := p.Join(addressOf(message.Node)); err != nil {
			p.config.Logger.Debug("cannot reach the sender of a notice", "error", err)
			break
		}
	}
	p.config.OnChange()
	if message.Notice != nil && conn.MayBeFull() {
		p.config.OnNotice(ctx, *message.Notice)
	}
	_, _ = conn.Write([]byte{1}) // A sender that has gone needs no answer.
}
