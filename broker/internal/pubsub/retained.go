package pubsub

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"maps"
	"slices"
	"time"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/table"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/mq/topic"
)

// Retained publications are limited because they are all in memory, and in each of the journal's checkpoints.
const (
	maxRetained      = 1_000_000
	maxRetainedBytes = 128 << 20
)

// Retained is the publication that a topic keeps for later subscribers. It is immutable.
type Retained struct {
	Message *message.Message
	storedRetained
}

func (r *Retained) Topic() string { return r.Message.Publication.Topic }

// StoredID tells the publication from every other on its topic, even from one with the same message id and content.
func (r *Retained) StoredID() string {
	digest := sha256.Sum256(binary.BigEndian.AppendUint64([]byte(r.Source.QMgr+" "+r.Topic()), uint64(r.Source.Stamp)))
	return hex.EncodeToString(digest[:16])
}

func (r *Retained) expired() bool {
	return r.Cleared || !r.Message.Expires.IsZero() && time.Until(r.Message.Expires) <= 0
}

type storedRetained struct {
	Source    Source `json:"source"`
	Encoded   []byte `json:"message"`
	Publisher string `json:"publisher,omitempty"`
	// Cleared marks a tombstone. It keeps the stamp of another queue manager's publication that was deleted here,
	// which could otherwise be delivered again.
	Cleared bool `json:"cleared,omitempty"`
}

func (s storedRetained) decode() (*Retained, error) {
	m, err := message.Decode(s.Encoded)
	if err == nil {
		m.Publication.Publisher = s.Publisher
	}
	return &Retained{m, s}, err
}

// RetainedStore keeps each topic's retained publication, and gives it to new subscriptions.
type RetainedStore struct {
	*shared
	table table.Table[storedRetained]

	// These are the table's content in memory, and change in the order of commits. The index's lock guards them.
	byTopic map[string]*Retained
	bytes   int
	cleared int       // The number of tombstones.
	purged  time.Time // When the deletion of expired publications last began.
}

// put deletes the topic's entry if r is nil. Like matching, it is called with the lock held.
func (st *RetainedStore) put(text string, r *Retained) {
	if old := st.byTopic[text]; old != nil {
		st.bytes -= len(old.Encoded)
		if old.Cleared {
			st.cleared--
		}
		delete(st.byTopic, text)
	}
	if r != nil && !topic.IsEvent(text) { // An earlier release let applications publish there.
		st.bytes += len(r.Encoded)
		if r.Cleared {
			st.cleared++
		}
		st.byTopic[text] = r
	}
}

func (st *RetainedStore) matching(pattern topic.Pattern) (found []*Retained) {
	if only, exact := pattern.Fixed(); exact {
		if r := st.byTopic[only]; r != nil && !r.expired() {
			found = append(found, r)
		}
		return found
	}
	matches := pattern.Matcher()
	for text, r := range st.byTopic {
		if matches(text) && !r.expired() {
			found = append(found, r)
		}
	}
	slices.SortFunc(found, func(a, b *Retained) int { return cmp.Compare(a.Topic(), b.Topic()) })
	return found
}

func (st *RetainedStore) load() error {
	st.index.mu.Lock()
	defer st.index.mu.Unlock()
	st.byTopic, st.bytes, st.cleared, st.purged = make(map[string]*Retained), 0, 0, time.Time{}
	all, err := st.table.All()
	for text, stored := range all {
		r, err := stored.decode()
		if err != nil {
			return err
		}
		st.put(text, r)
	}
	return err
}

// RereadRetained loads the table again, after a commit that did not pass through the engine.
func (st *RetainedStore) RereadRetained() {
	if err := st.load(); err != nil {
		st.logger.Error("cannot read the retained publications", "error", err)
	}
}

// Matching lists the unexpired publications that a pattern matches, in order of topic.
func (st *RetainedStore) Matching(pattern topic.Pattern) []*Retained {
	st.index.mu.RLock()
	defer st.index.mu.RUnlock()
	return st.matching(pattern)
}

// All lists the publications in no order, and includes expired ones and tombstones.
func (st *RetainedStore) All() []*Retained {
	st.index.mu.RLock()
	defer st.index.mu.RUnlock()
	return slices.Collect(maps.Values(st.byTopic))
}

// OnTopic returns one topic's publication, even if it has expired, or nil.
func (st *RetainedStore) OnTopic(text string) *Retained {
	st.index.mu.RLock()
	defer st.index.mu.RUnlock()
	if r := st.byTopic[text]; r != nil && !r.Cleared {
		return r
	}
	return nil
}

// latestStamp returns the stamp of the topic's publication or tombstone, or zero.
func (st *RetainedStore) latestStamp(text string) int64 {
	st.index.mu.RLock()
	defer st.index.mu.RUnlock()
	if r := st.byTopic[text]; r != nil {
		return r.Source.Stamp
	}
	return 0
}

// checkRoom refuses a publication that cannot be retained. From time to time it also starts a purge of expired ones.
func (st *RetainedStore) checkRoom(p *Publication) error {
	if topic.Within(p.Topic(), topic.TemporaryRoot) {
		return reason.Errorf(reason.PutNotRetained, "a temporary topic retains nothing: use another topic")
	}
	st.index.mu.Lock()
	defer st.index.mu.Unlock()
	count, size := len(st.byTopic)+1, st.bytes+len(p.Message.Content)
	if old := st.byTopic[p.Topic()]; old != nil {
		count, size = count-1, size-len(old.Encoded)
	}
	full := count > maxRetained || size > maxRetainedBytes
	if since := time.Since(st.purged); since > time.Minute || full && since > time.Second {
		st.purged = time.Now()
		go st.purgeExpired()
	}
	if full {
		return reason.Errorf(reason.PutNotRetained, "retained publications are limited to %d, and %d MiB together: delete some with CLEAR TOPICSTR", maxRetained, maxRetainedBytes>>20)
	}
	return nil
}

func (st *RetainedStore) purgeExpired() {
	_ = st.Purge(slices.DeleteFunc(st.All(), func(r *Retained) bool { return r.Cleared || !r.expired() })) // The next purge tries again.
}

// Purge deletes publications on this queue manager only, and leaves no tombstones. It skips any that has been replaced.
func (st *RetainedStore) Purge(stale []*Retained) error {
	unit := st.qm.BeginUnlimited()
	for _, r := range stale {
		st.deleteUnlessReplaced(unit, r, nil)
	}
	return unit.Commit()
}

// deleteUnlessReplaced decides at the commit. A tombstone, if one is given, is kept only in memory.
func (st *RetainedStore) deleteUnlessReplaced(unit *qmgr.Unit, r, tombstone *Retained) {
	st.table.DeleteIf(unit.Entry(), r.Topic(), r.storedRetained)
	unit.AfterCommit(func() {
		st.index.mu.Lock()
		defer st.index.mu.Unlock()
		if now := st.byTopic[r.Topic()]; now != nil && now.Source == r.Source && bytes.Equal(now.Encoded, r.Encoded) {
			st.put(r.Topic(), tombstone)
		}
	})
}

// tombstoneOf returns nil for a publication that was made here.
func (st *RetainedStore) tombstoneOf(r *Retained) *Retained {
	if r == nil || r.Source.QMgr == st.qm.Name() {
		return nil
	}
	empty := message.Message{Publication: r.Message.Publication, Content: message.BinaryContent(nil)}
	tombstone, _ := storedRetained{Source: r.Source, Encoded: append(empty.AppendHeader(nil), empty.Content...), Cleared: true}.decode()
	return tombstone
}

// retain adds the storing of a publication to the unit. The serial is the index's when the subscribers were matched.
// A subscription that is made between then and the commit would miss the publication, so it gets it afterwards.
func (st *RetainedStore) retain(unit *qmgr.Unit, p *Publication, serial uint64) {
	m := *p.Message
	m.Transmission = nil
	stored := storedRetained{Source: p.Source, Encoded: append(m.AppendHeader(nil), m.Content...), Publisher: m.Publication.Publisher}
	r, _ := stored.decode() // It has just been encoded.
	st.table.Set(unit.Entry(), r.Topic(), stored)
	unit.AfterCommit(func() {
		st.index.mu.Lock()
		defer st.index.mu.Unlock()
		st.put(r.Topic(), r)
		if st.index.serial == serial {
			return
		}
		st.index.byPattern.Match(r.Topic(), func(s *Subscription) {
			if s.serial > serial {
				go func() {
					s.starting.Wait()
					st.deliver(context.Background(), s, []*Retained{r})
				}()
			}
		})
	})
}

// deliver gives a new subscription its retained publications, in a unit of their own.
func (st *RetainedStore) deliver(ctx context.Context, s *Subscription, all []*Retained) {
	unit := st.qm.BeginFor("a retained publication")
	_, err := st.putCopies(ctx, unit, s, all)
	if err = cmp.Or(unit.Commit(), err); err != nil && !s.ended.Load() {
		st.missed.Add(1)
		s.retainedErr.Store(&err)
		st.logger.Warn("a subscription misses retained publications", "subscription", s.Name(), "error", err)
	}
}

// putCopies stops at the first publication that the subscriber's queue does not take.
func (st *RetainedStore) putCopies(ctx context.Context, unit *qmgr.Unit, s *Subscription, all []*Retained) (count int, err error) {
	for _, r := range all {
		p := Publication{Message: r.Message, Source: r.Source, Settings: st.tree.Settings(r.Topic())}
		if !s.accepts(&p, st.tree) {
			continue
		}
		if err := PutOne(ctx, unit, &s.target, s.adapt(p.plainCopy(true), p.Settings.Stream)); err != nil {
			return count, err
		}
		count++
		s.lastPut.Store(time.Now().UnixMilli())
		s.messages.Add(1)
	}
	return count, nil
}

// SendTo adds copies of the publications that both the subscription and the pattern match, and counts them.
func (st *RetainedStore) SendTo(ctx context.Context, unit *qmgr.Unit, s *Subscription, pattern topic.Pattern) (int, error) {
	if v := st.checkSubscriber(s); v != nil && v.refusal != nil {
		return 0, v.refusal
	}
	matches := s.Pattern.Matcher()
	return st.putCopies(ctx, unit, s, slices.DeleteFunc(st.Matching(pattern), func(r *Retained) bool { return !matches(r.Topic()) }))
}

// RetractHere adds the deletion of a topic's publication on this queue manager. Another's leaves a tombstone.
func (st *RetainedStore) RetractHere(unit *qmgr.Unit, text string) {
	r := st.OnTopic(text)
	tombstone := st.tombstoneOf(r)
	switch {
	case r == nil && st.latestStamp(text) != 0: // There is a tombstone already.
		return
	case tombstone != nil:
		st.table.Set(unit.Entry(), text, tombstone.storedRetained)
	default:
		st.table.Delete(unit.Entry(), text)
	}
	unit.AfterCommit(func() {
		st.index.mu.Lock()
		defer st.index.mu.Unlock()
		st.put(text, tombstone)
	})
}

// Retract adds the deletion of a topic's publication. Unless local is set, other queue managers delete it too.
func (st *RetainedStore) Retract(ctx context.Context, unit *qmgr.Unit, text string, local bool) error {
	if !local {
		upTo := max(time.Now().UnixNano(), st.latestStamp(text)) // Its publisher's clock may be ahead.
		if err := st.retractElsewhere(ctx, unit, text, upTo); err != nil {
			return err
		}
	}
	st.RetractHere(unit, text)
	return nil
}

func (st *RetainedStore) retractElsewhere(ctx context.Context, unit *qmgr.Unit, text string, upTo int64) error {
	if remote := st.remote.Load(); remote != nil && !st.tree.Settings(text).localScope {
		return (*remote).Retract(ctx, unit, text, upTo)
	}
	return nil
}

// TopicsToRetract returns the topics that a deletion by this pattern applies to, and how many of them have a
// publication here. A wildcard reaches only those, but an exact topic may be retained on other queue managers alone.
func (st *RetainedStore) TopicsToRetract(pattern topic.Pattern) (texts []string, retainedHere int) {
	for _, r := range st.Matching(pattern) {
		texts = append(texts, r.Topic())
	}
	if only, exact := pattern.Fixed(); exact {
		return []string{only}, len(texts)
	}
	return texts, len(texts)
}

// Clear carries out CLEAR TOPICSTR, and returns the number of publications that it deleted here.
func (st *RetainedStore) Clear(ctx context.Context, pattern topic.Pattern, local bool) (int, error) {
	root, _ := pattern.Fixed()
	if err := cmp.Or(pattern.Check(), auth.From(ctx).CheckTopic(auth.Publish|auth.Clear, root)); err != nil {
		return 0, err
	}
	texts, retainedHere := st.TopicsToRetract(pattern)
	unit := st.qm.BeginUnlimited()
	defer unit.Backout()
	for _, text := range texts {
		if err := st.Retract(ctx, unit, text, local); err != nil {
			return 0, err
		}
	}
	if retainedHere == 0 && unit.Len() == 0 {
		return 0, reason.Errorf(reason.NoRetainedMessage, "no publication is retained on %s", object.Quote(pattern.Text))
	}
	return retainedHere, unit.Commit()
}

// ClearOne deletes the publication that has the stored id, here and on the other queue managers. A later one stays.
func (st *RetainedStore) ClearOne(ctx context.Context, text, storedID string) error {
	if err := auth.From(ctx).CheckTopic(auth.Publish|auth.Clear, text); err != nil {
		return err
	}
	r := st.OnTopic(text)
	switch {
	case r == nil || r.expired():
		return reason.Errorf(reason.NoRetainedMessage, "no publication is retained on %s: it has been cleared already, or has expired", object.Quote(text))
	case r.StoredID() != storedID:
		return reason.Errorf(reason.NoRetainedMessage, "another publication has replaced that one on %s, and was not cleared: read it first", object.Quote(text))
	}
	unit := st.qm.BeginUnlimited()
	defer unit.Backout()
	if !r.Message.Publication.Local {
		if err := st.retractElsewhere(ctx, unit, text, r.Source.Stamp); err != nil {
			return err
		}
	}
	st.deleteUnlessReplaced(unit, r, st.tombstoneOf(r))
	return unit.Commit()
}
