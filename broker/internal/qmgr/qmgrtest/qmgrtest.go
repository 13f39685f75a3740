// Package qmgrtest gives tests a queue manager on a file system in memory, which can lose power.
package qmgrtest

import (
	"math"
	"strconv"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/storage/journal"
	"github.com/ferrymq/ferry/internal/storage/journal/vfs/fakefs"
)

// Rig is a queue manager that closes with its test.
type Rig struct {
	*qmgr.Manager
	TB testing.TB
	FS *fakefs.FS
}

// Config has small segments, so that tests meet checkpoints.
func Config(name string, fs *fakefs.FS) qmgr.Config {
	return qmgr.Config{Name: name, Dir: "data", Journal: journal.Options{FS: fs, SegmentSize: 64 << 10}}
}

// Open opens a queue manager with any configuration.
func Open(tb testing.TB, config qmgr.Config) *Rig {
	tb.Helper()
	m, err := qmgr.Open(config)
	Must(tb, err)
	tb.Cleanup(func() { _ = m.Close() })
	fs, _ := config.Journal.FS.(*fakefs.FS)
	return &Rig{m, tb, fs}
}

// New makes a queue manager with these definitions, as Set takes them.
func New(tb testing.TB, name string, definitions ...string) *Rig {
	tb.Helper()
	r := Open(tb, Config(name, fakefs.New()))
	r.Set(definitions...)
	return r
}

// AfterPowerLoss opens a copy that has only what was synced.
func (r *Rig) AfterPowerLoss() *Rig { return Open(r.TB, Config(r.Name(), r.FS.AfterPowerLoss(0))) }

// Must ends the test on an error.
func Must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// Set defines or alters objects, each written as "TYPE NAME KEYWORD=value ...". A channel's TYPE is its CHLTYPE.
func (r *Rig) Set(definitions ...string) {
	r.TB.Helper()
	for _, text := range definitions {
		words := strings.Fields(text)
		var def object.Definition
		if kind, err := object.ParseChannelKind(words[0]); err == nil {
			def = object.NewChannel(kind, words[1])
		} else {
			def = object.New(object.Type(words[0]), words[1])
		}
		if old, found := r.Catalog.Definition(def.Type().Namespace(), words[1]); found {
			def = old
		}
		for _, word := range words[2:] {
			keyword, value, _ := strings.Cut(word, "=")
			var err error
			def, err = def.Set(keyword, value)
			Must(r.TB, err)
		}
		Must(r.TB, r.Catalog.Define(def))
	}
}

// Text makes a persistent text message.
func Text(body string, edits ...func(*message.Message)) *message.Message {
	content, err := message.NewContent(message.TextBody(body), nil)
	if err != nil {
		panic(err)
	}
	m := &message.Message{Content: content, Descriptor: message.Descriptor{Persistence: message.Persistent}}
	for _, edit := range edits {
		edit(m)
	}
	return m
}

// Volatile makes a message non-persistent.
func Volatile(m *message.Message) { m.Persistence = message.NotPersistent }

// Priority sets a message's priority.
func Priority(p message.Priority) func(*message.Message) {
	return func(m *message.Message) { m.Priority = p }
}

// Body returns a message's body.
func Body(m *message.Message) string { return string(m.Content.Body().Bytes) }

// TryPut commits messages to QUEUE or QUEUE@QMGR.
func (r *Rig) TryPut(to string, messages ...*message.Message) error {
	name, manager, _ := strings.Cut(to, "@")
	_, err := r.PutOnce(r.TB.Context(), "", qmgr.Batch{To: route.Address{Queue: name, QMgr: manager}, Messages: messages})
	return err
}

// Put is like TryPut, and ends the test on an error.
func (r *Rig) Put(to string, messages ...*message.Message) {
	r.TB.Helper()
	Must(r.TB, r.TryPut(to, messages...))
}

// Messages browses a whole queue.
func (r *Rig) Messages(name string) []*message.Message {
	r.TB.Helper()
	found, err := r.Browse(name, 0, queue.Want{Max: math.MaxInt}, nil)
	Must(r.TB, err)
	messages := make([]*message.Message, len(found))
	for i := range found {
		messages[i] = found[i].Message
	}
	return messages
}

// Bodies returns the bodies of a queue's available messages, with blanks between.
func (r *Rig) Bodies(name string) string {
	r.TB.Helper()
	var bodies []string
	for _, m := range r.Messages(name) {
		bodies = append(bodies, Body(m))
	}
	return strings.Join(bodies, " ")
}

// Holds fails the test unless Bodies returns want.
func (r *Rig) Holds(name, want string) {
	r.TB.Helper()
	if got := r.Bodies(name); got != want {
		r.TB.Fatalf("%s on %s holds %q, want %q", name, r.Name(), got, want)
	}
}

// Input opens a queue for gets, until the test ends.
func (r *Rig) Input(name string) *qmgr.Input {
	r.TB.Helper()
	in, err := r.OpenInput(name, qmgr.InputOptions{})
	Must(r.TB, err)
	r.TB.Cleanup(in.Close)
	return in
}

// Take takes messages, and ends the test on an error.
func (r *Rig) Take(in *qmgr.Input, want queue.Want) []qmgr.Delivery {
	r.TB.Helper()
	deliveries, err := in.Take(r.TB.Context(), qmgr.TakeOptions{Want: want})
	Must(r.TB, err)
	return deliveries
}

// Depth returns a local queue's depth.
func (r *Rig) Depth(name string) int {
	status, _ := r.QueueStatus(name)
	return status.Depth
}

// backoutCounts gives the backout count of each message on a queue, with an r if it is redelivered.
func (r *Rig) backoutCounts(name string) string {
	var past []string
	for _, m := range r.Messages(name) {
		past = append(past, strconv.Itoa(m.BackoutCount)+map[bool]string{true: "r"}[m.Redelivered])
	}
	return strings.Join(past, " ")
}

// HasBackoutCounts fails the test unless backoutCounts returns want, such as "1r 0".
func (r *Rig) HasBackoutCounts(name, want string) {
	r.TB.Helper()
	if got := r.backoutCounts(name); got != want {
		r.TB.Fatalf("the messages on %s have the backout counts %q, want %q", name, got, want)
	}
}
