// Package message defines a message, and the form in which it is stored and sent between queue managers.
//
// message.go has the descriptor and headers, with addressing.go, and encoding.go stores them.
// content.go is the application's part, in AMQP's encoding, and the property files are its properties. id.go and
// id_amqp.go handle identifiers, report.go builds report messages, and trace.go carries trace context.
package message

import (
	"time"
	"unicode/utf8"

	"github.com/ferrymq/ferry/internal/mq/reason"
)

// Message is a descriptor, the application's content, and the headers that Ferry adds on the way.
type Message struct {
	Descriptor
	Content Content
	// Verbatim is set if the content came from an AMQP client, and so must reach AMQP consumers unchanged.
	Verbatim bool
	// Relocated is set while a message is on its way that a load or a move has put, and that has arrived on a queue before.
	Relocated bool
	// FullCorrelationID is the text of the AMQP id that CorrelationID stands for. It is set if the application gave
	// only the 24 bytes and Ferry knew the full id. It is kept out of the content, because the content is compared to
	// recognise a repeated put.
	FullCorrelationID string
	// Moves counts how often one queue instance of a cluster queue has handed the message to another.
	Moves      int
	Addressing Addressing
	// Drawn is set while the message is away from its host for a consumer on a member without an instance.
	Drawn *Drawn
	// Publication is set on a subscriber's copy, and may be on a message that is put to a topic.
	Publication *Publication
	// Transmission is set while the message waits on a transmission queue or crosses a channel.
	Transmission *Transmission
	// DeadLetter is set once the message could not be delivered.
	DeadLetter *DeadLetter
}

// Descriptor holds the fields of IBM MQ's MQMD. Zero means "not set" unless a field says otherwise.
type Descriptor struct {
	Type        Type // Datagram if unset.
	Report      Report
	Feedback    int32
	Expires     time.Time
	DeliverAt   time.Time // No consumer sees the message earlier.
	Encoding    int32
	CCSID       int32
	Format      string
	Priority    Priority // Zero is a priority; PriorityAsQueue takes the queue's DEFPRTY.
	Persistence Persistence

	MessageID     ID // The put makes one if unset.
	CorrelationID ID
	BackoutCount  int  // How often an application has failed on it. A get sets this field and the next; neither is encoded.
	Redelivered   bool // An application may have seen it before.
	ReplyToQueue  string
	ReplyToQMgr   string

	UserID           string
	AccountingToken  []byte
	ApplIdentityData string
	PutApplType      int32
	PutApplName      string
	PutTime          time.Time // The put sets it if unset. Times are kept to the millisecond.
	ApplOriginData   string

	GroupID        ID
	SequenceNumber int32
	Offset         int32
	Flags          Flags
	OriginalLength int32
}

// Type says what kind of message this is. Applications may use values of their own.
type Type int32

// The message types that IBM MQ defines.
const (
	TypeRequest  Type = 1
	TypeReply    Type = 2
	TypeReport   Type = 4
	TypeDatagram Type = 8
)

// Report holds IBM MQ's MQRO_ option bits.
type Report uint32

// Flags holds IBM MQ's MQMF_ bits.
type Flags uint32

const (
	FlagInGroup     Flags = 0x8
	FlagLastInGroup Flags = 0x10
)

// EndsGroup reports whether the message is its group's last: by its flag or, as in Artemis, by a JMSXGroupSeq of -1.
func (d *Descriptor) EndsGroup() bool { return d.Flags&FlagLastInGroup != 0 || d.SequenceNumber == -1 }

// Priority runs from 0, the lowest, to MaxPriority.
type Priority int8

// Priorities with a meaning of their own. The put replaces those below zero.
const (
	// PriorityAsQueueOrNormal takes the queue's DEFPRTY if that is above its default, zero, and else NormalPriority.
	PriorityAsQueueOrNormal Priority = -2
	PriorityAsQueue         Priority = -1
	NormalPriority          Priority = 4 // The default of AMQP and JMS.
	MaxPriority             Priority = 9
)

type Persistence uint8

// The put replaces PersistenceAsQueue by the queue's DEFPSIST.
const (
	PersistenceAsQueue Persistence = iota
	Persistent
	NotPersistent
)

// FormatString is the Format of a message whose body is text.
const FormatString = "MQSTR"

// MaxLength is the largest MAXMSGL.
const MaxLength = 100 << 20

// Publication says on which topic, and how, a message is published. It is shared between copies, and so never changed.
type Publication struct {
	Topic string
	// Retain asks that the message be kept for later subscribers. Retained marks a copy of one that was.
	Retain, Retained bool
	// Local stops the publication from going to other queue managers.
	Local bool
	// Publisher identifies who published it, so that a subscriber can skip its own. It is not stored.
	Publisher string
	// Forwarding is what the queue manager that forwards the publication tells the next one about it.
	Forwarding string
	// Republished counts how often a subscriber's copy has been published again.
	Republished int
}

// NextRepublished returns the Republished count for a publication that is made from a message with this header, which
// may be nil.
func (p *Publication) NextRepublished() int {
	switch {
	case p == nil:
		return 0
	case p.Topic == "":
		return p.Republished
	}
	return p.Republished + 1
}

// Transmission says where a message in transit is going.
type Transmission struct {
	Queue string
	QMgr  string
	// Unbound is set if the workload algorithm chose QMgr for this message alone, and so may choose again.
	Unbound bool
	Hops    int
	History
}

// History is the backout count and the redelivered flag that a message had on the queue instance that handed it over.
type History struct {
	Backouts    int
	Redelivered bool
}

// DeliveryCount returns AMQP's delivery-count: the backout count, but at least 1 if the message was redelivered.
func (d *Descriptor) DeliveryCount() int {
	if d.Redelivered {
		return max(d.BackoutCount, 1)
	}
	return d.BackoutCount
}

// DeadLetter holds the fields of IBM MQ's MQDLH. The message keeps its own format and content.
type DeadLetter struct {
	Reason      reason.Code
	Cause       string
	Queue       string
	QMgr        string
	PutApplName string
	PutTime     time.Time
}

// ReportsWanted masks the report options that ask for a message back: PAN, NAN, COA, COD, expiry and exception.
const ReportsWanted Report = 0x1 | 0x2 | 0x100 | 0x800 | 0x200000 | 0x1000000

// MaxApplNameLength is the most bytes that PutApplName may have.
const MaxApplNameLength = 256

// Check returns an error for a descriptor that is invalid for every queue.
func (d *Descriptor) Check() error {
	if d.Priority < PriorityAsQueueOrNormal || d.Priority > MaxPriority {
		return reason.Errorf(reason.PriorityError, "priority %d is not between 0 and %d", d.Priority, MaxPriority)
	}
	if d.Persistence > NotPersistent {
		return reason.Errorf(reason.DescriptorError, "persistence %d is not known", d.Persistence)
	}
	if d.ReplyToQueue == "" && (d.Type == TypeRequest || d.Report&ReportsWanted != 0) {
		return reason.Errorf(reason.MissingReplyToQueue, "a request, or a message that asks for reports, must name a reply-to queue")
	}
	// The limits are the widths of IBM's fields, except for the user id and the application name, which may be longer.
	for _, field := range [...]struct {
		name          string
		length, limit int
	}{
		{"format", utf8.RuneCountInString(d.Format), 8},
		{"reply-to queue", len(d.ReplyToQueue), 48},
		{"reply-to queue manager", len(d.ReplyToQMgr), 48},
		{"user id", len(d.UserID), 1024},
		{"accounting token", len(d.AccountingToken), 32},
		{"application identity data", utf8.RuneCountInString(d.ApplIdentityData), 32},
		{"application name", len(d.PutApplName), MaxApplNameLength},
		{"application origin data", utf8.RuneCountInString(d.ApplOriginData), 4},
	} {
		if field.length > field.limit {
			return reason.Errorf(reason.DescriptorError, "the %s is %d long; shorten it to %d", field.name, field.length, field.limit)
		}
	}
	return nil
}
