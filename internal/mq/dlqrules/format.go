package dlqrules

import (
	"fmt"
	"strings"
	"time"
)

// String writes the table as it was understood: an entry on each line, with its defaults filled in.
func (t Table) String() string {
	wait := fmt.Sprint(int(t.Wait / time.Second))
	switch t.Wait {
	case Forever:
		wait = "YES"
	case 0:
		wait = "NO"
	}
	var text strings.Builder
	fmt.Fprintf(&text, "INPUTQ(%s) INPUTQM(%s) RETRYINT(%d) WAIT(%s)\n", quote(t.Queue), quote(t.QMgr), t.RetryInterval/time.Second, wait)
	for _, r := range t.Rules {
		for _, s := range r.criteria {
			fmt.Fprintf(&text, "%s(%s) ", s.keyword, quote(s.value))
		}
		fmt.Fprintf(&text, "ACTION(%s)", r.Action)
		if r.Action == Forward {
			fmt.Fprintf(&text, " FWDQ(%s) FWDQM(%s) HEADER(%s)", quote(r.Queue), quote(r.QMgr), map[bool]string{true: "YES", false: "NO"}[r.KeepHeader])
		}
		fmt.Fprintf(&text, " RETRY(%d)\n", r.Tries)
	}
	return text.String()
}

func quote(value string) string {
	if value == "" {
		return "' '"
	}
	if strings.Trim(value, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._/%&*?") == "" {
		return value
	}
	return "'" + strings.ReplaceAll(value, "'", "''") + "'"
}
