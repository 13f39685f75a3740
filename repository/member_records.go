package repository

import (
	"cmp"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/ferrymq/ferry/raftfsm"
)

// This file encodes what the queue manager declares into the records that it publishes, and computes what has changed.

// maxOwnBytes bounds one member's records, which travel as one Raft command when published whole.
const maxOwnBytes = 8 << 20

// memberRecord is what the directory says of a member itself. Each of its objects has a record of its own.
type memberRecord struct {
	Suspended bool              `json:"suspended,omitempty"`
	Draining  bool              `json:"draining,omitempty"`
	Receivers []Receiver        `json:"receivers"`
	Instances map[string]string `json:"instances,omitempty"` // the addresses of a replicated queue manager's instances
	Shares    bool              `json:"shares,omitempty"`    // this full repository's release knows shared records
}

func (m memberRecord) address() string {
	for _, receiver := range m.Receivers {
		if len(receiver.Addresses) > 0 {
			return receiver.Addresses[0]
		}
	}
	return ""
}

// ownRecords is one Declaration, encoded and ready to publish. It is immutable.
type ownRecords struct {
	memberRecord
	generation uint64 // counts the calls of Declare and Refresh
	refreshes  uint64 // counts the calls of Refresh
	full       bool
	seeds      []Seed
	seedsKey   string // changes whenever the seeds do
	// record, which is the encoded memberRecord, and objects are empty unless the queue manager is a member.
	record  json.RawMessage
	objects map[string]ownObject
	digest  string    // of everything that is published
	size    int       // of the encoded records, in bytes
	updated time.Time // when record or full last changed
}

type ownObject struct {
	Object
	data    json.RawMessage
	sum     [sha256.Size]byte
	updated time.Time
}

// newOwnRecords encodes only the objects that differ from those of previous, which may be nil.
func newOwnRecords(config Config, d Declaration, previous *ownRecords) *ownRecords {
	previous = cmp.Or(previous, &ownRecords{})
	now := time.Now().UTC()
	records := &ownRecords{generation: previous.generation + 1, refreshes: previous.refreshes, full: d.Full, updated: now}
	records.Suspended, records.Draining, records.Instances = d.Suspended, d.Draining, config.Instances
	records.Shares = d.Full
	records.Receivers = slices.SortedFunc(slices.Values(d.Receivers), func(a, b Receiver) int { return cmp.Compare(a.Channel, b.Channel) })
	records.seeds = slices.SortedFunc(slices.Values(d.Seeds), func(a, b Seed) int { return cmp.Compare(a.key(), b.key()) })
	records.seedsKey = string(encode(records.seeds))
	if records.address() == "" {
		records.digest = "withdrawn"
		return records
	}
	records.record = encode(records.memberRecord)
	if records.full == previous.full && slices.Equal(records.record, previous.record) {
		records.updated = previous.updated
	}
	records.objects = make(map[string]ownObject, len(d.Objects))
	for _, object := range d.Objects {
		known, ok := previous.objects[object.Name]
		if !ok || known.Object != object {
			known = ownObject{Object: object, data: encode(object), updated: now}
			known.sum = sha256.Sum256(known.data)
		}
		records.objects[object.Name] = known
	}
	// XOR makes the digest independent of the objects' order.
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %t %s", config.Name, records.full, records.record))
	records.size = len(records.record)
	for _, object := range records.objects {
		subtle.XORBytes(sum[:], sum[:], object.sum[:])
		records.size += len(object.data)
	}
	records.digest = hex.EncodeToString(sum[:16])
	return records
}

// isMember reports that the queue manager has a cluster receiver with an address. records may be nil.
func (records *ownRecords) isMember() bool { return records != nil && records.record != nil }

// channels returns the names of the cluster receivers. records may be nil.
func (records *ownRecords) channels() []string {
	return cmp.Or(records, &ownRecords{}).memberRecord.channels()
}

func (m memberRecord) channels() (names []string) {
	for _, receiver := range m.Receivers {
		names = append(names, receiver.Channel)
	}
	return names
}

// changeFrom returns the change from base to records, without identity or version. A nil base gives the whole set.
func (records *ownRecords) changeFrom(base *ownRecords) *raftfsm.Publish {
	base = cmp.Or(base, &ownRecords{})
	p := &raftfsm.Publish{Digest: records.digest, Base: base.digest, Channels: records.channels(), Member: records.record}
	p.Full = records.full && records.isMember()
	p.Put = map[string]json.RawMessage{}
	for name, object := range records.objects {
		if base.objects[name].sum != object.sum {
			p.Put[name] = object.data
		}
	}
	for name := range base.objects {
		if _, stays := records.objects[name]; !stays {
			p.Delete = append(p.Delete, name)
		}
	}
	return p
}

// countChanges counts the records that differ from those of base, which may be nil.
func (records *ownRecords) countChanges(base *ownRecords) int {
	change := records.changeFrom(base)
	count := len(change.Put) + len(change.Delete)
	if base == nil || base.full != records.full || !slices.Equal(base.record, records.record) {
		count++
	}
	return count
}
