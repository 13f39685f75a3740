package httpapi

import (
	"errors"
	"regexp"
	"strings"

	"github.com/ferrymq/ferry/internal/mq/reason"
)

// terms has, by MQSC keyword, the query parameter or field from which a request's command got that option.
type terms map[string]string

// keywordSyntax matches a keyword with any value. It also matches quoted text, so that no keyword is found within that.
var keywordSyntax = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|\b[A-Z]+\b(?:\((?:'[^']*'|[^')])*\))?`)

// reword makes an error about a command's options name what the caller has written: ACTION(COMMIT) becomes action=COMMIT.
func (t terms) reword(err error) error {
	refusal, hasReason := errors.AsType[*reason.Error](err)
	if !hasReason || refusal.Code != reason.ParameterSyntaxError && refusal.Code != reason.AttributeValueError {
		return err
	}
	return &reason.Error{Code: refusal.Code, Cause: keywordSyntax.ReplaceAllStringFunc(refusal.Cause, func(found string) string {
		switch keyword, value, hasValue := strings.Cut(found, "("); {
		case t[keyword] == "":
			return found
		case hasValue:
			return t[keyword] + "=" + strings.TrimSuffix(value, ")")
		default:
			return t[keyword]
		}
	})}
}
