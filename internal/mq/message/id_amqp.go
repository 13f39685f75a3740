package message

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"strconv"

	"github.com/ferrymq/ferry/internal/transport/amqpcodec"
)

// An AMQP id is a string, a binary, a uuid or a ulong. Qpid JMS shows each as text, marking the type with a prefix.
const (
	prefixID     = "ID:"
	prefixBinary = "ID:AMQP_BINARY:"
	prefixUUID   = "ID:AMQP_UUID:"
	prefixUlong  = "ID:AMQP_ULONG:"
	prefixString = "ID:AMQP_STRING:"    // Before a string that itself begins with one of these five.
	prefixPlain  = "ID:AMQP_NO_PREFIX:" // Before a message id that does not begin with "ID:".
)

// IDOf returns the 24 bytes that stand for an AMQP id in a descriptor: the id itself, padded with zeros, or a hash if
// it is longer. Truncating would not work, because one client's ids differ only near their end. A ulong counts as its
// decimal digits. An id and each of its text forms give the same bytes.
func IDOf(id amqpcodec.Value) ID {
	switch number, data := id.Simple(); id.Kind() {
	case amqpcodec.KindString:
		return IDOfText(data)
	case amqpcodec.KindBinary, amqpcodec.KindUUID:
		return fitID(data)
	case amqpcodec.KindUlong:
		var digits [20]byte
		return fitID(strconv.AppendUint(digits[:0], number, 10))
	}
	return ID{}
}

// IDOfText is IDOf for an id's text form. IBM's form, "ID:" and 48 hexadecimal digits, gives the bytes that those
// digits encode.
func IDOfText(text []byte) ID {
	for marked := true; marked; {
		text, marked = cutStringPrefix(text)
	}
	if encoded := appendTypedID(nil, text); encoded != nil {
		return IDOf(amqpcodec.ValueOf(encoded))
	}
	if isIBMForm(text) {
		var id ID
		_, _ = hex.Decode(id[:], text[len(prefixID):]) // They were just checked.
		return id
	}
	return fitID(text)
}

// isIBMForm reports whether the text is "ID:" and 48 hexadecimal digits.
func isIBMForm(text []byte) bool {
	digits, ok := bytes.CutPrefix(text, []byte(prefixID))
	return ok && len(digits) == hex.EncodedLen(len(ID{})) && isHex(digits)
}

// IsOnlyBytes reports whether an AMQP id holds nothing beyond its 24 bytes: it is those bytes, or IBM's text form of
// them.
func IsOnlyBytes(id amqpcodec.Value) bool {
	data, _ := id.Bytes()
	return id.Kind() == amqpcodec.KindBinary && len(data) == len(ID{}) || id.Kind() == amqpcodec.KindString && isIBMForm(data)
}

// isHex avoids the error that hex.Decode would allocate.
func isHex(digits []byte) bool { return len(bytes.TrimLeft(digits, "0123456789abcdefABCDEF")) == 0 }

func fitID(data []byte) (id ID) {
	if len(data) > len(id) {
		sum := sha256.Sum256(data)
		return ID(sum[:])
	}
	copy(id[:], data)
	return id
}

func cutStringPrefix(text []byte) ([]byte, bool) {
	if rest, ok := bytes.CutPrefix(text, []byte(prefixPlain)); ok {
		return rest, true
	}
	return bytes.CutPrefix(text, []byte(prefixString))
}

// appendTypedID appends the binary, uuid or ulong that a prefixed text stands for. It returns nil for any other text.
func appendTypedID(dst, text []byte) []byte {
	if digits, ok := bytes.CutPrefix(text, []byte(prefixBinary)); ok {
		if data, err := hex.AppendDecode(nil, digits); err == nil {
			return amqpcodec.AppendBinary(dst, data)
		}
	} else if digits, ok := bytes.CutPrefix(text, []byte(prefixUUID)); ok {
		if data, err := hex.AppendDecode(nil, bytes.ReplaceAll(digits, []byte("-"), nil)); err == nil && len(data) == 16 {
			return amqpcodec.AppendUUID(dst, [16]byte(data))
		}
	} else if digits, ok := bytes.CutPrefix(text, []byte(prefixUlong)); ok {
		if n, err := strconv.ParseUint(string(digits), 10, 64); err == nil {
			return amqpcodec.AppendUlong(dst, n)
		}
	}
	return nil
}

// AMQPID is the inverse of AppendIDText and AppendJMSMessageID. Any other text gives a string.
func AMQPID(text []byte) amqpcodec.Value {
	if encoded := appendTypedID(nil, text); encoded != nil {
		return amqpcodec.ValueOf(encoded)
	}
	text, _ = cutStringPrefix(text)
	return amqpcodec.ValueOf(amqpcodec.AppendString(nil, text))
}

// AppendIDText appends an AMQP id as Qpid JMS shows a JMSCorrelationID. Most strings are unchanged.
func AppendIDText(dst []byte, id amqpcodec.Value) []byte {
	switch number, data := id.Simple(); id.Kind() {
	case amqpcodec.KindString:
		for _, prefix := range [...]string{prefixBinary, prefixUUID, prefixUlong, prefixString, prefixPlain} {
			if bytes.HasPrefix(data, []byte(prefix)) {
				dst = append(dst, prefixString...)
			}
		}
		return append(dst, data...)
	case amqpcodec.KindBinary:
		const digits = "0123456789ABCDEF" // Package hex has only lower case.
		dst = append(dst, prefixBinary...)
		for _, b := range data {
			dst = append(dst, digits[b>>4], digits[b&0xf])
		}
	case amqpcodec.KindUUID:
		dst = hex.AppendEncode(append(dst, prefixUUID...), data[:4])
		for _, group := range [...][]byte{data[4:6], data[6:8], data[8:10], data[10:]} {
			dst = hex.AppendEncode(append(dst, '-'), group)
		}
	case amqpcodec.KindUlong:
		return strconv.AppendUint(append(dst, prefixUlong...), number, 10)
	}
	return dst
}

// AppendJMSMessageID appends an AMQP id as Qpid JMS shows a JMSMessageID, which always begins with "ID:".
func AppendJMSMessageID(dst []byte, id amqpcodec.Value) []byte {
	if text, ok := id.Text(); ok && !bytes.HasPrefix(text, []byte(prefixID)) {
		dst = append(dst, prefixPlain...)
	}
	return AppendIDText(dst, id)
}

// idText returns an id's text, or "" for a binary of 24 bytes, which the descriptor holds in full.
func idText(id amqpcodec.Value) string {
	if data, _ := id.Bytes(); id.Kind() == amqpcodec.KindBinary && len(data) == len(ID{}) {
		return ""
	}
	return string(AppendIDText(nil, id))
}

// MessageIDText returns the sender's own message id, in the form that Parts.CorrelationText takes.
// It is "" if there is none, or if the descriptor's 24 bytes are the whole of it.
func (c Content) MessageIDText() string { return idText(c.amqpProperties().MessageID) }

// CorrelationText is MessageIDText for the correlation id.
func (c Content) CorrelationText() string { return idText(c.amqpProperties().CorrelationID) }
