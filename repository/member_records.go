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

// maxOwnBytes bounds one member's records, which travel as one Raft command when published whole.
const maxOwnBytes = 8 << 20

// memberRecord is what the directory says of a member itself. Each of its objects has a record of its own.
type memberRecord struct {
	Suspended bool              `json:"suspended,omitempty"`
	Draining  bool              `json:"draining,omitempty"`
	Receivers []Receiver        `json:"receivers"`
	Instances map[string]string `json:"instances,omitempty"` // the addresses of a replicated queue manager's instances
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
	o := &ownRecords{generation: previous.generation + 1, refreshes: previous.refreshes, full: d.Full, updated: now}
	o.Suspended, o.Draining, o.Instances = d.Suspended, d.Draining, config.Instances
	for _, receiver := range d.Receivers {
		receiver.Addresses = slices.Clone(receiver.Addresses)
		o.Receivers = append(o.Receivers, receiver)
	}
	slices.SortFunc(o.Receivers, func(a, b Receiver) int { return cmp.Compare(a.Channel, b.Channel) })
	for _, seed := range d.Seeds {
		o.seeds = append(o.seeds, Seed{Channel: seed.Channel, Addresses: slices.Clone(seed.Addresses)})
	}
	slices.SortFunc(o.seeds, func(a, b Seed) int { return cmp.Compare(a.key(), b.key()) })
	o.seedsKey = string(encode(o.seeds))
	if o.address() == "" {
		o.digest = "withdrawn"
		return o
	}
	o.record = encode(o.memberRecord)
	if o.full == previous.full && slices.Equal(o.record, previous.record) {
		o.updated = previous.updated
	}
	o.objects = make(map[string]ownObject, len(d.Objects))
	for _, object := range d.Objects {
		known, ok := previous.objects[object.Name]
		if !ok || known.Object != object {
			known = ownObject{Object: object, data: encode(object), updated: now}
			known.sum = sha256.Sum256(known.data)
		}
		o.objects[object.Name] = known
	}
	// XOR makes the digest independent of the objects' order.
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %t %s", config.Name, o.full, o.record))
	o.size = len(o.record)
	for _, object := range o.objects {
		subtle.XORBytes(sum[:], sum[:], object.sum[:])
		o.size += len(object.data)
	}
	o.digest = hex.EncodeToString(sum[:16])
	return o
}

// isMember reports that the queue manager has a cluster receiver with an address. o may be nil.
func (o *ownRecords) isMember() bool { return o != nil && o.record != nil }

// channels returns the names of the cluster receivers. o may be nil.
func (o *ownRecords) channels() (names []string) {
	for _, receiver := range cmp.Or(o, &ownRecords{}).Receivers {
		names = append(names, receiver.Channel)
	}
	return names
}

// objectRecords returns the records of the objects that have one of the names. o may be nil.
func (o *ownRecords) objectRecords(names []string) map[string]raftfsm.Record {
	records := map[string]raftfsm.Record{}
	for _, name := range names {
		if object, has := cmp.Or(o, &ownRecords{}).objects[name]; has {
			records[name] = raftfsm.Record{Data: object.data, Updated: object.updated}
		}
	}
	return records
}

// changeFrom returns the change from base to o, without identity or version. A nil base gives the whole set.
func (o *ownRecords) changeFrom(base *ownRecords) *raftfsm.Publish {
	base = cmp.Or(base, &ownRecords{})
	p := &raftfsm.Publish{Digest: o.digest, Base: base.digest, Full: o.full && o.isMember(), Channels: o.channels(), Member: o.record}
	p.Put = map[string]json.RawMessage{}
	for name, object := range o.objects {
		if base.objects[name].sum != object.sum {
			p.Put[name] = object.data
		}
	}
	for name := range base.objects {
		if _, stays := o.objects[name]; !stays {
			p.Delete = append(p.Delete, name)
		}
	}
	return p
}

// countChanges counts the records that differ from those of base, which may be nil.
func (o *ownRecords) countChanges(base *ownRecords) int {
	change := o.changeFrom(base)
	count := len(change.Put) + len(change.Delete)
	if base == nil || base.full != o.full || !slices.Equal(base.record, o.record) {
		count++
	}
	return count
}
