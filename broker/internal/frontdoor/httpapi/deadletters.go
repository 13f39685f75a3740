package httpapi

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/deadletter"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/dlqrules"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

const deadLetterCriteria = "stored_id message_id reason destination destination_qmgr"

func selectionOf(q *query) (selection deadletter.Selection) {
	for text := range strings.SplitSeq(q.text("message_id"), ",") {
		if id, err := message.ParseID(text); err == nil && text != "" && len(selection.MessageIDs) < client.MaxBatch {
			selection.MessageIDs = append(selection.MessageIDs, id)
		} else if q.text("message_id") != "" {
			q.reject("message_id", "up to 1,000 ids of 48 hexadecimal digits, with commas between")
		}
	}
	selection.StoredIDs = q.storedIDs("stored_id")
	if text := q.text("reason"); text != "" {
		code, err := dlqrules.ParseReason(text)
		selection.Reason = reason.Code(code)
		if err != nil {
			q.err = cmp.Or(q.err, badRequest("the reason %v", err))
		} else if code == 0 {
			q.reject("reason", "a code other than 0")
		}
	}
	selection.Queue, selection.QMgr = q.wildcard("destination"), q.wildcard("destination_qmgr")
	return selection
}

// wildcard returns nil if the parameter is absent.
func (q *query) wildcard(name string) func(string) bool {
	if len(q.text(name)) > 2*object.MaxNameLength {
		q.reject(name, "a name, in which ? and * are wildcards")
	} else if err := dlqrules.CheckNamePattern(q.text(name)); err != nil {
		q.err = cmp.Or(q.err, badRequest("the query parameter %s: %v", name, err))
	} else if q.text(name) != "" {
		return dlqrules.Wildcard(q.text(name))
	}
	return nil
}

func (s *Server) listDeadLetters(x *exchange) error {
	name, err := deadletter.QueueName(s.config.QMgr, x.query.text("queue"))
	if err == nil {
		err = x.user.Check(auth.Browse, auth.Queue, name)
	}
	if err != nil {
		return err
	}
	want, selection := sizeOf(x.query, 100), selectionOf(x.query)
	return s.replyPage(x, func(after queue.Key) ([]queue.Browsed, error) {
		if selection.StoredIDs != nil {
			return s.readStored(x, name, after, want, selection)
		}
		return s.readPage(x, name, after, want, selection.Has)
	})
}

// readStored is readPage for a selection by stored ids, which say where to look.
func (s *Server) readStored(x *exchange, name string, after queue.Key, want queue.Want, selection deadletter.Selection) (page []queue.Browsed, err error) {
	if err := x.answerRoom.await(x.ctx, want.MaxBytes+s.maxMessageLength()); err != nil {
		return nil, err
	}
	size := 0
	defer func() { x.answerRoom.resize(size) }()
	for _, id := range slices.SortedFunc(maps.Keys(selection.StoredIDs), func(a, b qmgr.StoredID) int { return cmp.Compare(a.Key, b.Key) }) {
		if id.Key <= after || len(page) == want.Max || size >= want.MaxBytes {
			continue
		}
		found, err := s.config.QMgr.Browse(name, id.Key-1, queue.Want{}, nil)
		if err != nil {
			return nil, err
		}
		if len(found) > 0 && s.config.QMgr.StoredID(found[0]) == id && selection.Has(found[0].Message) {
			page, size = append(page, found[0]), size+len(found[0].Message.Content)
		}
	}
	return page, nil
}

// moveDeadLetters runs a table of one rule over the selection.
func (s *Server) moveDeadLetters(action dlqrules.Action) handler {
	return func(x *exchange) error {
		q := x.query
		selection, all := selectionOf(q), q.flag("all")
		rule := dlqrules.Rule{Action: action, Queue: q.text("to"), QMgr: q.text("to_qmgr"), KeepHeader: !q.flag("strip_header"), Tries: 1}
		narrowed := slices.ContainsFunc(strings.Fields(deadLetterCriteria), q.values.Has)
		switch {
		case q.err != nil:
			return q.err
		case all == narrowed:
			return badRequest("either select by %s, or give all=true", object.OneOf(strings.Fields(deadLetterCriteria)))
		case action == dlqrules.Forward && rule.Queue == "":
			return badRequest("name the queue to forward to, as in ?to=NAME")
		case action == dlqrules.Forward:
			out, err := s.config.QMgr.OpenOutput(x.ctx, route.Address{Queue: rule.Queue, QMgr: rule.QMgr})
			if err != nil {
				return err
			}
			out.Close()
		}
		return s.handleDeadLetters(x, deadletter.Config{Rules: deadletter.Rules{Rules: []dlqrules.Rule{rule}}, Once: true, Selection: selection})
	}
}

func (s *Server) runDeadLetterRules(x *exchange) error {
	once := x.query.flag("once")
	text, err := x.adminBody()
	if err = cmp.Or(x.query.err, err); err != nil {
		return err
	}
	rules, err := deadletter.ParseRules(text)
	if err != nil {
		return err
	}
	return s.handleDeadLetters(x, deadletter.Config{Rules: rules, Once: once})
}

// handleDeadLetters refuses only if nothing was done. Otherwise the tally says what cut the work short.
func (s *Server) handleDeadLetters(x *exchange, config deadletter.Config) error {
	config.QMgr, config.Queue, config.Logger = s.config.QMgr, x.query.text("queue"), s.config.Logger.Named("dead-letters")
	done, err := deadletter.Handle(x.ctx, config)
	tally := client.DeadLetterTally{
		Retried: done.Retried, Forwarded: done.Forwarded, Discarded: done.Discarded, Ignored: done.Ignored, Failed: done.Failed, Causes: done.Causes,
	}
	if err = cmp.Or(err, x.ctx.Err()); err != nil {
		if done.Retried+done.Forwarded+done.Discarded == 0 {
			return err
		}
		tally.Error = new(describe(err))
	}
	return x.reply(http.StatusOK, tally)
}
