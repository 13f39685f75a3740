package channel

import (
	"context"
	"errors"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/broker/internal/qmgr/waiting"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// putter puts the messages that have come through a channel, by that channel's rules. One goroutine uses it.
type putter struct {
	manager             *Manager
	def                 object.Definition
	terms               terms
	logger              hclog.Logger
	graces, withdrawals graces
	answered            route.Address // The last address that could be resolved with no wait.
}

// put adds the message to the unit, or returns why its target does not take it.
func (p *putter) put(ctx context.Context, unit *qmgr.Unit, m *message.Message) error {
	to, onward := addressOf(m), m.Transmission
	err := p.forward(ctx, unit, route.Request{Address: to, FromCluster: object.ChannelType.Of(p.def) == object.ClusterReceiver}, m)
	// The sender chose this instance from what it knew then. Another may take the message now.
	if (onward.Unbound || m.Moves > 0) && (errors.Is(err, reason.PutInhibited) || errors.Is(err, reason.UnknownObjectName)) {
		again := p.forward(ctx, unit, route.Request{Address: route.Address{Queue: onward.Queue}}, m)
		if again == nil || errors.Is(again, reason.ClusterResolutionError) {
			err = again
		}
	}
	switch {
	case err == nil:
		p.graces.forget(to)
		p.withdrawals.forget(to)
	case errors.Is(err, reason.ClusterResolutionError): // The time in which nobody can tell does not count.
		p.graces.forget(to)
		p.withdrawals.restart(to)
	}
	if m.Moves > 0 && errors.Is(err, reason.QueueFull) && p.spill(ctx, unit, m) {
		return nil
	}
	return err
}

func (p *putter) forward(ctx context.Context, unit *qmgr.Unit, request route.Request, m *message.Message) error {
	if request.Address != p.answered {
		if err := p.manager.lookUp(ctx, request); err != nil {
			return err
		}
		p.answered = request.Address
	}
	err := unit.Forward(ctx, request, m)
	if err != nil {
		p.answered = route.Address{}
	}
	return err
}

// spill passes a message that was handed over on to another instance, once this one has been full for all of the retries.
func (p *putter) spill(ctx context.Context, unit *qmgr.Unit, m *message.Message) bool {
	retries := time.Duration(min(object.MessageRetryCount.Of(p.def)*object.MessageRetryInterval.Of(p.def), 60_000)) * time.Millisecond
	if m.Moves >= qmgr.MaxMoves || p.graces.allow(addressOf(m), retries) {
		return false
	}
	moved := *m
	moved.Moves++
	request := route.Request{Address: route.Address{Queue: m.Transmission.Queue}, Move: route.Move{FromDraining: true}, Length: m.Content.Length()}
	return unit.Forward(ctx, request, &moved) == nil
}

// refuse decides about a message that was not put, and may give it up to the dead-letter queue. If it does not, it
// returns the cause: with a wait if another try may succeed, and with none if the channel must end.
func (p *putter) refuse(ctx context.Context, unit *qmgr.Unit, m *message.Message, cause error, refused *waiting.Refusal) (time.Duration, error) {
	if ctx.Err() != nil {
		return 0, context.Cause(ctx)
	}
	if waited := refused.Note(cause); p.worthWaiting(m, cause, waited) {
		return waiting.Pause(waited), p.explainWait(m, cause)
	}
	if p.mayBecomeKnown(m, cause) && !errors.Is(cause, reason.UnknownRemoteQMgr) && p.sendToLastHost(ctx, unit, m) {
		return 0, nil
	}
	switch reason.Of(cause) {
	case reason.Unexpected, reason.QMgrQuiescing, reason.QMgrNotAvailable:
		return 0, cause
	}
	return 0, p.manager.giveUp(ctx, unit, p.def, p.terms, qmgr.Letter{Message: m, To: addressOf(m), Cause: cause})
}

func (p *putter) worthWaiting(m *message.Message, cause error, waited time.Duration) bool {
	switch reason.Of(cause) {
	case reason.ClusterResolutionError:
		return true
	case reason.QueueFull, reason.PutInhibited, reason.ClusterPutInhibited, reason.PublicationFailure:
		if m.Moves > 0 {
			return true // It had arrived once, and moving it must not make it a dead letter.
		}
		interval := time.Duration(object.MessageRetryInterval.Of(p.def)) * time.Millisecond
		return interval > 0 && waited/interval < time.Duration(object.MessageRetryCount.Of(p.def))
	}
	return p.mayBecomeKnown(m, cause) && p.awaitsName(m)
}

// graces remembers when each unknown name's one period of grace began, so that a run of messages shares it.
type graces map[route.Address]time.Time

const maxGraces = 1024

func (g *graces) allow(to route.Address, period time.Duration) bool {
	began, known := (*g)[to]
	if !known {
		if *g == nil || len(*g) >= maxGraces {
			*g = make(graces)
		}
		began = time.Now()
		(*g)[to] = began
	}
	return time.Since(began) < period
}

func (g *graces) has(to route.Address) bool {
	_, begun := (*g)[to]
	return begun
}

func (g *graces) restart(to route.Address) {
	if g.has(to) {
		(*g)[to] = time.Now()
	}
}

func (g *graces) forget(to route.Address) { delete(*g, to) }
