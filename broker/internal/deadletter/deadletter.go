// Package deadletter retries, forwards and discards the messages of a dead-letter queue: by a rules table, or a
// selection at a time. A message's removal and its put commit in one unit of work.
//
// handler.go applies the rules, and history.go recognises a message that was sent on and has come back. counter.go, index.go and
// counts.go count the messages by reason and destination.
package deadletter

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/internal/mq/dlqrules"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

type Config struct {
	QMgr  *qmgr.Manager
	Rules dlqrules.Table // A runmqdlq rules table.
	// Queue, if blank, is the rules' INPUTQ, or else the queue manager's DEADQ.
	Queue string
	// Once handles only the messages that are there at the start, as WAIT(NO) does.
	Once bool
	// Selection hides other messages from the rules and the tally. It needs Once, and rules that have no patterns.
	Selection Selection
	// Agent says who runs the handler, and how it is stopped.
	Agent  qmgr.Agent
	Logger hclog.Logger // May be nil.
}

// Selection picks the messages that fit all of its fields that are set.
type Selection struct {
	StoredIDs   map[qmgr.StoredID]bool
	MessageIDs  []message.ID
	Reason      reason.Code
	Queue, QMgr func(name string) bool // They test the dead letter's destination.
	NoHeader    bool
	// Counted, if ByCount, are the keys that Counter.Keys has returned.
	Counted []queue.Key
	ByCount bool
}

// Keys returns, in order, the only keys that selected messages can have. If listed is false, the queue must be searched.
func (s Selection) Keys() (keys []queue.Key, listed bool) {
	if s.StoredIDs == nil {
		return s.Counted, s.ByCount
	}
	for id := range s.StoredIDs {
		if _, counted := slices.BinarySearch(s.Counted, id.Key); counted || !s.ByCount {
			keys = append(keys, id.Key)
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys), true
}

// HasListed reports whether the message that was found under one of Keys is selected.
func (s Selection) HasListed(qm *qmgr.Manager, found queue.Peeked) bool {
	return found.Message != nil && !found.Expired && s.Has(found.Message) && (s.StoredIDs == nil || s.StoredIDs[qm.StoredID(found.Browsed)])
}

// Has reports whether the message fits all fields but StoredIDs and Counted.
func (s Selection) Has(m *message.Message) bool {
	return (s.MessageIDs == nil || slices.Contains(s.MessageIDs, m.MessageID)) && s.hasKind(kindOf(m))
}

// asksForNoHeader reports whether a selected message that has no header may be moved or discarded. The operator must have seen it
// or asked for its kind: otherwise a mistaken queue name would empty an application's queue.
func (s Selection) asksForNoHeader() bool { return s.NoHeader || s.StoredIDs != nil || s.ByCount }

func (s Selection) hasKind(k Kind) bool {
	if k.NoHeader {
		return s.Reason == reason.None && s.Queue == nil && s.QMgr == nil
	}
	return !s.NoHeader && (s.Reason == reason.None || s.Reason == k.Reason) &&
		(s.Queue == nil || s.Queue(k.Queue)) && (s.QMgr == nil || s.QMgr(k.QMgr))
}

// Tally counts what a run did. Moves count when they are committed.
type Tally struct {
	Retried, Forwarded, Discarded int
	// Ignored messages stay because no rule moves them, and Failed ones because no attempt succeeded.
	Ignored, Failed int
	// Causes gives the first few different causes of failure.
	Causes []string
}

const maxCauses = 10

// QueueName returns name, or if that is blank the queue manager's DEADQ.
func QueueName(qm *qmgr.Manager, name string) (string, error) {
	name = cmp.Or(name, object.DeadQ.Of(qm.Catalog.QMgrDefinition()))
	if name == "" {
		return "", reason.Errorf(reason.ObjectNameError, "%s has no dead-letter queue: name a queue, or ALTER QMGR DEADQ(%s)", qm.Name(), object.DeadLetterQueue)
	}
	return name, nil
}

// Handle applies the rules until ctx ends, which is not an error, or until Once or WAIT ends the run.
// A handler that was given no queue moves to the new queue when the queue manager's DEADQ is altered.
func Handle(ctx context.Context, config Config) (tally Tally, err error) {
	for err = errDeadQChanged; errors.Is(err, errDeadQChanged); {
		tally, err = handleQueue(ctx, config, tally)
	}
	return tally, err
}

func handleQueue(ctx context.Context, config Config, before Tally) (Tally, error) {
	qm := config.QMgr
	if wanted := config.Rules.QMgr; wanted != "" && wanted != qm.Name() {
		return Tally{}, reason.Errorf(reason.QMgrNameError, "the rules are for INPUTQM(%s), and this is %s: change or remove INPUTQM", wanted, qm.Name())
	}
	name, err := QueueName(qm, cmp.Or(config.Queue, config.Rules.Queue))
	if err != nil {
		return Tally{}, err
	}
	config.Agent.Application, config.Agent.Description = cmp.Or(config.Agent.Application, "dead-letter handler"), "Ferry Dead-Letter Handler"
	input, err := qm.OpenInputFor(config.Agent, name, qmgr.InputOptions{})
	if err != nil {
		return Tally{}, err
	}
	defer input.Close()
	scanner := input.NewScanner()
	defer scanner.Close()
	config.Logger = cmp.Or(config.Logger, hclog.NewNullLogger()).With("queue", scanner.Name())
	config.Once = config.Once || config.Rules.Wait == 0
	h := &handler{
		Config: config, scanner: scanner, opened: name, began: scanner.Now(), history: newHistory(),
		known: make(map[queue.Key]bool), unit: qm.BeginUnlimited(), tally: before,
	}
	h.unread, h.listed = config.Selection.Keys()
	h.unit.ActAs(qmgr.Actor{Part: "the dead-letter handler", User: config.Agent.User, Address: config.Agent.Address})
	defer h.unit.Backout()
	err = h.run(ctx)
	return h.tally, err
}
