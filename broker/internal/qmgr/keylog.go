package qmgr

import (
	"cmp"
	"container/list"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr/table"
)

// keyRecord is the durable proof of a put.
type keyRecord struct {
	Time    int64  `json:"time"`
	FirstID []byte `json:"first,omitempty"`
	Digest  []byte `json:"digest"`
	Link    string `json:"link,omitempty"`
}

// keyStore remembers the keys of committed puts, for KeyLifetime and up to MaxKeys.
type keyStore struct {
	table table.Table[keyRecord]

	mu     sync.Mutex
	byAge  list.List // Of datedKey.
	byLink map[string][]*list.Element
	stale  []string // Past a limit. Later puts delete their records.
	claims map[string]*keyClaim
}

type datedKey struct {
	key, link string
	time      int64
}

// keyClaim is a key that a unit of work is putting.
type keyClaim struct {
	keys          *keyStore
	key           string
	unit          *Unit
	inTransaction bool
	ended         chan struct{} // Made by the first to wait.
	record        keyRecord
	deleting      []string
	committed     bool
}

func (l *keyStore) load(tables *table.Store, name table.Name) error {
	l.table = table.Open[keyRecord](tables, name)
	l.byLink, l.claims = make(map[string][]*list.Element), make(map[string]*keyClaim)
	all, err := l.table.All()
	for _, key := range slices.SortedFunc(maps.Keys(all), func(a, b string) int { return cmp.Compare(all[a].Time, all[b].Time) }) {
		l.add(datedKey{key, all[key].Link, all[key].Time})
	}
	return err
}

// claim takes a key for a unit, or else returns the claim that has it.
func (l *keyStore) claim(mine *keyClaim) (other *keyClaim) {
	l.mu.Lock()
	defer l.mu.Unlock()
	other = l.claims[mine.key]
	if other == nil {
		l.claims[mine.key] = mine
	} else if other.ended == nil {
		other.ended = make(chan struct{})
	}
	return other
}

// store adds the key's record to its unit, with the deletion of some stale ones. More leave than come, so the table shrinks.
func (c *keyClaim) store() {
	l := c.keys
	l.mu.Lock()
	l.dropOld()
	n := min(len(l.stale), 16)
	c.deleting, l.stale = l.stale[:n:n], l.stale[n:]
	l.mu.Unlock()
	for _, key := range c.deleting {
		l.table.Delete(c.unit.Entry(), key)
	}
	l.table.Set(c.unit.Entry(), c.key, c.record)
}

func (c *keyClaim) end() {
	l := c.keys
	l.mu.Lock()
	defer l.mu.Unlock()
	if c.committed {
		l.add(datedKey{c.key, c.record.Link, c.record.Time})
	} else {
		l.stale = append(l.stale, c.deleting...)
	}
	delete(l.claims, c.key)
	if c.ended != nil {
		close(c.ended)
	}
}

// add lists a committed key, and marks as stale those that it pushes past a limit.
func (l *keyStore) add(k datedKey) {
	added := l.byAge.PushBack(k)
	if k.link != "" {
		l.byLink[k.link] = append(l.byLink[k.link], added)
		if len(l.byLink[k.link]) > MaxUnanswered {
			l.drop(l.byLink[k.link][0])
		}
	}
	l.dropOld()
}

func (l *keyStore) dropOld() {
	oldest := time.Now().Add(-KeyLifetime).UnixMilli()
	for first := l.byAge.Front(); first != nil && (l.byAge.Len() > MaxKeys || first.Value.(datedKey).time < oldest); first = l.byAge.Front() {
		l.drop(first)
	}
}

// drop takes the oldest key of its link.
func (l *keyStore) drop(e *list.Element) {
	k := l.byAge.Remove(e).(datedKey)
	l.stale = append(l.stale, k.key)
	if ofLink := l.byLink[k.link]; len(ofLink) > 1 {
		l.byLink[k.link] = ofLink[1:]
	} else {
		delete(l.byLink, k.link)
	}
}

func (l *keyStore) dropLink(link string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, e := range l.byLink[link] {
		l.drop(e)
	}
}
