package deadletter

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

const (
	maxIndexes    = 4
	maxIndexBytes = 32 << 20
	// An index that nobody uses for keepFor is dropped.
	keepFor = 15 * time.Minute
	// readFor is how long one count reads new messages. The next count goes on from there.
	readFor = time.Second
)

// Counter counts the messages of dead-letter queues, and can tell later exactly which messages a count covered. A mark in the
// order of arrival could not, since a message gets its place before its commit makes it visible.
//
// The zero value is ready for use, and safe for concurrent use. It does nothing between calls.
type Counter struct {
	mu      sync.Mutex
	indexes []*keptIndex // The one that was used last comes last.
}

type keptIndex struct {
	queue  string
	id     string // No other index has it, even after a restart.
	expiry *time.Timer
	lock   chan struct{} // It guards index. A caller that waits for it can give up.
	index  index
}

// Count counts the messages that fit the selection's reason and destination.
func (c *Counter) Count(ctx context.Context, name string, from Source, selection Selection) (Counts, error) {
	kept := c.find(name, true)
	deadline := time.Now().Add(readFor)
	if err := kept.acquire(ctx); err != nil {
		return Counts{}, err
	}
	defer kept.release()
	if err := kept.index.update(ctx, from, deadline, maxIndexBytes); err != nil {
		return Counts{}, err
	}
	counts := kept.index.count(selection)
	counts.ID = fmt.Sprintf("%s-%d", kept.id, kept.index.version)
	counts.AtLimit = kept.index.bytes >= maxIndexBytes
	return counts, nil
}

// Keys returns, in order, the keys of the messages that the count with that id covered, and that fit the selection's reason and
// destination. Some may have left the queue.
func (c *Counter) Keys(ctx context.Context, name, countID string, selection Selection) ([]queue.Key, error) {
	id, versionText, _ := strings.Cut(countID, "-")
	version, err := strconv.ParseUint(versionText, 10, 32)
	kept := c.find(name, false)
	if err != nil || kept == nil || kept.id != id {
		return nil, reason.Errorf(reason.OptionsError,
			"that count of queue %s is not known, perhaps because the queue manager has restarted since: count again", name)
	}
	if err := kept.acquire(ctx); err != nil {
		return nil, err
	}
	defer kept.release()
	var keys []queue.Key
	for l := range kept.index.selected(uint32(version), selection) {
		keys = append(keys, l.key)
	}
	return keys, nil
}

// find returns nil for a queue that has no index, unless it may create one.
func (c *Counter) find(name string, create bool) *keptIndex {
	c.mu.Lock()
	defer c.mu.Unlock()
	var kept *keptIndex
	switch i := slices.IndexFunc(c.indexes, func(k *keptIndex) bool { return k.queue == name }); {
	case i >= 0:
		kept = c.indexes[i]
		c.drop(kept)
	case !create:
		return nil
	default:
		kept = &keptIndex{queue: name, id: rand.Text(), lock: make(chan struct{}, 1), index: index{labels: map[label]*sharedLabel{}}}
	}
	if len(c.indexes) == maxIndexes {
		c.drop(c.indexes[0])
	}
	c.indexes = append(c.indexes, kept)
	kept.expiry = time.AfterFunc(keepFor, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.drop(kept)
	})
	return kept
}

// drop forgets an index. The caller holds mu.
func (c *Counter) drop(kept *keptIndex) {
	kept.expiry.Stop()
	c.indexes = slices.DeleteFunc(c.indexes, func(k *keptIndex) bool { return k == kept })
}

func (k *keptIndex) acquire(ctx context.Context) error {
	select {
	case k.lock <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (k *keptIndex) release() { <-k.lock }
