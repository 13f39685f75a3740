package demand

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/broker/internal/cluster/peer"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/amqpmap"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/wake"
)

const (
	// offerLimit is how long the messages of an offer are kept from other consumers.
	offerLimit = 2 * time.Second
	// Another demand may have ended, or have declined an offer, without the news having been acted on here. So an open that finds
	// the queue in use, or a probe that finds it empty, looks again for this long.
	catchUp, catchUpPoll = 250 * time.Millisecond, 2 * time.Millisecond
)

// hosted is another member's demand at this one. Its call's goroutine owns it.
type hosted struct {
	manager   *Manager
	from      peer.Caller
	call      *peer.Call
	request   request
	base      string        // The local queue.
	checkedAt atomic.Uint64 // The generation of authority in which the demand was last admitted.
	end       context.CancelCauseFunc
	open      atomic.Bool
	offers    *atomic.Int32 // Those of its hostedQueue.

	input        *qmgr.Input
	handover     *qmgr.Handover
	transit      *transit
	want         want
	lastHandover time.Time
	refused      map[message.ID]bool
	tooLong      error // It is set once a message was passed over because the asker cannot receive it.
}

func (m *Manager) serveDemand(ctx context.Context, from peer.Caller, call *peer.Call) error {
	h := &hosted{manager: m, from: from, call: call}
	if err := call.Receive(ctx, &h.request); err != nil {
		return err
	}
	h.checkedAt.Store(m.config.Auth.Generation())
	base, err := m.admitDemand(from, &h.request)
	if err := cmp.Or(call.Readmit(), err); err != nil {
		return err
	}
	ctx, h.end = context.WithCancelCause(ctx)
	defer h.end(nil)
	h.base, h.handover = base.Name(), qmgr.NewHandover(m.config.QMgr, h.address())
	h.transit = &transit{demand: h, ended: ctx.Done()}
	defer m.hosted.add(h)()
	if _, err := h.checkWay(ctx); err != nil {
		return err
	}
	if err := h.openInput(ctx); err != nil {
		return err
	}
	defer h.input.Close()
	h.open.Store(true)
	for err = call.Send(answer{}); err == nil; {
		err = h.step(ctx)
	}
	return cmp.Or(context.Cause(ctx), err)
}

func (h *hosted) address() route.Address {
	return route.Address{Queue: h.request.Queue, QMgr: h.from.Name}
}

// recheck repeats the admission if authority, or a definition, has changed. Any goroutine may call it.
func (h *hosted) recheck() error {
	generation := h.manager.config.Auth.Generation()
	if generation == h.checkedAt.Load() {
		return nil
	}
	base, err := h.manager.admitDemand(h.from, &h.request)
	if err := cmp.Or(h.call.Readmit(), err); err != nil {
		return err
	}
	if base.Name() != h.base {
		return fmt.Errorf("the TARGET of %s has changed", h.request.Queue)
	}
	h.checkedAt.Store(generation)
	return nil
}

// checkWay returns the length of the longest message that can reach the asker, or why none would leave now.
func (h *hosted) checkWay(ctx context.Context) (maxLength int, err error) {
	if err := h.recheck(); err != nil {
		return 0, err
	}
	var way Way
	backlog, err := h.handover.Backlog(ctx)
	if err == nil {
		way, err = h.manager.config.Clusters.Carries(backlog, h.address())
	}
	if err == nil && !h.request.Following {
		err = h.manager.lend(ctx, h.base, borrower{way.To, h.request.Queue})
	}
	if lacksAuthority(err) {
		return 0, err
	} else if err != nil {
		return 0, h.cannotSend(err)
	}
	catalog := h.manager.config.QMgr.Catalog
	ofQMgrs := min(catalog.Settings().MaxLength, h.request.QMgrMaxLength)
	onward := cmp.Or(h.request.MaxLength, object.LargestMessage)
	if !h.request.Following { // A message that is too long to be handed back would become a dead letter.
		receiver, _ := catalog.Definition(object.Channels, h.from.Channel)
		onward = cmp.Or(object.MaxMsgLength.Of(receiver), ofQMgrs)
	}
	return min(cmp.Or(way.MaxLength, ofQMgrs), onward), nil
}

// cannotSend hides the cause's reason code, which the asker might take for a refusal of its consumer.
func (h *hosted) cannotSend(cause error) error {
	return reason.Errorf(reason.ChannelNotAvailable, "%s cannot send to %s: %v", h.manager.config.QMgr.Name(), h.from.Name, cause)
}

func (h *hosted) openInput(ctx context.Context) error {
	r := &h.request
	selector, _, err := amqpmap.Select(r.Selector)
	if err != nil {
		return err
	}
	options := qmgr.InputOptions{Exclusive: r.Exclusive, KeepsGroups: r.KeepsGroups, Match: r.Match, Selector: selector, SelectorText: r.Selector}
	if r.Following {
		options.Uncounted = true
		options.Selector = r.mayFollow(selector)
	} else {
		options.SharesSearch = selector != nil
	}
	for began := time.Now(); ; {
		others := h.manager.hosted.count(h.base) > 1
		h.input, err = h.manager.config.QMgr.OpenInput(h.base, options)
		if !errors.Is(err, reason.ObjectInUse) || !others || time.Since(began) > catchUp || !wake.Sleep(ctx, catchUpPoll) {
			return err
		}
	}
}

// step reads the asker's latest want, and makes an offer if messages are found before the asker says more.
func (h *hosted) step(ctx context.Context) error {
	waiting, stopWaiting := h.call.UntilArrival(ctx)
	defer stopWaiting()
	var next ask
	if received, err := h.call.Poll(&next); received || err != nil {
		h.want = next.want
		return err
	}
	if h.want.Max <= 0 {
		<-waiting.Done()
		return ctx.Err()
	}
	find := h.take
	if h.request.Following {
		find = h.takeWaiting
	}
	taken, err := find(waiting)
	if len(taken) > 0 {
		return h.offer(ctx, taken)
	}
	if waiting.Err() != nil {
		return ctx.Err()
	}
	return err
}

func (h *hosted) takeOptions() qmgr.TakeOptions {
	w := h.want
	limits := queue.Want{Match: w.Match, Max: min(w.Max, maxBatch), MaxBytes: min(max(w.MaxBytes, 1), maxBatchBytes)}
	return qmgr.TakeOptions{Want: limits, WholeGroup: w.WholeGroup, Unseen: true}
}

// take waits its turn among the queue's consumers.
func (h *hosted) take(ctx context.Context) ([]qmgr.Delivery, error) {
	options := h.takeOptions()
	// A consumer is told of a message that is too long only if it has had no other, since the news ends its demand.
	stuck := h.tooLong != nil && h.lastHandover.IsZero()
	if !h.want.Probe && !stuck {
		options.Wait = queue.Forever
		return h.input.Take(ctx, options)
	}
	for began := time.Now(); ; {
		offers := h.offers.Load()
		if taken, err := h.input.Take(ctx, options); len(taken) > 0 || err != nil {
			return taken, err
		}
		if offers+h.offers.Load() == 0 || time.Since(began) > catchUp {
			break
		}
		options.Wait = catchUpPoll
	}
	if stuck {
		return nil, h.tooLong
	}
	if h.want.Recall {
		h.want.Recall = false
		if h.recall(ctx) {
			return nil, nil // The next step looks again.
		}
	}
	h.want.Probe = false
	return nil, h.call.Send(answer{Round: h.want.Round, None: true})
}

// recall leaves out the asker's own holding queue, where its get has looked already.
func (h *hosted) recall(ctx context.Context) (asked bool) {
	others := slices.DeleteFunc(h.manager.loans.borrowers(h.base), func(b borrower) bool { return b.QMID == h.from.QMID && b.queue == h.request.Queue })
	return h.manager.recallFrom(ctx, others, recall{
		Selector: h.request.Selector, Match: cmp.Or(h.want.Match, h.request.Match), Max: h.want.Max, WholeGroup: h.want.WholeGroup,
	})
}

// offer becomes the owner of the messages. It moves those that the asker accepts, and releases the rest.
func (h *hosted) offer(ctx context.Context, taken []qmgr.Delivery) error {
	h.offers.Add(1)
	decided := sync.OnceFunc(func() { h.offers.Add(-1) })
	defer decided()
	maxLength, err := h.checkWay(ctx)
	if err != nil {
		qmgr.Release(taken)
		return err
	}
	if taken = h.withoutTooLong(h.withoutRefused(taken), maxLength); len(taken) == 0 {
		return cmp.Or(ctx.Err(), h.groupTooLong())
	}
	offer := answer{Round: h.want.Round, Offer: len(taken), Whole: h.want.WholeGroup}
	for _, delivery := range taken {
		offer.Bytes += len(delivery.Message.Content)
		offer.Whole = offer.Whole || h.movesGroupsWhole() && !delivery.Message.GroupID.IsZero()
	}
	lapse := time.AfterFunc(offerLimit, func() {
		qmgr.Release(taken)
		decided()
	})
	reply, err := h.awaitReply(ctx, offer)
	accepted, lapsed := min(max(reply.Accept, 0), offer.Offer), !lapse.Stop()
	if h.noteRefused(reply.TurnedDown, taken) || lapsed {
		if !lapsed {
			qmgr.Release(taken)
		}
		return cmp.Or(err, h.call.Send(answer{Settled: accepted}))
	}
	qmgr.Release(taken[accepted:])
	if accepted == 0 {
		return err
	}
	return h.handOver(ctx, taken[:accepted])
}

// withoutTooLong releases, for good, the messages that the channel or the asker's queue would turn into dead letters.
func (h *hosted) withoutTooLong(taken []qmgr.Delivery, maxLength int) (kept []qmgr.Delivery) {
	var passed []qmgr.Delivery
	for _, delivery := range taken {
		if m := delivery.Message; len(m.Content) <= maxLength || m.Content.Length() <= maxLength {
			kept = append(kept, delivery)
			continue
		}
		h.tooLong = reason.Errorf(reason.MessageTooBigForChannel,
			"a message on %s has %d bytes, and at most %d can reach %s: raise the MAXMSGL of both members' CLUSRCVRs, or get the message on %s",
			h.base, delivery.Message.Content.Length(), maxLength, h.from.Name, h.manager.config.QMgr.Name())
		h.input.Exclude(delivery.Hold)
		passed = append(passed, delivery)
	}
	if len(passed) > 0 && h.want.WholeGroup {
		passed, kept = taken, nil
	}
	qmgr.Release(passed)
	return kept
}

// groupTooLong ends a demand for whole groups, whose search would find the same group again.
func (h *hosted) groupTooLong() error {
	if h.want.WholeGroup {
		return h.tooLong
	}
	return nil
}

// awaitReply makes the offer, and returns the reply to it.
func (h *hosted) awaitReply(ctx context.Context, offer answer) (reply ask, err error) {
	for err = h.call.Send(offer); err == nil && !reply.Replies; {
		reply = ask{}
		err = h.call.Receive(ctx, &reply)
	}
	if err = cmp.Or(err, context.Cause(ctx), h.recheck()); err != nil {
		return ask{}, err
	}
	h.want = reply.want
	return reply, nil
}

// handOver becomes the owner of the messages. It does not wait for the commit, so that the next batch can share a sync.
func (h *hosted) handOver(ctx context.Context, taken []qmgr.Delivery) error {
	var drawn *message.Drawn
	if qm := h.manager.config.QMgr; !h.request.Following {
		def, _ := qm.Catalog.Definition(object.Queues, h.base)
		drawn = &message.Drawn{Host: qm.Name(), BackoutLimit: object.BackoutThreshold.Of(def)}
	}
	count := len(taken)
	h.lastHandover = time.Now()
	err := h.handover.Submit(ctx, taken, drawn, func(batch *qmgr.HandedOver, err error) {
		if err != nil {
			h.end(h.cannotSend(err))
		} else {
			h.transit.add(batch, count)
		}
	})
	if err != nil {
		return h.cannotSend(err)
	}
	return nil
}
