package broker

import (
	"github.com/ferrymq/ferry/broker/internal/qmgr/event"
)

// events is for the parts that last as long as the process. It is nil on a standby, which has none.
func (b *Broker) events() *event.Log {
	if a := b.active.Load(); a != nil {
		return a.qm.Events
	}
	return nil
}

func (b *Broker) emit(e event.Event) { b.events().Emit(e) }
