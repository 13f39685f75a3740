package httpapi

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/pubsub"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/topic"
)

func (s *Server) engine() *pubsub.Engine { return s.config.Topics.Engine }

// addressOf gives where a put goes: to the queue in its path, or else to a topic.
func addressOf(x *exchange, messages []*message.Message) (route.Address, error) {
	q := x.query
	if queue := x.r.PathValue("queue"); queue != "" {
		return route.Address{Queue: queue, QMgr: q.text("qmgr")}, nil
	}
	options := &message.Publication{Retain: q.flag("retain"), Local: q.flag("local")}
	for _, m := range messages {
		m.Publication = options
	}
	return route.Address{Topic: q.text("topic")}, checkTopicIn(x)
}

// checkTopicIn also catches the usual slip in a URL, a + that was meant as itself.
func checkTopicIn(x *exchange) error {
	text := x.query.text("topic")
	if text == "" {
		return badRequest("give the topic, as in ?topic=prices/fruit; write # as %%23, and + as %%2B")
	}
	if slices.Contains(strings.Split(text, "/"), " ") {
		return badRequest("a level of the topic is just a blank: in a URL, write + as %%2B")
	}
	return topic.Check(text)
}

func patternOf(x *exchange) (topic.Pattern, error) {
	pattern := topic.Pattern{Text: x.query.text("topic"), ByChar: x.query.flag("by_char")}
	return pattern, cmp.Or(x.query.err, checkTopicIn(x), pattern.Check())
}

// patternOrAll is patternOf for a listing.
func patternOrAll(x *exchange) (topic.Pattern, error) {
	if !x.query.values.Has("topic") {
		return topic.Pattern{Text: "#"}, nil
	}
	return patternOf(x)
}

func (s *Server) listTopics(x *exchange) error {
	pattern, err := patternOrAll(x)
	if err != nil {
		return err
	}
	topics := []client.Topic{}
	for _, status := range s.engine().Topics(pattern) {
		t := client.Topic{Topic: status.Topic, Object: status.Object, Retained: status.Retained, Subscriptions: len(status.Subscribers), Publishers: len(status.Publishers)}
		if c := status.Settings.Clustered; c != nil {
			t.Cluster = c.Cluster()
		}
		if t.Topic != "" {
			topics = append(topics, t)
		}
	}
	return x.reply(http.StatusOK, map[string][]client.Topic{"topics": topics})
}

// listRetained pages by topic, which is the cursor.
func (s *Server) listRetained(x *exchange) error {
	want, answer := sizeOf(x.query, 100), messagesJSON{Messages: []messageJSON{}, Cursor: x.query.text("cursor")}
	pattern, err := patternOrAll(x)
	if err = cmp.Or(x.query.err, err); err == nil {
		err = x.answerRoom.await(x.ctx, want.MaxBytes+s.maxMessageLength())
	}
	if err != nil {
		return err
	}
	for _, r := range s.engine().Retained(pattern) {
		if r.Topic() > answer.Cursor && len(answer.Messages) < want.Max && want.MaxBytes > 0 {
			described := toJSON(r.Message)
			described.Retained = true
			answer.Messages, answer.Cursor, want.MaxBytes = append(answer.Messages, described), r.Topic(), want.MaxBytes-len(r.Message.Content)
		}
	}
	return x.reply(http.StatusOK, answer)
}

func (s *Server) deleteRetained(x *exchange) error {
	local := x.query.flag("local")
	pattern, err := patternOf(x)
	if err == nil {
		_, err = s.engine().Clear(x.ctx, pattern, local)
	}
	if err != nil {
		return err
	}
	return x.replyEmpty(http.StatusNoContent)
}
