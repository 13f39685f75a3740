package amqpmap

import (
	"bytes"
	"math"
	"strconv"
	"strings"

	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/transport/amqpcodec"
)

const ibmPrefix = "JMS_IBM_"

// ibmField is a field of the descriptor that IBM's JMS client shows as a property.
type ibmField uint8

const (
	ibmReport ibmField = iota
	ibmMsgType
	ibmFeedback
	ibmFormat
	ibmEncoding
	ibmCharacterSet
	ibmLastInGroup
)

type ibmProperty struct {
	name  string
	field ibmField
	mask  message.Report // The report options that the property holds.
}

var ibmProperties = [...]ibmProperty{
	{"JMS_IBM_Format", ibmFormat, 0},
	{"JMS_IBM_MsgType", ibmMsgType, 0},
	{"JMS_IBM_Feedback", ibmFeedback, 0},
	{"JMS_IBM_Encoding", ibmEncoding, 0},
	{"JMS_IBM_Character_Set", ibmCharacterSet, 0},
	{"JMS_IBM_Last_Msg_In_Group", ibmLastInGroup, 0},
	{"JMS_IBM_Report_Exception", ibmReport, 0x7000000},
	{"JMS_IBM_Report_Expiration", ibmReport, 0xe00000},
	{"JMS_IBM_Report_COA", ibmReport, 0x700},
	{"JMS_IBM_Report_COD", ibmReport, 0x3800},
	{"JMS_IBM_Report_PAN", ibmReport, 0x1},
	{"JMS_IBM_Report_NAN", ibmReport, 0x2},
	{"JMS_IBM_Report_Pass_Msg_ID", ibmReport, 0x80},
	{"JMS_IBM_Report_Pass_Correl_ID", ibmReport, 0x40},
	{"JMS_IBM_Report_Discard_Msg", ibmReport, 0x8000000},
}

func findIBMProperty[T amqpcodec.Text](name T) *ibmProperty {
	if len(name) < len(ibmPrefix) || string(name[:len(ibmPrefix)]) != ibmPrefix {
		return nil
	}
	for i := range ibmProperties {
		if ibmProperties[i].name == string(name) {
			return &ibmProperties[i]
		}
	}
	return nil
}

func readIBMProperties(section amqpcodec.Section, d *message.Descriptor) error {
	if !bytes.Contains(section, []byte(ibmPrefix)) { // This is much quicker than decoding the section.
		return nil
	}
	for key, value := range section.Value().Pairs() {
		name, _ := key.Text()
		if p := findIBMProperty(name); p != nil && !value.IsNull() {
			if wanted := p.set(d, value); wanted != "" {
				return reason.Errorf(reason.PropertyTypeError, "the property %s has a value that it cannot take: give it %s", p.name, wanted)
			}
		}
	}
	return nil
}

// set stores a value in the descriptor, or returns a description of a valid one. It converts text as JMS does.
func (p *ibmProperty) set(d *message.Descriptor, value amqpcodec.Value) (wanted string) {
	text, isText := value.Text()
	switch p.field {
	case ibmFormat:
		if !isText {
			return "a string"
		}
		d.Format = string(bytes.TrimRight(text, " "))
		return ""
	case ibmLastInGroup:
		last, isBool := value.Bool()
		if !isBool && !isText {
			return "a boolean"
		}
		if last || bytes.EqualFold(text, []byte("true")) {
			d.Flags |= message.FlagLastInGroup
		}
		return ""
	}
	n, ok := integer(value)
	if isText {
		var err error
		n, err = strconv.ParseInt(string(text), 10, 32)
		ok = err == nil
	}
	switch {
	case p.field == ibmCharacterSet && isText && !ok:
		// The text is Java's name for a character set. Only UTF-8 is copied to the descriptor.
		if name := string(text); strings.EqualFold(name, "UTF-8") || strings.EqualFold(name, "UTF8") {
			d.CCSID = ccsidUTF8
		}
		return ""
	case !ok || n < math.MinInt32 || n > math.MaxInt32:
		return "an int"
	}
	return p.setNumber(d, int32(n))
}

func (p *ibmProperty) setNumber(d *message.Descriptor, n int32) (wanted string) {
	switch p.field {
	case ibmMsgType:
		d.Type = message.Type(n)
	case ibmFeedback:
		d.Feedback = n
	case ibmEncoding:
		d.Encoding = n
	case ibmCharacterSet:
		d.CCSID = n
	case ibmReport:
		if message.Report(n)&^p.mask != 0 {
			return "its own MQRO_ constant, whose bits lie within 0x" + strconv.FormatUint(uint64(p.mask), 16)
		}
		d.Report |= message.Report(n)
	}
	return ""
}

// appendValue appends the property's value, or nothing if the descriptor does not set it.
func (p *ibmProperty) appendValue(dst []byte, d *message.Descriptor) []byte {
	var n int32
	switch p.field {
	case ibmFormat:
		if d.Format != "" {
			return amqpcodec.AppendString(dst, validText(d.Format))
		}
	case ibmLastInGroup:
		if d.Flags&message.FlagLastInGroup != 0 {
			return amqpcodec.AppendBool(dst, true)
		}
	case ibmMsgType:
		if d.Type != message.TypeDatagram {
			n = int32(d.Type)
		}
	case ibmFeedback:
		n = d.Feedback
	case ibmEncoding:
		n = d.Encoding
	case ibmCharacterSet:
		n = d.CCSID
	case ibmReport:
		n = int32(d.Report & p.mask)
	}
	if n == 0 {
		return dst
	}
	return amqpcodec.AppendInt(dst, n)
}

// appendApplicationProperties appends a message's own properties, and after them those that its descriptor adds.
func appendApplicationProperties(dst []byte, own amqpcodec.Section, d *message.Descriptor) []byte {
	start := len(dst)
	dst, pairs := amqpcodec.BeginMap(amqpcodec.AppendDescriptor(dst, amqpcodec.DescApplicationProperties))
	empty := len(dst)
	for key, value := range own.Value().Pairs() {
		dst = value.Append(key.Append(dst))
	}
	var buffer [48]byte
	for i := range ibmProperties {
		p := &ibmProperties[i]
		if value := p.appendValue(buffer[:0], d); len(value) > 0 {
			if _, has := own.Lookup(p.name); !has {
				dst = append(amqpcodec.AppendString(dst, p.name), value...)
			}
		}
	}
	if len(dst) == empty {
		return dst[:start]
	}
	return pairs.End(dst)
}
