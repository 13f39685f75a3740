package selector

import (
	"math"
	"regexp"
	"strconv"
	"strings"
)

// Java's numeric literals, with D for a run of decimal digits and H for one of hexadecimal digits.
var (
	integerSyntax  = javaSyntax(`(0|[1-9](_*D)?|0_*[0-7]([0-7_]*[0-7])?|0xH|0b[01]([01_]*[01])?)l?`)
	floatingSyntax = javaSyntax(`((D\.D?|\.D)(e[+-]?D)?|De[+-]?D|0x(H\.?|H?\.H)p[+-]?D)[fd]?|D[fd]`)
)

func javaSyntax(pattern string) *regexp.Regexp {
	runs := strings.NewReplacer("D", `([0-9]([0-9_]*[0-9])?)`, "H", `([0-9a-f]([0-9a-f_]*[0-9a-f])?)`)
	return regexp.MustCompile(`^(` + runs.Replace(pattern) + `)$`)
}

func isHex(number string) bool {
	return strings.HasPrefix(number, "0x") || strings.HasPrefix(number, "0X")
}

// parseNumber reads a literal together with its sign, "-" or "", since the lowest long cannot be negated.
func parseNumber(sign string, t token) (Value, *syntaxError) {
	text := strings.ToLower(t.text)
	digits := strings.ReplaceAll(text, "_", "")
	switch {
	case integerSyntax.MatchString(text):
		digits, long := strings.CutSuffix(digits, "l")
		n, ok := parseInteger(sign, digits)
		if !ok {
			return Value{}, errorAt(t.at, "the number is beyond the range of a long; add .0 for an approximate one")
		}
		if long || n < math.MinInt32 || n > math.MaxInt32 {
			return Long(n), nil
		}
		return Int(int32(n)), nil
	case floatingSyntax.MatchString(text):
		k, bits, name := kindDouble, 64, "double"
		if strings.HasSuffix(digits, "f") {
			k, bits, name = kindFloat, 32, "float"
		}
		f, err := strconv.ParseFloat(sign+strings.TrimRight(digits, "fd"), bits)
		if err != nil {
			return Value{}, errorAt(t.at, "the number is beyond the range of a %s", name)
		}
		return floatOfKind(k, f), nil
	}
	return Value{}, errorAt(t.at, "this is not a number: write one as Java does, such as 57, 0x39, 071 (octal), 5.7 or 5E7")
}

// parseInteger lets a literal that is not decimal set all 64 bits, as Java does.
func parseInteger(sign, digits string) (int64, bool) {
	if digits[0] != '0' {
		n, err := strconv.ParseInt(sign+digits, 10, 64)
		return n, err == nil
	}
	n, err := strconv.ParseUint(digits, 0, 64)
	if sign != "" {
		n = -n
	}
	return int64(n), err == nil
}
