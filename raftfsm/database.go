package raftfsm

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"hash/crc64"
	"time"

	"github.com/hashicorp/go-msgpack/v2/codec"
	"github.com/hashicorp/raft"
	"go.etcd.io/bbolt"
)

// The database has raft-boltdb's layout: log entries in MessagePack, under their big-endian indexes, and Raft's term
// and vote. bbolt checks none of that, so each transaction also stores a checksum of the whole content:
//
//	transaction id (8) | XOR of the CRC-64 of every other key with its value (8) | CRC-32C of those (4)
//
// A checksum from an earlier transaction than the last shows that a version without checksums has written since.
var (
	logBucket    = []byte("logs")
	stableBucket = []byte("conf")
	// keyChecksum sorts first, so that a page that loses its last keys does not lose this one with them.
	keyChecksum    = []byte("Checksum")
	keyCurrentTerm = []byte("CurrentTerm")

	ecma = crc64.MakeTable(crc64.ECMA)
)

func pairSum(key, value []byte) uint64 {
	sum := crc64.Checksum(binary.BigEndian.AppendUint32(nil, uint32(len(key))), ecma)
	return crc64.Update(crc64.Update(sum, ecma, key), ecma, value)
}

func checksumRecord(transaction, sum uint64) []byte {
	record := binary.BigEndian.AppendUint64(bigEndian(transaction), sum)
	return binary.BigEndian.AppendUint32(record, crc32.Checksum(record, castagnoli))
}

func bigEndian(n uint64) []byte { return binary.BigEndian.AppendUint64(nil, n) }

func decodeEntry(value []byte, entry *raft.Log) error {
	return codec.NewDecoder(bytes.NewReader(value), &codec.MsgpackHandle{}).Decode(entry)
}

type database struct{ bolt *bbolt.DB }

// openDatabase opens a file that is new, or has passed its check.
func openDatabase(path string) (*database, error) {
	bolt, err := bbolt.Open(path, 0o600, &bbolt.Options{Timeout: time.Second})
	if err != nil {
		return nil, err
	}
	if err := bolt.Update(startChecksum); err != nil {
		return nil, errors.Join(err, bolt.Close())
	}
	return &database{bolt}, nil
}

// startChecksum creates the buckets if need be, and stores the checksum of what they hold.
func startChecksum(tx *bbolt.Tx) error {
	var sum uint64
	for _, name := range [][]byte{logBucket, stableBucket} {
		bucket, err := tx.CreateBucketIfNotExists(name)
		if err != nil {
			return err
		}
		cursor := bucket.Cursor()
		for key, value := cursor.First(); key != nil; key, value = cursor.Next() {
			if !bytes.Equal(key, keyChecksum) {
				sum ^= pairSum(key, value)
			}
		}
	}
	return tx.Bucket(stableBucket).Put(keyChecksum, checksumRecord(uint64(tx.ID()), sum))
}

// close returns the id of the last transaction.
func (d *database) close() (transaction uint64, err error) {
	err = d.bolt.View(func(tx *bbolt.Tx) error {
		transaction = uint64(tx.ID())
		return nil
	})
	return transaction, errors.Join(err, d.bolt.Close())
}

// summedBucket updates the checksum with each change to a bucket.
type summedBucket struct {
	bucket *bbolt.Bucket
	sum    uint64
}

func (b *summedBucket) put(key, value []byte) error {
	if old := b.bucket.Get(key); old != nil {
		b.sum ^= pairSum(key, old)
	}
	b.sum ^= pairSum(key, value)
	return b.bucket.Put(key, value)
}

func (d *database) update(bucket []byte, change func(*summedBucket) error) error {
	return d.bolt.Update(func(tx *bbolt.Tx) error {
		stable := tx.Bucket(stableBucket)
		b := summedBucket{tx.Bucket(bucket), binary.BigEndian.Uint64(stable.Get(keyChecksum)[8:])}
		if err := change(&b); err != nil {
			return err
		}
		return stable.Put(keyChecksum, checksumRecord(uint64(tx.ID()), b.sum))
	})
}

func (d *database) FirstIndex() (uint64, error) { return d.indexAt((*bbolt.Cursor).First) }

func (d *database) LastIndex() (uint64, error) { return d.indexAt((*bbolt.Cursor).Last) }

func (d *database) indexAt(move func(*bbolt.Cursor) (key, value []byte)) (index uint64, err error) {
	err = d.bolt.View(func(tx *bbolt.Tx) error {
		if key, _ := move(tx.Bucket(logBucket).Cursor()); key != nil {
			index = binary.BigEndian.Uint64(key)
		}
		return nil
	})
	return index, err
}

func (d *database) GetLog(index uint64, entry *raft.Log) error {
	return d.bolt.View(func(tx *bbolt.Tx) error {
		value := tx.Bucket(logBucket).Get(bigEndian(index))
		if value == nil {
			return raft.ErrLogNotFound
		}
		return decodeEntry(value, entry)
	})
}

func (d *database) StoreLog(entry *raft.Log) error { return d.StoreLogs([]*raft.Log{entry}) }

func (d *database) StoreLogs(entries []*raft.Log) error {
	return d.update(logBucket, func(b *summedBucket) error {
		for _, entry := range entries {
			var value []byte
			if err := codec.NewEncoderBytes(&value, &codec.MsgpackHandle{}).Encode(entry); err != nil {
				return err
			}
			if err := b.put(bigEndian(entry.Index), value); err != nil {
				return err
			}
		}
		return nil
	})
}

func (d *database) DeleteRange(first, last uint64) error {
	return d.update(logBucket, func(b *summedBucket) error {
		// The keys are gathered first, since a cursor may skip one after a deletion.
		var keys [][]byte
		cursor := b.bucket.Cursor()
		for key, value := cursor.Seek(bigEndian(first)); key != nil && binary.BigEndian.Uint64(key) <= last; key, value = cursor.Next() {
			keys = append(keys, key)
			b.sum ^= pairSum(key, value)
		}
		for _, key := range keys {
			if err := b.bucket.Delete(key); err != nil {
				return err
			}
		}
		return nil
	})
}

func (d *database) Set(key, value []byte) error {
	return d.update(stableBucket, func(b *summedBucket) error { return b.put(key, value) })
}

// Get returns nil for a key that was never set, and GetUint64 returns 0.
func (d *database) Get(key []byte) (value []byte, err error) {
	err = d.bolt.View(func(tx *bbolt.Tx) error {
		value = bytes.Clone(tx.Bucket(stableBucket).Get(key))
		return nil
	})
	return value, err
}

func (d *database) SetUint64(key []byte, n uint64) error { return d.Set(key, bigEndian(n)) }

func (d *database) GetUint64(key []byte) (uint64, error) {
	value, err := d.Get(key)
	if err != nil || value == nil {
		return 0, err
	}
	if len(value) != 8 {
		return 0, fmt.Errorf("%w: %s is not a number", ErrDamaged, key)
	}
	return binary.BigEndian.Uint64(value), nil
}
