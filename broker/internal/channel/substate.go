package channel

import "sync/atomic"

// Substate is what a channel instance is doing at the moment. The zero value is for one that does nothing.
type Substate uint32

const (
	Connecting      Substate = iota + 1 // It dials, which includes the TLS handshake.
	Resynchronizing                     // It agrees on parameters with its partner, and settles what is in doubt.
	Getting
	Putting
	Sending
	Receiving
	EndingBatch // It waits for a batch to be committed.
)

// String spells it as DISPLAY CHSTATUS does.
func (s Substate) String() string {
	return [...]string{"", "NETCONNECT", "RESYNCH", "MQGET", "MQPUT", "SEND", "RECEIVE", "ENDBATCH"}[s]
}

// liveSubstate changes for each batch or request, and so takes no lock.
type liveSubstate struct {
	current atomic.Uint32
	batches atomic.Int32 // Those that a sender has sent, and whose commit is not yet confirmed.
}

func (l *liveSubstate) set(s Substate) { l.current.Store(uint32(s)) }

func (l *liveSubstate) read() Substate {
	s := Substate(l.current.Load())
	if s == Getting && l.batches.Load() > 0 {
		return EndingBatch
	}
	return s
}

func (l *liveSubstate) clear() {
	l.set(0)
	l.batches.Store(0)
}
