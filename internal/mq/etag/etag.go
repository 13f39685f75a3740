// Package etag names the versions of a definition, and has the conditions with which a change says which version it expects.
package etag

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"

	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// Of returns the entity tag, with its quotes, of the parts' JSON. A tag depends on nothing else, so it is the same after a
// restart and on every member.
func Of(parts ...any) string {
	data, _ := json.Marshal(parts) // The callers give only text, numbers and times.
	sum := sha256.Sum256(data)
	return `"` + hex.EncodeToString(sum[:12]) + `"`
}

// OfDefinition leaves out the attributes that have their defaults, so that a release with more attributes gives the same tag.
// It also leaves out the values of secrets, which a reader could otherwise guess at until the tag fits.
func OfDefinition(def object.Definition, more ...any) string {
	values := map[string]string{}
	for a, v := range def.All() {
		if v != a.Default {
			shown, _ := a.Show(v).MarshalJSON()
			values[a.Keyword] = string(shown)
		}
	}
	return Of(def.TypeLabel(), def.Name(), values, more)
}

// Any stands for every tag.
const Any = "*"

// Condition holds the tags of HTTP's If-Match and If-None-Match. The zero Condition always holds. Its JSON goes between queue managers.
type Condition struct {
	IfMatch     []string `json:"if_match,omitempty"`
	IfNoneMatch []string `json:"if_none_match,omitempty"`
}

func (c Condition) IsZero() bool { return len(c.IfMatch)+len(c.IfNoneMatch) == 0 }

// Check tests the current tag of the thing that what names, which is blank if that does not exist. The error is ObjectChanged.
func (c Condition) Check(what, current string) error {
	among := func(tags []string) bool {
		return current != "" && (slices.Contains(tags, Any) || slices.Contains(tags, current))
	}
	switch {
	case len(c.IfMatch) > 0 && current == "":
		return reason.Errorf(reason.ObjectChanged, "If-Match expects %s, which does not exist: leave out If-Match to create it", what)
	case len(c.IfMatch) > 0 && !among(c.IfMatch):
		return reason.Errorf(reason.ObjectChanged, "%s is not the version that If-Match names: read it again, and make the change to that version", what)
	case among(c.IfNoneMatch):
		return reason.Errorf(reason.ObjectChanged, "%s exists already, and If-None-Match forbids changing it", what)
	}
	return nil
}

type contextKey struct{}

// With returns a context in which a change is made only if the condition holds. Whatever makes the change checks it, in the same step.
func With(ctx context.Context, c Condition) context.Context {
	return context.WithValue(ctx, contextKey{}, c)
}

func From(ctx context.Context) Condition {
	c, _ := ctx.Value(contextKey{}).(Condition)
	return c
}
