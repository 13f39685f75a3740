package launch

import (
	"fmt"
	"strings"
)

// Split cuts text into arguments at blanks and tabs. Single or double quotes keep blanks, and the other kind of
// quote. Nothing else is special, so a Windows path needs no escaping.
func Split(text string) ([]string, error) {
	var words []string
	var word strings.Builder
	var quote byte
	inWord := false
	for _, c := range []byte(text + " ") {
		switch {
		case quote != 0 && c == quote:
			quote = 0
		case quote != 0:
			word.WriteByte(c)
		case c == '"' || c == '\'':
			quote, inWord = c, true
		case c != ' ' && c != '\t':
			word.WriteByte(c)
			inWord = true
		case inWord:
			words, inWord = append(words, word.String()), false
			word.Reset()
		}
	}
	if quote != 0 {
		return nil, fmt.Errorf("%q has a %c that is not closed", text, quote)
	}
	return words, nil
}
