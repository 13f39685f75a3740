// Package listing filters, sorts and pages the rows of the lists of /v1, and chooses their fields. It does no I/O.
//
// schema.go finds a row's fields by their names. search.go, where.go, order.go and choice.go have the options search, where,
// sort with cursor, and fields.
package listing

import (
	"cmp"
	"iter"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// Row is one item of a list.
type Row struct {
	// Name is what the options name and search are compared with.
	Name string
	// Labels are the other texts that search finds the row by.
	Labels []string
	// Key tells the row from all others, and gives the list its usual order. Blank means Name.
	Key string
	// Value points to the row's JSON. Its attributes are read from Definition, so they need to be filled in only for a page's rows.
	Value      any
	Definition object.Definition
	// Since is the time from which the row's age counts, if it has one.
	Since time.Time
}

// Key joins the parts of a row's key, so that keys are in the order of their first parts.
func Key(parts ...string) string { return strings.Join(parts, "\x00") }

// Options are those of a request, as they were given. The zero Options select the whole list.
type Options struct {
	Name, Search, Where, Sort, Fields, Cursor string
	Max                                       int
}

// Query is a request's options, checked against a schema.
type Query struct {
	name       string
	search     search
	conditions []condition
	order      order
	after      *place
	chosen     choice
	max        int
}

func (s *Schema) Parse(o Options) (q Query, err error) {
	q = Query{name: o.Name, search: parseSearch(o.Search), max: o.Max}
	if q.conditions, err = s.parseWhere(o.Where); err != nil {
		return q, err
	}
	if q.order, err = s.parseOrder(o.Sort); err != nil {
		return q, err
	}
	if q.after, err = q.order.parseCursor(o.Cursor); err != nil {
		return q, err
	}
	q.chosen, err = s.parseChoice(o.Fields)
	return q, err
}

// Finder returns the test that the option search applies to a name.
func Finder(text string) func(name string) bool { return parseSearch(text).finds }

func splitList(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' })
}

// Page is the answer to a query.
type Page struct {
	Rows   []Row
	Total  int    // It counts the rows that match, on all pages.
	Cursor string // It is blank on the last page.
}

type placedRow struct {
	Row
	place place
}

// Select returns the page that the query asks for. It keeps at most two pages of rows at a time.
func (q Query) Select(rows iter.Seq[Row]) (Page, error) {
	var page Page
	var kept []placedRow
	hasMore := false
	trim := func() {
		slices.SortFunc(kept, func(a, b placedRow) int { return q.order.compare(a.place, b.place) })
		if q.max > 0 && len(kept) > q.max {
			kept, hasMore = kept[:q.max], true
		}
	}
	for row := range rows {
		if matches, err := q.matches(row); err != nil {
			return Page{}, err
		} else if !matches {
			continue
		}
		page.Total++
		row.Key = cmp.Or(row.Key, row.Name)
		if at := q.order.placeOf(row); q.after == nil || q.order.compare(at, *q.after) > 0 {
			kept = append(kept, placedRow{row, at})
		}
		if q.max > 0 && len(kept)/2 >= q.max {
			trim()
		}
	}
	trim()
	for _, placed := range kept {
		page.Rows = append(page.Rows, placed.Row)
	}
	if hasMore {
		page.Cursor = q.order.cursorAfter(kept[len(kept)-1].place)
	}
	return page, nil
}

func (q Query) matches(row Row) (bool, error) {
	if q.name != "" && !mqsc.MatchAnywhere(q.name, row.Name) || !q.search.finds(row.Name) && !slices.ContainsFunc(row.Labels, q.search.finds) {
		return false, nil
	}
	for _, c := range q.conditions {
		if meets, err := c.accepts(row); !meets {
			return false, err
		}
	}
	return true, nil
}

// Choose returns the fields of a row's JSON that the query asks for.
func (q Query) Choose(value any) any { return q.chosen.of(reflect.ValueOf(value)) }
