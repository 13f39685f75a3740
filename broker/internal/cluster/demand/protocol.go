package demand

import (
	"errors"
	"slices"

	"github.com/ferrymq/ferry/broker/internal/cluster/peer"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// The kinds of call. docs/reference/demand.md describes them.
const (
	demandCall  = "demand"  // The asker sends a request and then asks, and the host sends answers.
	surplusCall = "surplus" // A host sends a surplus, and keeps the call open while messages wait on it.
	loanCall    = "loan"    // A host sends a queue's name, and the asker keeps the call open while it has that holding queue.
	recallCall  = "recall"  // A host sends a recall, and the asker ends the call once the messages are back.
)

// maxBatch and maxBatchBytes bound an offer, unless it is a group.
const maxBatch, maxBatchBytes = 1024, 8 << 20

// request opens a demand.
type request struct {
	Queue       string      `json:"queue"`
	Selector    string      `json:"selector,omitempty"`
	Match       queue.Match `json:"match,omitzero"`
	Exclusive   bool        `json:"exclusive,omitempty"`
	KeepsGroups bool        `json:"keepsGroups,omitempty"`
	Application string      `json:"application,omitempty"`
	User        string      `json:"user,omitempty"`
	// QMgrMaxLength is the asker's own MAXMSGL, which limits a channel that has MAXMSGL(0).
	QMgrMaxLength int `json:"qmgrMaxLength,omitempty"`

	// Following says that the asker has a queue instance, whose MAXMSGL is MaxLength.
	Following bool `json:"following,omitempty"`
	MaxLength int  `json:"maxLength,omitempty"`
	// Refused has the ids, one after another, of the messages that the asker's consumers have turned down.
	Refused []byte `json:"refused,omitempty"`
}

// want stands until the host makes an offer, or the asker replaces it.
type want struct {
	Round      int         `json:"round,omitempty"` // The host repeats it, so that the asker can ignore answers to an earlier get.
	Max        int         `json:"max,omitempty"`   // Zero withdraws the want.
	MaxBytes   int         `json:"maxBytes,omitempty"`
	Match      queue.Match `json:"match,omitzero"`
	WholeGroup bool        `json:"wholeGroup,omitempty"`
	Probe      bool        `json:"probe,omitempty"` // The host says so if it has no message at present.
	// Recall has the host look on other members' holding queues before it says so, since the get will not wait for a hand-back.
	Recall bool `json:"recall,omitempty"`
	// Busy says that the asker's queue instance has a consumer or is triggered, but that nobody waits there. Only a host that
	// has no consumer answers it.
	Busy bool `json:"busy,omitempty"`
}

// ask is what the asker sends after the request. Once the host has made an offer, it ignores each ask until one replies to that.
type ask struct {
	want
	Replies bool `json:"replies,omitempty"`
	Accept  int  `json:"accept,omitempty"` // The host moves the first so many of its offer, and releases the rest.
	// TurnedDown lists the messages that the consumer has refused since the last reply. They are not moved, whatever Accept says.
	TurnedDown []message.ID `json:"turnedDown,omitempty"`
}

// answer is what the host sends. The first is empty, and says that the demand is admitted.
type answer struct {
	Round int  `json:"round,omitempty"`
	None  bool `json:"none,omitempty"`
	Offer int  `json:"offer,omitempty"` // The host holds so many messages for the asker.
	Bytes int  `json:"bytes,omitempty"` // Their size.
	Whole bool `json:"whole,omitempty"` // They are to be accepted all or not at all.
	// Settled counts accepted messages that are not on their way any more. Most have arrived, but some may have expired or gone back.
	Settled int `json:"settled,omitempty"`
}

type surplus struct {
	Queue string `json:"queue"`
}

// recall describes the messages that a host wants back from a holding queue.
type recall struct {
	Queue      string      `json:"queue"`
	Selector   string      `json:"selector,omitempty"`
	Match      queue.Match `json:"match,omitzero"`
	Max        int         `json:"max,omitempty"`
	WholeGroup bool        `json:"wholeGroup,omitempty"`
}

// refusals are the reasons for which a host turns a consumer away. Any other failure is of the members or the channels, and
// a consumer waits for it to pass.
var refusals = []error{
	reason.NotAuthorized, reason.GetInhibited, reason.ObjectInUse, reason.UnknownObjectName, reason.UnknownAliasBase, reason.QueueDeleted,
	reason.OptionNotValidForType, reason.SelectorSyntaxError, reason.MessageTooBigForChannel, reason.SyncpointLimitReached, reason.ObjectDamaged,
}

func isRefusal(err error) bool {
	return peer.Refused(err) && slices.ContainsFunc(refusals, func(code error) bool { return errors.Is(err, code) })
}
