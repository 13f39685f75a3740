package queue

import (
	"container/list"
	"slices"

	"github.com/ferrymq/ferry/internal/mq/message"
)

// This file keeps each message group with one consumer, among those that have KeepsGroups.
//
// The index does not know a message's group, which is found out when a consumer has held and read the message. That consumer
// then becomes the group's owner or, if another is, parks the message for that one. A parked message keeps its place and can be
// browsed, but other takes skip it without reading it again. None of this is stored, since no consumer survives a restart.
//
// The parked flag only keeps other consumers away. The owner's list of parked keys may be stale, because a message can expire,
// be drained or be got by its id, and so ownership is always decided again once the message is read. group_order.go keeps
// those decisions in queue order.

// maxOwnerships bounds the groups whose owner one queue remembers. Beyond it, the idle one that was used longest ago is forgotten.
const maxOwnerships = 100_000

// ownership ties a group to a consumer. It covers only the messages that the consumer's filter accepts, so a group that is
// split among selectors has several.
type ownership struct {
	group  message.ID
	owner  *Consumer
	held   int   // How many of the group's messages the owner has taken and not finished.
	parked int   // How many keys in the owner's parked list belong to the group.
	ended  bool  // The latest message that the owner took was the group's last.
	left   []Key // The parked keys, once the owner has closed. They wait until held is zero.
	use    *list.Element
}

// groups has the ownerships of one queue. The queue's lock guards it.
type groups struct {
	keepers    int                         // The open consumers with KeepsGroups.
	ownerships map[message.ID][]*ownership // Oldest first.
	byUse      list.List                   // All of them, least recently used first.
	held       map[Key]*ownership
}

// active reports whether takes have to heed groups.
func (g *groups) active() bool { return g.keepers > 0 || len(g.ownerships) > 0 }

// admit reports whether c may have a grouped message that it holds. If not, the message is parked. The caller holds mu.
func (c *Consumer) admit(t *Taken) bool {
	q, g, m := c.queue, &c.queue.groups, t.Message
	owners := g.ownerships[m.GroupID]
	i := slices.IndexFunc(owners, func(o *ownership) bool { return o.owner == c || o.owner.accepts(t) })
	var o *ownership
	switch {
	case i >= 0 && owners[i].owner != c:
		q.park(t.key, owners[i])
		return false
	case i >= 0:
		o = owners[i]
		g.byUse.MoveToBack(o.use)
	case c.options.KeepsGroups && !c.closed:
		o = g.add(m.GroupID, c)
	default:
		return true
	}
	o.held++
	c.unlist(t.key)
	o.ended = m.EndsGroup()
	setKey(&g.held, t.key, o)
	return true
}

func (c *Consumer) accepts(t *Taken) bool {
	selector := c.options.Selector
	return !c.watcher.excluded[t.key] && c.options.Match.accepts(t.Message) && (selector == nil || selector(t.Message))
}

func (g *groups) add(group message.ID, c *Consumer) *ownership {
	// A busy ownership goes to the back, so that a few tries for each new one are enough to stay near the limit.
	for tries := 4; tries > 0 && g.byUse.Len() >= maxOwnerships; tries-- {
		if oldest := g.byUse.Front().Value.(*ownership); oldest.held+oldest.parked == 0 {
			g.drop(oldest)
		} else {
			g.byUse.MoveToBack(oldest.use)
		}
	}
	o := &ownership{group: group, owner: c}
	o.use = g.byUse.PushBack(o)
	setKey(&g.ownerships, group, append(g.ownerships[group], o))
	return o
}

func (g *groups) drop(o *ownership) {
	g.byUse.Remove(o.use)
	g.ownerships[o.group] = slices.DeleteFunc(g.ownerships[o.group], func(other *ownership) bool { return other == o })
	if len(g.ownerships[o.group]) == 0 {
		delete(g.ownerships, o.group)
	}
}

// park releases a held message for the owner of its group alone. The caller holds mu.
func (q *Queue) park(key Key, o *ownership) {
	p, owner := q.endHold(key, notDelivered), o.owner
	q.index.setState(p, q.index.at(p).state|parked)
	q.waiters.notifyFiltered(q.index.at(p))
	owner.reading.overtakenBy = min(owner.reading.overtakenBy, key)
	if owner.closed {
		o.left = append(o.left, key)
		if len(o.left) > 2*q.index.parked {
			o.left = slices.DeleteFunc(o.left, func(key Key) bool { return !q.isParked(key) })
		}
		return
	}
	if earlier := owner.list(key, o); earlier != nil {
		q.settle(earlier)
	}
	if owner.parked.Len() > 2*q.index.parked {
		for _, key := range owner.parked.Keys() {
			if !q.isParked(key) {
				owner.unlist(key)
			}
		}
	}
	owner.watcher.wake.Notify()
}

func (q *Queue) isParked(key Key) bool {
	e := q.index.get(key)
	return e != nil && e.state.has(parked)
}

// list puts a key on the consumer's parked list, and returns the ownership for which it was listed before. The caller holds mu.
func (c *Consumer) list(key Key, o *ownership) (earlier *ownership) {
	o.parked++
	earlier, listed := c.parked.Set(key, o)
	if listed {
		earlier.parked--
	}
	return earlier
}

// unlist takes a key off the consumer's parked list. The caller holds mu.
func (c *Consumer) unlist(key Key) {
	if o, listed := c.parked.Delete(key); listed {
		o.parked--
		c.queue.settle(o)
	}
}

// firstParked returns the lowest key, from the given one on, of a deliverable message that is parked for c, or zero. The caller
// holds mu.
func (c *Consumer) firstParked(from Key, now int64) Key {
	for q := c.queue; c.parked.Len() > 0; {
		var key Key
		c.parked.Ascend(from, func(first Key, _ *ownership) bool {
			key = first
			return false
		})
		switch {
		case key == 0:
			return 0
		case !q.isParked(key):
			c.unlist(key)
		case q.deliverable(q.index.get(key).state, now):
			return key
		}
		from = key + 1
	}
	return 0
}

// endGroupHold notes that a held message was removed or released. The caller holds mu.
func (q *Queue) endGroupHold(key Key, removed bool) {
	if o := q.groups.held[key]; o != nil {
		delete(q.groups.held, key)
		o.held--
		o.ended = o.ended && removed
		q.settle(o)
	}
}

// settle ends an ownership whose group has ended or whose owner has closed, once the owner has finished its messages. Until then
// they may come back, and the next owner must start with them. The caller holds mu.
func (q *Queue) settle(o *ownership) {
	if o.held > 0 || !o.owner.closed && (!o.ended || o.parked > 0) {
		return
	}
	q.groups.drop(o)
	for _, key := range o.left {
		if p, found := q.index.find(key); found && q.index.at(p).state.has(parked) {
			q.index.setState(p, q.index.at(p).state&^parked)
			q.noteReturn(q.index.at(p))
		}
	}
	if len(o.left) > 0 {
		q.wakeLine()
	}
}

// takeOverGroups makes a new consumer the owner of its predecessors' groups, without waiting for the messages that they hold.
// The caller holds mu.
func (c *Consumer) takeOverGroups() {
	q, predecessors := c.queue, make(map[*Consumer]bool)
	for use := q.groups.byUse.Front(); use != nil; use = use.Next() {
		o := use.Value.(*ownership)
		if o.owner.filter() != c.filter() || !c.options.Succeeds(o.owner.options.Label, o.owner.closed) {
			continue
		}
		predecessors[o.owner] = true
		o.owner, o.parked = c, 0
		for _, key := range o.left {
			c.list(key, o)
		}
		o.left = nil
	}
	for predecessor := range predecessors {
		predecessor.parked.Scan(func(key Key, o *ownership) bool {
			c.list(key, o)
			return true
		})
		predecessor.parked.Clear()
	}
}

// leaveGroups gives up the groups of a consumer that has closed. The caller holds mu.
func (c *Consumer) leaveGroups() {
	q := c.queue
	q.groups.keepers--
	c.parked.Scan(func(key Key, o *ownership) bool {
		o.left = append(o.left, key)
		return true
	})
	c.parked.Clear()
	for use := q.groups.byUse.Front(); use != nil; {
		o := use.Value.(*ownership)
		use = use.Next()
		if o.owner == c {
			q.settle(o)
		}
	}
}
