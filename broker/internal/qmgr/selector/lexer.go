package selector

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

type tokenKind uint8

const (
	tokenEnd    tokenKind = iota
	tokenSyntax           // An operator, a bracket, a comma, or a keyword in upper case.
	tokenName
	tokenString
	tokenNumber
)

type token struct {
	kind tokenKind
	text string // A quoted token's text is without its quotes.
	at   int    // The byte offset in the selector.
}

var (
	keywords  = []string{"AND", "BETWEEN", "ESCAPE", "FALSE", "IN", "IS", "LIKE", "NOT", "NULL", "OR", "TRUE"}
	operators = []string{"<>", "<=", ">=", "<", ">", "=", "+", "-", "*", "/", "%", "(", ")", ","}
	// foreignSyntax pairs the operators of other languages, and the quotes of word processors, with what JMS uses.
	foreignSyntax = [][2]string{{"!=", "<>"}, {"==", "="}, {"&&", "AND"}, {"||", "OR"}, {"!", "NOT"}, {"‘", "'"}, {"’", "'"}, {"“", "'"}, {"”", "'"}}
)

// lex splits the text. The last token is a tokenEnd.
func lex(text string) ([]token, *syntaxError) {
	var tokens []token
	for rest := text; ; {
		rest = strings.TrimLeftFunc(rest, unicode.IsSpace)
		at := len(text) - len(rest)
		if rest == "" {
			return append(tokens, token{at: at}), nil
		}
		next, length, err := scan(rest, at)
		if err != nil {
			return nil, err
		}
		tokens, rest = append(tokens, next), rest[length:]
	}
}

// scan reads the token that rest begins with, and says how many bytes it took.
func scan(rest string, at int) (token, int, *syntaxError) {
	switch first, _ := utf8.DecodeRuneInString(rest); {
	case first == '\'':
		return scanQuoted(tokenString, rest, at)
	case first == '"':
		return scanQuoted(tokenName, rest, at)
	case isDigit(rest[0]), first == '.' && len(rest) > 1 && isDigit(rest[1]):
		length := numberLength(rest)
		return token{tokenNumber, rest[:length], at}, length, nil
	case beginsName(first):
		word := rest[:len(rest)-len(strings.TrimLeftFunc(rest, continuesName))]
		// Comparing the lengths excludes non-ASCII letters that fold to ASCII ones.
		if i := slices.IndexFunc(keywords, func(k string) bool { return len(k) == len(word) && strings.EqualFold(k, word) }); i >= 0 {
			return token{tokenSyntax, keywords[i], at}, len(word), nil
		}
		return token{tokenName, word, at}, len(word), nil
	}
	return scanOperator(rest, at)
}

func scanOperator(rest string, at int) (token, int, *syntaxError) {
	for _, pair := range foreignSyntax {
		if strings.HasPrefix(rest, pair[0]) {
			return token{}, 0, errorAt(at, "write %s for %s", pair[1], pair[0])
		}
	}
	for _, op := range operators {
		if strings.HasPrefix(rest, op) {
			return token{tokenSyntax, op, at}, len(op), nil
		}
	}
	return token{}, 0, errorAt(at, "%.1q has no meaning here; a property name that holds it needs double quotes", rest)
}

// scanQuoted reads up to the closing quote. Two quotes together stand for one.
func scanQuoted(kind tokenKind, rest string, at int) (token, int, *syntaxError) {
	quote := rest[:1]
	for end := 1; ; end++ {
		next := strings.Index(rest[end:], quote)
		if next < 0 {
			return token{}, 0, errorAt(at, "this quote is never closed; inside quotes, write %s for %s", quote+quote, quote)
		}
		end += next + 1
		if !strings.HasPrefix(rest[end:], quote) {
			return token{kind, strings.ReplaceAll(rest[1:end-1], quote+quote, quote), at}, end, nil
		}
	}
}

// numberLength includes the letters that follow a number, so that 12abc is one bad number and not two good tokens.
func numberLength(rest string) int {
	exponents := "eE"
	if isHex(rest) {
		exponents = "pP"
	}
	for i, r := range rest {
		signsExponent := (r == '+' || r == '-') && strings.IndexByte(exponents, rest[i-1]) >= 0
		if r != '.' && !continuesName(r) && !signsExponent {
			return i
		}
	}
	return len(rest)
}

func isDigit(c byte) bool { return c >= '0' && c <= '9' }

// beginsName is Java's Character.isJavaIdentifierStart.
func beginsName(r rune) bool { return unicode.In(r, unicode.L, unicode.Nl, unicode.Sc, unicode.Pc) }

// continuesName is Character.isJavaIdentifierPart, less the control characters.
func continuesName(r rune) bool {
	return beginsName(r) || unicode.In(r, unicode.Nd, unicode.Mc, unicode.Mn, unicode.Cf)
}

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
