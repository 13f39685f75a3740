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

// keyRecord is stored in the same commit as a put that has a key.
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
	byAge  list.List // Its elements are datedKey.
	byLink map[string][]*list.Element
	stale  []string // Keys that are past a limit. Later puts delete their records.
	claims map[string]*keyClaim
}

type datedKey struct {
	key, link string
	time      int64
}

// keyClaim reserves a key for the unit of work that is putting it, until that unit ends.
type keyClaim struct {
	PutKey
	unit      *Unit
	ended     chan struct{} // It is made only if another unit waits for the key.
	deleting  []string      // The stale keys that the unit deletes.
	committed bool
}

func loadKeyStore(tables *table.Store, name table.Name) (*keyStore, error) {
	s := &keyStore{table: table.Open[keyRecord](tables, name), byLink: make(map[string][]*list.Element), claims: make(map[string]*keyClaim)}
	all, err := s.table.All()
	byAge := func(a, b string) int { return cmp.Compare(all[a].Time, all[b].Time) }
	for _, key := range slices.SortedFunc(maps.Keys(all), byAge) {
		s.add(datedKey{key, all[key].Link, all[key].Time})
	}
	return s, err
}

// claim reserves a key, unless it is reserved already: then it returns the other claim.
func (s *keyStore) claim(mine *keyClaim) (other *keyClaim) {
	s.mu.Lock()
	defer s.mu.Unlock()
	other = s.claims[mine.name]
	if other == nil {
		s.claims[mine.name] = mine
	} else if other.ended == nil {
		other.ended = make(chan struct{})
	}
	return other
}

// store adds the key's record to its unit, and the deletion of several stale records, so that the table can shrink.
func (c *keyClaim) store() {
	s := c.keys
	s.mu.Lock()
	s.dropOld()
	n := min(len(s.stale), 16)
	c.deleting, s.stale = s.stale[:n:n], s.stale[n:]
	s.mu.Unlock()
	for _, key := range c.deleting {
		s.table.Delete(c.unit.Entry(), key)
	}
	s.table.Set(c.unit.Entry(), c.name, c.record)
}

func (c *keyClaim) end() {
	s := c.keys
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.committed {
		s.add(datedKey{c.name, c.record.Link, c.record.Time})
	} else {
		s.stale = append(s.stale, c.deleting...)
	}
	delete(s.claims, c.name)
	if c.ended != nil {
		close(c.ended)
	}
}

// add lists a committed key, and marks as stale those that it pushes past a limit.
func (s *keyStore) add(k datedKey) {
	added := s.byAge.PushBack(k)
	if k.link != "" {
		s.byLink[k.link] = append(s.byLink[k.link], added)
		if len(s.byLink[k.link]) > MaxUnanswered {
			s.drop(s.byLink[k.link][0])
		}
	}
	s.dropOld()
}

func (s *keyStore) dropOld() {
	oldest := time.Now().Add(-KeyLifetime).UnixMilli()
	for first := s.byAge.Front(); first != nil && (s.byAge.Len() > MaxKeys || first.Value.(datedKey).time < oldest); first = s.byAge.Front() {
		s.drop(first)
	}
}

// drop marks a key as stale. It must be the oldest key of its link.
func (s *keyStore) drop(e *list.Element) {
	k := s.byAge.Remove(e).(datedKey)
	s.stale = append(s.stale, k.key)
	if ofLink := s.byLink[k.link]; len(ofLink) > 1 {
		s.byLink[k.link] = ofLink[1:]
	} else {
		delete(s.byLink, k.link)
	}
}

func (s *keyStore) dropLink(link string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range s.byLink[link] {
		s.drop(e)
	}
}
