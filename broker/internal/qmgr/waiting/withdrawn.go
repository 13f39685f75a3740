package waiting

import (
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
)

// WithdrawnGrace gives an administrator the time to define a deleted cluster receiver again.
const WithdrawnGrace = 5 * time.Minute

// Withdrawals explains why a cluster no longer has a name, so that a caller can decide whether messages for that name should
// wait. No method blocks.
type Withdrawals interface {
	// HostWithdrew reports that an unknown address may be that of a member that has withdrawn and was not removed, or
	// that this queue manager has just withdrawn itself.
	HostWithdrew(to route.Address) bool
	// LastHost returns the member, if any, that had the only queue instance of a queue that has left the cluster since a
	// message was put.
	LastHost(queue string, put time.Time) string
}
