package queue

import (
	"context"
	"crypto/sha256"
	"maps"
	"math"
	"time"

	"github.com/tidwall/btree"

	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// Forever is a wait that only its context ends.
const Forever time.Duration = math.MaxInt64

// Want says which messages to take or browse, and how many.
type Want struct {
	Match
	Max      int           // At most this many; zero means one.
	MaxBytes int           // Stop once the contents reach this size; zero means no limit.
	Wait     time.Duration // How long a take waits for the first message.
	// SuspectsAlone ends a take before a suspect or, if the suspect is its first message, after it. See redelivery.go.
	SuspectsAlone bool
	// ArrivedBefore, unless zero, is the Unix second from which messages are too recent. Only a take with a filter heeds it.
	ArrivedBefore int64
}

func (w *Want) hasRoom(count, size int) bool {
	return count < max(w.Max, 1) && (w.MaxBytes == 0 || size < w.MaxBytes)
}

// Taken is a held message.
type Taken struct {
	Hold
	Message *message.Message
}

// ConsumerOptions apply for a consumer's whole life.
type ConsumerOptions struct {
	// Exclusive admits no other consumer.
	Exclusive bool
	// Prefetch says that the consumer takes messages as soon as they come. They are then marked with their put, which saves a
	// sync. After a crash, some that it never got show as redelivered.
	Prefetch bool
	// Uncounted is for the queue manager's own use: the handle is not shown, and neither excludes nor is excluded.
	Uncounted bool
	// ForGroup marks an uncounted consumer that looks for a complete group on behalf of an application.
	ForGroup bool
	// KeepsGroups makes the consumer the owner of each message group that it takes from, until it closes or the group ends.
	// Its Selector must be safe for concurrent use. Other consumers own no group, but skip those that are owned.
	KeepsGroups bool
	// Succeeds, unless nil, picks by their Label the consumers whose groups this one takes over as it opens, if their filter is
	// the same. It is called under the queue's lock.
	Succeeds func(label any, closed bool) bool
	Label    any
	// Match and Selector narrow what it takes.
	Match    Match
	Selector Selector
	// SelectorText is the source of Selector, by which other members are asked for messages.
	SelectorText string
	// SharesSearch says that Selector depends on nothing but SelectorText, so what it has rejected holds for later consumers too.
	SharesSearch bool
}

// Consumer is a handle for taking messages. One goroutine uses it at a time, but any may call Exclude.
type Consumer struct {
	queue   *Queue
	options ConsumerOptions
	watcher *watcher
	// filtered says that the consumer does not take every message. Its watcher then stays registered until Close, and so
	// remembers which messages it has rejected. The queue's lock guards this field.
	filtered bool
	closed   bool
	serves   bool                       // It counts in Queue.Served.
	holds    []Hold                     // Scratch space.
	parked   btree.Map[Key, *ownership] // The messages of its groups that others have set aside for it.
	reading  reading
	refused  map[message.ID]bool // The messages that it has excluded, and that have gone to another queue instance since.
	search   [sha256.Size]byte   // The digest under which its search is saved, or zero. See selection.go.
}

func (q *Queue) OpenConsumer(options ConsumerOptions) (*Consumer, error) {
	search := options.sharedSearch()
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.deleted {
		return nil, q.deletedError()
	}
	if !options.Uncounted && (q.exclusive || options.Exclusive && q.inputs > 0) {
		return nil, reason.Errorf(reason.ObjectInUse, "queue %s is open for input elsewhere, and one of the two opens is exclusive", q.settings.Name)
	}
	c := &Consumer{queue: q, options: options, watcher: newWatcher(options.Match), search: search}
	c.watcher.owner = c
	if !options.Uncounted {
		q.exclusive = options.Exclusive
		q.inputs++
		if q.inputs == 1 {
			q.emit(FirstInputOpened, 0)
		}
	}
	if options.Selector != nil || options.Match != (Match{}) {
		c.options.Prefetch = false
		c.becomeFiltered()
		c.resumeSearch()
	} else if options.Prefetch {
		q.prefetchers++
	}
	if options.KeepsGroups {
		q.groups.keepers++
		if options.Succeeds != nil {
			c.takeOverGroups()
		}
		if options.takesAnything() {
			c.startServing()
		}
	}
	return c, nil
}

func (c *Consumer) becomeFiltered() {
	c.filtered = true
	c.queue.waiters.addFiltered(c.watcher)
	c.watcher.wake.Notify()
}

// Close gives up the handle, and may be repeated. Messages that it took stay held.
func (c *Consumer) Close() {
	q := c.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	if c.closed {
		return
	}
	c.closed = true
	if !c.options.Uncounted {
		q.exclusive = false
		q.inputs--
		if q.inputs == 0 {
			q.lastClose = time.Now().UnixMilli()
			q.emit(LastInputClosed, 0)
		}
	}
	if c.options.Prefetch {
		q.prefetchers--
	}
	if c.options.KeepsGroups {
		c.leaveGroups()
	}
	if c.serves {
		q.stopServing()
	}
	q.waiters.removeFiltered(c.watcher)
}

// Exclude keeps a held message from this consumer after its release. Other consumers still get it.
func (c *Consumer) Exclude(h Hold) {
	q, w := c.queue, c.watcher
	q.mu.Lock()
	defer q.mu.Unlock()
	if c.closed {
		return
	}
	if len(w.excluded) > 2*q.index.length {
		maps.DeleteFunc(w.excluded, func(key Key, _ bool) bool { return q.index.get(key) == nil })
	}
	setKey(&w.excluded, h.key, true)
	if !c.filtered {
		c.becomeFiltered()
	}
}

// Take holds and returns the first messages that want describes, or none if the wait runs out. A Match in want replaces the
// consumer's own.
func (c *Consumer) Take(ctx context.Context, want Want) ([]Taken, error) {
	wait := waitTimer{ctx: ctx, left: want.Wait, wanted: max(want.Max, 1)}
	w := c.watcher
	if want.Match != (Match{}) {
		w = newWatcher(want.Match)
		w.owner = c
		defer c.queue.watch(w)()
	} else if taken, filtered, err := c.takeInOrder(&want, &wait); err != nil || !filtered {
		return taken, err
	}
	for {
		taken, err := c.takeMatching(ctx, w, &want)
		c.saveSearch()
		if len(taken) > 0 {
			return taken, nil
		}
		if err != nil {
			return nil, err
		}
		if !wait.untilWoken(w) {
			return nil, ctx.Err()
		}
	}
}

// takeMatching takes what a search finds, without waiting. It may return an error together with messages.
func (c *Consumer) takeMatching(ctx context.Context, w *watcher, want *Want) ([]Taken, error) {
	var taken []Taken
	w.arrivedBefore = want.ArrivedBefore
	for size := 0; want.hasRoom(len(taken), size); {
		found, err := c.takeNext(ctx, w)
		if found.Message == nil {
			return taken, err
		}
		alone := want.SuspectsAlone && found.losses > 0
		if alone && len(taken) > 0 {
			found.Release()
			break
		}
		taken = append(taken, found)
		if alone {
			break
		}
		size += len(found.Message.Content)
	}
	return taken, nil
}

// takeInOrder takes from the head of the queue, and goes on for as long as it finds only the messages of others' groups. It
// takes nothing if the consumer is, or becomes, filtered.
func (c *Consumer) takeInOrder(want *Want, wait *waitTimer) (taken []Taken, filtered bool, err error) {
	for {
		if filtered, err = c.holdInOrder(want, wait); err != nil || filtered {
			return nil, filtered, err
		}
		taken, err = c.loadHeld(want)
		if taken = c.keepOwn(taken); err != nil || len(taken) > 0 || len(c.holds) == 0 {
			return taken, false, err
		}
		if err := wait.ctx.Err(); err != nil {
			return nil, false, err
		}
	}
}

// holdInOrder fills c.holds, waiting in line if it must. It holds nothing if the consumer is, or becomes, filtered.
func (c *Consumer) holdInOrder(want *Want, wait *waitTimer) (filtered bool, err error) {
	q := c.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	if want.Wait > 0 && c.options.takesAnything() {
		c.startServing()
	}
	// A take that may wait does not overtake those in line. They wake it if they leave messages behind.
	if want.Wait > 0 && len(q.waiters.line) > 0 && c.parked.Len() == 0 {
		c.holds, err = c.holds[:0], q.checkReadable()
	} else {
		err = c.holdFirst(want)
	}
	mustWait := func() bool { return err == nil && len(c.holds) == 0 && !c.filtered }
	if mustWait() && want.Wait > 0 {
		q.waiters.line = append(q.waiters.line, c.watcher)
		for woken := true; woken && mustWait(); {
			q.mu.Unlock()
			woken = wait.untilWoken(c.watcher)
			q.mu.Lock()
			if err = wait.ctx.Err(); err == nil {
				err = c.holdFirst(want)
			}
		}
		q.waiters.line = without(q.waiters.line, c.watcher)
		if q.index.length > q.held+q.index.parked {
			q.waiters.wakeNext()
		}
	}
	return c.filtered, err
}

// holdFirst fills c.holds from the head of the queue. The caller holds the queue's lock.
func (c *Consumer) holdFirst(want *Want) error {
	q, limit := c.queue, max(want.Max, 1)
	c.holds = c.holds[:0]
	if err := q.checkReadable(); err != nil || c.filtered || q.clearing != nil {
		return err
	}
	share := limit // It applies only to the messages that others could take too.
	if len(q.waiters.line) > 0 {
		share = max(q.waiters.share, 1)
	}
	var now int64
	if q.due.Load() != never {
		now = time.Now().UnixMilli()
	}
	// add reports whether the take has room for more.
	add := func(p position) bool {
		key := q.index.at(p).key
		alone := want.SuspectsAlone && q.losses[key] > 0
		if !alone || len(c.holds) == 0 {
			c.holds = append(c.holds, q.hold(p))
		}
		return !alone && len(c.holds) < limit
	}
	own := c.firstParked(0, now)
	addOwnBefore := func(end Key) bool {
		for ; own != 0 && own < end; own = c.firstParked(own, now) {
			if p, _ := q.index.find(own); !add(p) {
				return false
			}
		}
		return true
	}
	room := true
	for p, e := range q.index.from(0, withUnparked) {
		if e.state.has(parked) || !q.deliverable(e.state, now) {
			continue
		}
		share--
		if room = addOwnBefore(e.key) && add(p) && share > 0; !room {
			break
		}
	}
	if room {
		addOwnBefore(math.MaxUint64)
	}
	if len(c.holds) > 0 {
		c.startReading()
		c.noteWaits(c.holds...)
	}
	return nil
}

// loadHeld reads the held messages. It releases the rest once it reaches the size limit or a damaged message.
func (c *Consumer) loadHeld(want *Want) ([]Taken, error) {
	defer clear(c.holds)
	taken := make([]Taken, 0, len(c.holds))
	size := 0
	for i, hold := range c.holds {
		if !want.hasRoom(i, size) {
			break
		}
		loaded, err := hold.Load()
		if err != nil && i == 0 {
			ReleaseAll(c.holds)
			return nil, err
		}
		if err != nil {
			break
		}
		taken = append(taken, Taken{hold, loaded})
		size += len(loaded.Content)
	}
	ReleaseAll(c.holds[len(taken):])
	return taken, nil
}
