package deadletter

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/dlqrules"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

const (
	// minRetryInterval keeps RETRYINT(0) from spinning.
	minRetryInterval = 100 * time.Millisecond
	// followInterval is how soon a handler notices a new DEADQ.
	followInterval = time.Second
	// Moves share a unit of work, and so a sync, up to these sizes.
	batchSteps = 256
	batchBytes = 8 << 20
)

var (
	errNoHeader     = errors.New("the message has no dead-letter header to say where it was going: forward or discard it")
	errNotAskedFor  = errors.New("the message has no dead-letter header: to forward or discard it, select it by its stored id or with --no-header")
	errHeld         = errors.New("the message is held by a consumer or a unit of work: try again once that has ended")
	errDeadQChanged = errors.New("the queue manager has another DEADQ now")
)

// handler reads each message once, and again only to retry it. It holds no message while it waits.
type handler struct {
	Config
	scanner *queue.Scanner
	opened  string // The name by which the queue was opened, which may be an alias.
	began   queue.ArrivalMark
	history history

	listed bool        // The selection lists its messages' keys, so the queue is not searched.
	unread []queue.Key // The rest of that list.

	known   map[queue.Key]bool // Messages that stay or wait for a retry, which the scanner shows again after each release.
	pruneAt int
	waiting []progress // In order of due time, since the interval is the same for all.

	unit          *qmgr.Unit
	staged, tally Tally // staged counts the moves in unit, which are added to tally when it commits.
}

// progress is a message's progress through the rules.
type progress struct {
	key      queue.Key
	used     tries
	returned bool // It was sent on and has come back, or is an exact copy of one that was: the two look the same.
	failure  error
	due      time.Time
}

func (h *handler) run(ctx context.Context) error {
	for idleSince := time.Now(); ctx.Err() == nil; {
		busy, err := h.batch(ctx)
		if err = cmp.Or(err, h.commit()); err != nil {
			return err
		}
		if busy {
			idleSince = time.Now()
			continue
		}
		pause := h.Rules.Wait - time.Since(idleSince)
		if len(h.waiting) > 0 {
			pause = time.Until(h.waiting[0].due)
		} else if h.Once || pause <= 0 {
			break
		}
		if name, _ := QueueName(h.QMgr, cmp.Or(h.Queue, h.Rules.Queue)); name != h.opened && !h.Once {
			return errDeadQChanged
		}
		select {
		case <-ctx.Done():
		case <-h.scanner.Changed():
		case <-time.After(min(pause, followInterval)):
		}
	}
	return nil
}

// batch fills one unit of work. It alternates between new messages and retries, so that neither starves.
func (h *handler) batch(ctx context.Context) (busy bool, err error) {
	for step := 0; step < batchSteps && h.unit.Size() < batchBytes && ctx.Err() == nil; step++ {
		due := len(h.waiting) > 0 && !h.waiting[0].due.After(time.Now())
		if due {
			next := h.waiting[0]
			h.waiting[0], h.waiting = progress{}, h.waiting[1:]
			if err := h.tryAgain(ctx, next); err != nil {
				return true, err
			}
		}
		found, err := h.next(ctx)
		if ctx.Err() != nil {
			return busy, nil
		}
		if err != nil || found.Message == nil && !due {
			return busy, err
		}
		busy = true
		if found.Message != nil {
			h.handleNew(ctx, found)
		}
	}
	return busy, nil
}

// next returns the next selected message, which is nil if there is none for now.
func (h *handler) next(ctx context.Context) (queue.Browsed, error) {
	if !h.listed {
		return h.scanner.NextWhere(ctx, h.Selection.Has)
	}
	for len(h.unread) > 0 && ctx.Err() == nil {
		found, err := h.scanner.Peek(h.unread[0])
		h.unread = h.unread[1:]
		if err != nil || h.Selection.HasListed(h.QMgr, found) {
			return found.Browsed, err
		}
	}
	return queue.Browsed{}, nil
}

// handleNew applies the rules to a selected message, unless it is known already.
func (h *handler) handleNew(ctx context.Context, found queue.Browsed) {
	if h.known[found.Key] || h.Once && h.began.Precedes(found.Key) {
		return
	}
	p, m := progress{key: found.Key, used: tries{}}, found.Message
	if m.DeadLetter != nil {
		if used := h.history.triesOf(found); used != nil {
			p.used, p.returned, p.failure = used, true, errors.New("it came back: "+m.DeadLetter.Reason.Meaning())
			h.postpone(p)
			return
		}
	} else if !h.Selection.asksForNoHeader() {
		p.failure = errNotAskedFor
		h.leaveOnQueue(p, m)
		return
	}
	h.apply(ctx, p, m)
}

func (h *handler) tryAgain(ctx context.Context, p progress) error {
	hold, free := h.scanner.Claim(p.key)
	if !free {
		if h.scanner.Has(p.key) {
			h.postpone(p)
		}
		return nil
	}
	m, err := hold.Load()
	expired := hold.Expired()
	hold.Release()
	if err == nil && !expired {
		h.apply(ctx, p, m)
	}
	return err
}

// apply tries the rules in order until the message has been moved, must wait for a retry, or stays.
func (h *handler) apply(ctx context.Context, p progress, m *message.Message) {
	for i := range h.Rules.Rules {
		rule := &h.Rules.Rules[i]
		if p.used[i] >= rule.Tries || !rule.Matches(m) {
			continue
		}
		// It may be a copy that is charged with another message's attempts, so it must not be discarded for them.
		if rule.Action == dlqrules.Ignore || rule.Action == dlqrules.Discard && p.returned {
			break
		}
		hold, free := h.scanner.Claim(p.key)
		if !free && h.listed && h.scanner.Has(p.key) {
			p.failure = errHeld
			break
		}
		if !free {
			delete(h.known, p.key) // The scanner shows it again if its holder releases it.
			return
		}
		p.failure = h.act(ctx, rule, m)
		if p.failure == nil {
			h.unit.Discard(hold)
			delete(h.known, p.key)
			p.used[i]++
			if rule.Action != dlqrules.Discard && !h.Once {
				h.history.record(m, h.scanner.Now(), p.used)
			}
			return
		}
		hold.Release()
		// The cluster cannot tell yet whether the destination exists, so the next rule, which may discard, must not run.
		undecided := errors.Is(p.failure, reason.ClusterResolutionError)
		if ctx.Err() != nil {
			return
		}
		if !undecided {
			p.used[i]++
		} else if h.Once {
			break
		}
		if p.used[i] < rule.Tries {
			h.postpone(p)
			return
		}
	}
	h.leaveOnQueue(p, m)
}

// act counts a rule's action, and adds its put, if it has one, to the unit.
func (h *handler) act(ctx context.Context, rule *dlqrules.Rule, m *message.Message) error {
	if rule.Action == dlqrules.Discard {
		h.staged.Discarded++
		return nil
	}
	to, err := destination(rule, m)
	if err != nil {
		return err
	}
	if resolved, err := h.QMgr.Resolve(ctx, route.Request{Address: to, DryRun: true}); err != nil {
		return err
	} else if resolved.Queue == h.scanner.Name() && !resolved.Clustered {
		return reason.Errorf(reason.OptionsError, "%s leads back to %s: choose another queue", to, h.scanner.Name())
	}
	sent, counter := *m, &h.staged.Forwarded
	if rule.Action == dlqrules.Retry {
		counter = &h.staged.Retried
	} else {
		sent.Addressing = message.AddressingUnknown // The rule addresses it anew.
	}
	if rule.Action == dlqrules.Retry || !rule.KeepHeader {
		sent.DeadLetter = nil
	}
	if err = h.unit.Forward(ctx, route.Request{Address: to}, &sent); err == nil {
		*counter++
	}
	return err
}

func destination(rule *dlqrules.Rule, m *message.Message) (to route.Address, err error) {
	switch {
	case m.DeadLetter != nil:
		to.Queue, to.QMgr, err = rule.Destination(m)
	case rule.Action == dlqrules.Retry:
		err = errNoHeader
	default:
		to = route.Address{Queue: rule.Queue, QMgr: rule.QMgr}
	}
	return to, err
}

func (h *handler) postpone(p progress) {
	h.remember(p.key)
	p.due = time.Now().Add(max(h.Rules.RetryInterval, minRetryInterval))
	h.waiting = append(h.waiting, p)
}

// leaveOnQueue counts a message that stays on the queue.
func (h *handler) leaveOnQueue(p progress, m *message.Message) {
	h.remember(p.key)
	if p.failure == nil {
		h.tally.Ignored++
		return
	}
	h.tally.Failed++
	if cause := p.failure.Error(); len(h.tally.Causes) < maxCauses && !slices.Contains(h.tally.Causes, cause) {
		h.tally.Causes = append(h.tally.Causes, cause)
	}
	if !h.Once {
		h.Logger.Warn("a dead letter stays", "message_id", m.MessageID.String(), "cause", p.failure)
	}
}

// remember adds a key to known, and from time to time drops the keys of messages that have left the queue.
func (h *handler) remember(key queue.Key) {
	h.known[key] = true
	if len(h.known) > h.pruneAt {
		maps.DeleteFunc(h.known, func(key queue.Key, _ bool) bool { return !h.scanner.Has(key) })
		h.pruneAt = 2*len(h.known) + batchSteps
	}
}

func (h *handler) commit() error {
	staged := h.staged
	h.staged = Tally{}
	if h.unit.Len() == 0 {
		return nil
	}
	if err := h.unit.Commit(); err != nil {
		return err
	}
	h.tally.Retried += staged.Retried
	h.tally.Forwarded += staged.Forwarded
	h.tally.Discarded += staged.Discarded
	h.Logger.Info("dead letters dealt with", "retried", staged.Retried, "forwarded", staged.Forwarded, "discarded", staged.Discarded)
	return nil
}
