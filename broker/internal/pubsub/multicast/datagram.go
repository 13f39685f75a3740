package multicast

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"

	"github.com/ferrymq/ferry/internal/transport/wire"
)

// A datagram has these fields, in order:
//
//	the magic, which ends in a format byte
//	the cluster and group, and then the sender's name, each after its length
//	whether it is signed, the kind, and the flags: one byte each
//	the session, the sequence number and the age: varints
//	the payload
//	if the cluster has a key, the first 16 bytes of the HMAC-SHA256 of all that
const (
	magic   = "FRYM\x01"
	macSize = 16
	// fragmentSize keeps a datagram within an Ethernet frame.
	fragmentSize = 1280
)

type kind byte

const (
	data      kind = 1
	heartbeat kind = 2 // The sequence number is the last that was sent.
	request   kind = 3 // It asks for repair. The payload is sequence numbers, as varints.
	gone      kind = 4 // The sequence number is the oldest that can still be repaired.
)

const (
	firstFragment = 1 << iota
	lastFragment
)

type datagram struct {
	sender   string
	kind     kind
	flags    byte
	session  uint64 // The session of the sender whose data it is about.
	sequence uint64 // From 1.
	age      uint64 // Milliseconds since the session's first data.
	payload  []byte
}

type codec struct {
	prefix []byte
	signed byte
	key    []byte
}

func newCodec(s Settings, key []byte) codec {
	c := codec{prefix: wire.AppendBytes([]byte(magic), s.Cluster+" "+s.Group.String()), key: key}
	if key != nil {
		c.signed = 1
	}
	return c
}

func (c codec) sign(packet []byte) []byte {
	mac := hmac.New(sha256.New, c.key)
	mac.Write(packet)
	return mac.Sum(nil)[:macSize]
}

func (c codec) encode(d datagram) []byte {
	packet := append(wire.AppendBytes(append(make([]byte, 0, 160+len(d.payload)), c.prefix...), d.sender), c.signed, byte(d.kind), d.flags)
	for _, n := range [...]uint64{d.session, d.sequence, d.age} {
		packet = binary.AppendUvarint(packet, n)
	}
	packet = append(packet, d.payload...)
	if c.key != nil {
		packet = append(packet, c.sign(packet)...)
	}
	return packet
}

// ours reports whether a packet is for this group, and not for another that shares its port.
func (c codec) ours(packet []byte) bool { return bytes.HasPrefix(packet, c.prefix) }

// decode takes a packet that ours has accepted. The payload shares the packet's memory.
func (c codec) decode(packet []byte) (d datagram, ok bool) {
	if c.key != nil {
		end := len(packet) - macSize
		if end < len(c.prefix) || !hmac.Equal(packet[end:], c.sign(packet[:end])) {
			return d, false
		}
		packet = packet[:end]
	}
	r := wire.NewReader(packet[len(c.prefix):])
	sender, signed := r.Text(), r.Byte()
	d = datagram{sender, kind(r.Byte()), r.Byte(), r.Uvarint(), r.Uvarint(), r.Uvarint(), r.Rest()}
	return d, r.Err() == nil && signed == c.signed && len(d.sender) <= 48 && d.sequence < 1<<62
}
