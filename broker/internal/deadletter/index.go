package deadletter

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// An index's size is estimated from these, and from the texts of its labels.
const (
	letterBytes = 32
	labelBytes  = 256
)

// Source is the queue whose messages are counted.
type Source interface {
	Keys() iter.Seq2[queue.Key, bool]
	Head(context.Context, queue.Key) (*message.Message, error)
}

// index remembers what the header of each message on one queue says, so that each is read once. A key is not given out twice
// while the queue manager runs, so a letter that has left and come back is a new one.
type index struct {
	// version rises with each update that finds a change.
	version uint32
	letters []letter // In the order of their keys.
	labels  map[label]*sharedLabel
	bytes   int
	unread  int // The messages that the last update had no time or no room for.
}

type letter struct {
	key   queue.Key
	label *sharedLabel
	time  int64  // When it was given up, in Unix milliseconds, or zero.
	since uint32 // The first version that has it.
	held  bool
}

// Kind is a reason and a destination.
type Kind struct {
	NoHeader    bool
	Reason      reason.Code
	Queue, QMgr string
}

func kindOf(m *message.Message) Kind {
	if h := m.DeadLetter; h != nil {
		return Kind{Reason: h.Reason, Queue: strings.TrimRight(h.Queue, " "), QMgr: strings.TrimRight(h.QMgr, " ")}
	}
	return Kind{NoHeader: true}
}

// label is what many letters have in common.
type label struct {
	Kind
	by string
}

func (l label) size() int { return labelBytes + len(l.Queue) + len(l.QMgr) + len(l.by) }

type sharedLabel struct {
	label
	uses int
}

// update forgets the messages that have left the queue, and reads those that are new until the deadline or the size is reached.
func (x *index) update(ctx context.Context, from Source, deadline time.Time, maxBytes int) (err error) {
	arrived, changed := x.compare(from, maxBytes)
	before := len(x.letters)
	for i, next := range arrived {
		if x.bytes >= maxBytes || i > 0 && time.Now().After(deadline) {
			break
		}
		var m *message.Message
		if m, err = from.Head(ctx, next.key); err != nil {
			break
		}
		x.unread--
		if m != nil {
			x.add(next, m)
		}
	}
	if len(x.letters) > before {
		slices.SortFunc(x.letters, func(a, b letter) int { return cmp.Compare(a.key, b.key) })
	}
	if changed || len(x.letters) > before {
		x.version++
	}
	return err
}

// compare brings the letters that the index has up to date, and returns those that it lacks and may have room for.
func (x *index) compare(from Source, maxBytes int) (arrived []letter, changed bool) {
	kept, rest := x.letters[:0], x.letters
	forgetFirst := func() {
		x.release(rest[0].label)
		rest, changed = rest[1:], true
	}
	x.unread = 0
	for key, held := range from.Keys() {
		for len(rest) > 0 && rest[0].key < key {
			forgetFirst()
		}
		if len(rest) > 0 && rest[0].key == key {
			changed = changed || rest[0].held != held
			rest[0].held = held
			kept, rest = append(kept, rest[0]), rest[1:]
			continue
		}
		x.unread++
		if x.bytes+len(arrived)*letterBytes < maxBytes {
			arrived = append(arrived, letter{key: key, held: held})
		}
	}
	for len(rest) > 0 {
		forgetFirst()
	}
	clear(x.letters[len(kept):])
	x.letters = kept
	return arrived, changed
}

// add takes the time of the put for a message whose header has none.
func (x *index) add(l letter, m *message.Message) {
	text, when := label{Kind: kindOf(m)}, m.PutTime
	if h := m.DeadLetter; h != nil {
		text.by, when = h.PutApplName, cmp.Or(h.PutTime, when)
	}
	if !when.IsZero() {
		l.time = when.UnixMilli()
	}
	if l.label = x.labels[text]; l.label == nil {
		l.label = &sharedLabel{label: text}
		x.labels[text] = l.label
		x.bytes += text.size()
	}
	l.label.uses++
	l.since = x.version + 1
	x.bytes += letterBytes
	x.letters = append(x.letters, l)
}

func (x *index) release(l *sharedLabel) {
	x.bytes -= letterBytes
	l.uses--
	if l.uses == 0 {
		delete(x.labels, l.label)
		x.bytes -= l.size()
	}
}

// selected yields the letters that the given version had, and whose kind fits the selection.
func (x *index) selected(version uint32, selection Selection) iter.Seq[letter] {
	return func(yield func(letter) bool) {
		fits := make(map[*sharedLabel]bool, len(x.labels))
		for _, l := range x.labels {
			fits[l] = selection.hasKind(l.Kind)
		}
		for _, l := range x.letters {
			if l.since <= version && fits[l.label] && !yield(l) {
				return
			}
		}
	}
}
