package pubsub

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/mq/topic"
)

// Retained publications are all in memory, and in each of the journal's checkpoints.
const (
	MaxRetained      = 1_000_000
	MaxRetainedBytes = 128 << 20
)

// Retained is the publication that a topic keeps for later subscribers. It never changes.
type Retained struct {
	Message *message.Message
	storedRetained
}

// Topic returns its topic.
func (r *Retained) Topic() string { return r.Message.Publication.Topic }

func (r *Retained) expired() bool {
	return r.Cleared || !r.Message.Expires.IsZero() && time.Until(r.Message.Expires) <= 0
}

type storedRetained struct {
	Source    Source `json:"source"`
	Encoded   []byte `json:"message"`
	Publisher string `json:"publisher,omitempty"`
	// Cleared keeps only the stamp of another queue manager's publication, which could otherwise be delivered again.
	Cleared bool `json:"cleared,omitempty"`
}

func (s storedRetained) decode() (*Retained, error) {
	m, err := message.Decode(s.Encoded)
	if err == nil {
		m.Publication.Publisher = s.Publisher
	}
	return &Retained{m, s}, err
}

// retainedSet follows the table, in the order of commits.
type retainedSet struct {
	byTopic map[string]*Retained
	bytes   int
	cleared int
	purged  time.Time
}

func (s *retainedSet) set(topic string, r *Retained) {
	if old := s.byTopic[topic]; old != nil {
		s.bytes -= len(old.Encoded)
		if old.Cleared {
			s.cleared--
		}
		delete(s.byTopic, topic)
	}
	if r != nil {
		s.bytes += len(r.Encoded)
		if r.Cleared {
			s.cleared++
		}
		s.byTopic[topic] = r
	}
}

// matching lists them in order of topic.
func (s *retainedSet) matching(pattern topic.Pattern) (found []*Retained) {
	if only, exact := pattern.Fixed(); exact {
		if r := s.byTopic[only]; r != nil && !r.expired() {
			found = append(found, r)
		}
		return found
	}
	matches := pattern.Matcher()
	for text, r := range s.byTopic {
		if matches(text) && !r.expired() {
			found = append(found, r)
		}
	}
	slices.SortFunc(found, func(a, b *Retained) int { return cmp.Compare(a.Topic(), b.Topic()) })
	return found
}

func (e *Engine) loadRetained() error {
	e.retained = retainedSet{byTopic: make(map[string]*Retained)}
	all, err := e.kept.All()
	for text, stored := range all {
		r, err := stored.decode()
		if err != nil {
			return err
		}
		e.retained.set(text, r)
	}
	return err
}

// RereadRetained takes in changes that were committed without the engine.
func (e *Engine) RereadRetained() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if err := e.loadRetained(); err != nil {
		e.logger.Error("cannot read the retained publications", "error", err)
	}
}

// Retained lists the retained publications that a pattern matches, in order of topic.
func (e *Engine) Retained(pattern topic.Pattern) []*Retained {
	e.mu.RLock()
	defer e.mu.RUnlock()
	return e.retained.matching(pattern)
}

// AllRetained lists them in no order, with those that have expired or are cleared.
func (e *Engine) AllRetained() []*Retained {
	e.mu.RLock()
	defer e.mu.RUnlock()
	return slices.Collect(maps.Values(e.retained.byTopic))
}

// RetainedOn returns one topic's, or nil.
func (e *Engine) RetainedOn(topic string) *Retained {
	e.mu.RLock()
	defer e.mu.RUnlock()
	if r := e.retained.byTopic[topic]; r != nil && !r.Cleared {
		return r
	}
	return nil
}

// latestStamp is that of the last retained publication that the subscribers here have had.
func (e *Engine) latestStamp(topic string) int64 {
	e.mu.RLock()
	defer e.mu.RUnlock()
	if held := e.retained.byTopic[topic]; held != nil {
		return held.Source.Stamp
	}
	return 0
}

func (e *Engine) checkRoomToRetain(p *Publication) error {
	if topic.Within(p.Topic(), topic.TemporaryRoot) {
		return reason.Errorf(reason.PutNotRetained, "a temporary topic retains nothing: use another topic")
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	count, size := len(e.retained.byTopic)+1, e.retained.bytes+len(p.Message.Content)
	if old := e.retained.byTopic[p.Topic()]; old != nil {
		count, size = count-1, size-len(old.Encoded)
	}
	full := count > MaxRetained || size > MaxRetainedBytes
	if since := time.Since(e.retained.purged); since > time.Minute || full && since > time.Second {
		e.retained.purged = time.Now()
		go e.purgeExpired()
	}
	if full {
		return reason.Errorf(reason.PutNotRetained, "retained publications are limited to %d, and %d MiB together: delete some with CLEAR TOPICSTR", MaxRetained, MaxRetainedBytes>>20)
	}
	return nil
}

func (e *Engine) purgeExpired() {
	_ = e.Forget(slices.DeleteFunc(e.AllRetained(), func(r *Retained) bool { return r.Cleared || !r.expired() })) // The next purge tries again.
}

// Forget deletes retained publications here alone, but none that has been replaced.
func (e *Engine) Forget(stale []*Retained) error {
	unit := e.qm.BeginUnlimited()
	for _, r := range stale {
		e.kept.DeleteIf(unit.Entry(), r.Topic(), r.storedRetained)
		unit.AfterCommit(func() {
			e.mu.Lock()
			defer e.mu.Unlock()
			if held := e.retained.byTopic[r.Topic()]; held != nil && held.Source == r.Source && bytes.Equal(held.Encoded, r.Encoded) {
				e.retained.set(r.Topic(), nil)
			}
		})
	}
	return unit.Commit()
}

// retain also serves the subscriptions that are made between the put and its commit, which would otherwise miss it.
func (e *Engine) retain(unit *qmgr.Unit, p *Publication, serial uint64) {
	m := *p.Message
	m.Transmission = nil
	stored := storedRetained{Source: p.Source, Encoded: append(m.AppendHeader(nil), m.Content...), Publisher: m.Publication.Publisher}
	r, _ := stored.decode() // It has just been encoded.
	e.kept.Set(unit.Entry(), r.Topic(), stored)
	unit.AfterCommit(func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.retained.set(r.Topic(), r)
		if e.serial == serial {
			return
		}
		e.index.Match(r.Topic(), func(s *Subscription) {
			if s.serial > serial {
				go e.deliverLate(s, r)
			}
		})
	})
}

func (e *Engine) deliverLate(s *Subscription, r *Retained) {
	if opening := s.opening.Load(); opening != nil {
		<-*opening
	}
	e.deliverRetained(context.Background(), s, []*Retained{r})
}

func (e *Engine) deliverRetained(ctx context.Context, s *Subscription, all []*Retained) {
	unit := e.qm.BeginFor("a retained publication")
	_, err := e.putRetained(ctx, unit, s, all)
	if err = cmp.Or(unit.Commit(), err); err != nil && !s.ended.Load() {
		e.Missed()
		s.shortfall.Store(&err)
		e.logger.Warn("a subscription misses retained publications", "subscription", s.Name(), "error", err)
	}
}

// putRetained stops at the first that the subscriber's queue does not take.
func (e *Engine) putRetained(ctx context.Context, unit *qmgr.Unit, s *Subscription, all []*Retained) (count int, err error) {
	for _, r := range all {
		p := Publication{Message: r.Message, Source: r.Source, Settings: e.Settings(r.Topic())}
		if !e.wants(s, &p) {
			continue
		}
		if err = unit.Spread(func(spread *qmgr.Spread) error {
			return spread.Put(ctx, &s.target, s.shape(p.copy(true), p.Settings.Stream))
		}); err != nil {
			break
		}
		count++
		s.last.Store(time.Now().UnixMilli())
		s.messages.Add(1)
	}
	return count, err
}

// Update adds, for a subscription, the retained publications that it and the pattern match, and counts them.
func (e *Engine) Update(ctx context.Context, unit *qmgr.Unit, s *Subscription, pattern topic.Pattern) (int, error) {
	matches := s.Pattern.Matcher()
	return e.putRetained(ctx, unit, s, slices.DeleteFunc(e.Retained(pattern), func(r *Retained) bool { return !matches(r.Topic()) }))
}

// Unretain adds the deletion, on this queue manager, of a topic's retained publication.
func (e *Engine) Unretain(unit *qmgr.Unit, topic string) {
	var trace *Retained
	if held := e.RetainedOn(topic); held != nil && held.Source.QMgr != e.qm.Name() {
		bare := message.Message{Publication: held.Message.Publication, Content: message.BinaryContent(nil)}
		trace, _ = storedRetained{Source: held.Source, Encoded: append(bare.AppendHeader(nil), bare.Content...), Cleared: true}.decode()
		e.kept.Set(unit.Entry(), topic, trace.storedRetained)
	} else if held != nil || e.latestStamp(topic) == 0 {
		e.kept.Delete(unit.Entry(), topic)
	} else {
		return
	}
	unit.AfterCommit(func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.retained.set(topic, trace)
	})
}

// Retract adds the deletion of a topic's retained publication. Unless it is local, other queue managers delete it too.
func (e *Engine) Retract(ctx context.Context, unit *qmgr.Unit, topic string, local bool) error {
	if remote := e.remote.Load(); remote != nil && !local && !e.Settings(topic).staysHere {
		if err := (*remote).Retract(ctx, unit, topic); err != nil {
			return err
		}
	}
	e.Unretain(unit, topic)
	return nil
}

// Clear retracts the retained publications that a pattern matches, and counts those that were known here.
// A wildcard reaches no others.
func (e *Engine) Clear(ctx context.Context, pattern topic.Pattern, local bool) (int, error) {
	root, _ := pattern.Fixed()
	if err := cmp.Or(pattern.Check(), auth.From(ctx).CheckTopic(auth.Publish|auth.Clear, root)); err != nil {
		return 0, err
	}
	var topics []string
	for _, r := range e.Retained(pattern) {
		topics = append(topics, r.Topic())
	}
	known := len(topics)
	if only, exact := pattern.Fixed(); exact {
		topics = []string{only}
	}
	unit := e.qm.BeginUnlimited()
	defer unit.Backout()
	for _, text := range topics {
		if err := e.Retract(ctx, unit, text, local); err != nil {
			return 0, err
		}
	}
	if known == 0 && unit.Len() == 0 {
		return 0, reason.Errorf(reason.NoRetainedMessage, "no publication is retained on %s", object.Quote(pattern.Text))
	}
	return known, unit.Commit()
}
