package config

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zclconf/go-cty/cty"

	"github.com/ferrymq/ferry/internal/mq/object"
)

// value is one text, or the items of a list. Numbers and booleans are texts too, so that any value can come from
// the environment.
type value struct {
	name      string
	texts     []string
	at        Place
	variables map[string]string // The environment variables that its expression has read.
	inputs    Inputs
	hasInput  bool // A variable's or a file's text is a part of it.

	written    *written // It is nil unless a dump needs the setting.
	expression expression
	result     cty.Value // It is texts, with their types.
}

// has reports whether part, which env() or file() has given, shows in the value.
func (v value) has(part string) bool {
	return part != "" && slices.ContainsFunc(v.texts, func(text string) bool { return strings.Contains(text, part) })
}

func (v value) text() (string, error) {
	switch {
	case len(v.texts) > 1:
		return "", fmt.Errorf("%s takes one value, not a list", v.name)
	case len(v.texts) == 0 || strings.TrimSpace(v.texts[0]) == "":
		return "", fmt.Errorf("%s is empty: give it a value, or leave it out", v.name)
	}
	return v.texts[0], nil
}

// word accepts one of the valid words in any letter case, and returns it in lower case.
func (v value) word(valid ...string) (string, error) {
	text, err := v.text()
	word := strings.ToLower(strings.TrimSpace(text))
	if err == nil && !slices.Contains(valid, word) {
		err = fmt.Errorf("%s takes %s, not %s%s", v.name, object.OneOf(valid), object.Quote(text), object.Hint(text, valid))
	}
	return word, err
}

func (v value) boolean() (bool, error) {
	word, err := v.word("true", "false")
	return word == "true", err
}

// duration adds whole days to Go's units.
func (v value) duration() (time.Duration, error) {
	text, err := v.text()
	if err != nil {
		return 0, err
	}
	d, err := time.ParseDuration(text)
	if digits, inDays := strings.CutSuffix(text, "d"); inDays {
		var days uint64
		days, err = strconv.ParseUint(digits, 10, 16)
		d = time.Duration(days) * 24 * time.Hour
	}
	if err != nil || d <= 0 {
		return d, fmt.Errorf(`%s takes a time above zero with its unit, such as "500ms", "2s" or "30d", not %s`, v.name, object.Quote(text))
	}
	return d, nil
}

func (v value) count() (int, error) {
	text, err := v.text()
	count, malformed := strconv.Atoi(text)
	if err == nil && (malformed != nil || count < 1) {
		err = fmt.Errorf("%s takes a whole number from 1 up, not %s", v.name, object.Quote(text))
	}
	return count, err
}

// setter stores a setting's value. Its error is reported at the value's place.
type setter func(value) error

// store returns the setter that stores what parse makes of the value, such as value.text or value.duration.
func store[T any](field *T, parse func(value) (T, error)) setter {
	return func(v value) (err error) {
		*field, err = parse(v)
		return err
	}
}

// secret marks a setting as a secret, or as part of a login. The node's programs are not given the environment variables
// from which it was read.
func (r *reader) secret(set setter) setter {
	return func(v value) error {
		r.withhold(v)
		return set(v)
	}
}

func (r *reader) withhold(v value) {
	r.file.Allowed.Withheld = append(r.file.Allowed.Withheld, slices.Sorted(maps.Keys(v.variables))...)
	r.hide(v)
	v.written.secret, v.written.reveals = true, !r.comesFromOutside(v.expression.Expression)
}

// nameSetter takes the name of an object of type t.
func nameSetter(t object.Type, field *string) setter {
	return func(v value) (err error) {
		*field, err = v.text()
		return cmp.Or(err, object.ValidateName(t, *field))
	}
}

// locatedSetter takes a text that a flag can override, and that is therefore checked later. It records the place for PlaceOf.
func (r *reader) locatedSetter(field *string) setter {
	return func(v value) (err error) {
		*field, err = v.text()
		r.file.places[givenSetting{v.name, *field}] = v.at
		return err
	}
}

// resolve makes a relative path relative to the directory that holds the files.
func (r *reader) resolve(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(r.dir, path)
}

// path explains the mistake of giving a file's text, as in key = file("key.pem").
func (v value) path() (string, error) {
	text, err := v.text()
	if strings.Contains(strings.TrimSpace(text), "\n") {
		return "", fmt.Errorf("%s takes the path of a file, and not its text: leave out file()", v.name)
	}
	return text, err
}

func (r *reader) pathSetter(path *string) setter {
	return func(v value) error {
		text, err := v.path()
		*path = r.resolve(text)
		return err
	}
}

func listSetter(list *[]string, check func(string) error) setter {
	return func(v value) error {
		*list = v.texts
		for _, text := range v.texts {
			if err := check(text); err != nil {
				return err
			}
		}
		return nil
	}
}
