package httpapi

import (
	"errors"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/xa"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// hinting adds the nearest queue's name to the refusal of one that does not exist.
func (s *Server) hinting(serve func(*exchange) error) func(*exchange) error {
	return func(x *exchange) error {
		err := serve(x)
		if _, ofBranch := errors.AsType[xa.Error](err); ofBranch || !errors.Is(err, reason.UnknownObjectName) || !x.user.Surveys() {
			return err
		}
		var names []string
		for _, def := range s.config.QMgr.Definitions(object.Queues) {
			names = append(names, def.Name())
		}
		return &reason.Error{Code: reason.UnknownObjectName, Cause: describe(err).Message + hintAmongOthers(x.r.PathValue("queue"), names)}
	}
}

func hintAmongOthers(word string, valid []string) string {
	if slices.Contains(valid, word) {
		return "" // The fault is not in its spelling.
	}
	return object.Hint(word, valid)
}

// fieldHint names the field nearest to one that the decoder did not know. encoding/json has no type for that error.
func fieldHint(err error, into reflect.Type) string {
	quoted, isUnknown := strings.CutPrefix(err.Error(), "json: unknown field ")
	if field, err := strconv.Unquote(quoted); isUnknown && err == nil {
		return hintAmongOthers(field, fieldNames(into, map[reflect.Type]bool{}))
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
