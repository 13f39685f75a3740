package config

import (
	"cmp"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/ferrymq/ferry/internal/mq/object"
)

const blot = "********"

// hide keeps a value out of the faults that quote it.
func (r *reader) hide(v value) {
	for _, text := range v.texts {
		if strings.TrimSpace(text) != "" {
			r.file.hidden[object.Quote(text)], r.file.hidden[strconv.Quote(text)] = `"`+blot+`"`, `"`+blot+`"`
		}
	}
}

// hideAnywhere keeps what file() has read out of all faults, in case a secret is given to the wrong setting. It may show
// there as a part of a longer text, or of a path.
func (r *reader) hideAnywhere(text string) {
	const shortest = 6 // A shorter text would also match line numbers and parts of words.
	quoted := strconv.Quote(text)
	for _, form := range []string{text, quoted[1 : len(quoted)-1], filepath.Clean(text)} {
		if len(form) >= shortest {
			r.file.hidden[form] = blot
		}
	}
}

// WithoutSecrets returns err or, if that shows a secret or what file() has read, an error that does not.
func (f *File) WithoutSecrets(err error) error {
	if err == nil {
		return nil
	}
	text := err.Error()
	for _, secret := range slices.SortedFunc(maps.Keys(f.hidden), func(a, b string) int { return cmp.Compare(len(b), len(a)) }) {
		text = strings.ReplaceAll(text, secret, f.hidden[secret])
	}
	if text == err.Error() {
		return err
	}
	return errors.New(text)
}
