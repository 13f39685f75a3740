package mqsc

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/ferrymq/ferry/internal/mq/object"
)

// Filter is the condition of a WHERE.
type Filter struct {
	Keyword  string
	operator string
	operand  string
	at       Position
}

var (
	orderOperators = []string{"EQ", "NE", "LT", "LE", "GT", "GE"}
	textOperators  = slices.Concat(orderOperators, []string{"LK", "NL"})
	listOperators  = []string{"CT", "EX", "CTG", "EXG"}
	allOperators   = slices.Concat(textOperators, listOperators)
)

func parseFilter(p Param) (*Filter, error) {
	words := p.Values
	if len(words) == 1 { // JSON gives the condition as one text
		tokens, err := lex(words[0], nil)
		if err != nil {
			return nil, p.ValueAt.Wrap(err)
		}
		words = nil
		for _, t := range tokens[:len(tokens)-1] {
			words = append(words, t.text)
		}
	}
	if len(words) != 3 {
		return nil, SyntaxError(p.ValueAt, "WHERE takes a keyword, an operator and a value, as in WHERE(CURDEPTH GT 0)")
	}
	f := &Filter{strings.ToUpper(words[0]), strings.ToUpper(words[1]), strings.TrimRight(words[2], " "), p.ValueAt}
	if !slices.Contains(allOperators, f.operator) {
		return nil, SyntaxError(f.at, "the operator of WHERE is %s, not %s", object.OneOf(allOperators), object.Quote(f.operator))
	}
	return f, nil
}

// Accepts tests the value of the filter's keyword. It fails if the condition does not suit the value's kind.
func (f *Filter) Accepts(v object.Value) (bool, error) {
	if v.Kind() == object.Averages {
		v = v.ShortTerm()
	}
	operators := textOperators
	switch v.Kind() {
	case object.Integer:
		operators = orderOperators
	case object.List:
		operators = listOperators
	}
	if !slices.Contains(operators, f.operator) {
		return false, SyntaxError(f.at, "WHERE tests %s with %s, not with %s", f.Keyword, object.OneOf(operators), f.operator)
	}
	switch v.Kind() {
	case object.Integer:
		return f.acceptsNumber(v)
	case object.List:
		return f.acceptsList(v.Items()), nil
	case object.Text:
		return f.acceptsText(v.String(), f.operand), nil
	case object.Flag:
		return f.acceptsText(v.String(), f.flagOperand()), nil
	default:
		return f.acceptsText(v.String(), strings.ToUpper(f.operand)), nil
	}
}

// flagOperand lets WHERE(SHARE EQ NOSHARE) mean WHERE(SHARE EQ NO).
func (f *Filter) flagOperand() string {
	switch operand := strings.ToUpper(f.operand); operand {
	case f.Keyword:
		return "YES"
	case "NO" + f.Keyword:
		return "NO"
	default:
		return operand
	}
}

// acceptsNumber tests an Integer. A word such as AUTO equals itself, and is neither less nor greater than a number.
func (f *Filter) acceptsNumber(v object.Value) (bool, error) {
	operand, err := strconv.Atoi(f.operand)
	if n, isNumber := v.Int(); isNumber && err == nil {
		return f.acceptsOrder(cmp.Compare(n, operand)), nil
	}
	if f.operator == "EQ" || f.operator == "NE" {
		return f.acceptsText(v.String(), strings.ToUpper(f.operand)), nil
	}
	if err != nil {
		return false, SyntaxError(f.at, "WHERE compares %s with a number, not with %s", f.Keyword, object.Quote(f.operand))
	}
	return false, nil
}

func (f *Filter) acceptsText(text, operand string) bool {
	if f.operator == "LK" || f.operator == "NL" {
		return Match(operand, text) == (f.operator == "LK")
	}
	return f.acceptsOrder(strings.Compare(text, operand))
}

func (f *Filter) acceptsList(items []string) bool {
	generic := strings.HasSuffix(f.operator, "G")
	found := slices.ContainsFunc(items, func(item string) bool { return item == f.operand || generic && Match(f.operand, item) })
	return found == strings.HasPrefix(f.operator, "CT")
}

// acceptedOrders gives, for each operator that compares, the results of cmp.Compare that satisfy it.
var acceptedOrders = map[string][]int{"EQ": {0}, "NE": {-1, +1}, "LT": {-1}, "LE": {-1, 0}, "GT": {+1}, "GE": {0, +1}}

func (f *Filter) acceptsOrder(order int) bool {
	return slices.Contains(acceptedOrders[f.operator], order)
}
