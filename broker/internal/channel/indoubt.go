package channel

import (
	"cmp"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/internal/transport/wire"
)

// sequenceID names the sequence of batches that one channel carries from one transmission queue to one queue manager.
// Partner is the QMID of the other end.
type sequenceID struct {
	Channel string `json:"channel"`
	XmitQ   string `json:"xmitq"`
	Partner string `json:"partner"`
}

func (id sequenceID) key() string { return id.Channel + " " + id.XmitQ + " " + id.Partner }

// batchRecord is what the sender stores, under the batch's id, before it sends a batch.
type batchRecord struct {
	SequenceID sequenceID `json:"stream"`
	After      uint64     `json:"after"` // The sequence number before its first message.
	Count      int        `json:"count"`
	// Queue is the waiting queue that its messages are on. It is blank if they are on the transmission queue.
	Queue string `json:"queue,omitempty"`
	// Keys has each message's key as a varint, or zero if it is not persistent. It is empty once RESOLVE has settled the batch.
	Keys []byte `json:"keys,omitempty"`
}

// batch is a run of messages that were, or may have been, sent and are not yet confirmed.
type batch struct {
	batchRecord
	id        string
	recorded  bool
	holds     []heldMessage
	committed int // How many of its first messages the receiver is known to have.
}

type heldMessage struct {
	position int
	hold     queue.Hold
}

func (b *batch) checkpoint(count int) checkpoint { return checkpoint{b.id, b.After + uint64(count)} }

// sequenceState is what the sender knows of a sequence of batches: the last confirmed checkpoint, and the batches in doubt.
// It has one owner at a time: a connection, or RESOLVE CHANNEL.
type sequenceState struct {
	id    sequenceID
	store *sequenceStore
	owned bool // It is guarded by store.mu.

	mu          sync.Mutex // A connection sends on one goroutine and confirms on another.
	confirmed   checkpoint
	unconfirmed []*batch
}

// tip returns the checkpoint that the next batch follows.
func (s *sequenceState) tip() checkpoint {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, b := range slices.Backward(s.unconfirmed) {
		if b.recorded {
			return b.checkpoint(b.Count)
		}
	}
	return s.confirmed
}

func (s *sequenceState) messagesInDoubt() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	count := 0
	for _, b := range s.unconfirmed {
		count += len(b.holds)
	}
	return count
}

// begin takes over the holds as a new batch. The batch is on disk on return, unless it is fast and has no persistent message.
func (s *sequenceState) begin(waitingQueue string, holds []queue.Hold, fast bool) (batchHeader, error) {
	follows := s.tip()
	b := &batch{
		batchRecord: batchRecord{SequenceID: s.id, After: follows.Sequence, Count: len(holds), Queue: waitingQueue},
		id:          rand.Text(),
		recorded:    !fast || slices.ContainsFunc(holds, queue.Hold.Persistent),
		holds:       make([]heldMessage, len(holds)),
	}
	for i, hold := range holds {
		b.holds[i] = heldMessage{i, hold}
		key := hold.Key()
		if !hold.Persistent() {
			key = 0 // After a restart its key could be another message's.
		}
		b.Keys = binary.AppendUvarint(b.Keys, uint64(key))
	}
	if b.recorded {
		if err := s.store.batches.Save(b.id, b.batchRecord); err != nil {
			queue.ReleaseAll(holds)
			return batchHeader{}, err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unconfirmed = append(s.unconfirmed, b)
	return batchHeader{id: b.id, count: b.Count, recorded: b.recorded, follows: follows}, nil
}

// reclaim holds a recorded batch's messages again after a restart.
func (s *sequenceState) reclaim(id string, record batchRecord) {
	b := &batch{batchRecord: record, id: id, recorded: true}
	keys := wire.NewReader(record.Keys)
	for position := 0; keys.More(); position++ {
		if hold, found := s.store.qm.Claim(cmp.Or(record.Queue, s.id.XmitQ), queue.Key(keys.Uvarint())); found {
			b.holds = append(b.holds, heldMessage{position, hold})
		}
	}
	at, _ := slices.BinarySearchFunc(s.unconfirmed, b, func(x, y *batch) int { return cmp.Compare(x.After, y.After) })
	s.unconfirmed = slices.Insert(s.unconfirmed, at, b)
}

// confirm applies an ack, and reports whether its batch is complete. It does not wait for the messages' removal to be
// synced: if a crash loses that, the next handshake repeats it.
func (s *sequenceState) confirm(ack batchAck) (complete bool, err error) {
	s.mu.Lock()
	if len(s.unconfirmed) == 0 || s.unconfirmed[0].id != ack.batch || ack.count > s.unconfirmed[0].Count || ack.count < s.unconfirmed[0].committed {
		s.mu.Unlock()
		return false, errors.New("protocol error: an ack for messages that are not next")
	}
	b := s.unconfirmed[0]
	b.committed = ack.count
	if b.committed < b.Count {
		s.mu.Unlock()
		return false, nil
	}
	s.unconfirmed = s.unconfirmed[1:]
	if b.recorded {
		s.confirmed = b.checkpoint(b.Count)
	}
	s.mu.Unlock()

	unit := s.store.qm.BeginFor("channel " + s.id.Channel)
	unit.Entry().Deferrable = true
	b.divide(b.Count, unit, nil)
	if b.recorded {
		s.store.batches.Delete(unit.Entry(), b.id)
		s.store.confirmed.Set(unit.Entry(), s.id.key(), b.checkpoint(b.Count))
	}
	return true, unit.Submit(false, func(error) {})
}

// gapError means that the two ends' checkpoints cannot both be true.
type gapError struct {
	channel      string
	ours, theirs checkpoint
	inDoubt      int
}

func (e *gapError) Error() string {
	var gap string
	switch {
	case e.theirs.Sequence < e.ours.Sequence:
		gap = fmt.Sprintf("the receiver once confirmed messages %d to %d, and has no record of them now", e.theirs.Sequence+1, e.ours.Sequence)
	case e.theirs.Sequence > e.ours.Sequence:
		gap = fmt.Sprintf("the receiver has messages %d to %d, which this sender has no record of sending and may still hold",
			e.ours.Sequence+1, e.theirs.Sequence)
	default:
		gap = fmt.Sprintf("both ends are at message %d, but of different batches", e.ours.Sequence)
	}
	return fmt.Sprintf("the checkpoints disagree, as after a restore from a backup: %s. Check for lost or repeated messages, "+
		"then RESET CHANNEL('%s') at the sender, which sends all that waits (%d in doubt included). "+
		"A RESET at the receiver, and then a START, does as well only if no message could arrive twice", gap, e.channel, e.inDoubt)
}

// settleAt settles every batch in doubt by the receiver's checkpoint. One that fits no batch is a gapError, unless acceptGap
// is set.
func (s *sequenceState) settleAt(theirs checkpoint, acceptGap bool) error {
	last := slices.IndexFunc(s.unconfirmed, func(b *batch) bool {
		return b.id == theirs.Batch && b.After < theirs.Sequence && theirs.Sequence <= b.After+uint64(b.Count)
	})
	if last < 0 && theirs != s.confirmed && !acceptGap {
		return &gapError{s.id.Channel, s.confirmed, theirs, s.messagesInDoubt()}
	}
	for i, b := range s.unconfirmed {
		switch {
		case i < last:
			b.committed = b.Count
		case i == last:
			b.committed = int(theirs.Sequence - b.After)
		default:
			b.committed = 0
		}
	}
	return s.settle(theirs)
}

// settleByAcks settles every batch in flight, once the receiver has said that its acks are final.
func (s *sequenceState) settleByAcks() error {
	if len(s.unconfirmed) > 0 && s.unconfirmed[0].recorded && s.unconfirmed[0].committed > 0 {
		return s.settle(s.unconfirmed[0].checkpoint(s.unconfirmed[0].committed))
	}
	return s.settle(s.confirmed)
}

// settle removes the messages that the receiver has, and returns the others to the transmission queue.
func (s *sequenceState) settle(at checkpoint) error {
	if len(s.unconfirmed) == 0 && at == s.confirmed {
		return nil
	}
	unit := s.store.qm.BeginFor("channel " + s.id.Channel)
	var unsent []queue.Hold
	s.mu.Lock()
	for _, b := range s.unconfirmed {
		unsent = b.divide(b.committed, unit, unsent)
		s.store.batches.Delete(unit.Entry(), b.id)
	}
	s.unconfirmed, s.confirmed = nil, at
	s.mu.Unlock()
	s.store.confirmed.Set(unit.Entry(), s.id.key(), at)
	return commitThenRelease(unit, unsent)
}

// divide empties the batch: the unit removes its first delivered messages, and the others are appended to unsent.
func (b *batch) divide(delivered int, unit *qmgr.Unit, unsent []queue.Hold) []queue.Hold {
	for _, held := range b.holds {
		if held.position < delivered {
			unit.Discard(held.hold)
		} else {
			unsent = append(unsent, held.hold)
		}
	}
	b.holds, b.Keys = nil, nil
	return unsent
}

// commitThenRelease releases the unsent messages only once no batch record names them, since they may then go into another
// batch. A failure here means that the journal has stopped.
func commitThenRelease(unit *qmgr.Unit, unsent []queue.Hold) error {
	if err := unit.Commit(); err != nil {
		return err
	}
	queue.ReleaseAll(unsent)
	return nil
}

// abandonUnrecorded drops the fast, non-persistent batches of a broken connection: they may be lost, never doubled.
func (s *sequenceState) abandonUnrecorded() (dropped int, err error) {
	unit := s.store.qm.BeginFor("channel " + s.id.Channel)
	s.mu.Lock()
	s.unconfirmed = slices.DeleteFunc(s.unconfirmed, func(b *batch) bool {
		if !b.recorded {
			b.divide(b.Count, unit, nil)
		}
		return !b.recorded
	})
	s.mu.Unlock()
	dropped = unit.Len()
	return dropped, unit.Commit()
}

// resolve applies RESOLVE CHANNEL to the messages in doubt. The batches stay recorded, without their messages, so that the
// partner's checkpoint still fits one if it comes back.
func (s *sequenceState) resolve(delivered bool) error {
	unit := s.store.qm.BeginFor("channel " + s.id.Channel)
	var unsent []queue.Hold
	s.mu.Lock()
	for _, b := range s.unconfirmed {
		if delivered {
			b.committed = b.Count
		}
		unsent = b.divide(b.committed, unit, unsent)
		s.store.batches.Set(unit.Entry(), b.id, b.batchRecord)
	}
	s.mu.Unlock()
	return commitThenRelease(unit, unsent)
}
