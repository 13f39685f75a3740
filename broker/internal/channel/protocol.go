// Package channel moves messages between queue managers: a persistent one leaves its transmission queue only when
// the receiver has committed it, and arrives once, whatever crashes.
//
// The sender records each batch in its journal before sending it. The receiver commits a batch only if it follows
// its checkpoint, and commits the new checkpoint with the messages. So that checkpoint is always the sender's last
// confirmed one, or lies within a recorded batch; a handshake, which first ends any older connection, tells which.
//
// A frame is a 4-byte big-endian length, a kind, and a payload of that length:
//
//	sender                         receiver
//	hello                 ->
//	                      <-       welcome, or goodbye
//	begin                 ->                            the doubt is settled
//	batch, message...     ->                            up to `window` batches ahead of their receipts
//	                      <-       receipt
//	heartbeat, goodbye    <->      heartbeat, goodbye
//
// A requester calls with a hello of its own. A server answers that with the hello above, and a sender with a goodbye,
// before it calls back. A ping is a hello, a welcome, and an echo each way.
package channel

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/transport/wire"
)

type frameKind byte

const (
	frameHello frameKind = 1 + iota
	frameWelcome
	frameGoodbye
	frameBatch
	frameMessage
	frameReceipt
	frameHeartbeat
	frameBegin
	frameEcho
)

const (
	window = 8
	// maxBatchBytes closes a batch whatever BATCHLIM says, since the receiver holds a batch in memory.
	maxBatchBytes = 32 << 20
	// maxControlFrame bounds every frame but a message. A message may exceed MAXMSGL by as much, for its headers.
	maxControlFrame  = 256 << 10
	handshakeTimeout = 30 * time.Second
	// maxHops ends a routing loop between queue managers.
	maxHops = 32
)

// checkpoint names the last message that a receiver committed. The zero value is the start of a sequence.
type checkpoint struct {
	Batch    string `json:"batch,omitempty"`
	Sequence uint64 `json:"sequence,omitempty"`
}

// terms are what the two ends agree on.
type terms struct {
	BatchSize        int  `json:"batchSize"`
	MaxMessageLength int  `json:"maxMessageLength"`
	HeartbeatSeconds int  `json:"heartbeatSeconds"`
	SequenceWrap     int  `json:"sequenceWrap"`
	Fast             bool `json:"fast"` // Batches without a persistent message go unrecorded.
	// Replicated overrules HBINT, so that an instance that has gone silent is soon left for the next active one.
	Replicated bool `json:"replicated,omitempty"`
	// KeepAlive has both ends send heartbeats from a timer, and expect them. It holds only if both offer it.
	KeepAlive bool `json:"keepAlive,omitempty"`
}

const replicatedHeartbeatSeconds = 2

func (m *Manager) termsOf(def object.Definition) terms {
	t := terms{
		Replicated:       m.replicated,
		KeepAlive:        true,
		BatchSize:        object.BatchSize.Of(def),
		MaxMessageLength: object.MaxMsgLength.Of(def),
		HeartbeatSeconds: object.HeartbeatInterval.Of(def),
		SequenceWrap:     object.SequenceWrap.Of(def),
		Fast:             object.NonPersistentSpeed.Of(def) == object.SpeedFast,
	}
	if t.MaxMessageLength == 0 {
		t.MaxMessageLength = object.MaxMsgLength.Of(m.qm.QMgrDefinition())
	}
	return t
}

func (t terms) agree(other terms) terms {
	agreed := terms{
		BatchSize:        max(min(t.BatchSize, other.BatchSize), 1),
		MaxMessageLength: max(min(t.MaxMessageLength, other.MaxMessageLength), 0),
		SequenceWrap:     min(t.SequenceWrap, other.SequenceWrap),
		Fast:             t.Fast && other.Fast,
	}
	if t.HeartbeatSeconds > 0 && other.HeartbeatSeconds > 0 {
		agreed.HeartbeatSeconds = min(max(t.HeartbeatSeconds, other.HeartbeatSeconds), 999_999)
	}
	agreed.Replicated = t.Replicated || other.Replicated
	if agreed.Replicated {
		agreed.HeartbeatSeconds = replicatedHeartbeatSeconds
	}
	agreed.KeepAlive = t.KeepAlive && other.KeepAlive && agreed.silence() > keepAliveSilence
	return agreed
}

func (t terms) heartbeat() time.Duration { return time.Duration(t.HeartbeatSeconds) * time.Second }

// silence is how long HBINT lets a partner say nothing. Zero is no limit.
func (t terms) silence() time.Duration { return t.heartbeat() + min(t.heartbeat(), time.Minute) }

// purpose is why a hello is sent.
type purpose string

const (
	toSend    purpose = ""
	toRequest purpose = "request"
	toPing    purpose = "ping"
)

// hello, welcome, goodbye and begin, which is a numbering, travel as JSON.
type hello struct {
	Purpose purpose `json:"purpose,omitempty"`
	Channel string  `json:"channel"`
	QMgr    string  `json:"qmgr"`
	QMID    string  `json:"qmid"`
	XmitQ   string  `json:"xmitq"`
	// A cluster sender names its cluster, and the member that it means to reach.
	Cluster string `json:"cluster,omitempty"`
	To      string `json:"to,omitempty"`
	Terms   terms  `json:"terms"`
	Offer   offer  `json:"offer"`
}

func (h hello) checkCaller() error {
	if err := object.ValidateName(object.QMgr, h.QMgr); err != nil {
		return fmt.Errorf("protocol error: %w", err)
	}
	if h.QMID == "" || len(h.QMID) > 128 {
		return errors.New("protocol error: the caller's QMID is missing or too long")
	}
	return nil
}

type welcome struct {
	QMgr        string      `json:"qmgr"`
	QMID        string      `json:"qmid"`
	Checkpoint  checkpoint  `json:"checkpoint"`
	Terms       terms       `json:"terms"`
	Compression compression `json:"compression"`
	Reset       reset       `json:"reset,omitzero"` // What an operator has ordered at the receiver.
}

type goodbye struct {
	Cause  string      `json:"cause,omitempty"`
	Reason reason.Code `json:"reason,omitempty"` // Of a refusal.
	// Idle tells a requester not to call again until it is started, and CallBack that the sender will call it.
	Idle     bool `json:"idle,omitempty"`
	CallBack bool `json:"callBack,omitempty"`
	// Final is a receiver's word that it has committed exactly what it gave receipts for, and will commit no more.
	Final bool `json:"final,omitempty"`
}

// farewell is a partner's goodbye, as the error that ends a connection.
type farewell struct{ goodbye }

// Error keeps the partner's words to one line of plain text.
func (f farewell) Error() string {
	words := strings.FieldsFunc(f.Cause, func(r rune) bool { return !unicode.IsPrint(r) })
	return fmt.Sprintf("the partner says: %.1000s", strings.Join(words, " "))
}

// batchHeader comes before a batch's messages.
type batchHeader struct {
	id       string
	count    int
	recorded bool       // Otherwise the batch is outside the sequence, and follows nothing.
	follows  checkpoint // What the receiver's checkpoint must be.
}

func newBatchID() string { return rand.Text() }

func (h batchHeader) append(dst []byte) []byte {
	dst = binary.AppendUvarint(wire.AppendBytes(dst, h.id), uint64(h.count))
	if !h.recorded {
		return append(dst, 0)
	}
	return binary.AppendUvarint(wire.AppendBytes(append(dst, 1), h.follows.Batch), h.follows.Sequence)
}

func parseBatchHeader(payload []byte) (batchHeader, error) {
	r := wire.NewReader(payload)
	h := batchHeader{id: r.Text(), count: int(r.Uvarint()), recorded: r.Byte() != 0}
	if h.recorded {
		h.follows = checkpoint{r.Text(), r.Uvarint()}
	}
	return h, r.Err()
}

// receipt says that a batch's first messages are committed: all of them, unless the receiver must wait for room.
type receipt struct {
	batch string
	count int
}

func (r receipt) append(dst []byte) []byte {
	return binary.AppendUvarint(wire.AppendBytes(dst, r.batch), uint64(r.count))
}

func parseReceipt(payload []byte) (receipt, error) {
	r := wire.NewReader(payload)
	parsed := receipt{r.Text(), int(r.Uvarint())}
	return parsed, r.Err()
}
