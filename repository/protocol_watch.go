package repository

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/ferrymq/ferry/internal/transport/portmux"
)

// This file has the messages of a watch stream, which a partial repository (the watcher) keeps open to one full repository.
//
// The watcher sends its queries on the stream, and each registers its names. Every frame from the full repository says
// that, with the changes in it, all registered names are as the watcher has them at the frame's position. A frame is sent
// in reply to a query, when a registered name or the summary has changed, and as a heartbeat. The watcher acknowledges
// each once its look-ups reflect it. Only replies are sent while a frame is unacknowledged, so changes wait for a slow
// watcher as a set of names, which cannot outgrow those that it has registered.

// queriesInFlight bounds the queries of one stream that await their replies.
const queriesInFlight = 16

// heartbeat is the longest pause between two frames.
func (s Settings) heartbeat() time.Duration { return 2 * s.ProbeInterval }

// watchMessage goes from the watcher to the full repository.
type watchMessage struct {
	Run string `json:"run,omitempty"` // the watcher's run in gossip; it is the first message
	// Forget are registered names that the watcher has dropped. They come with a query.
	Forget      []string `json:"forget,omitempty"`
	Query       *query   `json:"query,omitempty"`
	Incarnation uint64   `json:"incarnation,omitempty"`
	// Ready says that all of the cache is registered, and that the replies have been applied.
	Ready bool   `json:"ready,omitempty"`
	Ack   uint64 `json:"ack,omitempty"` // the number of a frame, counting from 1
}

// watchFrame goes from the full repository to the watcher. C is a change, which the sender holds encoded.
type watchFrame[C any] struct {
	// Reply answers the oldest query, and is applied first. It is no newer than the rest of the frame.
	Reply *queryResult `json:"reply,omitempty"`
	// At is zero in a heartbeat if the position has not moved.
	At position `json:"at,omitzero"`
	// Summary is a result without entries. It is left out while only its position changes.
	Summary *queryResult `json:"summary,omitempty"`
	Changes map[string]C `json:"changes,omitempty"` // by name
	// Recheck are changed names that the watcher must ask for, because the answer depends on the blocks that it knows of.
	Recheck []string `json:"recheck,omitempty"`
}

// entryChange is a new entry. If Base is set, it has only what differs from the entry with that digest, so that a change
// to one instance of a queue costs the same however many there are.
type entryChange struct {
	entry
	Base string   `json:"base,omitempty"`
	Gone []string `json:"gone,omitempty"` // the QMIDs whose listings are deleted
}

func changeBetween(old, fresh entry) entryChange {
	change := entryChange{entry: entry{Digest: fresh.Digest}, Base: old.Digest}
	before := make(map[string]listing, len(old.Listings))
	for _, l := range old.Listings {
		before[l.QMID] = l
	}
	for _, l := range fresh.Listings {
		if was, listed := before[l.QMID]; !listed || !was.equal(l) {
			change.Listings = append(change.Listings, l)
		}
		delete(before, l.QMID)
	}
	for qmid := range before {
		change.Gone = append(change.Gone, qmid)
	}
	return change
}

// applyTo returns the new entry. It reports false if the change is from an entry other than old.
func (change entryChange) applyTo(old entry) (entry, bool) {
	if change.Base == "" {
		return change.entry, true
	}
	kept := slices.DeleteFunc(slices.Clone(old.Listings), func(l listing) bool {
		return slices.Contains(change.Gone, l.QMID) || slices.ContainsFunc(change.Listings, func(fresh listing) bool { return fresh.QMID == l.QMID })
	})
	return entry{Digest: change.Digest, Listings: append(kept, change.Listings...)}, change.Base == old.Digest
}

func (l listing) equal(other listing) bool {
	return l.QMID == other.QMID && l.Name == other.Name && l.Full == other.Full && sameRecord(&l.Member, &other.Member) && sameRecord(l.Object, other.Object)
}

// watchConn reads and writes the messages of a stream, each a line of JSON. One goroutine may read while others write.
type watchConn struct {
	*portmux.Conn
	patience time.Duration // how long the other end may be silent, or refuse to read
	limited  *io.LimitedReader
	decoder  *json.Decoder
}

func newWatchConn(conn *portmux.Conn, patience time.Duration) *watchConn {
	limited := &io.LimitedReader{R: conn}
	return &watchConn{Conn: conn, patience: patience, limited: limited, decoder: json.NewDecoder(limited)}
}

func (c *watchConn) receive(message any) error {
	c.limited.N = maxMessage
	_ = c.SetReadDeadline(time.Now().Add(c.patience)) // If the connection is closed, the read says so.
	err := c.decoder.Decode(message)
	if err != nil && c.limited.N == 0 {
		return fmt.Errorf("a message is over the limit of %d MiB", maxMessage>>20)
	}
	return err
}

// send makes one write, which a connection does not interleave with others.
func (c *watchConn) send(message any) error {
	_ = c.SetWriteDeadline(time.Now().Add(c.patience))
	_, err := c.Write(append(encode(message), '\n'))
	return err
}
