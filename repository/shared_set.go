package repository

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"iter"
	"maps"

	"github.com/ferrymq/ferry/raftfsm"
)

// SharedRecord is a record that the Raft group owns. It must not be modified.
type SharedRecord = raftfsm.Shared

// sharedBuckets is the number of parts in which two members compare their sets, so that a change sends only one part.
const sharedBuckets = 256

type bucketSums [sharedBuckets]uint64

// SharedSet is the shared records that a member has at one moment, tombstones included. It never changes.
type SharedSet struct {
	records map[string]*SharedRecord // by key
	sums    bucketSums               // the XOR of each bucket's records' hashes
	digest  string
}

// Get returns the record of that kind and name, which may be a tombstone. It returns nil if there has never been one.
func (s *SharedSet) Get(kind, name string) *SharedRecord {
	return s.records[raftfsm.SharedKey(kind, name)]
}

// All yields the records of one kind, tombstones included, in no order.
func (s *SharedSet) All(kind string) iter.Seq[*SharedRecord] { return s.Since(nil, kind) }

// Since yields those of All that an earlier set of this member lacks. That may be nil.
func (s *SharedSet) Since(earlier *SharedSet, kind string) iter.Seq[*SharedRecord] {
	return func(yield func(*SharedRecord) bool) {
		for key, record := range s.records {
			if record.Kind == kind && (earlier == nil || earlier.records[key] != record) && !yield(record) {
				return
			}
		}
	}
}

// Empty reports that the set has no record, not even a tombstone.
func (s *SharedSet) Empty() bool { return len(s.records) == 0 }

// news returns those of the records that would change the set.
func (s *SharedSet) news(records iter.Seq[*SharedRecord]) (newer []*SharedRecord) {
	for record := range records {
		if record == nil {
			continue
		}
		if old := s.records[record.Key()]; old != record && record.Supersedes(old) {
			newer = append(newer, record)
		}
	}
	return newer
}

// newerIn returns those of some records, by key, that supersede the others'.
func newerIn(records, others map[string]*SharedRecord) (newer []*SharedRecord) {
	for key, record := range records {
		if other := others[key]; other != record && record.Supersedes(other) {
			newer = append(newer, record)
		}
	}
	return newer
}

// with returns the set that has the records too, where they supersede its own.
func (s *SharedSet) with(records []*SharedRecord) *SharedSet {
	next := &SharedSet{records: make(map[string]*SharedRecord, len(s.records)+len(records)), sums: s.sums}
	maps.Copy(next.records, s.records)
	for _, record := range records {
		key := record.Key()
		if old := next.records[key]; record.Supersedes(old) {
			next.sums[bucketOf(key)] ^= hashOf(old) ^ hashOf(record)
			next.records[key] = record
		}
	}
	var all uint64
	for _, sum := range next.sums {
		all ^= sum
	}
	next.digest = base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint64(nil, all)[:6])
	return next
}

// differing returns the records of the buckets that differ from another set's.
func (s *SharedSet) differing(other *bucketSums) (records []*SharedRecord) {
	for key, record := range s.records {
		if b := bucketOf(key); s.sums[b] != other[b] {
			records = append(records, record)
		}
	}
	return records
}

func bucketOf(key string) uint32 { return crc32.ChecksumIEEE([]byte(key)) % sharedBuckets }

// hashOf returns 0 for nil.
func hashOf(record *SharedRecord) uint64 {
	if record == nil {
		return 0
	}
	sum := sha256.Sum256(contentOf(record))
	return binary.BigEndian.Uint64(sum[:])
}

// contentOf returns all of a record but its proof.
func contentOf(r *SharedRecord) []byte {
	return fmt.Appendf(nil, "%q %q %d %d.%d %q %t %t %s", r.Kind, r.Name, r.Version, r.At.Unix(), r.At.Nanosecond(), r.By, r.Initial, r.Deleted, []byte(r.Data))
}
