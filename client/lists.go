package client

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"net/http"
	"strings"
)

// ListOptions select, order and page the rows of a list. A field is named as in the JSON, such as status.depth, or by the
// last part of that, or by its MQSC keyword.
type ListOptions struct {
	// Name is a pattern, in which * stands for any characters. Search is such a pattern or a part of the name, in any letter case.
	Name, Search string
	// About is for the lists of subscriptions, proxy subscriptions and topic objects. It finds those that apply to a topic
	// or to a pattern of topics, and those that have the text in their names or topic strings.
	About string
	// Where has conditions that must all hold, such as "depth>0" or "description lk 'Orders*'".
	Where []string
	// Sort names the fields that give the order. A - before a name reverses it, as in "-depth".
	Sort []string
	// Fields, if set, are the only ones that the rows have, besides their names.
	Fields []string
	// Max is the size of a page. Unset means the whole list for [List.Page], and 500 for [List.All].
	Max int
	// Cursor is that of the page before.
	Cursor string
}

// ListPage is one page of a list.
type ListPage[T any] struct {
	Items []T
	// Total counts the rows that match, on all pages.
	Total int
	// Cursor asks for the next page. It is blank on the last.
	Cursor string
	// Missed names the members whose queues or figures a list of [QueueTotal] lacks. Incomplete names the clusters that may have
	// more members than it, or a list of [Membership], knows of. Only a caller who may display the queue manager gets them.
	Missed     []MissedHost
	Incomplete []string
}

// List is one of the lists in [Resources].
type List[T any] struct {
	c           *Client
	path, field string
}

// Page reads one page.
func (l List[T]) Page(ctx context.Context, o ListOptions) (page ListPage[T], err error) {
	r := request{method: http.MethodGet, path: l.path, query: query{
		"name": o.Name, "search": o.Search, "where": strings.Join(o.Where, ","), "sort": strings.Join(o.Sort, ","),
		"fields": strings.Join(o.Fields, ","), "about": o.About, "max": o.Max, "cursor": o.Cursor,
	}}
	fields, err := call[map[string]json.RawMessage](ctx, l.c, r)
	if err != nil {
		return page, err
	}
	if err := json.Unmarshal(fields[l.field], &page.Items); err != nil {
		return page, l.c.unreadable(r, err)
	}
	page.Total = len(page.Items)
	_ = json.Unmarshal(fields["total"], &page.Total)   // An earlier release gives none.
	_ = json.Unmarshal(fields["cursor"], &page.Cursor) // The last page has none.
	_ = json.Unmarshal(fields["missed"], &page.Missed) // Most lists have neither of these.
	_ = json.Unmarshal(fields["incomplete"], &page.Incomplete)
	if o.Cursor == "" && page.Cursor == "" && page.Total > len(page.Items) {
		return ListPage[T]{}, fmt.Errorf("%w, and cannot page a list: upgrade it, or ask for the whole list", ErrTooOld)
	}
	return page, nil
}

// All yields the rows, and reads a page at a time. It ends after an error. A row that stays unchanged comes exactly once,
// even while others come and go. Only [List.Page] says which members are missed.
func (l List[T]) All(ctx context.Context, o ListOptions) iter.Seq2[T, error] {
	const pageSize = 500
	return func(yield func(T, error) bool) {
		next := o
		next.Max = cmp.Or(o.Max, pageSize)
		for {
			page, err := l.Page(ctx, next)
			if err != nil {
				yield(*new(T), err)
				return
			}
			for _, item := range page.Items {
				if !yield(item, nil) {
					return
				}
			}
			if next.Cursor = page.Cursor; page.Cursor == "" {
				return
			}
		}
	}
}
