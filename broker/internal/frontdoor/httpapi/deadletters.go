package httpapi

import (
	"cmp"
	"slices"
	"sort"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/cluster/through"
	"github.com/ferrymq/ferry/broker/internal/deadletter"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/rest"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/dlqrules"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// deadLetterHandlers list and count dead letters, and run the dead-letter handler on them.
type deadLetterHandlers struct {
	getHandlers
	counter *deadletter.Counter
}

func newDeadLetterHandlers(gets getHandlers) deadLetterHandlers {
	return deadLetterHandlers{gets, new(deadletter.Counter)}
}

const (
	// headerCriteria are the query parameters that select dead letters by their headers, and deadLetterCriteria all that select.
	headerCriteria     = "reason destination destination_qmgr no_header"
	deadLetterCriteria = "stored_id message_id " + headerCriteria
)

func selectionOf(q *web.Query) (selection deadletter.Selection) {
	for text := range strings.SplitSeq(q.Text("message_id"), ",") {
		if id, err := message.ParseID(text); err == nil && len(selection.MessageIDs) < client.MaxBatch {
			selection.MessageIDs = append(selection.MessageIDs, id)
		} else if q.Has("message_id") {
			q.Reject("message_id", "up to 1,000 ids of 48 hexadecimal digits, with commas between")
			break
		}
	}
	selection.StoredIDs = storedIDsOf(q)
	if text := q.Text("reason"); text != "" {
		code, err := dlqrules.ParseReason(text)
		selection.Reason = reason.Code(code)
		if err != nil {
			q.Note(web.BadRequest("the reason %v", err))
		} else if code == 0 {
			q.Reject("reason", "a code other than 0")
		}
	}
	selection.Queue, selection.QMgr = wildcardOf(q, "destination"), wildcardOf(q, "destination_qmgr")
	selection.NoHeader = q.Has("no_header")
	if selection.NoHeader && !q.Flag("no_header") {
		q.Reject("no_header", "true")
	}
	return selection
}

// limitToCount leaves in the selection only what was covered by the count that the query names, if it names one.
func (h deadLetterHandlers) limitToCount(x *web.Exchange, name string, selection *deadletter.Selection) (err error) {
	if selection.ByCount = x.Query.Has("counted"); selection.ByCount {
		selection.Counted, err = h.counter.Keys(x.Context(), name, x.Query.Text("counted"), *selection)
	}
	return err
}

// storedIDsOf returns nil if the parameter is absent.
func storedIDsOf(q *web.Query) map[qmgr.StoredID]bool {
	if !q.Has("stored_id") {
		return nil
	}
	ids := map[qmgr.StoredID]bool{}
	for text := range strings.SplitSeq(q.Text("stored_id"), ",") {
		id, ok := qmgr.ParseStoredID(text)
		if !ok || len(ids) == client.MaxBatch {
			q.Reject("stored_id", "up to 1,000 stored ids of 32 hexadecimal digits, as a browse gives them, with commas between")
			break
		}
		ids[id] = true
	}
	return ids
}

// wildcardOf returns a matcher for names, or nil if the parameter is absent.
func wildcardOf(q *web.Query, name string) func(string) bool {
	if len(q.Text(name)) > 2*object.MaxNameLength {
		q.Reject(name, "a name, in which ? and * are wildcards")
	} else if err := dlqrules.CheckNamePattern(q.Text(name)); err != nil {
		q.Note(web.BadRequest("the query parameter %s: %v", name, err))
	} else if q.Text(name) != "" {
		return dlqrules.Wildcard(q.Text(name))
	}
	return nil
}

// mayList is applied by a relay too, which has not parsed the query, and may have no DEADQ of its own.
func (h deadLetterHandlers) mayList(x *web.Exchange) error {
	name := cmp.Or(x.Request.URL.Query().Get("queue"), h.QMgr.DeadLetterQueue(), object.DeadLetterQueue)
	return x.Principal().Check(auth.Browse, auth.Queue, name)
}

func (h deadLetterHandlers) list(x *web.Exchange) error {
	name, err := deadletter.QueueName(h.QMgr, x.Query.Text("queue"))
	if err != nil {
		return err
	}
	want, selection, from := pageSizeOf(x.Query, 100), selectionOf(x.Query), cursorOf(x.Query)
	if err := cmp.Or(x.Query.Err, h.limitToCount(x, name, &selection)); err != nil {
		return err
	}
	if len(selection.MessageIDs) == 1 {
		want.MessageID = selection.MessageIDs[0] // The queue has an index for that.
	}
	keys, listed := selection.Keys()
	browse := func(from through.Cursor, want queue.Want) (_ rest.Page, err error) {
		var found []queue.Browsed
		if listed {
			passed := sort.Search(len(keys), func(i int) bool { return keys[i] > from.Key })
			found, err = h.browseListed(x, name, keys[passed:], want, selection)
		} else {
			found, err = rest.Browse(x, name, from.Key, want, selection.Has)
		}
		return rest.LocalPage(from.Key, found), err
	}
	if x.Query.Has("preview") {
		return h.replyPreviews(x, name, from, want, browse)
	}
	page, err := browse(from, want)
	if err != nil {
		return err
	}
	return h.replyPage(x, page)
}

// browseListed is rest.Browse for a selection that lists its keys, so nothing is searched.
func (h deadLetterHandlers) browseListed(x *web.Exchange, name string, keys []queue.Key, want queue.Want, selection deadletter.Selection) (page []queue.Browsed, err error) {
	browser, err := x.Session.OpenBrowser(name, 0, queue.Match{}, nil) // It checks who may read the queue.
	if err != nil {
		return nil, err
	}
	defer browser.Close()
	local, err := h.QMgr.ReadableQueue(name)
	if err != nil {
		return nil, err
	}
	if err := rest.ReservePage(x, want); err != nil {
		return nil, err
	}
	size := 0
	defer func() { x.AnswerMemory.Resize(size) }()
	for ; len(keys) > 0 && len(page) < want.Max && size < want.MaxBytes; keys = keys[1:] {
		found, err := local.Queue.Peek(keys[0])
		if err := cmp.Or(err, x.Context().Err()); err != nil {
			return nil, err
		}
		if !found.Held && selection.HasListed(h.QMgr, found) {
			page = append(page, found.Browsed)
			size += len(found.Message.Content)
		}
	}
	return page, nil
}

// move returns the handler that retries, forwards or discards the selection, by a rules table of one rule.
func (h deadLetterHandlers) move(action dlqrules.Action) web.Handler {
	return func(x *web.Exchange) error {
		q := x.Query
		selection, all := selectionOf(q), q.Flag("all")
		rule := dlqrules.Rule{Action: action, Queue: q.Text("to"), QMgr: q.Text("to_qmgr"), KeepHeader: !q.Flag("strip_header"), Tries: 1}
		narrowed := slices.ContainsFunc(strings.Fields(deadLetterCriteria), q.Has)
		switch {
		case q.Err != nil:
			return q.Err
		case all == narrowed:
			return web.BadRequest("either select by %s, or give all=true", object.OneOf(strings.Fields(deadLetterCriteria)))
		case action == dlqrules.Forward && rule.Queue == "":
			return web.BadRequest("name the queue to forward to, as in ?to=NAME")
		case action == dlqrules.Forward:
			if err := x.Session.Resolve(route.Address{Queue: rule.Queue, QMgr: rule.QMgr}); err != nil {
				return err
			}
		}
		name, err := deadletter.QueueName(h.QMgr, q.Text("queue"))
		if err == nil {
			err = h.limitToCount(x, name, &selection)
		}
		if err != nil {
			return err
		}
		return h.run(x, deadletter.Config{Queue: name, Rules: dlqrules.Table{Rules: []dlqrules.Rule{rule}}, Once: true, Selection: selection})
	}
}

func (h deadLetterHandlers) runRules(x *web.Exchange) error {
	once := x.Query.Flag("once")
	text, err := x.AdminBody()
	if err = cmp.Or(x.Query.Err, err); err != nil {
		return err
	}
	rules, err := dlqrules.Parse(text)
	if err != nil {
		return err
	}
	return h.run(x, deadletter.Config{Queue: x.Query.Text("queue"), Rules: rules, Once: once})
}

// run answers with an error only if nothing was done. Otherwise the counts include the error that ended the work.
func (h deadLetterHandlers) run(x *web.Exchange, config deadletter.Config) error {
	config.QMgr, config.Agent, config.Logger = h.QMgr, x.Agent(), h.Logger.Named("dead-letters")
	done, err := deadletter.Handle(x.Context(), config)
	tally := client.DeadLetterTally{
		Retried: done.Retried, Forwarded: done.Forwarded, Discarded: done.Discarded, Ignored: done.Ignored, Failed: done.Failed, Causes: done.Causes,
	}
	if err = x.Cause(cmp.Or(err, x.Context().Err())); err != nil {
		if done.Retried+done.Forwarded+done.Discarded == 0 {
			return err
		}
		tally.Error = new(web.Describe(err))
	}
	return x.ReplyOK(tally)
}
