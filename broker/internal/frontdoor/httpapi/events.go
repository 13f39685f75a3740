package httpapi

import (
	"cmp"
	"context"
	"time"

	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/broker/internal/qmgr/event"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/object"
)

const (
	maxEventsInPage = 1000
	maxEventWait    = 5 * time.Minute
)

type eventHandlers struct{ *Config }

type eventQuery struct {
	filter event.Filter
	cursor *event.Cursor // Nil for the latest events.
	most   int
	wait   time.Duration
}

func readEventQuery(q *web.Query) (eventQuery, error) {
	asked := eventQuery{
		filter: event.Filter{Kinds: q.List("kind"), Object: q.Text("object")},
		most:   q.Number("max", 100, 1, maxEventsInPage), wait: q.Duration("wait", 0, maxEventWait),
	}
	for _, kind := range asked.filter.Kinds {
		if !event.IsKindOrGroup(kind) {
			q.Note(web.BadRequest("there is no kind of event %s: use a group, such as queue, or %s", object.Quote(kind), object.OneOf(event.Kinds())))
		}
	}
	if cursor, valid := event.ParseCursor(q.Text("cursor")); valid {
		asked.cursor = &cursor
	} else if q.Has("cursor") {
		q.Reject("cursor", "the cursor of an earlier answer, or "+client.OldestEvent)
	}
	return asked, q.Err
}

func (h eventHandlers) list(x *web.Exchange) error {
	asked, err := readEventQuery(x.Query)
	if err != nil {
		return err
	}
	log := h.QMgr.Events
	page, err := awaitEvents(x.Context(), log, asked)
	if err := cmp.Or(err, web.Readers(x)); err != nil { // The role may have changed during the wait.
		return err
	}
	answer := client.EventPage{
		QMgr: h.QMgr.Name(), Events: make([]client.Event, len(page.Events)), Cursor: page.Next.String(), More: page.More,
		Missed: page.Missed, Restarted: page.Restarted, Suppressed: page.Suppressed, Undelivered: log.Undelivered.Load(),
	}
	for i, e := range page.Events {
		answer.Events[i] = client.Event(e)
	}
	answer.Off, answer.TurnOn = event.Off(h.QMgr.Catalog.QMgrDefinition(), asked.filter)
	answer.Off = orEmpty(answer.Off)
	return x.ReplyOK(answer)
}

// awaitEvents looks once more when ctx has ended, so that a reader learns that the queue manager is stopping.
func awaitEvents(ctx context.Context, log *event.Log, asked eventQuery) (event.Page, error) {
	waiting, cancel := context.WithTimeout(ctx, asked.wait)
	defer cancel()
	for {
		written, ended := log.Written.Next(), waiting.Err() != nil
		var page event.Page
		if asked.cursor == nil {
			page = log.Latest(asked.filter, asked.most)
		} else {
			page = log.After(*asked.cursor, asked.filter, asked.most)
		}
		if len(page.Events) > 0 || page.Missed > 0 || page.Restarted {
			return page, nil
		} else if ended {
			return page, ctx.Err()
		}
		asked.cursor = &page.Next
		select {
		case <-written:
		case <-waiting.Done():
		}
	}
}
