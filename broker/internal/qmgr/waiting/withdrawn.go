package waiting

import (
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
)

// WithdrawnGrace gives an administrator the time to define a deleted cluster receiver again.
const WithdrawnGrace = 5 * time.Minute

// Withdrawals says why a cluster may have lost a name. No method waits.
type Withdrawals interface {
	// HostWithdrew reports that an unknown address may be that of a member that has withdrawn and was not removed, or
	// that this queue manager has just withdrawn itself.
	HostWithdrew(to route.Address) bool
	// LastHost returns the member, if any, that had the only instance of a queue that has left the cluster since
	// a message was put.
	LastHost(queue string, put time.Time) string
}
