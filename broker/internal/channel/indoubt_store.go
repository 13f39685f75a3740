package channel

import (
	"sync"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/table"
)

// streamStore holds the stored state of every stream: its batches in doubt, its checkpoints and its numbering. That state
// outlives a channel's definition, so that a channel that is deleted and defined again carries on where it was.
type streamStore struct {
	qm         *qmgr.Manager
	batches    table.Table[batchRecord]
	confirmed  table.Table[checkpoint] // By stream, at the sender.
	received   table.Table[checkpoint] // By stream, at the receiver.
	numberings table.Table[numbering]  // By stream, at the sender.

	mu   sync.Mutex
	byID map[streamID]*stream
}

// openStreamStore takes a hold on every message that is in doubt. It must run before anything else can get one.
func openStreamStore(qm *qmgr.Manager) (*streamStore, error) {
	ss := &streamStore{
		qm:         qm,
		batches:    table.Open[batchRecord](qm.Tables(), table.ChannelBatches),
		confirmed:  table.Open[checkpoint](qm.Tables(), table.ChannelConfirmed),
		received:   table.Open[checkpoint](qm.Tables(), table.ChannelReceived),
		numberings: table.Open[numbering](qm.Tables(), table.ChannelNumberings),
		byID:       make(map[streamID]*stream),
	}
	records, err := ss.batches.All()
	if err != nil {
		return nil, err
	}
	for id, record := range records {
		s, err := ss.stream(record.Stream)
		if err != nil {
			return nil, err
		}
		s.reclaim(id, record)
	}
	return ss, nil
}

func (ss *streamStore) stream(id streamID) (*stream, error) {
	if s := ss.byID[id]; s != nil {
		return s, nil
	}
	confirmed, _, err := ss.confirmed.Get(id.key())
	if err != nil {
		return nil, err
	}
	ss.byID[id] = &stream{id: id, store: ss, confirmed: confirmed}
	return ss.byID[id], nil
}

// acquire returns a stream for a connection to own, or nil while RESOLVE has it.
func (ss *streamStore) acquire(id streamID) (*stream, error) {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	s, err := ss.stream(id)
	if err != nil || s.owned {
		return nil, err
	}
	s.owned = true
	return s, nil
}

// acquireInDoubt acquires those of a channel's streams that have messages in doubt and no connection to settle them.
func (ss *streamStore) acquireInDoubt(channel string) []*stream {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	var found []*stream
	for id, s := range ss.byID {
		if id.Channel == channel && !s.owned && s.messagesInDoubt() > 0 {
			s.owned = true
			found = append(found, s)
		}
	}
	return found
}

func (ss *streamStore) release(s *stream) {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	s.owned = false
}

// inDoubt counts a channel's messages that wait for a handshake or for RESOLVE. It does not count those in flight.
func (ss *streamStore) inDoubt(channel string) int {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	count := 0
	for id, s := range ss.byID {
		if id.Channel == channel && !s.owned {
			count += s.messagesInDoubt()
		}
	}
	return count
}
