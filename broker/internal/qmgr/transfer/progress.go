package transfer

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/table"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

const (
	// maxRemembered is how many loads are remembered, and how many moves. A load counts once for each of its pages.
	maxRemembered = 10_000
	// pageBits is how many numbers of records a page covers. A batch rewrites only the pages that it changes.
	pageBits = 1 << 15
	// maxClockLead is how far ahead of this queue manager's clock the one that has saved a file is believed to be.
	maxClockLead = 24 * time.Hour
	// horizonKey is the key of the record whose Time is that of the latest load to have been forgotten.
	horizonKey = "horizon"
)

// progressRecord is stored with each batch of a load or a move.
type progressRecord struct {
	Time  time.Time `json:"time"`
	Pages int       `json:"pages,omitempty"`
	// A load has these, and pages with a bit for each record that it has put.
	SavedAt   time.Time `json:"saved_at,omitzero"`
	EmptiedAt time.Time `json:"emptied_at,omitzero"` // When its queue had last been cleared or created.
	SentAway  bool      `json:"sent_away,omitempty"` // Some of its messages went to other queue managers.
	// A move has these.
	Digest   []byte `json:"digest,omitempty"`
	Moved    int    `json:"moved,omitempty"`
	Finished bool   `json:"finished,omitempty"`
}

// progressStore has the records of loads, or those of moves. To make room it forgets those that have been idle longest.
type progressStore struct {
	qm      *qmgr.Manager
	records table.Table[progressRecord]
	pages   table.Table[[]byte]
	limit   int

	// mu is held while the forgetting of a record is committed, so that no repeat begins from that record meanwhile.
	mu     sync.Mutex
	active map[string]*progress
	stored map[string]progressRecord // The records as of the last end of each. Nil until the first begin.
}

func newProgressStore(qm *qmgr.Manager, name table.Name) *progressStore {
	return &progressStore{
		qm: qm, records: table.Open[progressRecord](qm.Tables(), name), pages: table.Open[[]byte](qm.Tables(), table.LoadedRecords),
		limit: maxRemembered, active: map[string]*progress{},
	}
}

// progress is the record of one load or move, which its owner has to itself until end.
type progress struct {
	progressRecord
	found   bool
	horizon time.Time

	store    *progressStore
	key      string
	reserved int // The pages that makeRoom has allowed it. The store's lock guards this field.
	ended    chan struct{}
	changed  map[int][]byte // The pages that the open batch has changed.
	current  int            // The page that turnTo has chosen, and its bits.
	bits     []byte
}

// begin waits until no other load or move with the same name is under way, and reads its record.
func (s *progressStore) begin(ctx context.Context, name ...string) (*progress, error) {
	digest := sha256.Sum256(fmt.Appendf(nil, "%q", name))
	p := &progress{store: s, key: fmt.Sprintf("%x", digest[:16]), ended: make(chan struct{}), changed: map[int][]byte{}, current: -1}
	for {
		other, err := s.activate(p)
		if other == nil {
			return p, err
		}
		select {
		case <-other.ended:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (s *progressStore) activate(p *progress) (other *progress, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if other = s.active[p.key]; other != nil {
		return other, nil
	}
	if s.stored == nil {
		if s.stored, err = s.records.All(); err != nil {
			return nil, err
		}
	}
	// The table is the truth: a commit whose outcome was unknown may have been applied since the last end.
	if p.progressRecord, p.found, err = s.records.Get(p.key); err == nil {
		p.horizon, s.active[p.key] = s.stored[horizonKey].Time, p
	}
	return nil, err
}

func (p *progress) end() {
	s := p.store
	s.mu.Lock()
	defer s.mu.Unlock()
	if record, found, _ := s.records.Get(p.key); found {
		s.stored[p.key] = record
	}
	delete(s.active, p.key)
	close(p.ended)
}

// mayBeForgotten reports whether a load of a file that was saved at that time may have been forgotten.
func (p *progress) mayBeForgotten(savedAt time.Time) bool {
	return !p.horizon.IsZero() && !savedAt.After(p.horizon)
}

func pagesFor(highestNumber int) int { return highestNumber/pageBits + 1 }

// makeRoom forgets other records until this one fits with that many pages.
func (p *progress) makeRoom(pages int) error {
	s := p.store
	s.mu.Lock()
	defer s.mu.Unlock()
	p.Pages = max(p.Pages, pages)
	p.reserved = p.Pages
	for {
		used, oldest := s.usage()
		if used <= s.limit {
			return nil
		}
		if oldest == "" {
			return reason.Errorf(reason.ResourceProblem, "too many loads or moves are under way: try again when some have ended")
		}
		if err := s.forget(oldest); err != nil {
			return err
		}
	}
}

// usage counts the pages, and finds the record that has been idle longest. The caller holds mu.
func (s *progressStore) usage() (pages int, oldest string) {
	for _, p := range s.active {
		pages += p.reserved
	}
	for key, record := range s.stored {
		if key == horizonKey || s.active[key] != nil {
			continue
		}
		pages += record.Pages
		if oldest == "" || record.Time.Before(s.stored[oldest].Time) {
			oldest = key
		}
	}
	return pages, oldest
}

// forget deletes a record, and moves the horizon past the time at which its file was saved. The caller holds mu.
func (s *progressStore) forget(key string) error {
	record, horizon := s.stored[key], s.stored[horizonKey]
	savedBy := record.Time.Add(min(max(record.SavedAt.Sub(record.Time), 0), maxClockLead))
	if savedBy.After(horizon.Time) {
		horizon.Time = savedBy
	}
	unit := s.qm.BeginUnlimited()
	s.records.Set(unit.Entry(), horizonKey, horizon)
	s.records.Delete(unit.Entry(), key)
	for page := range record.Pages {
		s.pages.Delete(unit.Entry(), pageKey(key, page))
	}
	if err := unit.Commit(); err != nil {
		return err
	}
	delete(s.stored, key)
	s.stored[horizonKey] = horizon
	return nil
}

func pageKey(key string, page int) string { return key + " " + strconv.Itoa(page) }

// turnTo makes the page of the record with that number the current one.
func (p *progress) turnTo(number int) (err error) {
	if page := number / pageBits; page != p.current {
		if p.current, p.bits = page, p.changed[page]; p.bits == nil {
			p.bits, _, err = p.store.pages.Get(pageKey(p.key, page))
		}
	}
	return err
}

// has reports whether the record with that number has been put.
func (p *progress) has(number int) (bool, error) {
	err := p.turnTo(number)
	at := number % pageBits / 8
	return at < len(p.bits) && p.bits[at]&(1<<(number%8)) != 0, err
}

// add notes that the open batch puts the record with that number, which must be on the current page.
func (p *progress) add(number int) {
	at := number % pageBits / 8
	p.bits = append(p.bits, make([]byte, max(at+1-len(p.bits), 0))...)
	p.bits[at] |= 1 << (number % 8)
	p.changed[p.current] = p.bits
}

// beginAnew makes every record count as not put. That is stored with the next batch.
func (p *progress) beginAnew() {
	for page := range p.Pages {
		p.changed[page] = []byte{}
	}
}

// stage adds the progress to the unit of work of its batch. If that fails to commit, the load or move must stop.
func (p *progress) stage(unit *qmgr.Unit) {
	p.Time = time.Now()
	p.store.records.Set(unit.Entry(), p.key, p.progressRecord)
	for page, bits := range p.changed {
		p.store.pages.Set(unit.Entry(), pageKey(p.key, page), bits)
	}
	clear(p.changed)
}
