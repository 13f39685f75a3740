package httpapi

import (
	"cmp"
	"time"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/broker/internal/ops/history"
)

// These bound the size of an answer.
const (
	maxHistories      = 20
	maxShortHistories = 200
	shortHistory      = 5 * time.Minute
)

// mayReadHistory needs the rights of DISPLAY QSTATUS and CHSTATUS. The queue manager's own history is about every queue.
func mayReadHistory(x *web.Exchange) error {
	queues, channels := x.Query.List("queues"), x.Query.List("channels")
	if len(queues)+len(channels) == 0 {
		return web.Readers(x)
	}
	return cmp.Or(mayDisplayEach(x, auth.Queue, queues), mayDisplayEach(x, "CHANNEL", channels))
}

func mayDisplayEach(x *web.Exchange, kind auth.Kind, names []string) error {
	for _, name := range names {
		if err := x.Principal().Check(auth.Display, kind, name); err != nil {
			return err
		}
	}
	return nil
}

func readHistoryQuery(q *web.Query) (history.Question, error) {
	asked := history.Question{
		Queues: q.List("queues"), Channels: q.List("channels"), Period: cmp.Or(q.Duration("period", time.Second, history.Period), history.Period),
	}
	if count := len(asked.Queues) + len(asked.Channels); count > maxShortHistories || count > maxHistories && asked.Period > shortHistory {
		q.Note(web.BadRequest("this request names %d objects: name at most %d or, with a period of up to 5m, at most %d", count, maxHistories, maxShortHistories))
	}
	if cursor, valid := history.ParseCursor(q.Text("cursor")); valid {
		asked.After = cursor
	} else if q.Has("cursor") {
		q.Reject("cursor", "the cursor of an earlier answer")
	}
	return asked, q.Err
}

func (c *Config) showHistory(x *web.Exchange) error {
	asked, err := readHistoryQuery(x.Query)
	if err != nil {
		return err
	}
	return x.ReplyOK(c.History.Read(asked))
}
