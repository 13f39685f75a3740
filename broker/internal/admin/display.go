package admin

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr/catalog"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// view describes the output of one DISPLAY command. All views handle WHERE and order their fields in the same way.
type view struct {
	message   mqsc.Message
	noun      string
	identity  []string // These fields are always shown, and come first.
	usual     []string // These fields are always shown.
	selectors []string // Each of these options keeps only the rows whose field of the same name matches.
	brief     bool     // A name without * does not by itself ask for ALL.
	notFound  reason.Code
}

// display takes all the fields of the objects whose names match, and keeps the rows and fields that were asked for.
func (v view) display(cmd call, all [][]mqsc.Field) (mqsc.Result, error) {
	var result mqsc.Result
	for _, fields := range all {
		row := mqsc.Row{Message: v.message, Fields: fields}
		keep, err := v.selects(cmd, row)
		if err != nil {
			return mqsc.Result{}, err
		}
		if keep {
			row.Fields = v.shown(cmd, fields)
			result.Rows = append(result.Rows, row)
		}
	}
	if result.Rows != nil {
		return result, nil
	}
	code := cmp.Or(v.notFound, reason.UnknownObjectName)
	if len(all) > 0 {
		return result, reason.Errorf(code, "no %s meets the conditions", v.noun)
	}
	return result, cmd.NameAt.Wrap(reason.Errorf(code, "no %s matches %s", v.noun, object.Quote(cmd.Name)))
}

func (v view) selects(cmd call, row mqsc.Row) (bool, error) {
	for _, keyword := range v.selectors {
		value, _ := row.Value(keyword)
		if !matchesSelector(cmd, keyword, value) {
			return false, nil
		}
	}
	if cmd.Where == nil {
		return true, nil
	}
	value, ok := row.Value(cmd.Where.Keyword)
	if !ok {
		return false, nil
	}
	return cmd.Where.Accepts(value)
}

// matchesSelector takes CLUSTER(*) to mean "in some cluster", and CHLTYPE(ALL) to mean any type.
func matchesSelector(cmd call, keyword string, value object.Value) bool {
	pattern := cmd.Option(keyword)
	if pattern == "" || pattern == "ALL" && (strings.HasSuffix(keyword, "TYPE") || keyword == "DURABLE") {
		return true
	}
	return value.String() != "" && mqsc.Match(pattern, value.String())
}

// shown returns the fields that the command asks for, in the order of display.
func (v view) shown(cmd call, fields []mqsc.Field) []mqsc.Field {
	named := slices.Clone(cmd.Show)
	if slices.Contains(named, "MONITOR") {
		named = append(named, monitorKeywords...)
	}
	for _, keyword := range v.selectors {
		if cmd.Option(keyword) != "" {
			named = append(named, keyword)
		}
	}
	if cmd.Where != nil {
		named = append(named, cmd.Where.Keyword)
	}
	all := slices.Contains(named, "ALL") || cmd.Show == nil && !v.brief && !isGeneric(cmd.Name)
	var shown []mqsc.Field
	for _, f := range fields {
		if slices.Contains(named, f.Keyword) {
			f.Extension = false
		} else if !all && !slices.Contains(v.identity, f.Keyword) && !slices.Contains(v.usual, f.Keyword) {
			continue
		}
		shown = append(shown, f)
	}
	slices.SortFunc(shown, func(a, b mqsc.Field) int {
		return cmp.Or(cmp.Compare(v.rank(a.Keyword), v.rank(b.Keyword)), cmp.Compare(a.Keyword, b.Keyword))
	})
	return shown
}

func (v view) rank(keyword string) int {
	if i := slices.Index(v.identity, keyword); i >= 0 {
		return i
	}
	return len(v.identity)
}

// monitorKeywords are what MONITOR asks of a queue's or a channel's status.
var monitorKeywords = []string{"MSGAGE", "LPUTDATE", "LPUTTIME", "LGETDATE", "LGETTIME", "MONQ", "QTIME", "XQMSGSA", "XQTIME"}

// attributeFields appends a definition's attributes to more. It leaves out unset attributes of transports other than TCP.
func attributeFields(def object.Definition, more ...mqsc.Field) []mqsc.Field {
	for a, v := range def.All() {
		if !a.OtherTransport || v != a.Default {
			more = append(more, mqsc.Field{Keyword: a.Keyword, Value: a.Show(v), Extension: a.Extension})
		}
	}
	return more
}

// objectFields is attributeFields for an object of this queue manager, which also has dates.
func objectFields(defs *catalog.Catalog, def object.Definition, more ...mqsc.Field) []mqsc.Field {
	dates := defs.Dates(def)
	fields := append(attributeFields(def, more...), altered(dates.Altered)...)
	if t := def.Type(); t == object.QLocal || t == object.QModel || t == object.QMgr {
		fields = append(fields, dateAndTime("CRDATE", "CRTIME", dates.Created)...)
	}
	return fields
}

func altered(t time.Time) []mqsc.Field { return dateAndTime("ALTDATE", "ALTTIME", t) }

func text[T ~string](keyword string, value T) mqsc.Field {
	return mqsc.Field{Keyword: keyword, Value: object.TextValue(string(value))}
}

// word is a text that WHERE compares in any letter case.
func word[T ~string](keyword string, value T) mqsc.Field {
	return mqsc.Field{Keyword: keyword, Value: object.WordValue(string(value))}
}

func number[T ~int | ~int64 | ~uint64](keyword string, value T) mqsc.Field {
	return mqsc.Field{Keyword: keyword, Value: object.IntValue(int(value))}
}

func yesNo(keyword string, value bool) mqsc.Field {
	return mqsc.Field{Keyword: keyword, Value: object.BoolValue(value)}
}

// either is a word that depends on a condition.
func either(keyword string, condition bool, ifTrue, ifFalse string) mqsc.Field {
	if condition {
		return word(keyword, ifTrue)
	}
	return word(keyword, ifFalse)
}

func list(keyword string, items []string) mqsc.Field {
	return mqsc.Field{Keyword: keyword, Value: object.ListValue(items)}
}

// waitTimes gives the averages in microseconds, up to IBM MQ's limit.
func waitTimes(keyword string, w queue.WaitTimes) mqsc.Field {
	const limit = 999_999_999
	return mqsc.Field{Keyword: keyword, Value: object.AveragesValue(int(min(w.Short.Microseconds(), limit)), int(min(w.Long.Microseconds(), limit)), w.Known)}
}

// extension marks a field that IBM MQ does not have.
func extension(f mqsc.Field) mqsc.Field {
	f.Extension = true
	return f
}

func extensions(fields ...mqsc.Field) []mqsc.Field {
	for i := range fields {
		fields[i].Extension = true
	}
	return fields
}

// dateAndTime gives a date and a time of day in the server's time zone, both blank for the zero time.
func dateAndTime(dateKeyword, timeKeyword string, t time.Time) []mqsc.Field {
	if t.IsZero() {
		return []mqsc.Field{text(dateKeyword, ""), text(timeKeyword, "")}
	}
	date := text(dateKeyword, t.Local().Format(time.DateOnly))
	date.Time = t
	return []mqsc.Field{date, text(timeKeyword, t.Local().Format("15.04.05"))}
}
