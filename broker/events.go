package broker

import (
	"github.com/ferrymq/ferry/broker/internal/qmgr/event"
)

// emit is for the parts that last as long as the process. A standby has no events.
func (b *Broker) emit(e event.Event) {
	if a := b.active.Load(); a != nil {
		a.qm.Events.Emit(e)
	}
}
