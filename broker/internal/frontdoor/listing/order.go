package listing

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"math"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/internal/mq/object"
)

const maxSortFields = 4

// order is the option sort. Rows that it does not tell apart are in the order of their keys.
type order []sortField

type sortField struct {
	*field
	descending bool
}

// place is where a row stands in an order. A cursor holds the place of a page's last row, and not a count, so it stays
// right when rows before it come and go, and when that row itself has gone.
type place struct {
	Values []sortValue `json:"v,omitempty"`
	Key    []byte      `json:"k"`
}

type sortValue struct {
	Missing bool   `json:"m,omitempty"`
	Number  int64  `json:"n,omitempty"`
	Text    string `json:"t,omitempty"`
}

// maxSortText is how much of a text decides the order. It keeps a cursor short enough for a URL.
const maxSortText = 300

func (s *Schema) parseOrder(text string) (o order, err error) {
	for _, item := range splitList(text) {
		name, descending := strings.CutPrefix(strings.TrimSpace(item), "-")
		f, err := s.find("sort", name)
		if err != nil {
			return nil, err
		}
		o = append(o, sortField{f, descending})
	}
	if len(o) > maxSortFields {
		return nil, web.BadRequest("sort takes at most %d fields", maxSortFields)
	}
	return o, nil
}

func (o order) String() string {
	names := make([]string, len(o))
	for i, f := range o {
		if names[i] = f.String(); f.descending {
			names[i] = "-" + names[i]
		}
	}
	return strings.Join(names, ",")
}

func (o order) placeOf(row Row) place {
	p := place{Key: []byte(row.Key), Values: make([]sortValue, len(o))}
	for i, f := range o {
		p.Values[i] = f.valueIn(row)
	}
	return p
}

// valueIn returns the greatest of the field's values. An age grows between two pages, so its start stands in for it.
func (f sortField) valueIn(row Row) sortValue {
	var all []sortValue
	for _, v := range f.values(row) {
		all = append(all, sortValueOf(v))
	}
	switch {
	case all == nil:
		return sortValue{Missing: true}
	case !f.isAge():
		return slices.MaxFunc(all, compareValues)
	case row.Since.IsZero():
		return sortValue{Number: math.MinInt64}
	default:
		return sortValue{Number: -row.Since.Unix()}
	}
}

// sortValueOf puts a word such as UNLIMITED after the numbers, and false before true.
func sortValueOf(v object.Value) sortValue {
	if n, isNumber := v.Int(); isNumber {
		return sortValue{Number: int64(n)}
	}
	if v.Bool() {
		return sortValue{Number: 1}
	}
	if kind := v.Kind(); kind == object.Toggle || kind == object.Flag {
		return sortValue{}
	}
	text := v.String()
	return sortValue{Number: math.MaxInt64, Text: strings.ToValidUTF8(text[:min(len(text), maxSortText)], "")}
}

func compareValues(a, b sortValue) int {
	return cmp.Or(cmp.Compare(a.Number, b.Number), cmp.Compare(a.Text, b.Text))
}

// compare puts the rows that lack a field last, whichever way that field is sorted.
func (o order) compare(a, b place) int {
	for i, f := range o {
		x, y := a.Values[i], b.Values[i]
		switch {
		case x == y:
			continue
		case x.Missing:
			return 1
		case y.Missing:
			return -1
		case f.descending:
			return compareValues(y, x)
		default:
			return compareValues(x, y)
		}
	}
	return slices.Compare(a.Key, b.Key)
}

type cursor struct {
	Order string `json:"o,omitempty"`
	After place  `json:"a"`
}

func (o order) cursorAfter(p place) string {
	data, _ := json.Marshal(cursor{o.String(), p}) // It holds only text and numbers.
	return base64.RawURLEncoding.EncodeToString(data)
}

// parseCursor returns nil for the first page.
func (o order) parseCursor(text string) (*place, error) {
	if text == "" {
		return nil, nil
	}
	var c cursor
	data, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil || json.Unmarshal(data, &c) != nil || c.After.Key == nil {
		return nil, web.BadRequest("the cursor is not one that a list has given: pass on the cursor of the page before, unchanged")
	}
	if c.Order != o.String() || len(c.After.Values) != len(o) {
		return nil, web.BadRequest("the cursor belongs to a list in another order: give each page the same sort, or start again without a cursor")
	}
	return &c.After, nil
}
