package demand

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/wake"
)

// answerLimit is how long an open, or a get whose own wait is over, waits for the hosts.
const answerLimit = 10 * time.Second

// missGrace is how much longer a get waits if another here has taken the message that was drawn for it. The message that was drawn
// for that other get is then on its way, or going back to its host's queue.
const missGrace = time.Second

// Spec describes a consumer on a member that has no instance of its queue.
type Spec struct {
	Queue     string
	Selector  string
	Match     queue.Match
	Exclusive bool
	// ReadAhead is for a consumer that keeps taking. Messages are then asked for ahead of it, at the pace at which it takes them,
	// and it owns the groups that it takes from.
	ReadAhead bool
	// Application and User are what the hosts show of it.
	Application, User string
}

// Consumer counts as a consumer of each queue instance that offers gets, until Close. One goroutine uses it at a time.
type Consumer struct {
	*asker
	unsubscribe func()
}

// LocalTake takes from the local queue on which the hosts' messages arrive.
type LocalTake = func(context.Context, qmgr.TakeOptions) ([]qmgr.Delivery, error)

// IncompleteError ends a get that does not wait, if it has found no message and some host could not be asked.
type IncompleteError struct {
	error
	// Answered says that some other host had no message.
	Answered bool
}

func (e *IncompleteError) Unwrap() error { return e.error }

// Open returns once a host has admitted the consumer, or none can. It fails if they all refuse, and not if some cannot be reached.
func (m *Manager) Open(ctx context.Context, spec Spec) (*Consumer, error) {
	hosts, err := m.Hosts(ctx, spec.Queue)
	if err != nil {
		return nil, err
	}
	if len(offering(hosts)) == 0 {
		return nil, notOffered(spec.Queue, hosts)
	}
	c := &Consumer{asker: m.newAsker(request{
		Queue: spec.Queue, Selector: spec.Selector, Match: spec.Match, Exclusive: spec.Exclusive, KeepsGroups: spec.ReadAhead,
		Application: spec.Application, User: spec.User,
	})}
	c.credit.readAhead = spec.ReadAhead
	c.setHosts(offering(hosts))
	c.unsubscribe = m.hosts.subscribe(spec.Queue, func(hosts []Host) { c.setHosts(offering(hosts)) })
	if err := c.awaitAdmission(ctx); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func offering(hosts []Host) []Host {
	return slices.DeleteFunc(slices.Clone(hosts), func(h Host) bool { return !h.Offered })
}

func notOffered(name string, hosts []Host) error {
	if len(hosts) == 0 {
		return reason.Errorf(reason.UnknownObjectName, "no member of the cluster offers gets from queue %s", object.Quote(name))
	}
	return reason.Errorf(reason.UnknownObjectName,
		"queue %s is on %s, which does not offer it for gets through other members: connect there, or give it CLWLGET(YES); an older release must be upgraded first",
		object.Quote(name), hosts[0].Name)
}

func (c *Consumer) awaitAdmission(ctx context.Context) error {
	for deadline := time.Now().Add(answerLimit); ; {
		waiting, interrupt := context.WithCancel(ctx)
		s := c.observe(interrupt)
		done := s.refusal != nil || !s.opening || s.admitted && !c.request.Exclusive || wake.Sleep(waiting, time.Until(deadline))
		interrupt()
		if done || ctx.Err() != nil {
			return cmp.Or(s.refusal, ctx.Err())
		}
	}
}

// Close ends the demands. The hosts take back what they have not sent yet. It may be repeated.
func (c *Consumer) Close() {
	c.unsubscribe()
	c.close()
}

// standing is the state of a consumer's demands at one moment.
type standing struct {
	settled  int   // As credit counts.
	refusal  error // It is set if no host will serve the consumer.
	trouble  error // Why some host cannot be asked.
	opening  bool  // Some host has yet to admit or refuse the demand.
	admitted bool  // Some host has admitted it.
	answered bool  // Some host has no message for the current get.
	complete bool  // So has every host that can be asked, and nothing is on its way.
	// gathering says that more is about to arrive for a get that takes all its messages at once.
	gathering bool
	settledAt time.Time
}

// observe returns the standing, and has interrupt called when that may have changed.
func (c *Consumer) observe(interrupt func()) standing {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.interrupt = interrupt
	s, refusals, asking := standing{settled: c.credit.settled, settledAt: c.settledAt}, 0, false
	for _, l := range c.links {
		hasNone, trouble := l.hadNone == c.want.Round, l.trouble()
		s.opening = s.opening || !l.admitted && trouble == nil
		s.admitted, s.answered = s.admitted || l.admitted, s.answered || hasNone
		asking = asking || !hasNone && trouble == nil
		s.trouble = cmp.Or(s.trouble, trouble)
		if isRefusal(l.failure) {
			refusals++
			if refusals == len(c.links) || c.request.Exclusive && errors.Is(l.failure, reason.ObjectInUse) {
				s.refusal = trouble
			}
		}
	}
	if len(c.links) == 0 {
		s.refusal = notOffered(c.request.Queue, nil)
	}
	stalled := c.stalled()
	arriving := c.credit.inFlight() > stalled
	s.complete = !asking && !arriving
	expectsMore := asking && c.want.Probe && c.credit.available(time.Now(), stalled) > 0
	s.gathering = c.gathers() && c.credit.outstanding > stalled && (arriving || expectsMore)
	return s
}

// Take is local, with the hosts asked for what the local queue lacks. It returns their refusal if none of them serves the
// consumer. It does not return empty-handed before each host has been asked, however short its wait. If it does not wait at
// all and some host could not be asked, the error is an *IncompleteError.
func (c *Consumer) Take(ctx context.Context, local LocalTake, options qmgr.TakeOptions) (taken []qmgr.Delivery, err error) {
	c.beginTake(options)
	defer func() { c.endTake(len(taken)) }()
	for began, done := time.Now(), false; !done && len(taken) == 0 && err == nil; {
		taken, done, err = c.tryTake(ctx, local, options, began)
	}
	return taken, err
}

// tryTake looks at the local queue, and then waits until a message comes or the standing changes.
func (c *Consumer) tryTake(ctx context.Context, local LocalTake, options qmgr.TakeOptions, began time.Time) (_ []qmgr.Delivery, done bool, _ error) {
	waiting, interrupt := context.WithCancel(ctx)
	defer interrupt()
	s, wait, left := c.observe(interrupt), options.Wait, options.Wait
	if wait != queue.Forever {
		left -= time.Since(began)
	}
	overdue := left <= -answerLimit
	if grace := missGrace - time.Since(s.settledAt); grace > 0 && s.settledAt.After(began) && !c.credit.readAhead && !overdue {
		left = max(left, grace)
	}
	if s.refusal != nil {
		return nil, true, s.refusal
	}
	if s.gathering && !overdue {
		wake.Sleep(waiting, min(left, answerLimit)+answerLimit)
		return nil, false, ctx.Err()
	}
	options.Wait = 0
	if taken, err := local(ctx, options); len(taken) > 0 || err != nil {
		return taken, true, err
	}
	switch {
	case wait == 0 && (left <= 0 && s.complete && s.trouble != nil || overdue):
		return nil, true, c.incomplete(s)
	case left <= 0 && s.complete || overdue:
		return nil, true, nil
	case left <= 0:
		left += answerLimit
	}
	c.foundEmpty(s.settled, options)
	if c.isGathering() { // The local take would return with the first messages to arrive.
		wake.Sleep(waiting, left)
		return nil, false, ctx.Err()
	}
	options.Wait, began = left, time.Now()
	taken, err := local(waiting, options)
	if waiting.Err() != nil && len(taken) == 0 {
		return nil, false, ctx.Err()
	}
	return taken, time.Since(began) < left, err // A take for a unit of work may end early.
}

func (c *Consumer) isGathering() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.gathers() && c.credit.outstanding > c.stalled()
}

func (c *Consumer) incomplete(s standing) error {
	const text = "no message was found on %s, but not every member that hosts it could be asked"
	if isRefusal(s.trouble) {
		return &IncompleteError{fmt.Errorf(text+": %w", c.request.Queue, s.trouble), s.answered}
	}
	cause := cmp.Or(s.trouble, fmt.Errorf("no answer has come in %v", answerLimit))
	return &IncompleteError{reason.Errorf(reason.ClusterResolutionError, text+": %v", c.request.Queue, cause), s.answered}
}

// beginTake starts a new round, unless this take only continues what the last one wanted.
func (c *Consumer) beginTake(options qmgr.TakeOptions) {
	c.mu.Lock()
	defer c.mu.Unlock()
	w := want{Round: c.want.Round, MaxBytes: maxBatchBytes, Match: options.Match, WholeGroup: options.WholeGroup, Probe: options.Wait != queue.Forever}
	w.Recall = options.Wait < ShortWait
	if !c.credit.readAhead && options.MaxBytes > 0 {
		w.MaxBytes, c.credit.maxBytes = options.MaxBytes, options.MaxBytes
	}
	if w.Probe || w != c.want {
		w.Round++
	}
	c.want = w
}

// foundEmpty asks for what the take wants.
func (c *Consumer) foundEmpty(settled int, options qmgr.TakeOptions) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.credit.need = max(options.Max, 1)
	if options.WholeGroup {
		c.credit.need = 1
	}
	if pause := c.credit.foundEmpty(time.Now(), settled); pause > 0 {
		time.AfterFunc(pause, func() {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.ask()
		})
	}
	c.ask()
}

func (c *Consumer) endTake(taken int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.credit.need = 0
	if taken > 0 {
		c.credit.took(time.Now(), taken)
	}
	c.ask()
}
