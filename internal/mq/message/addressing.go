package message

// Addressing says whether a message is meant for one queue manager, or for any instance of its queue. A put sets it.
type Addressing uint8

const (
	// AddressingUnknown is that of a message that has yet to be put, or that an older Ferry has stored or sent.
	AddressingUnknown Addressing = iota
	// ToQueue says that only the queue was named. The workload algorithm may have chosen the queue manager.
	ToQueue
	// ToQMgr says that an application, a reply-to address or a remote queue definition named the queue manager.
	ToQMgr
)

// Addressed reports whether the message was addressed to a named queue manager, and so does not follow consumers. Where
// that is unknown, it is assumed of whatever looks like a reply or a report.
func (m *Message) Addressed() bool {
	if m.Addressing != AddressingUnknown {
		return m.Addressing == ToQMgr
	}
	return m.Type == TypeReply || m.Type == TypeReport || !m.CorrelationID.IsZero() && m.ReplyToQueue == ""
}

// Drawn marks a message that a host of a cluster queue has handed to a member without an instance, while it travels
// there and waits on that member's holding queue. It is shared between copies, and so never changed.
type Drawn struct {
	Host         string
	BackoutLimit int // The BOTHRESH of the host's instance.
}
