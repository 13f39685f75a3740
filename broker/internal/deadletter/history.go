package deadletter

import (
	"hash/crc32"
	"maps"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/internal/mq/message"
)

// maxHistory is how many of the most recently sent messages are recognised if they come back.
const maxHistory = 100_000

// tries counts a message's attempts under each rule, by the rule's index.
type tries map[int]int

// identity is what a message keeps when it becomes a dead letter again. Its id alone is not enough: copies share
// one, and so may any messages whose sender chooses it.
type identity struct {
	id, correlation, group message.ID
	sequence               int32
	putTime                int64
	checksum               uint32
	queue, qmgr            string
}

func identityOf(m *message.Message) identity {
	return identity{m.MessageID, m.CorrelationID, m.GroupID, m.SequenceNumber, m.PutTime.UnixMilli(), crc32.ChecksumIEEE(m.Content), m.DeadLetter.Queue, m.DeadLetter.QMgr}
}

// departure records when a message was sent on, and the attempts that it had used by then.
type departure struct {
	at   queue.ArrivalMark
	used tries
}

// history gives a message that comes back only the attempts that it had left, so that it cannot circulate for ever.
type history struct {
	sent *lru.Cache[identity, departure]
}

func newHistory() history {
	sent, _ := lru.New[identity, departure](maxHistory) // It fails only for a size below one.
	return history{sent}
}

func (h history) record(m *message.Message, at queue.ArrivalMark, used tries) {
	id := identityOf(m)
	if first, known := h.sent.Peek(id); known {
		at = first.at // Otherwise identical messages that come back alternately would each look new.
	}
	h.sent.Add(id, departure{at, used})
}

// triesOf returns the attempts of a message that has come back, and otherwise nil. A message that was on the queue
// before an identical one left has not come back.
func (h history) triesOf(found queue.Browsed) tries {
	if earlier, known := h.sent.Get(identityOf(found.Message)); known && earlier.at.Precedes(found.Key) {
		return maps.Clone(earlier.used)
	}
	return nil
}
