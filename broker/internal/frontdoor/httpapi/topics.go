package httpapi

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/frontdoor/rest"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/topic"
)

// checkTopic also catches a common mistake: a + that was not escaped, and so has become a blank.
func checkTopic(q *web.Query) error {
	text := q.Text("topic")
	if text == "" {
		return web.BadRequest("give the topic, as in ?topic=prices/fruit; write # as %%23, and + as %%2B")
	}
	if slices.Contains(strings.Split(text, "/"), " ") {
		return web.BadRequest("a level of the topic is just a blank: in a URL, write + as %%2B")
	}
	return topic.Check(text)
}

func patternOf(q *web.Query) (topic.Pattern, error) {
	pattern := topic.Pattern{Text: q.Text("topic"), ByChar: q.Flag("by_char")}
	return pattern, cmp.Or(q.Err, checkTopic(q), pattern.Check())
}

// patternOrAll is patternOf, but matches every topic if none is given.
func patternOrAll(q *web.Query) (topic.Pattern, error) {
	if !q.Has("topic") {
		return topic.Pattern{Text: "#"}, nil
	}
	return patternOf(q)
}

func (h subscriptionHandlers) listTopics(x *web.Exchange) (rowSource, error) {
	pattern, err := patternOrAll(x.Query)
	if err != nil {
		return rowSource{}, err
	}
	var topics []client.Topic
	for _, status := range h.Topics.Engine.Topics(pattern) {
		t := client.Topic{Topic: status.Topic, Object: status.Object, Subscriptions: len(status.Subscribers), Publishers: len(status.Publishers)}
		if r := status.Retained; r != nil {
			t.Retained, t.RetainedAt, t.RetainedBytes = true, jsonTime(r.Message.PutTime), r.Message.Content.Length()
		}
		if c := status.Settings.Clustered; c != nil {
			t.Cluster = c.Cluster()
		}
		if t.Topic != "" {
			topics = append(topics, t)
		}
	}
	return rowsOf(topics, func(t *client.Topic) []string { return []string{t.Topic} }), nil
}

// listRetained pages in the order of topics, and its cursor is the last topic of a page.
func listRetained(x *web.Exchange) error {
	pattern, err := patternOrAll(x.Query)
	if err != nil {
		return err
	}
	retained, err := x.Session.Retained(pattern)
	want := pageSizeOf(x.Query, 100)
	if err = cmp.Or(err, x.Query.Err); err != nil {
		return err
	}
	if err := rest.ReservePage(x, want); err != nil {
		return err
	}
	answer := struct {
		Messages []messageJSON `json:"messages"`
		Cursor   string        `json:"cursor"`
	}{[]messageJSON{}, x.Query.Text("cursor")}
	for _, r := range retained {
		if r.Topic() > answer.Cursor && len(answer.Messages) < want.Max && want.MaxBytes > 0 {
			described := toJSON(r.Message)
			described.Retained, described.StoredID = true, r.StoredID()
			answer.Messages = append(answer.Messages, described)
			answer.Cursor = r.Topic()
			want.MaxBytes -= len(r.Message.Content)
		}
	}
	return x.ReplyOK(answer)
}

func deleteRetained(x *web.Exchange) error {
	local := x.Query.Flag("local")
	pattern, err := patternOf(x.Query)
	if err != nil {
		return err
	}
	if !x.Query.Has("stored_id") {
		return x.ReplyDone(x.Session.ClearRetained(pattern, local))
	}
	text, exact := pattern.Fixed()
	if !exact || local {
		return web.BadRequest("a stored id names one topic's publication, wherever it has been sent: give no wildcard, and leave out local")
	}
	return x.ReplyDone(x.Session.ClearOneRetained(text, x.Query.Text("stored_id")))
}
