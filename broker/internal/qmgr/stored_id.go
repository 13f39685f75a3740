package qmgr

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"hash/crc32"

	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/internal/mq/message"
)

// StoredID names one message on one queue, for as long as it stays there. Message ids cannot, since copies share them.
//
// The key finds the message, but could come to name another one: the keys of non-persistent messages are used again after a
// restart, and all later keys after a restore from a backup. The digest tells those messages apart.
type StoredID struct {
	Key    queue.Key
	digest [8]byte
}

func (m *Manager) StoredID(found queue.Browsed) StoredID {
	stored := found.Message
	facts := append(append(make([]byte, 0, 256), m.QMID()...), stored.MessageID[:]...)
	facts = binary.AppendVarint(facts, stored.PutTime.UnixMilli())
	facts = binary.BigEndian.AppendUint32(facts, crc32.ChecksumIEEE(stored.Content))
	if letter := stored.DeadLetter; letter != nil {
		facts = fmt.Appendf(facts, "%s@%s %d", letter.Queue, letter.QMgr, letter.PutTime.UnixMilli())
	}
	if stored.Persistence != message.Persistent {
		facts = binary.AppendVarint(facts, m.started.UnixNano())
	}
	digest := sha256.Sum256(facts)
	return StoredID{found.Key, [8]byte(digest[:])}
}

func (id StoredID) String() string { return fmt.Sprintf("%016x%x", uint64(id.Key), id.digest) }

func ParseStoredID(text string) (id StoredID, ok bool) {
	raw, err := hex.DecodeString(text)
	if err != nil || len(raw) != 16 {
		return StoredID{}, false
	}
	id = StoredID{queue.Key(binary.BigEndian.Uint64(raw)), [8]byte(raw[8:])}
	return id, id.Key != 0
}
