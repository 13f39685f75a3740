package httpapi

import (
	"bufio"
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"math"
	"slices"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/listing"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
)

// listOptions are the query parameters that every list takes.
const listOptions = "name search where sort fields max cursor"

// rowSource is what a list is made from.
type rowSource struct {
	rows iter.Seq[listing.Row]
	// complete, if set, fills in what is too costly to work out for rows that are not shown.
	complete func(listing.Row)
	more     map[string]any // The answer's other fields.
}

// rowsOf makes the source of a list that is in memory already. key returns a row's name, and then whatever else tells it from others.
func rowsOf[T any](items []T, key func(*T) []string) rowSource {
	return rowSource{rows: func(yield func(listing.Row) bool) {
		for i := range items {
			parts := key(&items[i])
			if !yield(listing.Row{Name: parts[0], Key: listing.Key(parts...), Value: &items[i]}) {
				return
			}
		}
	}}
}

// listRoute returns the route of a list, whose answer has the rows in the given field.
func listRoute(path, field, parameters string, access web.Access, schema *listing.Schema, source func(*web.Exchange) (rowSource, error)) web.Route {
	return web.Get(path, listOptions+" "+parameters, web.Relayed, access, func(x *web.Exchange) error {
		query, err := readListOptions(x.Query, schema)
		if err != nil {
			return err
		}
		from, err := source(x)
		if err != nil {
			return err
		}
		page, err := query.Select(from.rows)
		if err != nil {
			return err
		}
		writePage(x, field, query, page, from)
		return nil
	})
}

func readListOptions(q *web.Query, schema *listing.Schema) (listing.Query, error) {
	options := listing.Options{
		Name: q.Text("name"), Search: q.Text("search"), Where: q.Text("where"), Sort: q.Text("sort"), Fields: q.Text("fields"),
		Cursor: q.Text("cursor"), Max: q.Number("max", 0, 1, math.MaxInt32),
	}
	if q.Has("order") && q.Has("sort") {
		q.Note(web.BadRequest("give sort or order, not both"))
	} else if q.Word("order", "name", "depth") == "depth" { // Only the list of queues takes it.
		options.Sort = "-depth"
	}
	if q.Err != nil {
		return listing.Query{}, q.Err
	}
	return schema.Parse(options)
}

// writePage sends one row at a time, so that the JSON of a long list is never in memory as a whole.
func writePage(x *web.Exchange, field string, query listing.Query, page listing.Page, from rowSource) {
	x.ExtendWriteDeadline()
	x.Writer.Header().Set("Content-Type", "application/json")
	out := bufio.NewWriter(x.Writer)
	encoder := json.NewEncoder(withoutNewline{out})
	encoder.SetEscapeHTML(false)
	fmt.Fprintf(out, "{%q:[", field)
	for i, row := range page.Rows {
		if i > 0 {
			_ = out.WriteByte(',')
		}
		if from.complete != nil {
			from.complete(row)
		}
		if encoder.Encode(query.Choose(row.Value)) != nil {
			return // The client has gone.
		}
		page.Rows[i] = listing.Row{}
	}
	fmt.Fprintf(out, `],"total":%d`, page.Total)
	if page.Cursor != "" {
		fmt.Fprintf(out, `,"cursor":%q`, page.Cursor)
	}
	for _, name := range slices.Sorted(maps.Keys(from.more)) {
		fmt.Fprintf(out, ",%q:", name)
		_ = encoder.Encode(from.more[name])
	}
	_, _ = out.WriteString("}\n")
	_ = out.Flush()
}

// withoutNewline drops the line break with which a json.Encoder ends each value.
type withoutNewline struct{ *bufio.Writer }

func (w withoutNewline) Write(value []byte) (int, error) {
	_, err := w.Writer.Write(value[:len(value)-1])
	return len(value), err
}

// mayDisplayQMgr admits those who may run the DISPLAY commands that are about the whole queue manager.
func mayDisplayQMgr(x *web.Exchange) error { return x.Principal().Check(auth.Display, auth.QMgr, "") }
