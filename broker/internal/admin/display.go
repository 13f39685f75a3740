package admin

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// view is what sets one DISPLAY command apart. The rest, from WHERE to the order of fields, is common.
type view struct {
	message   mqsc.Message
	noun      string
	identity  []string // always shown, and first
	usual     []string // always shown
	selectors []string // options that keep the rows whose field of that keyword matches
	brief     bool     // a name without * does not by itself ask for ALL
	notFound  reason.Code
}

// display filters and trims full rows, whose names match already.
func (v view) display(cmd mqsc.Command, all [][]mqsc.Field) (mqsc.Result, error) {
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

func (v view) selects(cmd mqsc.Command, row mqsc.Row) (bool, error) {
	for _, keyword := range v.selectors {
		value, _ := row.Value(keyword)
		if !selects(cmd, keyword, value) {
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

// selects lets CLUSTER(*) mean "in some cluster", and CHLTYPE(ALL) anything.
func selects(cmd mqsc.Command, keyword string, value object.Value) bool {
	pattern := cmd.Option(keyword)
	if pattern == "" || pattern == "ALL" && (strings.HasSuffix(keyword, "TYPE") || keyword == "DURABLE") {
		return true
	}
	return value.String() != "" && mqsc.Match(pattern, value.String())
}

func (v view) shown(cmd mqsc.Command, fields []mqsc.Field) []mqsc.Field {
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
	all := slices.Contains(named, "ALL") || cmd.Show == nil && !v.brief && !strings.HasSuffix(cmd.Name, "*")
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
var monitorKeywords = []string{"MSGAGE", "LPUTDATE", "LPUTTIME", "LGETDATE", "LGETTIME", "XQMSGSA"}

// matching returns the definitions in a namespace that fit a name or a generic name.
func (s *Service) matching(ns object.Namespace, pattern string) []object.Definition {
	if strings.HasSuffix(pattern, "*") {
		return slices.DeleteFunc(s.qmgr.Definitions(ns), func(def object.Definition) bool { return !mqsc.Match(pattern, def.Name()) })
	}
	if def, ok := s.qmgr.Definition(ns, pattern); ok {
		return []object.Definition{def}
	}
	return nil
}

// missing says why a DISPLAY of one name found no definition. It is nil for a generic name, or if the object exists.
func (s *Service) missing(ns object.Namespace, cmd mqsc.Command) error {
	if strings.HasSuffix(cmd.Name, "*") {
		return nil
	}
	_, err := s.find(ns, cmd.Name)
	return cmd.NameAt.Wrap(err)
}

func attributeFields(def object.Definition, more ...mqsc.Field) []mqsc.Field {
	for a, v := range def.All() {
		if !a.OtherTransport || v != a.Default {
			more = append(more, mqsc.Field{Keyword: a.Keyword, Value: a.Show(v), Extension: a.Extension})
		}
	}
	return more
}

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

// moment gives a date and a time of day in the server's time zone, both blank for the zero time.
func moment(dateKeyword, timeKeyword string, t time.Time) []mqsc.Field {
	if t.IsZero() {
		return []mqsc.Field{text(dateKeyword, ""), text(timeKeyword, "")}
	}
	return []mqsc.Field{text(dateKeyword, t.Local().Format(time.DateOnly)), text(timeKeyword, t.Local().Format("15.04.05"))}
}
