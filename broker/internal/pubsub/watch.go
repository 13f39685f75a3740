package pubsub

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/mq/topic"
)

const (
	maxWatches      = 32
	maxUsersWatches = 8
	// A watch keeps the latest publications within both of these limits.
	maxWatchedCount = 200
	maxWatchedBytes = 8 << 20
	// watchLapse ends a watch that is not read. A browser runs a hidden tab's timers only once a minute.
	watchLapse = 90 * time.Second
	// watchIdle is how long a watch must be unread before it gives way to another of its user's.
	watchIdle = 3 * time.Second
)

// Watches show publications to people. Unlike a subscription, a watch has no queue: it keeps only the latest publications,
// in memory. So nothing that its reader does or fails to do can refuse, delay or dead-letter a publication.
// For the same reason it makes no proxy subscription: what others send here passes through queues, which can fill.
type Watches struct {
	tree *TopicTree

	mu      sync.Mutex               // It orders the changes to current, and guards each watch's readAt and lapse.
	current atomic.Pointer[[]*watch] // Publishers read it without a lock, so a change makes a new slice.
}

// watchKey tells watches apart. The requests that have the same key read the same watch.
type watchKey struct {
	user, selector string
	pattern        topic.Pattern
}

type watch struct {
	watchKey
	id      string
	filter  *Subscription // It is in no index, and only decides which publications are wanted.
	matches func(topic string) bool
	readAt  time.Time
	lapse   *time.Timer

	mu        sync.Mutex
	kept      []*watched // In the order of the puts. Those that are not committed count towards the limits too.
	bytes     int
	committed uint64
}

type watched struct {
	message *message.Message // Nil once it has made room for later ones.
	number  uint64           // Its place among the commits, from 1. It is zero until then.
}

// Watched is what a watch has seen since a cursor.
type Watched struct {
	Messages []*message.Message
	Skipped  int // The publications that were not kept until they were read.
	// Interrupted says that the cursor is of a watch that has ended, so an unknown number of publications are missing.
	Interrupted bool
	Cursor      string
}

func (ws *Watches) all() []*watch {
	if all := ws.current.Load(); all != nil {
		return *all
	}
	return nil
}

// Read starts the watch unless it runs. It needs what a subscription would need, at every call. A blank cursor means from now.
func (ws *Watches) Read(ctx context.Context, pattern topic.Pattern, selector, cursor string) (Watched, error) {
	def, err := Request{Pattern: pattern, Selector: selector}.definition()
	if err != nil {
		return Watched{}, err
	}
	filter, err := newAuthorized(ctx, def, Options{Pattern: pattern}, false)
	if err != nil {
		return Watched{}, err
	}
	if err := errors.Join(ws.tree.checkSubscribable(filter), ws.tree.checkEnabled()); err != nil {
		return Watched{}, err
	}
	w, err := ws.open(watchKey{auth.From(ctx).User(), selector, pattern}, filter)
	if err != nil {
		return Watched{}, err
	}
	return w.read(cursor), nil
}

func (ws *Watches) open(key watchKey, filter *Subscription) (*watch, error) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for _, w := range ws.all() {
		if w.watchKey == key {
			w.readAt = time.Now()
			w.lapse.Reset(watchLapse)
			return w, nil
		}
	}
	if err := ws.makeRoom(key.user); err != nil {
		return nil, err
	}
	w := &watch{watchKey: key, id: rand.Text(), filter: filter, matches: key.pattern.Matcher(), readAt: time.Now()}
	w.lapse = time.AfterFunc(watchLapse, func() {
		ws.mu.Lock()
		defer ws.mu.Unlock()
		if time.Since(w.readAt) >= watchLapse {
			ws.end(w)
		}
	})
	ws.current.Store(new(append(slices.Clone(ws.all()), w)))
	return w, nil
}

// makeRoom and end are called with mu held.
func (ws *Watches) makeRoom(user string) error {
	own := slices.DeleteFunc(slices.Clone(ws.all()), func(w *watch) bool { return w.user != user })
	if len(own) < maxUsersWatches && len(ws.all()) < maxWatches {
		return nil
	}
	if len(own) > 0 {
		if oldest := slices.MinFunc(own, func(a, b *watch) int { return a.readAt.Compare(b.readAt) }); time.Since(oldest.readAt) >= watchIdle {
			ws.end(oldest)
			return nil
		}
	}
	return reason.Errorf(reason.ResourceProblem, "user %s has %d watches, and the limits are %d for each user and %d in all: stop one, or subscribe instead",
		object.Quote(user), len(own), maxUsersWatches, maxWatches)
}

func (ws *Watches) end(w *watch) {
	w.lapse.Stop()
	ws.current.Store(new(slices.DeleteFunc(slices.Clone(ws.all()), func(other *watch) bool { return other == w })))
}

func (ws *Watches) close() {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for _, w := range ws.all() {
		ws.end(w)
	}
}

// show gives a publication to the watches that want it, once the unit has committed.
func (ws *Watches) show(unit *qmgr.Unit, p *Publication) {
	var m *message.Message
	for _, w := range ws.all() {
		if p.CatchUp || !w.matches(p.Topic()) || !w.filter.accepts(p, ws.tree) {
			continue
		}
		if m == nil && len(p.Message.Content) <= maxWatchedBytes {
			m = p.plainCopy(false)
			m.Content = slices.Clone(m.Content) // It may be a part of a much larger buffer.
		}
		unit.AfterCommit(w.keep(m))
	}
}

// keep only counts a publication that is nil.
func (w *watch) keep(m *message.Message) (commit func()) {
	entry := &watched{message: m}
	w.mu.Lock()
	defer w.mu.Unlock()
	if m != nil {
		w.kept = append(w.kept, entry)
		w.bytes += len(m.Content)
	}
	for len(w.kept) > maxWatchedCount || w.bytes > maxWatchedBytes {
		w.bytes -= len(w.kept[0].message.Content)
		w.kept[0].message = nil
		w.kept = w.kept[1:]
	}
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.committed++
		entry.number = w.committed
	}
}

func (w *watch) read(cursor string) Watched {
	w.mu.Lock()
	defer w.mu.Unlock()
	found := Watched{Cursor: w.id + "." + strconv.FormatUint(w.committed, 10)}
	if cursor == "" {
		return found
	}
	id, count, _ := strings.Cut(cursor, ".")
	after, err := strconv.ParseUint(count, 10, 64)
	if err != nil || id != w.id || after > w.committed {
		found.Interrupted, after = true, 0
	}
	unread := slices.DeleteFunc(slices.Clone(w.kept), func(entry *watched) bool { return entry.number <= after })
	slices.SortFunc(unread, func(a, b *watched) int { return cmp.Compare(a.number, b.number) })
	for _, entry := range unread {
		found.Messages = append(found.Messages, entry.message)
	}
	found.Skipped = int(w.committed-after) - len(unread)
	return found
}
