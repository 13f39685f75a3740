package channel

import (
	"time"

	"github.com/ferrymq/ferry/broker/internal/route"
)

// withdrawnGrace gives an administrator the time to define a deleted cluster receiver again.
const withdrawnGrace = 5 * time.Minute

// graceFor returns how long a message that has arrived waits for its unknown address to become known.
func (m *Manager) graceFor(to route.Address) time.Duration {
	if m.clusters.HostWithdrew(to) {
		return withdrawnGrace
	}
	return m.grace
}
