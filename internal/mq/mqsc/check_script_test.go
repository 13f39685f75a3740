package mqsc

import (
	"strings"
	"testing"
)

func FuzzReport(f *testing.F) {
	f.Add(checkScript(f))
	f.Fuzz(func(t *testing.T, script string) {
		checker, failed := NewChecker(), 0
		statements := NewReader(strings.NewReader(script))
		for s, err := statements.Next(); err == nil; s, err = statements.Next() {
			if checker.Check(s).Failed() {
				failed++
			}
		}
		report := checker.Report()
		if v := report.Commands; v.Refused+v.Mistaken != failed || v.Honoured+v.Kept+failed != v.Read {
			t.Errorf("%d commands fail, and the report is\n%s", failed, strings.Join(report.Lines(), "\n"))
		}
	})
}
