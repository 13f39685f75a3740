package demand

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/ferrymq/ferry/broker/internal/cluster/peer"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/amqpmap"
	"github.com/ferrymq/ferry/broker/internal/qmgr/catalog"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/wake"
)

// A host keeps a call open to each member whose holding queue may have its messages. That member's answer says that it will
// accept them from the channel, and the call tells the host where to look for a message that a get has not found.

const (
	// ShortWait is the wait below which a get may end before a message on a holding queue is handed back by itself.
	ShortWait = 5 * time.Second
	// recallLimit bounds the wait for recalled messages. It is less than answerLimit, so that the asker still hears the outcome.
	recallLimit = 5 * time.Second
	// recallGrace is how long a message must lie untaken before it is given up. A consumer beside it may be about to take it.
	recallGrace = 50 * time.Millisecond
	// loanCheck is how often a member looks whether it still has the holding queue.
	loanCheck = time.Minute
)

// borrower is a member that draws from a queue, and the name by which it does.
type borrower struct {
	peer.Member
	queue string
}

type loan struct {
	answered chan struct{} // It is closed once err is set.
	err      error
}

// loanSet lists the loans that are open or opening, by the local queue that their messages came from.
type loanSet struct {
	mu     sync.Mutex
	queues map[string]map[borrower]*loan
}

// lend returns nil if the borrower accepts messages of the local queue base from this member's channel.
func (m *Manager) lend(ctx context.Context, base string, to borrower) error {
	s := &m.loans
	s.mu.Lock()
	l := s.queues[base][to]
	if l == nil {
		l = &loan{answered: make(chan struct{})}
		if s.queues[base] == nil {
			s.queues[base] = make(map[borrower]*loan)
		}
		s.queues[base][to] = l
		m.tasks.Go(func(ctx context.Context) {
			m.keepLoan(ctx, to, l)
			s.remove(base, to)
		})
	}
	s.mu.Unlock()
	select {
	case <-l.answered:
		return l.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// keepLoan returns when the call has ended.
func (m *Manager) keepLoan(ctx context.Context, to borrower, l *loan) {
	call, err := m.config.Peers.Open(ctx, to.Member, loanCall)
	if err == nil {
		defer call.Close()
		_ = call.Send(to.queue) // Receive reports the end of the call.
		err = call.Receive(ctx, new(struct{}))
	}
	l.err = err
	close(l.answered)
	if err == nil {
		_ = call.Receive(ctx, new(struct{}))
	}
}

func (s *loanSet) remove(base string, to borrower) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.queues[base], to)
	if len(s.queues[base]) == 0 {
		delete(s.queues, base)
	}
}

func (s *loanSet) borrowers(base string) []borrower {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.queues[base]))
}

// admitLender applies the check that each of the caller's messages will meet when it arrives.
func (m *Manager) admitLender(from peer.Caller, name string) error {
	self := m.config.QMgr.Name()
	if err := object.ValidateName(object.QLocal, name); err != nil {
		return err
	}
	if err := from.User.CheckAddress(route.Address{Queue: name, QMgr: self}); err != nil {
		return fmt.Errorf("its messages cannot reach %s, where the user of channel %s needs PUT authority to %s: %w", self, from.Channel, name, err)
	}
	return nil
}

// serveLoan keeps the call open while the caller's messages are accepted, and there is a holding queue for them.
func (m *Manager) serveLoan(ctx context.Context, from peer.Caller, call *peer.Call) error {
	var name string
	if err := call.Receive(ctx, &name); err != nil {
		return err
	}
	changed := m.config.Auth.NextChange()
	err := m.admitLender(from, name)
	if err == nil {
		err = call.Send(struct{}{})
	}
	for check := time.Tick(loanCheck); err == nil; {
		select {
		case <-ctx.Done():
			return nil
		case <-check:
			if m.config.QMgr.Catalog.Find(object.Queues, catalog.HoldingName(name)) == nil {
				return nil
			}
		case <-changed:
			changed = m.config.Auth.NextChange()
			err = m.admitLender(from, name)
		}
	}
	return err
}

// Recall fetches back messages of a local queue that lie untaken on other members' holding queues, for a get that has found
// none. It reports whether the get should look again.
func (m *Manager) Recall(ctx context.Context, base string, input qmgr.InputOptions, get qmgr.TakeOptions) bool {
	r := recall{Selector: input.SelectorText, Match: cmp.Or(get.Match, input.Match), Max: get.Max, WholeGroup: get.WholeGroup}
	return m.recallFrom(ctx, m.loans.borrowers(base), r)
}

func (m *Manager) recallFrom(ctx context.Context, borrowers []borrower, r recall) (asked bool) {
	if len(borrowers) == 0 {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, recallLimit)
	defer cancel()
	var asking sync.WaitGroup
	for _, b := range borrowers {
		r := r
		r.Queue = b.queue
		// A member that fails here hands the messages back later, by itself.
		asking.Go(func() { _ = m.config.Peers.Ask(ctx, b.Member, recallCall, r, new(struct{})) })
	}
	asking.Wait()
	return true
}

// serveRecall ends once the caller's matching messages have gone back to it, if there are any.
func (m *Manager) serveRecall(ctx context.Context, from peer.Caller, call *peer.Call) error {
	var r recall
	if err := call.Receive(ctx, &r); err != nil {
		return err
	}
	if err := m.admitLender(from, r.Queue); err != nil {
		return err
	}
	taken, err := m.takeUntaken(ctx, from.Name, r)
	if len(taken) == 0 {
		return err
	}
	return m.giveBack(ctx, route.Address{Queue: r.Queue, QMgr: from.Name}, taken)
}

// takeUntaken takes a host's messages from a holding queue, unless a consumer here takes the first of them within recallGrace.
func (m *Manager) takeUntaken(ctx context.Context, host string, r recall) ([]qmgr.Delivery, error) {
	selector, _, err := amqpmap.Select(r.Selector)
	if err != nil {
		return nil, err
	}
	input, err := m.config.QMgr.OpenInput(catalog.HoldingName(r.Queue), qmgr.InputOptions{Uncounted: true, Match: r.Match, Selector: func(msg *message.Message) bool {
		return msg.Drawn != nil && msg.Drawn.Host == host && !qmgr.IsPoisonAtHost(msg) && (selector == nil || selector(msg))
	}})
	if err != nil {
		return nil, err
	}
	defer input.Close()
	options := qmgr.TakeOptions{WholeGroup: r.WholeGroup, Unseen: true}
	first, err := input.Take(ctx, options)
	if len(first) == 0 {
		return nil, err
	}
	key := first[0].Key()
	qmgr.Release(first)
	wake.Sleep(ctx, recallGrace)
	options.Want = queue.Want{Max: min(r.Max, maxBatch), MaxBytes: maxBatchBytes}
	taken, err := input.Take(ctx, options)
	if !slices.ContainsFunc(taken, func(d qmgr.Delivery) bool { return d.Key() == key }) {
		qmgr.Release(taken)
		return nil, err
	}
	return taken, nil
}

// giveBack becomes the owner of the messages, and returns when they have reached their host.
func (m *Manager) giveBack(ctx context.Context, to route.Address, taken []qmgr.Delivery) error {
	handover := qmgr.NewHandover(m.config.QMgr, to)
	backlog, err := handover.Backlog(ctx)
	if err == nil {
		_, err = m.config.Clusters.Carries(backlog, to)
	}
	if err != nil {
		qmgr.Release(taken)
		return err
	}
	var batch *qmgr.HandedOver
	committed := make(chan error, 1)
	err = handover.Submit(ctx, taken, taken[0].Message.Drawn, func(handed *qmgr.HandedOver, err error) {
		batch = handed
		committed <- err
	})
	if err == nil {
		err = <-committed
	}
	for began := time.Now(); err == nil && batch.Waiting(); err = ctx.Err() {
		wake.Sleep(ctx, nextLook(began))
	}
	return err
}

// lacksAuthority reports a borrower's refusal that only an administrator can end.
func lacksAuthority(err error) bool { return peer.Refused(err) && errors.Is(err, reason.NotAuthorized) }
