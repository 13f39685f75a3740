package portmux

import (
	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/internal/transport/peerlog"
)

// throttledLog writes each message at most once a minute, whatever its details.
type throttledLog struct {
	logger   hclog.Logger
	throttle peerlog.Throttle
}

func (l *throttledLog) warn(message string, args ...any) {
	if l.throttle.Due(message) {
		l.logger.Warn(message, args...)
	}
}
