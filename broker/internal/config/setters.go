package config

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/ferrymq/ferry/internal/mq/object"
)

// setter stores a setting's value. Its error is reported at the value's place.
type setter func(value) error

func textSetter(field *string) setter {
	return func(v value) (err error) {
		*field, err = v.text()
		return err
	}
}

// nameSetter takes the name of an object of type t.
func nameSetter(t object.Type, field *string) setter {
	return func(v value) (err error) {
		*field, err = v.text()
		return cmp.Or(err, object.ValidateName(t, *field))
	}
}

// locatedSetter takes a text that a flag can override, and that is therefore checked later. It records the place for Locate.
func (r *reader) locatedSetter(field *string) setter {
	return func(v value) (err error) {
		*field, err = v.text()
		r.file.places[givenSetting{v.name, *field}] = v.at
		return err
	}
}

// resolve makes a relative path relative to the file's directory.
func (r *reader) resolve(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(r.file.Path), path)
}

func (r *reader) pathSetter(path *string) setter {
	return func(v value) error {
		text, err := v.text()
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

func durationSetter(field *time.Duration) setter {
	return func(v value) error {
		text, err := v.text()
		if err != nil {
			return err
		}
		*field, err = parseDuration(text)
		if err != nil || *field <= 0 {
			return fmt.Errorf(`%s takes a time above zero with its unit, such as "500ms", "2s" or "30d", not %s`, v.name, object.Quote(text))
		}
		return nil
	}
}

// parseDuration adds whole days to Go's units.
func parseDuration(text string) (time.Duration, error) {
	digits, inDays := strings.CutSuffix(text, "d")
	if !inDays {
		return time.ParseDuration(text)
	}
	days, err := strconv.ParseUint(digits, 10, 16)
	return time.Duration(days) * 24 * time.Hour, err
}

func countSetter(field *int) setter {
	return func(v value) error {
		text, err := v.text()
		if err != nil {
			return err
		}
		*field, err = strconv.Atoi(text)
		if err != nil || *field < 1 {
			return fmt.Errorf("%s takes a whole number from 1 up, not %s", v.name, object.Quote(text))
		}
		return nil
	}
}
