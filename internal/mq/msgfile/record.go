package msgfile

import (
	"errors"
	"fmt"
	"time"

	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// recordJSON is a record without its body and its check. Where the HTTP API shows a field, the name is the same.
type recordJSON struct {
	Number   int    `json:"n"`
	StoredID string `json:"stored_id,omitempty"`
	descriptorJSON
	FromAMQP          bool              `json:"from_amqp,omitempty"`
	FullCorrelationID text              `json:"full_correlation_id,omitempty"`
	Addressed         bool              `json:"addressed,omitempty"`
	Publication       *publicationJSON  `json:"publication,omitempty"`
	Transmission      *transmissionJSON `json:"transmission,omitempty"`
	DeadLetter        *deadLetterJSON   `json:"dead_letter,omitempty"`
	headJSON
}

type descriptorJSON struct {
	MessageID        id                `json:"message_id,omitzero"`
	CorrelationID    id                `json:"correlation_id,omitzero"`
	PutTime          moment            `json:"put_time,omitzero"`
	Persistence      string            `json:"persistence"`
	Priority         *message.Priority `json:"priority"`
	Type             message.Type      `json:"type,omitempty"`
	Format           text              `json:"format,omitempty"`
	ExpiresAt        moment            `json:"expires_at,omitzero"`
	DeliverAt        moment            `json:"deliver_at,omitzero"`
	ReplyToQueue     text              `json:"reply_to_queue,omitempty"`
	ReplyToQMgr      text              `json:"reply_to_qmgr,omitempty"`
	BackoutCount     uint16            `json:"backout_count,omitempty"`
	Redelivered      bool              `json:"redelivered,omitempty"`
	Report           message.Report    `json:"report,omitempty"`
	Feedback         int32             `json:"feedback,omitempty"`
	Encoding         int32             `json:"encoding,omitempty"`
	CCSID            int32             `json:"ccsid,omitempty"`
	UserID           text              `json:"user_id,omitempty"`
	AccountingToken  []byte            `json:"accounting_token,omitempty"`
	ApplIdentityData text              `json:"appl_identity_data,omitempty"`
	PutApplType      int32             `json:"put_appl_type,omitempty"`
	PutApplName      text              `json:"put_appl_name,omitempty"`
	ApplOriginData   text              `json:"appl_origin_data,omitempty"`
	GroupID          id                `json:"group_id,omitzero"`
	SequenceNumber   int32             `json:"sequence_number,omitempty"`
	Offset           int32             `json:"offset,omitempty"`
	Flags            message.Flags     `json:"flags,omitempty"`
	OriginalLength   int32             `json:"original_length,omitempty"`
}

type publicationJSON struct {
	Topic       text   `json:"topic,omitempty"`
	Retained    bool   `json:"retained,omitempty"`
	Retain      bool   `json:"retain,omitempty"`
	Local       bool   `json:"local,omitempty"`
	Forwarding  text   `json:"forwarding,omitempty"`
	Republished uint16 `json:"republished,omitempty"`
}

// transmissionJSON also has the fields of a message that mean something only while it is on its way.
type transmissionJSON struct {
	Queue        text   `json:"queue"`
	QMgr         text   `json:"qmgr"`
	Unbound      bool   `json:"unbound,omitempty"`
	Hops         uint16 `json:"hops,omitempty"`
	BackoutCount uint16 `json:"backout_count,omitempty"`
	Redelivered  bool   `json:"redelivered,omitempty"`
	Moves        uint16 `json:"moves,omitempty"`
	Relocated    bool   `json:"relocated,omitempty"`
	DrawnFrom    text   `json:"drawn_from,omitempty"`
	DrawnLimit   uint32 `json:"drawn_limit,omitempty"`
}

type deadLetterJSON struct {
	Reason      reason.Code `json:"reason"`
	Cause       text        `json:"cause,omitempty"`
	Queue       text        `json:"queue"`
	QMgr        text        `json:"qmgr"`
	PutApplName text        `json:"put_appl_name,omitempty"`
	PutTime     moment      `json:"put_time,omitzero"`
}

const persistent, nonPersistent = "persistent", "non_persistent"

// recordToJSON leaves the content to splitContent.
func recordToJSON(r Record) recordJSON {
	m := r.Message
	j := recordJSON{
		Number: r.Number, StoredID: r.StoredID, descriptorJSON: descriptorToJSON(&m.Descriptor),
		FromAMQP: m.Verbatim, FullCorrelationID: text(m.FullCorrelationID), Addressed: m.Addressed(),
	}
	if p := m.Publication; p != nil {
		j.Publication = &publicationJSON{text(p.Topic), p.Retained, p.Retain, p.Local, text(p.Forwarding), uint16(p.Republished)}
	}
	if t := m.Transmission; t != nil {
		j.Transmission = &transmissionJSON{
			Queue: text(t.Queue), QMgr: text(t.QMgr), Unbound: t.Unbound, Hops: uint16(t.Hops),
			BackoutCount: uint16(t.Backouts), Redelivered: t.Redelivered, Moves: uint16(m.Moves), Relocated: m.Relocated,
		}
		if d := m.Drawn; d != nil {
			j.Transmission.DrawnFrom, j.Transmission.DrawnLimit = text(d.Host), uint32(d.BackoutLimit)
		}
	}
	if d := m.DeadLetter; d != nil {
		j.DeadLetter = &deadLetterJSON{d.Reason, text(d.Cause), text(d.Queue), text(d.QMgr), text(d.PutApplName), moment(d.PutTime)}
	}
	return j
}

func descriptorToJSON(d *message.Descriptor) descriptorJSON {
	j := descriptorJSON{
		MessageID: id(d.MessageID), CorrelationID: id(d.CorrelationID), PutTime: moment(d.PutTime),
		Persistence: persistent, Type: d.Type, Format: text(d.Format),
		ExpiresAt: moment(d.Expires), DeliverAt: moment(d.DeliverAt), ReplyToQueue: text(d.ReplyToQueue), ReplyToQMgr: text(d.ReplyToQMgr),
		BackoutCount: uint16(d.BackoutCount), Redelivered: d.Redelivered,
		Report: d.Report, Feedback: d.Feedback, Encoding: d.Encoding, CCSID: d.CCSID,
		UserID: text(d.UserID), AccountingToken: d.AccountingToken, ApplIdentityData: text(d.ApplIdentityData),
		PutApplType: d.PutApplType, PutApplName: text(d.PutApplName), ApplOriginData: text(d.ApplOriginData),
		GroupID: id(d.GroupID), SequenceNumber: d.SequenceNumber, Offset: d.Offset, Flags: d.Flags, OriginalLength: d.OriginalLength,
	}
	if d.Priority >= 0 {
		j.Priority = &d.Priority
	}
	if d.Persistence == message.NotPersistent {
		j.Persistence = nonPersistent
	}
	return j
}

// toMessage leaves the content to joinContent.
func (j *recordJSON) toMessage() (*message.Message, error) {
	descriptor, err := j.toDescriptor()
	m := &message.Message{Descriptor: descriptor, Verbatim: j.FromAMQP, FullCorrelationID: string(j.FullCorrelationID), Addressing: message.ToQueue}
	if j.Addressed {
		m.Addressing = message.ToQMgr
	}
	if p := j.Publication; p != nil {
		m.Publication = &message.Publication{
			Topic: string(p.Topic), Retained: p.Retained, Retain: p.Retain, Local: p.Local, Forwarding: string(p.Forwarding), Republished: int(p.Republished),
		}
	}
	if t := j.Transmission; t != nil {
		m.Moves, m.Relocated, m.Transmission = int(t.Moves), t.Relocated, &message.Transmission{
			Queue: string(t.Queue), QMgr: string(t.QMgr), Unbound: t.Unbound, Hops: int(t.Hops),
			History: message.History{Backouts: int(t.BackoutCount), Redelivered: t.Redelivered},
		}
		if t.DrawnFrom != "" {
			m.Drawn = &message.Drawn{Host: string(t.DrawnFrom), BackoutLimit: int(t.DrawnLimit)}
		}
		if t.Queue == "" {
			err = errors.New(`"transmission" names no queue: name one, or remove the field`)
		}
	}
	if d := j.DeadLetter; d != nil {
		m.DeadLetter = &message.DeadLetter{
			Reason: d.Reason, Cause: string(d.Cause), Queue: string(d.Queue), QMgr: string(d.QMgr), PutApplName: string(d.PutApplName), PutTime: time.Time(d.PutTime),
		}
	}
	return m, err
}

func (j *descriptorJSON) toDescriptor() (message.Descriptor, error) {
	d := message.Descriptor{
		MessageID: message.ID(j.MessageID), CorrelationID: message.ID(j.CorrelationID), PutTime: time.Time(j.PutTime),
		Persistence: message.Persistent, Priority: message.PriorityAsQueue, Type: j.Type, Format: string(j.Format),
		Expires: time.Time(j.ExpiresAt), DeliverAt: time.Time(j.DeliverAt), ReplyToQueue: string(j.ReplyToQueue), ReplyToQMgr: string(j.ReplyToQMgr),
		BackoutCount: int(j.BackoutCount), Redelivered: j.Redelivered,
		Report: j.Report, Feedback: j.Feedback, Encoding: j.Encoding, CCSID: j.CCSID,
		UserID: string(j.UserID), AccountingToken: j.AccountingToken, ApplIdentityData: string(j.ApplIdentityData),
		PutApplType: j.PutApplType, PutApplName: string(j.PutApplName), ApplOriginData: string(j.ApplOriginData),
		GroupID: message.ID(j.GroupID), SequenceNumber: j.SequenceNumber, Offset: j.Offset, Flags: j.Flags, OriginalLength: j.OriginalLength,
	}
	if j.Priority != nil {
		d.Priority = *j.Priority
		if d.Priority < 0 || d.Priority > message.MaxPriority {
			return d, fmt.Errorf("priority %d is not between 0 and %d", d.Priority, message.MaxPriority)
		}
	}
	switch j.Persistence {
	case "", persistent:
	case nonPersistent:
		d.Persistence = message.NotPersistent
	default:
		return d, fmt.Errorf("the persistence is %s or %s, not %.60q", persistent, nonPersistent, j.Persistence)
	}
	return d, nil
}
