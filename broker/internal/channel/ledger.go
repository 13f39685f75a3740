package channel

import (
	"sync"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/table"
)

// ledger is the channels' place in their sequences. It outlives their definitions, so that a channel that
// is deleted and defined again carries on where it was.
type ledger struct {
	qm         *qmgr.Manager
	batches    table.Table[batchRecord]
	confirmed  table.Table[checkpoint] // By stream, at the sender.
	received   table.Table[checkpoint] // By stream, at the receiver.
	numberings table.Table[numbering]  // By stream, at the sender.

	mu      sync.Mutex
	streams map[streamID]*stream
	owned   map[*stream]bool
}

// openLedger holds every message that is in doubt. It runs before anything else can take one.
func openLedger(qm *qmgr.Manager) (*ledger, error) {
	l := &ledger{
		qm:         qm,
		batches:    table.Open[batchRecord](qm.Tables(), table.ChannelBatches),
		confirmed:  table.Open[checkpoint](qm.Tables(), table.ChannelConfirmed),
		received:   table.Open[checkpoint](qm.Tables(), table.ChannelReceived),
		numberings: table.Open[numbering](qm.Tables(), table.ChannelNumberings),
		streams:    make(map[streamID]*stream),
		owned:      make(map[*stream]bool),
	}
	records, err := l.batches.All()
	if err != nil {
		return nil, err
	}
	for id, record := range records {
		s, err := l.stream(record.Stream)
		if err != nil {
			return nil, err
		}
		s.reclaim(id, record)
	}
	return l, nil
}

func (l *ledger) stream(id streamID) (*stream, error) {
	if s := l.streams[id]; s != nil {
		return s, nil
	}
	confirmed, _, err := l.confirmed.Get(id.key())
	if err != nil {
		return nil, err
	}
	l.streams[id] = &stream{id: id, ledger: l, confirmed: confirmed}
	return l.streams[id], nil
}

// acquire returns a stream for a connection to own, or nil while RESOLVE has it.
func (l *ledger) acquire(id streamID) (*stream, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	s, err := l.stream(id)
	if err != nil || l.owned[s] {
		return nil, err
	}
	l.owned[s] = true
	return s, nil
}

// acquireInDoubt returns a channel's streams that have messages in doubt and no connection to settle them.
func (l *ledger) acquireInDoubt(channel string) []*stream {
	l.mu.Lock()
	defer l.mu.Unlock()
	var found []*stream
	for id, s := range l.streams {
		if id.Channel == channel && !l.owned[s] && s.messagesInDoubt() > 0 {
			l.owned[s] = true
			found = append(found, s)
		}
	}
	return found
}

func (l *ledger) release(s *stream) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.owned, s)
}

// inDoubt counts a channel's messages that wait for a handshake or for RESOLVE. Those in flight are not among them.
func (l *ledger) inDoubt(channel string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	count := 0
	for id, s := range l.streams {
		if id.Channel == channel && !l.owned[s] {
			count += s.messagesInDoubt()
		}
	}
	return count
}
