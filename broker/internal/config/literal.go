package config

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/zclconf/go-cty/cty"

	"github.com/ferrymq/ferry/internal/mq/object"
)

// quote writes a text so that reading gives back exactly that text.
func quote(text string) string {
	if cty.NormalizeString(text) != text {
		return quoteVerbatim(text)
	}
	return quoteLabel(text)
}

func quoteVerbatim(text string) string { return "verbatim(" + quoteLabel(text) + ")" }

// quoteLabel puts a text in quotes. hclwrite's own quoting composes accents, and mistakes "$${".
func quoteLabel(text string) string {
	composed := cty.NormalizeString(text) == text
	var b strings.Builder
	for i, r := range text {
		beginsTemplate := (r == '$' || r == '%') && strings.HasPrefix(text[i+1:], "{")
		switch {
		case r == '"' || r == '\\':
			b.WriteString(`\` + string(r))
		case r == '\t':
			b.WriteString(`\t`)
		case beginsTemplate && (i == 0 || !strings.ContainsAny(text[i-1:i], "$%")):
			b.WriteString(string(r) + string(r))
		case !beginsTemplate && unicode.IsPrint(r) && (composed || r <= unicode.MaxASCII):
			b.WriteRune(r)
		case r > 0xFFFF:
			fmt.Fprintf(&b, `\U%08x`, r)
		default:
			fmt.Fprintf(&b, `\u%04x`, r)
		}
	}
	return `"` + b.String() + `"`
}

// list writes a list of items that are HCL already, on one line if that is short.
func list(items []string) string {
	const longestLine = 80
	if line := "[" + strings.Join(items, ", ") + "]"; len(line) <= longestLine {
		return line
	}
	return "[\n" + strings.Join(items, ",\n") + ",\n]"
}

func quoteList(texts []string) string {
	items := make([]string, len(texts))
	for i, text := range texts {
		items[i] = quote(text)
	}
	return list(items)
}

// literalOf writes a setting's value.
func literalOf(v cty.Value) string {
	texts, _ := flatten(v)
	switch t := v.Type(); {
	case t == cty.String || t == verbatimType:
		return quote(texts[0])
	case t.IsPrimitiveType():
		return texts[0]
	}
	return quoteList(texts)
}

func quoteMap(texts map[string]string) string {
	var b strings.Builder
	for _, key := range slices.Sorted(maps.Keys(texts)) {
		fmt.Fprintf(&b, "%s = %s\n", quote(key), quote(texts[key]))
	}
	return "{\n" + b.String() + "}"
}

// attributeLiteral writes the value of an object's attribute.
func attributeLiteral(row *object.Attribute, v object.Value) string {
	_, isNumber := v.Int()
	switch text := v.String(); {
	case isNumber:
		return text
	case v.Kind() == object.Toggle || v.Kind() == object.Flag:
		return strconv.FormatBool(v.Bool())
	case v.Kind() == object.List:
		return quoteList(v.Items())
	case row.Keyword == object.ConnName.Keyword() && connName([]string{text})[0] != text:
		return quoteVerbatim(text)
	default:
		return quote(text)
	}
}
