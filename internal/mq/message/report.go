package message

import (
	"cmp"
	"time"
	"unicode/utf8"
)

// Report options. Each of the first four has two further bits, which add 100 bytes, or all, of the data.
const (
	ReportArrival   Report = 0x100
	ReportDelivery  Report = 0x800
	ReportExpiry    Report = 0x200000
	ReportException Report = 0x1000000

	ReportData = 6 * (ReportArrival | ReportDelivery | ReportExpiry | ReportException)

	ReportPassCorrelationID    Report = 0x40
	ReportPassMessageID        Report = 0x80
	ReportPassDiscardAndExpiry Report = 0x4000
	ReportDiscard              Report = 0x8000000
)

// The feedback of the reports that a queue manager makes. An exception report has a reason code instead.
const (
	FeedbackExpiry   = 258
	FeedbackArrival  = 259
	FeedbackDelivery = 260
)

const reportDataLength = 100

// NewReport makes the report of one kind that m asks for. The put gives it an id, unless m passes its own on.
func (m *Message) NewReport(kind Report, feedback int32) *Message {
	report := &Message{FullCorrelationID: m.Content.MessageIDText(), Descriptor: Descriptor{
		Type: TypeReport, Feedback: feedback, Priority: m.Priority, Persistence: m.Persistence,
		CorrelationID: m.MessageID, UserID: m.UserID, AccountingToken: m.AccountingToken, ApplIdentityData: m.ApplIdentityData,
		GroupID: m.GroupID, SequenceNumber: m.SequenceNumber, Flags: m.Flags,
	}}
	if m.Report&ReportPassMessageID != 0 {
		report.MessageID = m.MessageID
	}
	if m.Report&ReportPassCorrelationID != 0 {
		report.CorrelationID = m.CorrelationID
		report.FullCorrelationID = cmp.Or(m.Content.CorrelationText(), m.FullCorrelationID)
	}
	if m.Report&ReportPassDiscardAndExpiry != 0 {
		report.Report, report.Expires = m.Report&ReportDiscard, m.Expires
		if kind == ReportExpiry {
			report.Expires = time.Now().Add(time.Minute) // The original's expiry has passed, so the report would expire at once.
		}
	}
	parts := Parts{Body: BinaryBody(nil), Properties: m.Content.Trace()}
	if withData, withAll := m.Report&(kind<<1) != 0, m.Report&(kind<<2) != 0; withData {
		parts.Body = m.Content.Body()
		if !withAll {
			parts.Body = parts.Body.truncate(reportDataLength)
		}
		parts.Properties = m.Content.Properties()
		report.Format, report.CCSID, report.Encoding, report.OriginalLength = m.Format, m.CCSID, m.Encoding, int32(len(m.Content.Body().Bytes))
	}
	var err error
	if report.Content, err = parts.Encode(); err != nil {
		// An AMQP client may send properties that a put may not. The report then goes without them.
		report.Content, _ = Parts{Body: parts.Body}.Encode()
	}
	return report
}

// truncate returns at most length bytes of the body. Text stays text; anything else that is cut becomes binary.
func (b Body) truncate(length int) Body {
	if len(b.Bytes) <= length {
		return b
	}
	if b.Kind != BodyText {
		return BinaryBody(b.Bytes[:length])
	}
	for length > 0 && !utf8.RuneStart(b.Bytes[length]) {
		length--
	}
	return Body{BodyText, b.Bytes[:length]}
}
