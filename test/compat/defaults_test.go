package compat

import (
	"fmt"
	"testing"

	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/test/promised"
)

// A stored definition has only the attributes that differ from the defaults, so a new default would change it.
func TestAttributeDefaultsRemain(t *testing.T) {
	var defaults []string
	for _, form := range object.Forms() {
		for attribute, value := range form.All() {
			defaults = append(defaults, fmt.Sprintf("%s %s %q", form.TypeLabel(), attribute.Keyword, value))
		}
	}
	promised.Check(t, "defaults", defaults)
}
