package mqtext

import "testing"

func TestPrintableTextStaysOnItsLine(t *testing.T) {
	for text, want := range map[string]string{
		`C:\new "Grüße" 'x' 日本`: `C:\new "Grüße" 'x' 日本`,
		"a\nb\r\tc":             `a\nb\r\tc`,
		"\x1b[2J\u009b\x7f":     `\x1b[2J\u009b\x7f`,
		"a\u2028b\u202ec":       `a\u2028b\u202ec`,
		"a\x9bb":                "a\ufffdb",
	} {
		if got := Printable(text); got != want {
			t.Errorf("Printable(%q) = %q, want %q", text, got, want)
		}
	}
}
