package queue

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/storage/journal"
	"github.com/ferrymq/ferry/internal/storage/journal/vfs/fakefs"
)

// fixture is one queue in a store of its own, on a file system in memory.
type fixture struct {
	*Queue
	t  *testing.T
	fs *fakefs.FS
}

// run gives test an empty queue, and fake time.
func run(t *testing.T, test func(*testing.T, *fixture)) {
	synctest.Test(t, func(t *testing.T) {
		fs := fakefs.New()
		store := openStore(t, fs)
		var entry journal.Entry
		id := store.Create(&entry)
		must(t, store.journal.Commit(&entry))
		f := &fixture{store.Queue(id), t, fs}
		f.Configure(Settings{Name: "Q", MaxDepth: 100_000})
		test(t, f)
	})
}

func openStore(t *testing.T, fs *fakefs.FS) *Store {
	j := journal.New(journal.Options{Dir: "journal", FS: fs, SegmentSize: 256 << 10})
	store := NewStore(j, 1, DefaultMemoryLimit, 0)
	must(t, j.Open())
	t.Cleanup(func() { _ = j.Close() })
	store.EndRecovery()
	return store
}

// afterPowerLoss recovers a copy of the queue from what was synced.
func (f *fixture) afterPowerLoss() *fixture {
	fs := f.fs.AfterPowerLoss(0)
	recovered := &fixture{openStore(f.t, fs).Queue(f.id), f.t, fs}
	recovered.Configure(f.settings)
	return recovered
}

func (f *fixture) configure(change func(*Settings)) {
	settings := f.settings
	change(&settings)
	f.Configure(settings)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func advance(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

type edit = func(*message.Message)

// text makes a persistent message.
func text(body string, edits ...edit) *message.Message {
	content, _ := message.NewContent(message.TextBody(body), nil)
	m := &message.Message{Content: content, Descriptor: message.Descriptor{Persistence: message.Persistent}}
	for _, edit := range edits {
		edit(m)
	}
	return m
}

func nonPersistent(m *message.Message) { m.Persistence = message.NotPersistent }
func priority(p message.Priority) edit { return func(m *message.Message) { m.Priority = p } }
func messageID(id message.ID) edit     { return func(m *message.Message) { m.MessageID = id } }
func correlationID(id message.ID) edit { return func(m *message.Message) { m.CorrelationID = id } }

func expiresIn(d time.Duration) edit {
	return func(m *message.Message) { m.Expires = time.Now().Add(d) }
}

func delayedBy(d time.Duration) edit {
	return func(m *message.Message) { m.DeliverAt = time.Now().Add(d) }
}

// reservePuts returns the puts, uncommitted.
func (f *fixture) reservePuts(messages ...*message.Message) *Changes {
	f.t.Helper()
	changes := f.store.NewChanges()
	for _, m := range messages {
		must(f.t, changes.Put(f.Queue, m, m.Priority, true, message.History{}))
	}
	return &changes
}

func (f *fixture) commit(changes *Changes) {
	f.t.Helper()
	var entry journal.Entry
	changes.Stage(&entry, false)
	must(f.t, f.store.journal.Commit(&entry))
	changes.Finish()
}

func (f *fixture) put(messages ...*message.Message) {
	f.t.Helper()
	f.commit(f.reservePuts(messages...))
}

func (f *fixture) discard(holds ...Hold) {
	changes := f.store.NewChanges()
	for _, hold := range holds {
		changes.Remove(hold, Got)
	}
	f.commit(&changes)
}

func (f *fixture) consumer(options ConsumerOptions) *Consumer {
	f.t.Helper()
	consumer, err := f.OpenConsumer(options)
	must(f.t, err)
	return consumer
}

// take holds messages through a handle that is open only for this call.
func (f *fixture) take(want Want) []Taken {
	f.t.Helper()
	consumer := f.consumer(ConsumerOptions{})
	defer consumer.Close()
	taken, err := consumer.Take(f.t.Context(), want)
	must(f.t, err)
	return taken
}

// handOut takes the first message and marks it, as for an application.
func (f *fixture) handOut() Hold {
	hold := f.take(Want{})[0].Hold
	var entry journal.Entry
	f.store.MarkForDelivery(&entry, []Hold{hold})
	must(f.t, f.store.journal.Commit(&entry))
	return hold.HandedOut(false)
}

func (f *fixture) browse(match Match) (messages []*message.Message) {
	f.t.Helper()
	found, err := f.NewBrowser(0, match, nil).Next(f.t.Context(), Want{Max: 100_000})
	must(f.t, err)
	for _, browsed := range found {
		messages = append(messages, browsed.Message)
	}
	return messages
}

// shows checks the bodies of the available messages, in order.
func (f *fixture) shows(want string) {
	f.t.Helper()
	equal(f.t, "the available messages", bodies(f.browse(Match{})...), want)
}

func bodies(messages ...*message.Message) string {
	var all []string
	for _, m := range messages {
		all = append(all, string(m.Content.Body().Bytes))
	}
	return strings.Join(all, " ")
}

func takenBodies(taken []Taken) string {
	var messages []*message.Message
	for _, each := range taken {
		messages = append(messages, each.Message)
	}
	return bodies(messages...)
}
