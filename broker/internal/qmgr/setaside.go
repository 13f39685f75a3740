package qmgr

import (
	"context"

	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/storage/journal"
)

// PutWaiting adds a message, with its way onward, to a local queue where it waits. That is no arrival, so it makes
// no report and no copy, and PUT(DISABLED) does not apply.
func (u *Unit) PutWaiting(ctx context.Context, queue string, m *message.Message, onward message.Transmission) error {
	local, err := u.manager.localQueue(queue)
	if err != nil {
		return err
	}
	to := destination{route.Route{Queue: queue, Onward: &onward}, local}
	return u.storeMeasured(ctx, &to, m, m.Content.Length(), transit{hops: onward.Hops, past: onward.Past})
}

// SupportsWaitingQueues is false while an instance that could take over may run a release that would leave such messages behind.
func (m *Manager) SupportsWaitingQueues() bool { return m.journal.Knows(journal.Level2) }

// Unit returns the unit that the copies are added to.
func (s *Spread) Unit() *Unit { return s.unit }
