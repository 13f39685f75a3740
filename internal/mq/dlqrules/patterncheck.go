package dlqrules

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// The checks in this file refuse a pattern that can match nothing. Otherwise the messages that it was meant for would
// reach a later rule, which may discard them.

// CheckNamePattern refuses a pattern that no name of a queue or a queue manager can match.
func CheckNamePattern(pattern string) error {
	pattern = strings.TrimRight(pattern, " ")
	for _, r := range pattern {
		if r == '*' || r == '?' || object.ValidateName(object.QLocal, string(r)) == nil {
			continue
		}
		advice := "a pattern may hold only A-Z a-z 0-9 . / _ % and the wildcards ? and *"
		if r == ',' {
			advice = "a pattern is not a list, so give each name on its own"
		}
		return fmt.Errorf("no name can match %s, because it contains %+q; %s", object.Quote(pattern), r, advice)
	}
	return checkLength(pattern, object.MaxNameLength)
}

// textCheck returns the check for a field of free text. It refuses invisible characters, such as a no-break space.
func textCheck(limit int) func(string) error {
	return func(pattern string) error {
		for _, r := range pattern {
			if !unicode.IsPrint(r) {
				return fmt.Errorf("%s contains the invisible character %+q; remove it, or write ? in its place", object.Quote(pattern), r)
			}
		}
		return checkLength(pattern, limit)
	}
}

func checkLength(pattern string, limit int) error {
	if least := utf8.RuneCountInString(pattern) - strings.Count(pattern, "*"); least > limit {
		return fmt.Errorf("nothing can match %s, because it needs %d characters and the field holds at most %d", object.Quote(pattern), least, limit)
	}
	return nil
}

func checkNumber(keyword string, n int32) error {
	switch {
	case keyword == "PERSIST" && n != 0 && n != 1:
		return fmt.Errorf("a message's persistence is 0 or 1, not %d", n)
	case keyword == "MSGTYPE" && n == 0:
		return fmt.Errorf("no message has the type 0; one that was put without a type is MQMT_DATAGRAM (%d)", message.TypeDatagram)
	case keyword == "REASON" && n < 0:
		return fmt.Errorf("no reason code is negative, as %d is", n)
	}
	return nil
}
