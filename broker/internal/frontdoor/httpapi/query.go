package httpapi

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// query reads a request's options. It remembers the first fault, so a handler reads them all and checks err once.
type query struct {
	values url.Values
	err    error
}

func parseQuery(raw string, known []string) (*query, error) {
	values, err := url.ParseQuery(raw)
	if err != nil {
		return nil, badRequest("the query is malformed: %v", err)
	}
	for name, given := range values {
		switch {
		case len(known) == 0:
			return nil, badRequest("this request takes no query parameters, such as %s", object.Quote(name))
		case !slices.Contains(known, name):
			return nil, badRequest("there is no query parameter %s: use %s", object.Quote(name), object.OneOf(known))
		case len(given) > 1:
			return nil, badRequest("the query parameter %s is given twice", name)
		case given[0] == "":
			// An unset shell variable must not turn a get by id into a get of anything.
			return nil, badRequest("the query parameter %s is empty: give it a value, or leave it out", name)
		}
	}
	return &query{values: values}, nil
}

func (q *query) text(name string) string { return q.values.Get(name) }

// list splits a value at its commas.
func (q *query) list(name string) []string {
	return strings.FieldsFunc(q.text(name), func(r rune) bool { return r == ',' })
}

func (q *query) reject(name, takes string) {
	if q.err == nil {
		q.err = badRequest("the query parameter %s takes %s, not %s", name, takes, object.Quote(q.text(name)))
	}
}

func (q *query) number(name string, unset, least, most int) int {
	if q.text(name) == "" {
		return unset
	}
	n, err := strconv.Atoi(q.text(name))
	if err != nil || n < least || n > most {
		q.reject(name, "a whole number from "+strconv.Itoa(least)+" to "+strconv.Itoa(most))
	}
	return n
}

// duration returns zero if the parameter is absent.
func (q *query) duration(name string, least, most time.Duration) time.Duration {
	if q.text(name) == "" {
		return 0
	}
	d, err := time.ParseDuration(q.text(name))
	if err != nil || d < least || d > most {
		q.reject(name, "a duration with its unit, such as 500ms or 30s, from "+least.String()+" to "+most.String())
	}
	return d
}

func (q *query) word(name string, choices ...string) string {
	word := q.text(name)
	if word != "" && !slices.Contains(choices, word) {
		q.reject(name, object.OneOf(choices))
	}
	return word
}

func (q *query) flag(name string) bool { return q.word(name, "true", "false") == "true" }

func (q *query) id(name string) message.ID {
	if q.text(name) == "" {
		return message.ID{}
	}
	id, err := message.ParseID(q.text(name))
	if err != nil {
		q.reject(name, "48 hexadecimal digits")
	}
	return id
}

// correlationID reads either form of it.
func (q *query) correlationID() message.ID {
	id, err := correlationIDOf(client.Descriptor{CorrelationID: client.ID(q.id("correlation_id")), CorrelationText: q.text("correlation_text")})
	q.err = cmp.Or(q.err, err)
	return id
}

// storedIDs returns nil if the parameter is absent.
func (q *query) storedIDs(name string) map[qmgr.StoredID]bool {
	if q.text(name) == "" {
		return nil
	}
	ids := map[qmgr.StoredID]bool{}
	for text := range strings.SplitSeq(q.text(name), ",") {
		id, ok := qmgr.ParseStoredID(text)
		if !ok || len(ids) == client.MaxBatch {
			q.reject(name, "up to 1,000 stored ids of 32 hexadecimal digits, as a browse gives them, with commas between")
			break
		}
		ids[id] = true
	}
	return ids
}
