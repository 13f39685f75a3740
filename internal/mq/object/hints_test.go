package object

import "testing"

func TestHintsFindSwappedLetters(t *testing.T) {
	for word, want := range map[string]string{"YSE": "; did you mean YES?", "eys": "; did you mean YES?", "ON": "; did you mean NO?", "SEY": "", "": ""} {
		if got := Hint(word, []string{"YES", "NO"}); got != want {
			t.Errorf("%q gives %q, want %q", word, got, want)
		}
	}
}
