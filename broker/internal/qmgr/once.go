package qmgr

import (
	"bytes"
	"time"

	"github.com/ferrymq/ferry/internal/mq/reason"
)

// Limits on idempotency keys and send ids. Each is forgotten when it is past any but the first.
const (
	MaxKeyLength = 128
	KeyLifetime  = 24 * time.Hour
	MaxKeys      = 250_000
	// MaxUnanswered is how many sends of one link can be without an answer, and so may be sent again.
	MaxUnanswered = 1024
)

// PutKey tells the repeat of a put from a new one.
type PutKey struct {
	// InTransaction says that the application ends the unit of work. Nobody waits for that.
	InTransaction bool

	keys   *keyStore
	name   string
	record keyRecord
}

// IdempotencyKey is a key that the sender chose. The digest covers what a repeat cannot differ in.
func (m *Manager) IdempotencyKey(sender, key string, digest []byte) (PutKey, error) {
	if len(key) > MaxKeyLength {
		return PutKey{}, reason.Errorf(reason.OptionsError, "the idempotency key has %d bytes; shorten it to %d", len(key), MaxKeyLength)
	}
	if sender != "" {
		key = sender + "\n" + key
	}
	return PutKey{keys: &m.idempotencyKeys, name: key, record: keyRecord{Digest: digest}}, nil
}

// SendID is the key of a client that, on a new connection, sends again what had no answer. The fingerprint covers the
// sender, the target and the whole message. The same again on one connection is meant, and is no repeat.
func (m *Manager) SendID(fingerprint string, connection []byte, link string) PutKey {
	return PutKey{keys: &m.sendIDs, name: fingerprint, record: keyRecord{Digest: connection, Link: link}}
}

// ForgetSendIDs makes room for other links' ids, once a link's sender has had all its answers.
func (m *Manager) ForgetSendIDs(link string) { m.sendIDs.dropLink(link) }

// OnceOutcome says why Once has not put. It is zero if it has.
type OnceOutcome struct {
	Repeat bool
	// Busy closes when another unit of work, which has the key, has ended. Ask again then.
	Busy <-chan struct{}

	firstID []byte
}

// Once calls put, and records the key with the unit's commit, unless the put is a repeat.
func (u *Unit) Once(key PutKey, put func() error) (OnceOutcome, error) {
	claim := &keyClaim{keys: key.keys, key: key.name, unit: u, inTransaction: key.InTransaction, record: key.record}
	switch other := key.keys.claim(claim); {
	case other == nil:
	case other.unit == u:
		return key.compareWith(other.record, put)
	case other.inTransaction:
		return OnceOutcome{}, reason.Errorf(reason.ObjectInUse, "a transaction that has not ended has this idempotency key: send again when it has")
	default:
		return OnceOutcome{Busy: other.ended}, nil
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
		return OnceOutcome{}, err
	}
	claim.record.Time = time.Now().UnixMilli()
	claim.store()
	u.claims = append(u.claims, claim)
	return OnceOutcome{}, nil
}

// compareWith deals with a put whose key an earlier one has used.
func (k *PutKey) compareWith(earlier keyRecord, put func() error) (OnceOutcome, error) {
	same, isSendID := bytes.Equal(earlier.Digest, k.record.Digest), k.record.Link != ""
	switch {
	case isSendID && same:
		return OnceOutcome{}, put()
	case !isSendID && !same:
		return OnceOutcome{}, reason.Errorf(reason.OptionsError, "this idempotency key was used for other messages or another queue: use a new key for each put")
	}
	return OnceOutcome{Repeat: true, firstID: earlier.FirstID}, nil
}
