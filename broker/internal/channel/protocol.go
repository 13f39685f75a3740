package channel

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/broker/internal/qmgr/waiting"
	"github.com/ferrymq/ferry/internal/mq/message"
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
	frameAck
	frameHeartbeat
	frameBegin
	frameEcho
	frameRefusal
)

const (
	// window is how many batches a sender may have in flight.
	window = 8
	// maxBatchBytes closes a batch whatever BATCHLIM says, since the receiver holds a batch in memory.
	maxBatchBytes = 32 << 20
	// maxControlFrame bounds every frame but a message. A message may exceed MAXMSGL by as much, for its headers.
	maxControlFrame  = 256 << 10
	handshakeTimeout = 30 * time.Second
	// maxHops ends a routing loop between queue managers.
	maxHops = 32
	// maxRefusals is how many targets a connection can refuse at a time, each in a frame of at most maxRefusalFrame.
	maxRefusals, maxRefusalFrame = 1000, 8 << 10
)

// checkpoint identifies the last message that a receiver committed. The zero value is the start of a sequence.
type checkpoint struct {
	Batch    string `json:"batch,omitempty"`
	Sequence uint64 `json:"sequence,omitempty"`
}

type purpose string

const (
	toSend    purpose = ""
	toRequest purpose = "request"
	toPing    purpose = "ping"
)

// hello opens a connection. It travels as JSON, as do welcome, goodbye and the begin frame, which holds a numbering.
type hello struct {
	Purpose purpose `json:"purpose,omitempty"`
	Channel string  `json:"channel"`
	QMgr    string  `json:"qmgr"`
	QMID    string  `json:"qmid"`
	XmitQ   string  `json:"xmitq"`
	// A cluster sender names its cluster, and the member that it means to reach.
	Cluster string           `json:"cluster,omitempty"`
	To      string           `json:"to,omitempty"`
	Params  parameters       `json:"terms"`
	Offer   compressionOffer `json:"offer"`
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
	QMgr        string       `json:"qmgr"`
	QMID        string       `json:"qmid"`
	Checkpoint  checkpoint   `json:"checkpoint"`
	Params      parameters   `json:"terms"`
	Compression compression  `json:"compression"`
	Reset       pendingReset `json:"reset,omitzero"` // A RESET CHANNEL that was given at the receiver.
}

type goodbye struct {
	Cause  string      `json:"cause,omitempty"`
	Reason reason.Code `json:"reason,omitempty"` // Set if the call is refused.
	// Idle tells a requester not to call again until it is started, and CallBack that the sender will call it.
	Idle     bool `json:"idle,omitempty"`
	CallBack bool `json:"callBack,omitempty"`
	// Final is the receiver's promise that it has committed exactly what it has acknowledged, and will commit no more.
	Final bool `json:"final,omitempty"`
}

// remoteCloseError is the error that a read returns for the partner's goodbye.
type remoteCloseError struct{ goodbye }

func (e remoteCloseError) Error() string { return quotePartner(e.Cause) }

// quotePartner limits the partner's text to one printable line.
func quotePartner(text string) string {
	words := strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) })
	return fmt.Sprintf("the partner says: %.1000s", strings.Join(words, " "))
}

// target is what flow control holds back: the messages for one address, with the unbound ones apart from the rest.
type target struct {
	Queue   string `json:"queue"`
	QMgr    string `json:"qmgr"`
	Unbound bool   `json:"unbound,omitempty"`
}

func targetOf(onward *message.Transmission) target {
	return target{onward.Queue, onward.QMgr, onward.Unbound}
}

func targetOfKey(key waiting.Key) target {
	queue, qmgr, _ := strings.Cut(key.Target, "@")
	return target{queue, qmgr, key.Unbound}
}

func (t target) address() route.Address { return route.Address{Queue: t.Queue, QMgr: t.QMgr} }

func (t target) key(source, user string) waiting.Key {
	return waiting.Key{Target: t.address().String(), Source: source, User: user, Unbound: t.Unbound}
}

// refusal is the receiver's latest word on one target. It travels as JSON, and lasts no longer than the connection.
type refusal struct {
	target
	// Cause says why the target takes no messages. It is blank once the target has room.
	Cause string `json:"cause,omitempty"`
	// Hold asks the sender to keep the target's messages, since earlier ones wait at the receiver.
	Hold bool `json:"hold,omitempty"`
	// IdleFor is how long ago a message last left the queue, or zero if none has.
	IdleFor time.Duration `json:"idleFor,omitempty"`
}

// batchHeader comes before a batch's messages.
type batchHeader struct {
	id       string
	count    int
	recorded bool       // Otherwise the batch is outside the sequence, and follows nothing.
	follows  checkpoint // What the receiver's checkpoint must be.
}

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

// batchAck says that the first count messages of a batch are committed: all, unless the receiver had to pause in it.
type batchAck struct {
	batch string
	count int
}

func (a batchAck) append(dst []byte) []byte {
	return binary.AppendUvarint(wire.AppendBytes(dst, a.batch), uint64(a.count))
}

func parseAck(payload []byte) (batchAck, error) {
	r := wire.NewReader(payload)
	parsed := batchAck{r.Text(), int(r.Uvarint())}
	return parsed, r.Err()
}
