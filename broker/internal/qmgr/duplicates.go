package qmgr

import (
	"bytes"
	"time"

	"github.com/ferrymq/ferry/internal/mq/reason"
)

// These are the limits on idempotency keys and send ids. A key that is past any limit but the first is forgotten.
const (
	MaxKeyLength = 128
	KeyLifetime  = 24 * time.Hour
	MaxKeys      = 250_000
	// MaxUnanswered is how many sends of one link can be without an answer, and so may be sent again.
	MaxUnanswered = 1024
)

// Duplicates detects the repeat of a put, by its idempotency key or its send id. See Unit.Deduplicate.
type Duplicates struct{ idempotencyKeys, sendIDs *keyStore }

// PutKey distinguishes the repeat of a put from a new one.
type PutKey struct {
	// InTransaction says that the application ends the unit of work. That may take long, so a repeat is refused meanwhile.
	InTransaction bool

	keys   *keyStore
	name   string
	record keyRecord
}

// IdempotencyKey returns a key that the sender chose. The digest covers all that must be the same in a repeat.
func (d *Duplicates) IdempotencyKey(sender, key string, digest []byte) (PutKey, error) {
	if len(key) > MaxKeyLength {
		return PutKey{}, reason.Errorf(reason.OptionsError, "the idempotency key has %d bytes; shorten it to %d", len(key), MaxKeyLength)
	}
	if sender != "" {
		key = sender + "\n" + key
	}
	return PutKey{keys: d.idempotencyKeys, name: key, record: keyRecord{Digest: digest}}, nil
}

// SendID returns the key for a client that, after it reconnects, sends again what had no answer. The fingerprint covers
// the sender, the target and the whole message. The same message twice on one connection is intended, and not a repeat.
func (d *Duplicates) SendID(fingerprint string, connection []byte, link string) PutKey {
	return PutKey{keys: d.sendIDs, name: fingerprint, record: keyRecord{Digest: connection, Link: link}}
}

// ForgetSendIDs makes room for other links' ids, once a link's sender has had all its answers.
func (d *Duplicates) ForgetSendIDs(link string) { d.sendIDs.dropLink(link) }

// DedupResult says why Deduplicate did not put. It is zero if it did.
type DedupResult struct {
	Repeat bool
	// Busy is set if another unit of work has the key, and closes when that unit ends. Try again then.
	Busy <-chan struct{}

	firstID []byte
}

// Deduplicate calls put and records the key with the unit's commit, unless the put is a repeat.
func (u *Unit) Deduplicate(key PutKey, put func() error) (DedupResult, error) {
	claim := &keyClaim{PutKey: key, unit: u}
	switch other := key.keys.claim(claim); {
	case other == nil:
	case other.unit == u:
		return key.compareWith(other.record, put)
	case other.InTransaction:
		return DedupResult{}, reason.Errorf(reason.ObjectInUse, "a transaction that has not ended has this idempotency key: send again when it has")
	default:
		return DedupResult{Busy: other.ended}, nil
	}
	earlier, found, err := key.keys.table.Get(key.name)
	if found && err == nil {
		claim.end()
		return key.compareWith(earlier, put)
	}
	if err == nil {
		err = put()
	}
	if err != nil {
		claim.end()
		return DedupResult{}, err
	}
	claim.record.Time = time.Now().UnixMilli()
	claim.store()
	u.claims = append(u.claims, claim)
	return DedupResult{}, nil
}

// compareWith decides about a put whose key an earlier put has used: it is a repeat, a new put, or an error.
func (k *PutKey) compareWith(earlier keyRecord, put func() error) (DedupResult, error) {
	same, isSendID := bytes.Equal(earlier.Digest, k.record.Digest), k.record.Link != ""
	switch {
	case isSendID && same:
		return DedupResult{}, put()
	case !isSendID && !same:
		return DedupResult{}, reason.Errorf(reason.OptionsError, "this idempotency key was used for other messages or another queue: use a new key for each put")
	}
	return DedupResult{Repeat: true, firstID: earlier.FirstID}, nil
}
