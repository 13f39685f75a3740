// Package rfh reads and writes IBM MQ's MQRFH header, which carries the commands of queued publish/subscribe.
package rfh

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/ferrymq/ferry/internal/mq/reason"
)

// Format is the descriptor's format for a body that starts with the header.
const Format = "MQHRF"

const (
	MaxLength = 64 << 10
	MaxPairs  = 1024
)

// The header starts with its id, then version, length, encoding and CCSID of 4 bytes each, 8 of format and 4 of flags.
const (
	id          = "RFH "
	fixedLength = 32
)

// The values of a descriptor's encoding for each byte order.
const (
	EncodingBigEndian    = 273
	EncodingLittleEndian = 546
)

// Pair is one item of the NameValueString.
type Pair struct{ Name, Value string }

// Header is an MQRFH. Encoding, CCSID and Format describe the data after it.
type Header struct {
	BigEndian       bool // Of the header's own numbers.
	Encoding, CCSID int32
	Format          string
	Pairs           []Pair
}

// Values returns the values of the pairs with that name, in order.
func (h *Header) Values(name string) (values []string) {
	for _, p := range h.Pairs {
		if p.Name == name {
			values = append(values, p.Value)
		}
	}
	return values
}

// Value returns the value of the first pair with that name, or "".
func (h *Header) Value(name string) string {
	if values := h.Values(name); values != nil {
		return values[0]
	}
	return ""
}

func (h *Header) Add(name string, values ...string) {
	for _, value := range values {
		h.Pairs = append(h.Pairs, Pair{name, value})
	}
}

// OwnEncoding returns the encoding of the header itself, for the message descriptor.
func (h *Header) OwnEncoding() int32 {
	if h.BigEndian {
		return EncodingBigEndian
	}
	return EncodingLittleEndian
}

// Parse splits a body into the header and the data, which is a slice of body. The version field, which must be 1, shows
// the byte order.
func Parse(body []byte) (h Header, data []byte, err error) {
	if len(body) < fixedLength || string(body[:4]) != id {
		return h, nil, reason.Errorf(reason.RFHError, "the body does not start with an MQRFH header: %q and 28 more bytes", id)
	}
	var order binary.ByteOrder = binary.LittleEndian
	h.BigEndian = body[4] == 0
	if h.BigEndian {
		order = binary.BigEndian
	}
	length := int64(order.Uint32(body[8:]))
	switch version := order.Uint32(body[4:]); {
	case version != 1:
		return h, nil, reason.Errorf(reason.RFHError, "the MQRFH has version %d: only version 1 is read", version)
	case length < fixedLength || length > int64(min(len(body), MaxLength)):
		return h, nil, reason.Errorf(reason.RFHError, "the MQRFH gives its length as %d: it must be from %d to %d", length, fixedLength, min(len(body), MaxLength))
	}
	h.Encoding, h.CCSID = int32(order.Uint32(body[12:])), int32(order.Uint32(body[16:]))
	h.Format = strings.TrimRight(string(body[20:28]), " \x00")
	text, _, _ := bytes.Cut(body[fixedLength:length], []byte{0})
	h.Pairs, err = parsePairs(string(text))
	return h, body[length:], err
}

type StringError struct {
	At    int // Bytes from the start of the string.
	Cause string
}

func (e *StringError) Error() string { return e.Unwrap().Error() }

func (e *StringError) Unwrap() error {
	return reason.Errorf(reason.RFHStringError, "the NameValueString is wrong at byte %d: %s", e.At, e.Cause)
}

func parsePairs(text string) ([]Pair, error) {
	var pairs []Pair
	named := false
	for rest := strings.TrimLeft(text, " "); rest != ""; named = !named {
		word, after, problem := cutWord(rest)
		switch {
		case problem != "":
			return nil, &StringError{len(text) - len(rest), problem}
		case named:
			pairs[len(pairs)-1].Value = word
		case len(pairs) == MaxPairs:
			return nil, &StringError{len(text) - len(rest), fmt.Sprintf("it has over %d pairs", MaxPairs)}
		default:
			pairs = append(pairs, Pair{Name: word})
		}
		rest = strings.TrimLeft(after, " ")
	}
	if named {
		return nil, &StringError{len(text), fmt.Sprintf("the name %.60q has no value", pairs[len(pairs)-1].Name)}
	}
	return pairs, nil
}

func cutWord(text string) (word, rest, problem string) {
	if text[0] != '"' {
		word, rest, _ = strings.Cut(text, " ")
		if strings.Contains(word, `"`) {
			problem = "a word with a quote in it must be enclosed in quotes, and that quote doubled"
		}
		return word, rest, problem
	}
	for end := 1; ; end += 2 {
		next := strings.IndexByte(text[end:], '"')
		if next < 0 {
			return "", "", "a quote is not closed"
		}
		end += next
		switch {
		case end+1 == len(text) || text[end+1] == ' ':
			return strings.ReplaceAll(text[1:end], `""`, `"`), text[end+1:], ""
		case text[end+1] != '"':
			return "", "", "a blank must follow the closing quote"
		}
	}
}

// Encode returns the header followed by data. It fails on what Parse could not read back.
func (h *Header) Encode(data []byte) ([]byte, error) {
	words := make([]string, 0, 2*len(h.Pairs))
	for _, p := range h.Pairs {
		words = append(words, quote(p.Name), quote(p.Value))
	}
	text := strings.Join(words, " ")
	text += "   "[:-len(text)&3] // Pad to a multiple of four bytes.
	switch {
	case strings.Contains(text, "\x00"):
		return nil, reason.Errorf(reason.RFHStringError, "a name or value of an MQRFH cannot hold a zero byte")
	case fixedLength+len(text) > MaxLength || len(h.Pairs) > MaxPairs:
		return nil, reason.Errorf(reason.RFHStringError, "an MQRFH holds at most %d pairs and %d bytes", MaxPairs, MaxLength)
	case len(h.Format) > 8:
		return nil, reason.Errorf(reason.RFHError, "the format %.60q is longer than 8 bytes", h.Format)
	}
	var order binary.AppendByteOrder = binary.LittleEndian
	if h.BigEndian {
		order = binary.BigEndian
	}
	body := append(make([]byte, 0, fixedLength+len(text)+len(data)), id...)
	for _, n := range []int32{1, int32(fixedLength + len(text)), h.Encoding, h.CCSID} {
		body = order.AppendUint32(body, uint32(n))
	}
	body = order.AppendUint32(append(body, (h.Format + "        ")[:8]...), 0)
	return append(append(body, text...), data...), nil
}

func quote(word string) string {
	if word != "" && !strings.ContainsAny(word, ` "`) {
		return word
	}
	return `"` + strings.ReplaceAll(word, `"`, `""`) + `"`
}
