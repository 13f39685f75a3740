package listing

import (
	"cmp"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/object"
)

const maxConditions = 16

// condition is one part of the option where.
type condition struct {
	field  *field
	filter *mqsc.Filter
	// A switch is also compared with true or false, as JSON shows it, and = and != ask whether a list has an item.
	onSwitch, onList *mqsc.Filter
}

var (
	conditionSyntax = regexp.MustCompile(`(?i)^\s*([\w.]+)(\s*(?:<=|>=|!=|=|<|>)\s*|\s+[a-z]+\s+)('(?:[^']|'')*'|[^\s,'=<>][^\s,]*)(\s*,|\s+and\s|\s*$)`)
	operatorSigns   = map[string]string{"=": "EQ", "!=": "NE", "<": "LT", "<=": "LE", ">": "GT", ">=": "GE"}
	listOperators   = map[string]string{"EQ": "CT", "NE": "EX"}
	switchWords     = map[string]string{"true": "YES", "false": "NO"}
)

func (s *Schema) parseWhere(text string) (all []condition, err error) {
	for more := text != ""; more; {
		parts := conditionSyntax.FindStringSubmatch(text)
		if parts == nil {
			return nil, web.BadRequest("where takes conditions such as depth>0 or description lk 'Orders*', with commas between them, and not %s", object.Quote(text))
		}
		if len(all) == maxConditions {
			return nil, web.BadRequest("where takes at most %d conditions", maxConditions)
		}
		c, err := s.newCondition(parts[1], strings.ToUpper(strings.TrimSpace(parts[2])), unquote(parts[3]))
		if err != nil {
			return nil, err
		}
		all, text, more = append(all, c), text[len(parts[0]):], strings.TrimSpace(parts[4]) != ""
	}
	return all, nil
}

func unquote(text string) string {
	if strings.HasPrefix(text, "'") {
		return strings.ReplaceAll(text[1:len(text)-1], "''", "'")
	}
	return text
}

func (s *Schema) newCondition(name, operator, operand string) (c condition, err error) {
	if c.field, err = s.find("where", name); err != nil {
		return c, err
	}
	switch {
	case c.field.isTime:
		operand, err = timeOperand(name, operand)
	case c.field.isDecimal:
		operand, err = decimalOperand(name, operand)
	}
	if err != nil {
		return c, err
	}
	operator = cmp.Or(operatorSigns[operator], operator)
	if c.filter, err = mqsc.NewFilter(name, operator, operand); err != nil {
		return c, err
	}
	c.onList, _ = mqsc.NewFilter(name, cmp.Or(listOperators[operator], operator), operand)
	if word, isBool := switchWords[strings.ToLower(operand)]; isBool {
		c.onSwitch, _ = mqsc.NewFilter(name, operator, word)
	}
	return c, nil
}

func timeOperand(name, text string) (string, error) {
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if t, err := time.Parse(layout, text); err == nil {
			return orderedTime(t), nil
		}
	}
	return "", web.BadRequest("where compares %s with a time, such as 2026-05-31 or 2026-05-31T14:00:00Z, and not with %s", name, object.Quote(text))
}

func decimalOperand(name, text string) (string, error) {
	if n, err := strconv.ParseFloat(text, 64); err == nil && math.Abs(n) < 1e12 {
		return strconv.Itoa(thousandths(n)), nil
	}
	return "", web.BadRequest("where compares %s with a number, such as 0.5, and not with %s", name, object.Quote(text))
}

// accepts reports whether some value of the field meets the condition. As in MQSC, a row that lacks the field meets none.
func (c condition) accepts(row Row) (bool, error) {
	for _, v := range c.field.values(row) {
		filter := c.filter
		if kind := v.Kind(); kind == object.List {
			filter = c.onList
		} else if c.onSwitch != nil && (kind == object.Toggle || kind == object.Flag) {
			filter, v = c.onSwitch, object.BoolValue(v.Bool())
		}
		if meets, err := filter.Accepts(v); meets || err != nil {
			return meets, err
		}
	}
	return false, nil
}
