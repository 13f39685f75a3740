package object

import (
	"encoding/json"
	"strconv"
	"strings"
)

type Kind uint8

const (
	Text     Kind = iota // free text, or the name of an object
	Integer              // a number; some attributes also take a word such as AUTO
	Choice               // one of a few words
	Toggle               // one of two words that mean true and false, such as ENABLED and DISABLED
	Flag                 // true or false, written in MQSC as SHARE or NOSHARE
	List                 // several texts
	Averages             // a short-term and a long-term average, which only a status has
)

// listSeparator cannot occur in an item, since text holds no control characters.
const listSeparator = "\n"

// Value is the value of one attribute. Values can be compared with ==.
type Value struct {
	kind   Kind
	number int
	text   string
}

func TextValue(text string) Value { return Value{kind: Text, text: text} }

func IntValue(n int) Value { return Value{kind: Integer, number: n, text: strconv.Itoa(n)} }

// CountValue makes a value of kind Integer. If n is 0, the value is the word given as none.
func CountValue(n int, none string) Value {
	if n == 0 {
		return Value{kind: Integer, text: none}
	}
	return IntValue(n)
}

// AveragesValue makes a value of kind Averages. Both are blank unless they are known.
func AveragesValue(short, long int, known bool) Value {
	if !known {
		return Value{kind: Averages, text: " , "}
	}
	return Value{kind: Averages, number: short, text: strconv.Itoa(short) + ", " + strconv.Itoa(long)}
}

// ShortTerm returns the first of two Averages, as an Integer that is blank if they are.
func (v Value) ShortTerm() Value {
	if v.text[0] == ' ' {
		return Value{kind: Integer}
	}
	return IntValue(v.number)
}

func WordValue(word string) Value { return Value{kind: Choice, text: word} }

// BoolValue makes a value of kind Toggle that reads YES or NO.
func BoolValue(on bool) Value { return switchValue(Toggle, yesNo, on) }

func ListValue(items []string) Value {
	return Value{kind: List, text: strings.Join(items, listSeparator)}
}

func switchValue(kind Kind, words []string, on bool) Value {
	if on {
		return Value{kind: kind, number: 1, text: words[0]}
	}
	return Value{kind: kind, text: words[1]}
}

func (v Value) Kind() Kind { return v.kind }

// String returns the value as MQSC writes it between parentheses; a Flag reads YES or NO.
func (v Value) String() string { return strings.ReplaceAll(v.text, listSeparator, ",") }

// Int returns the number, and whether the value is one.
func (v Value) Int() (int, bool) {
	return v.number, v.kind == Integer && v.text != "" && v.text[0] <= '9'
}

// Bool reports whether a Toggle or a Flag is on.
func (v Value) Bool() bool { return v.number != 0 }

func (v Value) Items() []string {
	if v.text == "" {
		return []string{}
	}
	return strings.Split(v.text, listSeparator)
}

// MarshalJSON gives the form for Ferry's own API: a number, a boolean, an array or a string.
func (v Value) MarshalJSON() ([]byte, error) {
	if n, ok := v.Int(); ok {
		return json.Marshal(n)
	}
	switch v.kind {
	case Toggle, Flag:
		return json.Marshal(v.Bool())
	case Averages:
		return []byte("[" + strings.Trim(v.text, " ,") + "]"), nil
	case List:
		return json.Marshal(v.Items())
	default:
		return json.Marshal(v.text)
	}
}
