package mqsc

import (
	"regexp"
	"strings"

	"github.com/ferrymq/ferry/internal/mq/object"
)

// secretValue matches a secret attribute up to its closing parenthesis. It does not need a valid command, because a
// mistyped one holds the secret too.
var secretValue = regexp.MustCompile(`(?i)(\b(?:` + strings.Join(object.SecretKeywords(), "|") + `)[\s,+-]*\()((?:'[^']*(?:'|$)|"[^"]*"|[^')])*)`)

// Shown returns the statement's text with the values of secret attributes hidden, since output is often kept in a log.
func (s Statement) Shown() string {
	shown := hideSecrets(s.Text)
	// A continuation or a comment inside an attribute can disguise it. Then the joined text is shown.
	joined := hideSecrets(s.joined)
	if joined == s.joined {
		return shown
	} else if again, err := NewReader(strings.NewReader(shown)).Next(); err != nil || again.joined != joined {
		return strings.TrimSpace(joined)
	}
	return shown
}

func hideSecrets(text string) string {
	return secretValue.ReplaceAllStringFunc(text, func(attribute string) string {
		parts := secretValue.FindStringSubmatch(attribute)
		if strings.Trim(parts[2], "' ") == "" {
			return attribute
		}
		return parts[1] + "********"
	})
}
