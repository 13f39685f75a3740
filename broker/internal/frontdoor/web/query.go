package web

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// Query reads a request's options. It remembers the first mistake, so a handler reads them all and checks Err once.
// A parameter that is absent reads as the zero value, or as the unset value that is given.
type Query struct {
	values url.Values
	Err    error
}

func parseQuery(raw string, known []string) (*Query, error) {
	values, err := url.ParseQuery(raw)
	if err != nil {
		return nil, BadRequest("the query is malformed: %v", err)
	}
	for name, given := range values {
		switch {
		case len(known) == 0:
			return nil, BadRequest("this request takes no query parameters, such as %s", object.Quote(name))
		case !slices.Contains(known, name):
			return nil, BadRequest("there is no query parameter %s: use %s", object.Quote(name), object.OneOf(known))
		case len(given) > 1:
			return nil, BadRequest("the query parameter %s is given twice", name)
		case given[0] == "":
			// An unset shell variable must not turn a get by id into a get of anything.
			return nil, BadRequest("the query parameter %s is empty: give it a value, or leave it out", name)
		}
	}
	return &Query{values: values}, nil
}

// Has reports whether a parameter is given. One that is given is never empty.
func (q *Query) Has(name string) bool { return q.values.Has(name) }

func (q *Query) Text(name string) string { return q.values.Get(name) }

// List splits a value at its commas.
func (q *Query) List(name string) []string {
	return strings.FieldsFunc(q.Text(name), func(r rune) bool { return r == ',' })
}

// Note remembers a mistake, unless there is an earlier one. It ignores nil.
func (q *Query) Note(mistake error) { q.Err = cmp.Or(q.Err, mistake) }

// Reject notes that a parameter's value is wrong, and what it takes instead.
func (q *Query) Reject(name, takes string) {
	q.Note(BadRequest("the query parameter %s takes %s, not %s", name, takes, object.Quote(q.Text(name))))
}

func (q *Query) Number(name string, unset, least, most int) int {
	if q.Text(name) == "" {
		return unset
	}
	n, err := strconv.Atoi(q.Text(name))
	if err != nil || n < least || n > most {
		q.Reject(name, "a whole number from "+strconv.Itoa(least)+" to "+strconv.Itoa(most))
	}
	return n
}

func (q *Query) Duration(name string, least, most time.Duration) time.Duration {
	if q.Text(name) == "" {
		return 0
	}
	d, err := time.ParseDuration(q.Text(name))
	if err != nil || d < least || d > most {
		q.Reject(name, "a duration with its unit, such as 500ms or 30s, from "+least.String()+" to "+most.String())
	}
	return d
}

func (q *Query) Word(name string, choices ...string) string {
	word := q.Text(name)
	if word != "" && !slices.Contains(choices, word) {
		q.Reject(name, object.OneOf(choices))
	}
	return word
}

func (q *Query) Flag(name string) bool { return q.Word(name, "true", "false") == "true" }

func (q *Query) ID(name string) message.ID {
	if q.Text(name) == "" {
		return message.ID{}
	}
	id, err := message.ParseID(q.Text(name))
	if err != nil {
		q.Reject(name, "48 hexadecimal digits")
	}
	return id
}
