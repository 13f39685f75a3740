package client

import (
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/mqwords"
)

// The values of a descriptor's Type.
const (
	TypeRequest  = int32(message.TypeRequest)
	TypeReply    = int32(message.TypeReply)
	TypeReport   = int32(message.TypeReport)
	TypeDatagram = int32(message.TypeDatagram)
)

// ParseReport returns the bits of a descriptor's Report for option names, as ReportOptions shows them: coa, cod,
// expiry or exception, each perhaps with -data or -full-data; pan, nan, pass-message-id, pass-correlation-id,
// pass-discard-and-expiry and discard.
func ParseReport(options ...string) (uint32, error) {
	bits, err := mqwords.ParseReport(options)
	return uint32(bits), err
}

// Group marks the messages, in their order, as one complete message group.
func Group(id ID, messages []Message) {
	for i := range messages {
		m := &messages[i]
		m.GroupID, m.SequenceNumber = id, int32(i+1)
		m.Flags |= uint32(message.FlagInGroup)
		if i == len(messages)-1 {
			m.Flags |= uint32(message.FlagLastInGroup)
		}
	}
}
