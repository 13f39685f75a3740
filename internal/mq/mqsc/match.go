package mqsc

import (
	"slices"
	"strings"

	"github.com/ferrymq/ferry/internal/mq/object"
)

// NewFilter makes a WHERE condition from its parts. The operator is in upper case.
func NewFilter(keyword, operator, operand string) (*Filter, error) {
	if !slices.Contains(allOperators, operator) {
		return nil, SyntaxError(Position{}, "the operator of a condition is %s, not %s", object.OneOf(allOperators), object.Quote(operator))
	}
	return &Filter{Keyword: strings.ToUpper(keyword), operator: operator, operand: operand}, nil
}

// MatchAnywhere reports whether a name fits a pattern in which each * stands for any text.
func MatchAnywhere(pattern, name string) bool {
	parts := strings.Split(pattern, "*")
	if len(parts) == 1 {
		return name == pattern
	}
	rest, fits := strings.CutPrefix(name, parts[0])
	for _, part := range parts[1 : len(parts)-1] {
		_, after, found := strings.Cut(rest, part)
		rest, fits = after, fits && found
	}
	return fits && strings.HasSuffix(rest, parts[len(parts)-1])
}
