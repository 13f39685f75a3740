package demand

import (
	"slices"
	"sync/atomic"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/internal/mq/message"
)

// A message that a consumer has turned down is handed back like any other, so its host has to keep it from that consumer.

// maxRefused is how many such messages are remembered for one consumer. An older one may come to it again.
const maxRefused = 4096

// refusedList is the asker's record of them.
type refusedList struct {
	latest []message.ID
	listed map[message.ID]bool
	count  int         // Including those that have been forgotten.
	used   atomic.Bool // It spares most consumers the lock.
}

// Refuse keeps a message from being drawn for this consumer again. Any goroutine may call it.
func (c *Consumer) Refuse(id message.ID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	r := &c.refused
	if !r.used.Swap(true) {
		r.listed = make(map[message.ID]bool)
	}
	if len(r.latest) == maxRefused {
		delete(r.listed, r.latest[0])
		r.latest = r.latest[1:]
	}
	r.latest, r.listed[id] = append(r.latest, id), true
	r.count++
}

// HasRefused is for the holding queue, to which another consumer may draw such a message.
func (c *Consumer) HasRefused(id message.ID) bool {
	if !c.refused.used.Load() {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.refused.listed[id]
}

// after returns those that were added since there were so many.
func (r *refusedList) after(count int) []message.ID {
	return r.latest[max(len(r.latest)-(r.count-count), 0):]
}

// noteRefused reports whether any message of an offer is among those that the asker has refused.
func (h *hosted) noteRefused(ids []message.ID, offered []qmgr.Delivery) bool {
	if len(ids) == 0 {
		return false
	}
	if h.refused == nil || len(h.refused) > maxRefused {
		h.refused = make(map[message.ID]bool)
	}
	for _, id := range ids {
		h.refused[id] = true
	}
	return slices.ContainsFunc(offered, func(d qmgr.Delivery) bool { return h.refused[d.Message.MessageID] })
}

// withoutRefused releases those messages for good.
func (h *hosted) withoutRefused(taken []qmgr.Delivery) []qmgr.Delivery {
	if len(h.refused) == 0 || h.want.WholeGroup {
		return taken
	}
	return slices.DeleteFunc(taken, func(d qmgr.Delivery) bool {
		if !h.refused[d.Message.MessageID] {
			return false
		}
		h.input.Exclude(d.Hold)
		d.Release()
		return true
	})
}
