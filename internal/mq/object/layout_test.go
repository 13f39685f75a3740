package object

import (
	"slices"
	"strings"
	"testing"
)

func TestEachFormBeginsWithAFewAttributes(t *testing.T) {
	for _, form := range Forms() {
		var first []string
		for a := range form.All() {
			if a.Support == Honoured && !a.ReadOnly && form.LayoutOf(a).Group == "" {
				first = append(first, a.Keyword)
			}
		}
		if len(first) == 0 || len(first) > 9 {
			t.Errorf("%s begins with %v: put those that are seldom set into groups", form.TypeLabel(), first)
		}
	}
}

func TestGroupsAndLabelsNameOnlyAttributes(t *testing.T) {
	var names []string
	for _, group := range groups {
		names = append(names, strings.Fields(group.keywords)...)
	}
	for name := range labels {
		names = append(names, name)
	}
	for _, name := range names {
		if !slices.ContainsFunc(Forms(), func(form Definition) bool { _, _, has := form.Lookup(name); return has }) {
			t.Errorf("there is no attribute %s", name)
		}
	}
}

func TestTheRequiredAttributesAreThoseThatValidateWants(t *testing.T) {
	for _, form := range Forms() {
		complete, required := form.Renamed("NEW"), []string{}
		for a := range form.All() {
			if form.LayoutOf(a).Required {
				complete, required = textKey[string](a.Keyword).With(complete, "a"), append(required, a.Keyword)
			}
		}
		if err := complete.Validate(); err != nil && form.Type() != Sub { // A subscription needs one or another of several.
			t.Errorf("%s with only %v: %v", form.TypeLabel(), required, err)
		}
		for _, keyword := range required {
			if textKey[string](keyword).With(complete, "").Validate() == nil {
				t.Errorf("%s can do without %s", form.TypeLabel(), keyword)
			}
		}
	}
}
