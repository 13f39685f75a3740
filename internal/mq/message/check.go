package message

import (
	"unicode/utf8"

	"github.com/ferrymq/ferry/internal/mq/reason"
)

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
