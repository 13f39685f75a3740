package channel

import (
	"slices"

	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// numbering gives messages the sequence numbers that operators see. They are only labels: checkpoints count from a sequence's
// first message, and neither wrap nor are reset, so no sequence number can make a message look delivered.
type numbering struct {
	At   uint64 `json:"at,omitempty"`   // The checkpoint's count at the last RESET.
	Last uint64 `json:"last,omitempty"` // The number that the RESET gave to the message at that count.
}

func (n numbering) of(count uint64, wrap int) uint64 {
	number := n.Last + max(count, n.At) - n.At
	if number == 0 || wrap <= 0 {
		return number
	}
	return (number-1)%uint64(wrap) + 1
}

// pendingReset is a RESET CHANNEL that waits for the next handshake.
type pendingReset struct {
	Next int `json:"next,omitempty"` // The next message's number; zero if no RESET is pending.
	// AcceptGap lets the handshake go on although the two ends' checkpoints disagree.
	AcceptGap bool `json:"bridge,omitempty"`
}

// Reset is RESET CHANNEL: the first message of the next connection gets that sequence number, at both ends; zero means 1.
// If the channel is not running, that connection also accepts checkpoints that disagree: always if the command is given at
// the sender, and at a receiver only if no message could then arrive twice.
func (m *Manager) Reset(name string, sequence int) error {
	s, err := m.find(name)
	if err != nil {
		return err
	}
	def, _ := m.qm.Catalog.Definition(object.Channels, name)
	running := slices.ContainsFunc(m.receivers.of(name), func(r *receiver) bool { return r.status.read().State != Binding })
	if s != nil {
		def, running = m.plan(name).def, s.status.read().State == Running
	}
	if wrap := object.SequenceWrap.Of(def); sequence < 0 || sequence > wrap {
		return reason.Errorf(reason.AttributeValueError, "SEQNUM must be from 1 to channel %s's SEQWRAP, %d", name, wrap)
	}
	// A running connection proves that the checkpoints agree, and a leftover AcceptGap would hide a later gap.
	if err := m.controls.change(name, func(c *controlState) { c.Reset = pendingReset{Next: max(sequence, 1), AcceptGap: !running} }); err != nil {
		return err
	}
	if s != nil && !running {
		s.restart()
	} else if isRequester(def) {
		m.requester(name).retryNow()
	}
	return nil
}

// finishReset clears a RESET that a handshake has carried out, unless a newer one has come since.
func (t *controlTable) finishReset(name string, done pendingReset) error {
	if done == (pendingReset{}) {
		return nil
	}
	return t.change(name, func(c *controlState) {
		if c.Reset == done {
			c.Reset = pendingReset{}
		}
	})
}

// canAcceptGap reports whether adopting the receiver's checkpoint cannot repeat a message: none is in doubt, and none is
// queued that a receiver which is ahead could have already.
func (c *senderConnection) canAcceptGap(theirs checkpoint) bool {
	return c.sequenceState.messagesInDoubt() == 0 && (theirs.Sequence < c.sequenceState.confirmed.Sequence || c.isDrained(c.plan.xmitq))
}

// renumber returns a settled sequence's numbering. If next is positive, it first stores that as the next message's number.
func (s *sequenceState) renumber(next int) (numbering, error) {
	if next <= 0 {
		kept, _, err := s.store.numberings.Get(s.id.key())
		return kept, err
	}
	changed := numbering{At: s.confirmed.Sequence, Last: uint64(next - 1)}
	return changed, s.store.numberings.Save(s.id.key(), changed)
}
