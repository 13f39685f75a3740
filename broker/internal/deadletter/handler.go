package deadletter

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/dlqrules"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

const (
	// leastInterval keeps RETRYINT(0) from spinning.
	leastInterval = 100 * time.Millisecond
	// followInterval is how soon a handler notices a new DEADQ.
	followInterval = time.Second
	// Moves share a unit of work, and so a sync, up to these sizes.
	batchSteps = 256
	batchBytes = 8 << 20
)

var (
	errNoHeader = errors.New("the message has no dead-letter header")
	errMoved    = errors.New("the queue manager has another DEADQ now")
)

// handler reads each message once, and again only for a further try. It holds none while it waits.
type handler struct {
	Config
	survey   *queue.Survey
	name     string
	began    queue.Mark
	outdated func() bool
	history  history

	known   map[queue.Key]bool // Messages that stay, or wait for a try. The survey shows each again after a release.
	pruneAt int
	waiting []letter // In order of due time, since the interval is the same for all.

	unit          *qmgr.Unit
	staged, tally Tally
}

// letter is a message's progress through the rules.
type letter struct {
	key      queue.Key
	used     tries
	returned bool // Or it is an exact twin of one that was sent on: the two cannot be told apart.
	failure  error
	due      time.Time
}

func newHandler(config Config, survey *queue.Survey) *handler {
	config.Logger = cmp.Or(config.Logger, hclog.NewNullLogger()).With("queue", survey.Name())
	config.Once = config.Once || config.Rules.Wait == 0
	return &handler{
		Config: config, survey: survey, name: survey.Name(), began: survey.Now(), history: newHistory(),
		known: make(map[queue.Key]bool), unit: config.QMgr.BeginFor("the dead-letter handler"),
	}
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
		if h.outdated() {
			return errMoved
		}
		pause = min(pause, followInterval)
		select {
		case <-ctx.Done():
		case <-h.survey.Changed():
		case <-time.After(pause):
		}
	}
	return nil
}

// batch fills one unit of work. New messages and further tries take turns, so that neither starves.
func (h *handler) batch(ctx context.Context) (busy bool, err error) {
	for step := 0; step < batchSteps && h.unit.Size() < batchBytes && ctx.Err() == nil; step++ {
		due := len(h.waiting) > 0 && !h.waiting[0].due.After(time.Now())
		if due {
			next := h.waiting[0]
			h.waiting[0], h.waiting = letter{}, h.waiting[1:]
			if err := h.tryAgain(ctx, next); err != nil {
				return true, err
			}
		}
		found, err := h.survey.NextWhere(ctx, h.Selection.Has)
		if ctx.Err() != nil {
			return busy, nil
		}
		if err != nil || found.Message == nil && !due {
			return busy, err
		}
		busy = true
		if found.Message != nil {
			h.meet(ctx, found)
		}
	}
	return busy, nil
}

func (h *handler) meet(ctx context.Context, found queue.Browsed) {
	if h.known[found.Key] || h.Once && h.began.Precedes(found.Key) || !h.Selection.selects(h.QMgr, found) {
		return
	}
	l, m := letter{key: found.Key, used: tries{}}, found.Message
	if m.DeadLetter == nil {
		l.failure = errNoHeader
		h.leave(l, m)
	} else if used := h.history.triesOf(found); used != nil {
		l.used, l.returned, l.failure = used, true, errors.New("it came back: "+m.DeadLetter.Reason.Meaning())
		h.postpone(l)
	} else {
		h.apply(ctx, l, m)
	}
}

func (h *handler) tryAgain(ctx context.Context, l letter) error {
	hold, free := h.survey.Claim(l.key)
	if !free {
		if h.survey.Has(l.key) {
			h.postpone(l)
		}
		return nil
	}
	m, err := hold.Load()
	expired := hold.Expired()
	hold.Release()
	if err == nil && !expired {
		h.apply(ctx, l, m)
	}
	return err
}

// apply goes down the rules until the message has gone, must wait, or stays.
func (h *handler) apply(ctx context.Context, l letter, m *message.Message) {
	for i := range h.Rules.Rules {
		rule := &h.Rules.Rules[i]
		if l.used[i] >= rule.Tries || !rule.Matches(m) {
			continue
		}
		// A twin has not had the tries that it is charged with, so it must not be discarded for them.
		if rule.Action == dlqrules.Ignore || rule.Action == dlqrules.Discard && l.returned {
			break
		}
		hold, free := h.survey.Claim(l.key)
		if !free {
			delete(h.known, l.key) // The survey shows it again if its holder gives it back.
			return
		}
		l.failure = h.act(ctx, rule, m)
		if l.failure == nil {
			h.unit.Discard(hold)
			delete(h.known, l.key)
			l.used[i]++
			if rule.Action != dlqrules.Discard && !h.Once {
				h.history.record(m, h.survey.Now(), l.used)
			}
			return
		}
		hold.Release()
		// Nothing is known of the destination yet, so the next rule, which may discard, must not have its turn.
		undecided := errors.Is(l.failure, reason.ClusterResolutionError)
		if ctx.Err() != nil {
			return
		}
		if !undecided {
			l.used[i]++
		} else if h.Once {
			break
		}
		if l.used[i] < rule.Tries {
			h.postpone(l)
			return
		}
	}
	h.leave(l, m)
}

// act adds to the unit whatever the rule puts.
func (h *handler) act(ctx context.Context, rule *dlqrules.Rule, m *message.Message) (err error) {
	if rule.Action == dlqrules.Discard {
		h.staged.Discarded++
		return nil
	}
	var to route.Address
	if to.Queue, to.QMgr, err = rule.Destination(m); err != nil {
		return err
	}
	if way, err := h.QMgr.Resolve(ctx, route.Request{Address: to, Trial: true}); err != nil {
		return err
	} else if way.Queue == h.name && !way.Clustered {
		return reason.Errorf(reason.OptionsError, "%s leads back to %s: choose another queue", to, h.name)
	}
	sent, counter := *m, &h.staged.Forwarded
	if rule.Action == dlqrules.Retry {
		counter = &h.staged.Retried
	}
	if rule.Action == dlqrules.Retry || !rule.KeepHeader {
		sent.DeadLetter = nil
	}
	if err = h.unit.Forward(ctx, route.Request{Address: to}, &sent); err == nil {
		*counter++
	}
	return err
}

func (h *handler) postpone(l letter) {
	h.remember(l.key)
	l.due = time.Now().Add(max(h.Rules.RetryInterval, leastInterval))
	h.waiting = append(h.waiting, l)
}

func (h *handler) leave(l letter, m *message.Message) {
	h.remember(l.key)
	if l.failure == nil {
		h.tally.Ignored++
		return
	}
	h.tally.Failed++
	if cause := l.failure.Error(); len(h.tally.Causes) < maxCauses && !slices.Contains(h.tally.Causes, cause) {
		h.tally.Causes = append(h.tally.Causes, cause)
	}
	if !h.Once {
		h.Logger.Warn("a dead letter stays", "message_id", m.MessageID.String(), "cause", l.failure)
	}
}

func (h *handler) remember(key queue.Key) {
	h.known[key] = true
	if len(h.known) > h.pruneAt {
		maps.DeleteFunc(h.known, func(key queue.Key, _ bool) bool { return !h.survey.Has(key) })
		h.pruneAt = 2*len(h.known) + batchSteps
	}
}

func (h *handler) commit() error {
	staged := h.staged
	h.staged = (Tally{})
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
