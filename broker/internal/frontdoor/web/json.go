package web

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/ferrymq/ferry/internal/mq/object"
)

// Decode reads the JSON body of a request that is not a message.
func (x *Exchange) Decode(into any) error {
	body, err := x.AdminBody()
	if err != nil {
		return err
	}
	return DecodeJSON(body, into)
}

// DecodeJSON refuses what encoding/json would silently drop or alter, and says how to correct it.
func DecodeJSON(body []byte, into any) error {
	if !utf8.Valid(body) {
		return BadRequest("the JSON is not in UTF-8: convert it, and send bytes as base64")
	}
	decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(body, []byte("\uFEFF"))))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return BadRequest("the body is not JSON: %v at byte %d", syntax, syntax.Offset)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		field := "the body"
		if mismatch.Field != "" {
			field = "the field " + object.Quote(mismatch.Field[strings.LastIndex(mismatch.Field, ".")+1:])
		}
		return BadRequest("%s takes %s, not this %.40s", field, jsonKind(mismatch.Type), mismatch.Value)
	}
	switch {
	case errors.Is(err, io.EOF):
		return BadRequest("the body is empty: send a JSON object")
	case errors.Is(err, io.ErrUnexpectedEOF):
		return BadRequest("the JSON ends too early: close its quotes and brackets")
	case err != nil:
		return BadRequest("the JSON is not valid here: %.200s%s", strings.TrimPrefix(err.Error(), "json: "), fieldHint(err, reflect.TypeOf(into)))
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return BadRequest("something follows the JSON object: send only one")
	}
	return nil
}

func jsonKind(t reflect.Type) string {
	switch kind := t.Kind(); {
	case kind == reflect.Bool:
		return "true or false"
	case kind >= reflect.Int && kind <= reflect.Uint64:
		return "a whole number that fits " + kind.String()
	case kind == reflect.Struct || kind == reflect.Map:
		return "an object"
	case (kind == reflect.Slice || kind == reflect.Array) && t.Elem().Kind() != reflect.Uint8:
		return "an array"
	default:
		return "a string"
	}
}

// fieldHint names the field that is spelt most like one that the decoder did not know. encoding/json has no type for that error.
func fieldHint(err error, into reflect.Type) string {
	quoted, isUnknown := strings.CutPrefix(err.Error(), "json: unknown field ")
	if field, err := strconv.Unquote(quoted); isUnknown && err == nil {
		return Hint(field, fieldNames(into, map[reflect.Type]bool{}))
	}
	return ""
}

// fieldNames lists the JSON names in a type, at any depth.
func fieldNames(t reflect.Type, seen map[reflect.Type]bool) (names []string) {
	if seen[t] {
		return nil
	}
	seen[t] = true
	if kind := t.Kind(); kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Array || kind == reflect.Map {
		return fieldNames(t.Elem(), seen)
	} else if kind != reflect.Struct {
		return nil
	}
	for field := range t.Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
			names = append(names, name)
		}
		names = append(names, fieldNames(field.Type, seen)...)
	}
	return names
}

// Hint suggests the valid word that is spelt most like a given one. It is empty if the word is valid itself.
func Hint(word string, valid []string) string {
	if slices.Contains(valid, word) {
		return ""
	}
	return object.Hint(word, valid)
}
