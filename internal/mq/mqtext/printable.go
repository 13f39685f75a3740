package mqtext

import (
	"strconv"
	"strings"
	"unicode"
)

// Printable writes control characters as escapes such as \n, so that text from an application or another machine stays
// on its line, and cannot control a terminal. It also replaces bytes that are not UTF-8.
func Printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control) {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}
