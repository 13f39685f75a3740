package channel

import (
	"sync"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/table"
)

// sequenceStore holds the stored state of every sequence: its batches in doubt, its checkpoints and its numbering. That state
// outlives a channel's definition, so that a channel that is deleted and defined again carries on where it was.
type sequenceStore struct {
	qm         *qmgr.Manager
	batches    table.Table[batchRecord]
	confirmed  table.Table[checkpoint] // By sequence, at the sender.
	received   table.Table[checkpoint] // By sequence, at the receiver.
	numberings table.Table[numbering]  // By sequence, at the sender.

	mu   sync.Mutex
	byID map[sequenceID]*sequenceState
}

// openSequenceStore takes a hold on every message that is in doubt. It must run before anything else can get one.
func openSequenceStore(qm *qmgr.Manager) (*sequenceStore, error) {
	store := &sequenceStore{
		qm:         qm,
		batches:    table.Open[batchRecord](qm.Tables(), table.ChannelBatches),
		confirmed:  table.Open[checkpoint](qm.Tables(), table.ChannelConfirmed),
		received:   table.Open[checkpoint](qm.Tables(), table.ChannelReceived),
		numberings: table.Open[numbering](qm.Tables(), table.ChannelNumberings),
		byID:       make(map[sequenceID]*sequenceState),
	}
	records, err := store.batches.All()
	if err != nil {
		return nil, err
	}
	for id, record := range records {
		s, err := store.state(record.SequenceID)
		if err != nil {
			return nil, err
		}
		s.reclaim(id, record)
	}
	return store, nil
}

func (store *sequenceStore) state(id sequenceID) (*sequenceState, error) {
	if s := store.byID[id]; s != nil {
		return s, nil
	}
	confirmed, _, err := store.confirmed.Get(id.key())
	if err != nil {
		return nil, err
	}
	store.byID[id] = &sequenceState{id: id, store: store, confirmed: confirmed}
	return store.byID[id], nil
}

// acquire returns a sequence's state for a connection to own, or nil while RESOLVE has it.
func (store *sequenceStore) acquire(id sequenceID) (*sequenceState, error) {
	store.mu.Lock()
	defer store.mu.Unlock()
	s, err := store.state(id)
	if err != nil || s.owned {
		return nil, err
	}
	s.owned = true
	return s, nil
}

// acquireInDoubt acquires those of a channel's sequences that have messages in doubt and no connection to settle them.
func (store *sequenceStore) acquireInDoubt(channel string) []*sequenceState {
	store.mu.Lock()
	defer store.mu.Unlock()
	var found []*sequenceState
	for id, s := range store.byID {
		if id.Channel == channel && !s.owned && s.messagesInDoubt() > 0 {
			s.owned = true
			found = append(found, s)
		}
	}
	return found
}

func (store *sequenceStore) release(s *sequenceState) {
	store.mu.Lock()
	defer store.mu.Unlock()
	s.owned = false
}

// inDoubt counts a channel's messages that wait for a handshake or for RESOLVE. It does not count those in flight.
func (store *sequenceStore) inDoubt(channel string) int {
	store.mu.Lock()
	defer store.mu.Unlock()
	count := 0
	for id, s := range store.byID {
		if id.Channel == channel && !s.owned {
			count += s.messagesInDoubt()
		}
	}
	return count
}
