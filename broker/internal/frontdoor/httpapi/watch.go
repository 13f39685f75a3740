package httpapi

import "github.com/ferrymq/ferry/broker/internal/frontdoor/web"

// watchedJSON is the JSON form of client.Watched.
type watchedJSON struct {
	Messages    []messageJSON `json:"messages"`
	Skipped     int           `json:"skipped"`
	Interrupted bool          `json:"interrupted"`
	Cursor      string        `json:"cursor"`
}

// watchTopic answers at once, so a watch holds no connection, and a request can be repeated.
func watchTopic(x *web.Exchange) error {
	selector := selectorOf(x.Query).Text
	pattern, err := patternOf(x.Query)
	if err != nil {
		return err
	}
	watched, err := x.Session.Watch(pattern, selector, x.Query.Text("cursor"))
	if err != nil {
		return err
	}
	size := 0
	for _, m := range watched.Messages {
		size += len(m.Content)
	}
	if err := x.AnswerMemory.Await(x.Context(), size); err != nil {
		return err
	}
	answer := watchedJSON{[]messageJSON{}, watched.Skipped, watched.Interrupted, watched.Cursor}
	for _, m := range watched.Messages {
		answer.Messages = append(answer.Messages, toJSON(m))
	}
	return x.ReplyOK(answer)
}
