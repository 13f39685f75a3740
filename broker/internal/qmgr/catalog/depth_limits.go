package catalog

import (
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/internal/mq/object"
)

func depthLimitsOf(def object.Definition) queue.DepthLimits {
	limits := queue.DepthLimits{High: object.DepthHighLimit.Of(def), Low: object.DepthLowLimit.Of(def)}
	if object.DepthHighEvents.Of(def) {
		limits.Enabled |= queue.DepthHigh
	}
	if object.DepthLowEvents.Of(def) {
		limits.Enabled |= queue.DepthLow
	}
	if object.DepthMaxEvents.Of(def) {
		limits.Enabled |= queue.DepthFull
	}
	return limits
}
