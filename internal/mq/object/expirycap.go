package object

import (
	"regexp"
	"strconv"
	"time"
)

// customCap matches CAPEXPRY inside CUSTOM, where IBM MQ had it before it became an attribute.
var customCap = regexp.MustCompile(`(?i)^\s*CAPEXPRY\s*\(\s*(\d{1,9})\s*\)\s*$`)

var mentionsCap = regexp.MustCompile(`(?i)CAPEXPRY\s*\(\s*\d`)

var custom = textKey[string]("CUSTOM")

// Lifetime is a queue's CAPEXPRY, or zero if it has none.
func (d Definition) Lifetime() time.Duration {
	tenths := ExpiryCap.Of(d)
	if text := custom.Of(d); tenths == 0 && text != "" {
		if match := customCap.FindStringSubmatch(text); match != nil {
			tenths, _ = strconv.Atoi(match[1]) // The pattern allows only digits.
		}
	}
	return time.Duration(tenths) * (time.Second / 10)
}
