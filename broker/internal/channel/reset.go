package channel

import (
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// numbering gives messages the sequence numbers that operators see. They are only labels: checkpoints count
// from a stream's first message, and neither wrap nor are reset, so no number can make a message look delivered.
type numbering struct {
	At   uint64 `json:"at,omitempty"`   // The checkpoint's count at the last RESET.
	Last uint64 `json:"last,omitempty"` // The number that was then given to the message before the next.
}

func (n numbering) of(count uint64, wrap int) uint64 {
	number := n.Last + max(count, n.At) - n.At
	if number == 0 || wrap <= 0 {
		return number
	}
	return (number-1)%uint64(wrap) + 1
}

// reset is a RESET CHANNEL that waits for the next handshake.
type reset struct {
	Next int `json:"next,omitempty"` // The next message's number; zero if there is no such order.
	// Bridge accepts checkpoints that disagree.
	Bridge bool `json:"bridge,omitempty"`
}

// Reset is ResetTo with the usual number, 1.
func (m *Manager) Reset(name string) error { return m.ResetTo(name, 1) }

// ResetTo gives the first message of a channel's next connection that sequence number, at both ends; zero means 1.
// On a channel that is not running it also lets that connection accept checkpoints that disagree: always if
// given at the sender, and at a receiver only if no message could then arrive twice.
func (m *Manager) ResetTo(name string, sequence int) error {
	s, err := m.find(name)
	if err != nil {
		return err
	}
	def, _ := m.qm.Definition(object.Channels, name)
	running := len(m.receiversWhere(func(r *receiver) bool { return r.id.Channel == name && r.gauge.read().State != Binding })) > 0
	if s != nil {
		def, running = m.plan(name).def, s.gauge.read().State == Running
	}
	if wrap := object.SequenceWrap.Of(def); sequence < 0 || sequence > wrap {
		return reason.Errorf(reason.AttributeValueError, "SEQNUM must be from 1 to channel %s's SEQWRAP, %d", name, wrap)
	}
	// A connection is proof that the checkpoints agree, and a bridge that lingered would hide a later gap.
	if err := m.orders.change(name, func(o *orders) { o.Reset = reset{Next: max(sequence, 1), Bridge: !running} }); err != nil {
		return err
	}
	if s != nil && !running {
		s.restart()
	} else if requests(def) {
		m.requester(name).retryNow()
	}
	return nil
}

// finishReset forgets an order that a handshake has carried out, unless a newer one has come since.
func (m *Manager) finishReset(name string, done reset) error {
	if done == (reset{}) {
		return nil
	}
	return m.orders.change(name, func(o *orders) {
		if o.Reset == done {
			o.Reset = reset{}
		}
	})
}

// bridgesSafely reports that adopting the receiver's checkpoint cannot repeat a message: none is in doubt,
// and none waits that a receiver which is ahead could have already.
func (c *call) bridgesSafely(theirs checkpoint) bool {
	return c.stream.messagesInDoubt() == 0 && (theirs.Sequence < c.stream.confirmed.Sequence || c.isDrained(c.plan.xmitq))
}

// renumber returns a settled stream's numbering, after any change that a RESET asks for.
func (s *stream) renumber(next int) (numbering, error) {
	if next <= 0 {
		kept, _, err := s.ledger.numberings.Get(s.id.key())
		return kept, err
	}
	changed := numbering{At: s.confirmed.Sequence, Last: uint64(next - 1)}
	return changed, s.ledger.numberings.Save(s.id.key(), changed)
}
