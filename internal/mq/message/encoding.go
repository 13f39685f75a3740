package message

import (
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/transport/amqpcodec"
	"github.com/ferrymq/ferry/internal/transport/wire"
)

// An encoded message is a version byte, the fields that are set, a zero byte, and the content.
// A field is a tag and a value: a signed varint after an even tag, a length and bytes after an odd one.
// That lets a reader skip the tags that it does not know.
const encodingVersion = 1

const (
	tagEnd            = 0
	tagType           = 2
	tagReport         = 4
	tagFeedback       = 6
	tagExpires        = 8
	tagDeliverAt      = 10
	tagEncoding       = 12
	tagCCSID          = 14
	tagPriority       = 16
	tagPersistence    = 18
	tagPutApplType    = 20
	tagPutTime        = 22
	tagSequenceNumber = 24
	tagOffset         = 26
	tagFlags          = 28
	tagOriginalLength = 30
	tagUnbound        = 32
	tagHops           = 34
	tagDeadReason     = 36
	tagDeadTime       = 38
	tagVerbatim       = 40
	tagMoves          = 42
	tagBackouts       = 44
	tagRetain         = 46
	tagRetained       = 48
	tagLocal          = 50
	tagRepublished    = 52
	tagRedelivered    = 54
	tagAddressing     = 56
	tagDrawnLimit     = 58
	tagRelocated      = 60

	tagFormat            = 1
	tagMessageID         = 3
	tagCorrelationID     = 5
	tagReplyToQueue      = 7
	tagReplyToQMgr       = 9
	tagUserID            = 11
	tagAccountingToken   = 13
	tagApplIdentityData  = 15
	tagPutApplName       = 17
	tagApplOriginData    = 19
	tagGroupID           = 21
	tagToQueue           = 23
	tagToQMgr            = 25
	tagDeadCause         = 27
	tagDeadQueue         = 29
	tagDeadQMgr          = 31
	tagDeadApplName      = 33
	tagFullCorrelationID = 35
	tagTopic             = 37
	tagForwarding        = 39
	tagDrawnHost         = 41
)

// AppendHeader appends all of the encoded message but its content, which is to follow unchanged.
func (m *Message) AppendHeader(dst []byte) []byte {
	w := fieldWriter(append(dst, encodingVersion))
	w.descriptor(&m.Descriptor)
	w.flag(tagVerbatim, m.Verbatim)
	w.flag(tagRelocated, m.Relocated)
	w.text(tagFullCorrelationID, m.FullCorrelationID)
	w.number(tagMoves, int64(m.Moves))
	w.number(tagAddressing, int64(m.Addressing))
	if d := m.Drawn; d != nil {
		w.text(tagDrawnHost, d.Host)
		w.number(tagDrawnLimit, int64(d.BackoutLimit))
	}
	if t := m.Transmission; t != nil {
		w.text(tagToQueue, t.Queue)
		w.text(tagToQMgr, t.QMgr)
		w.number(tagHops, int64(t.Hops))
		w.number(tagBackouts, int64(t.Backouts))
		w.flag(tagRedelivered, t.Redelivered)
		w.flag(tagUnbound, t.Unbound)
	}
	if p := m.Publication; p != nil {
		w.text(tagTopic, p.Topic)
		w.flag(tagRetain, p.Retain)
		w.flag(tagRetained, p.Retained)
		w.flag(tagLocal, p.Local)
		w.text(tagForwarding, p.Forwarding)
		w.number(tagRepublished, int64(p.Republished))
	}
	if d := m.DeadLetter; d != nil {
		w.number(tagDeadReason, int64(d.Reason))
		w.text(tagDeadCause, d.Cause)
		w.text(tagDeadQueue, d.Queue)
		w.text(tagDeadQMgr, d.QMgr)
		w.text(tagDeadApplName, d.PutApplName)
		w.time(tagDeadTime, d.PutTime)
	}
	return append(w, tagEnd)
}

type fieldWriter []byte

func (w *fieldWriter) descriptor(d *Descriptor) {
	w.number(tagType, int64(d.Type))
	w.number(tagReport, int64(d.Report))
	w.number(tagFeedback, int64(d.Feedback))
	w.time(tagExpires, d.Expires)
	w.time(tagDeliverAt, d.DeliverAt)
	w.number(tagEncoding, int64(d.Encoding))
	w.number(tagCCSID, int64(d.CCSID))
	w.text(tagFormat, d.Format)
	w.number(tagPriority, int64(d.Priority))
	w.number(tagPersistence, int64(d.Persistence))
	w.id(tagMessageID, &d.MessageID)
	w.id(tagCorrelationID, &d.CorrelationID)
	w.text(tagReplyToQueue, d.ReplyToQueue)
	w.text(tagReplyToQMgr, d.ReplyToQMgr)
	w.text(tagUserID, d.UserID)
	w.text(tagAccountingToken, string(d.AccountingToken))
	w.text(tagApplIdentityData, d.ApplIdentityData)
	w.number(tagPutApplType, int64(d.PutApplType))
	w.text(tagPutApplName, d.PutApplName)
	w.time(tagPutTime, d.PutTime)
	w.text(tagApplOriginData, d.ApplOriginData)
	w.id(tagGroupID, &d.GroupID)
	w.number(tagSequenceNumber, int64(d.SequenceNumber))
	w.number(tagOffset, int64(d.Offset))
	w.number(tagFlags, int64(d.Flags))
	w.number(tagOriginalLength, int64(d.OriginalLength))
}

func (w *fieldWriter) number(tag byte, value int64) {
	if value != 0 {
		*w = binary.AppendVarint(append(*w, tag), value)
	}
}

func (w *fieldWriter) flag(tag byte, on bool) {
	if on {
		w.number(tag, 1)
	}
}

func (w *fieldWriter) time(tag byte, value time.Time) {
	if !value.IsZero() {
		*w = binary.AppendVarint(append(*w, tag), value.UnixMilli())
	}
}

func (w *fieldWriter) text(tag byte, value string) {
	if value != "" {
		*w = wire.AppendBytes(append(*w, tag), value)
	}
}

func (w *fieldWriter) id(tag byte, value *ID) {
	if !value.IsZero() {
		*w = wire.AppendBytes(append(*w, tag), value[:])
	}
}

// Decode reads an encoded message. Its content aliases encoded.
func Decode(encoded []byte) (*Message, error) {
	r := wire.NewReader(encoded)
	if version := r.Byte(); version != encodingVersion {
		return nil, fmt.Errorf("message format %d is not known; this Ferry reads format %d", version, encodingVersion)
	}
	m := new(Message)
	for tag := r.Byte(); tag != tagEnd; tag = r.Byte() {
		if tag%2 == 0 {
			m.setNumber(tag, r.Varint())
		} else {
			m.setBytes(tag, r.Bytes())
		}
	}
	m.Content = r.Rest()
	if err := r.Err(); err != nil {
		return nil, fmt.Errorf("message header: %w", err)
	}
	return m, nil
}

func (m *Message) setNumber(tag byte, value int64) {
	switch tag {
	case tagType:
		m.Type = Type(value)
	case tagReport:
		m.Report = Report(value)
	case tagFeedback:
		m.Feedback = int32(value)
	case tagExpires:
		m.Expires = time.UnixMilli(value)
	case tagDeliverAt:
		m.DeliverAt = time.UnixMilli(value)
	case tagEncoding:
		m.Encoding = int32(value)
	case tagCCSID:
		m.CCSID = int32(value)
	case tagPriority:
		m.Priority = Priority(value)
	case tagPersistence:
		m.Persistence = Persistence(value)
	case tagPutApplType:
		m.PutApplType = int32(value)
	case tagPutTime:
		m.PutTime = time.UnixMilli(value)
	case tagSequenceNumber:
		m.SequenceNumber = int32(value)
	case tagOffset:
		m.Offset = int32(value)
	case tagFlags:
		m.Flags = Flags(value)
	case tagOriginalLength:
		m.OriginalLength = int32(value)
	case tagVerbatim:
		m.Verbatim = value != 0
	case tagRelocated:
		m.Relocated = value != 0
	case tagUnbound:
		ensure(&m.Transmission).Unbound = value != 0
	case tagRetain:
		ensure(&m.Publication).Retain = value != 0
	case tagRetained:
		ensure(&m.Publication).Retained = value != 0
	case tagLocal:
		ensure(&m.Publication).Local = value != 0
	case tagRepublished:
		ensure(&m.Publication).Republished = int(value)
	case tagMoves:
		m.Moves = int(value)
	case tagAddressing:
		m.Addressing = Addressing(value)
	case tagDrawnLimit:
		ensure(&m.Drawn).BackoutLimit = int(value)
	case tagBackouts:
		ensure(&m.Transmission).Backouts = int(value)
	case tagRedelivered:
		ensure(&m.Transmission).Redelivered = value != 0
	case tagHops:
		ensure(&m.Transmission).Hops = int(value)
	case tagDeadReason:
		ensure(&m.DeadLetter).Reason = reason.Code(value)
	case tagDeadTime:
		ensure(&m.DeadLetter).PutTime = time.UnixMilli(value)
	}
}

func (m *Message) setBytes(tag byte, value []byte) {
	switch tag {
	case tagFormat:
		m.Format = FormatString
		if string(value) != FormatString { // The usual format needs no allocation.
			m.Format = string(value)
		}
	case tagMessageID:
		copy(m.MessageID[:], value)
	case tagCorrelationID:
		copy(m.CorrelationID[:], value)
	case tagReplyToQueue:
		m.ReplyToQueue = string(value)
	case tagReplyToQMgr:
		m.ReplyToQMgr = string(value)
	case tagUserID:
		m.UserID = string(value)
	case tagAccountingToken:
		m.AccountingToken = value
	case tagApplIdentityData:
		m.ApplIdentityData = string(value)
	case tagPutApplName:
		m.PutApplName = string(value)
	case tagApplOriginData:
		m.ApplOriginData = string(value)
	case tagGroupID:
		copy(m.GroupID[:], value)
	case tagFullCorrelationID:
		m.FullCorrelationID = string(value)
	case tagTopic:
		ensure(&m.Publication).Topic = string(value)
	case tagForwarding:
		ensure(&m.Publication).Forwarding = string(value)
	case tagDrawnHost:
		ensure(&m.Drawn).Host = string(value)
	case tagToQueue:
		ensure(&m.Transmission).Queue = string(value)
	case tagToQMgr:
		ensure(&m.Transmission).QMgr = string(value)
	case tagDeadCause:
		ensure(&m.DeadLetter).Cause = string(value)
	case tagDeadQueue:
		ensure(&m.DeadLetter).Queue = string(value)
	case tagDeadQMgr:
		ensure(&m.DeadLetter).QMgr = string(value)
	case tagDeadApplName:
		ensure(&m.DeadLetter).PutApplName = string(value)
	}
}

func ensure[T any](header **T) *T {
	if *header == nil {
		*header = new(T)
	}
	return *header
}

// DecodeHead decodes the first bytes of an encoded message. The result's content has only the sections before the body.
// It returns nil if start does not reach the body.
func DecodeHead(start []byte) *Message {
	m, err := Decode(start)
	if err != nil {
		return nil
	}
	for rest := []byte(m.Content); len(rest) > 0; {
		if startsBody(rest) {
			m.Content = m.Content[:len(m.Content)-len(rest)]
			return m
		}
		if _, rest, err = amqpcodec.Read(rest); err != nil {
			break
		}
	}
	return nil
}

// startsBody reports whether section begins a body section, which may be cut short. It reads only the descriptor, by
// parsing it with a null in place of the value.
func startsBody(section []byte) bool {
	_, value, err := amqpcodec.Read(section[1:])
	if err != nil {
		return false
	}
	empty, _, err := amqpcodec.Read(amqpcodec.AppendNull(slices.Clone(section[:len(section)-len(value)])))
	d, _ := empty.Descriptor()
	return err == nil && (d == amqpcodec.DescData || d == amqpcodec.DescSequence || d == amqpcodec.DescValue)
}
