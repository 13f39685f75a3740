package message

import (
	"errors"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/internal/mq/reason"
)

func TestPropertyTextSurvivesEncoding(t *testing.T) {
	for typeName, texts := range map[string][]string{
		"null": {""}, "boolean": {"true", "false"}, "string": {"", " é "}, "symbol": {"s"}, "bytes": {"", "00ff"},
		"byte": {"-128"}, "short": {"32767"}, "int": {"-2147483648"}, "long": {"9223372036854775807"},
		"ubyte": {"255"}, "ushort": {"65535"}, "uint": {"4294967295"}, "ulong": {"18446744073709551615"},
		"float": {"0.1", "NaN", "-0"}, "double": {"1e+300", "-Inf"}, "char": {"é", "U", "U+000A", "U+D800"},
		"timestamp": {"2011-07-26T18:21:03.521Z", "-9223372036854775808"}, "uuid": {"01020304-0506-0708-090a-0b0c0d0e0f10"},
		"decimal32": {"32800001"}, "decimal64": {"31c0000000000001"}, "decimal128": {"30400000000000000000000000000001"},
	} {
		for _, text := range texts {
			property, parseErr := ParseProperty("p", strings.ToUpper(typeName), text)
			content, err := NewContent(Body{}, []Property{property})
			got, _ := content.Property("p")
			if err = errors.Join(parseErr, err, content.Validate()); err != nil || got != property.Value || got.TypeName() != typeName || got.String() != text {
				t.Errorf("%s %q came back as %s %q, %v", typeName, text, got.TypeName(), got, err)
			}
		}
	}
	if got, _ := ParsePropertyValue("integer", "7"); got != IntValue(7) {
		t.Errorf("integer 7 is %#v", got)
	}
}

func TestBadPropertyText(t *testing.T) {
	for _, c := range [][3]string{
		{"byte", "128", "-128 to 127"}, {"int", "1.5", "whole number"}, {"uint", "-1", "from 0"}, {"long", "", "whole number"},
		{"float", "1e39", "3.4e38"}, {"boolean", "yes", "true or false"}, {"bytes", "abc", "hexadecimal"},
		{"uuid", "00", "32 hexadecimal"}, {"decimal32", "", "8 hexadecimal"}, {"char", "ab", "one character"},
		{"char", "", "one character"}, {"null", "x", "no value"}, {"string", "\xff", "UTF-8"}, {"number", "1", "not a property type"},
	} {
		_, err := ParseProperty("size", c[0], c[1])
		if !errors.Is(err, reason.PropertyTypeError) || !strings.Contains(err.Error(), `"size"`) || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%s %q: got %v, want %q", c[0], c[1], err, c[2])
		}
	}
}
