package repository

import (
	"slices"
	"time"

	"github.com/ferrymq/ferry/raftfsm"
)

// maxAbsent bounds the names that are remembered as not existing. Those that exist are bounded by the cluster.
const maxAbsent = 1024

// cached is one name that this member has used.
type cached struct {
	entry
	// Origin is the group that the listings came from.
	Origin raftfsm.Group `json:"origin"`
	// Confirmed is when, by the runClock, a full repository last vouched for them.
	Confirmed time.Time `json:"confirmed"`
	// at is where the directory was when the entry was last checked. It is not saved: a restart checks everything.
	at position
	// provisional is set if the check was made by a replica that was not sure.
	provisional bool
}

// cache is a partial repository's memory. Its owner, the view, does the locking.
type cache struct {
	entries map[string]*cached
	absent  int
	// fulls, disputes and standing come with every reply. A notice can show that the first two still hold.
	fulls      []listing
	disputes   disputes
	rosterAt   position
	standing   raftfsm.Standing
	standingAt position
	// rosterProvisional is set if they last came from a replica that was not sure.
	rosterProvisional bool
	// noticed is the newest position in any notice.
	noticed position
	// edits counts the changes that are worth saving.
	edits uint64
}

func (c *cache) put(name string, e *cached) {
	c.drop(name)
	if len(e.Listings) > 0 {
		c.edits++
	} else {
		c.absent++
		if c.absent > maxAbsent {
			// Forgetting half at a time keeps the cost of a flood of unknown names constant for each.
			c.dropIf(func(old *cached) bool { return len(old.Listings) == 0 && c.absent > maxAbsent/2 })
		}
	}
	c.entries[name] = e
}

func (c *cache) drop(name string) {
	switch e := c.entries[name]; {
	case e == nil:
	case len(e.Listings) == 0:
		c.absent--
	default:
		c.edits++
	}
	delete(c.entries, name)
}

func (c *cache) dropIf(unwanted func(*cached) bool) (dropped bool) {
	for name, e := range c.entries {
		if unwanted(e) {
			c.drop(name)
			dropped = true
		}
	}
	return dropped
}

// wanted is the position that entries should have reached.
func (c *cache) wanted(w *world) position {
	wanted := w.newest
	for _, known := range []position{c.noticed, c.rosterAt} {
		if known.covers(wanted) {
			wanted = known
		}
	}
	return wanted
}

// notice moves on, with no request, whatever the notice shows to be untouched.
func (c *cache) notice(n notice) {
	if !c.noticed.covers(n.At) {
		c.noticed = n.At
	}
	if len(n.Names) == 0 {
		return
	}
	before := position{n.At.Group, n.From}
	for name, e := range c.entries {
		if e.at == before && !slices.Contains(n.Names, name) {
			e.at = n.At
		}
	}
	if c.rosterAt == before {
		c.rosterAt = n.At
	}
}

// absorb takes in the reply to a query, and reports whether any answer changed, or a member became known.
func (c *cache) absorb(q *query, f findings, now time.Time) (changed bool) {
	if !newer(c.rosterAt, f.At) {
		f.Fulls = slices.Concat(f.Fulls, f.stillAwaited(c.fulls))
		if !slices.Equal(encode(c.fulls), encode(f.Fulls)) {
			c.edits++
			changed = true
		}
		// An unsure replica may be a newcomer's own, whose ignorance settles no dispute.
		informed := f.Sure || f.Informed || len(f.Disputes.Clashes)+len(f.Disputes.Removed) > 0
		if informed && !slices.Equal(encode(c.disputes), encode(f.Disputes)) {
			c.disputes = f.Disputes
			c.edits++
			changed = true
		}
		c.fulls, c.rosterAt, c.standing, c.standingAt = f.Fulls, f.At, f.Standing, f.At
		c.rosterProvisional = !f.Sure
	}
	if f.Withheld {
		return changed
	}
	for name, asked := range q.Names {
		held := c.entries[name]
		fresh, differs := f.Entries[name]
		var kept []listing
		if held != nil {
			kept = f.stillAwaited(held.Listings)
		}
		switch {
		case held != nil && newer(held.at, f.At):
		case differs && len(kept) > 0:
			// With its old origin and no digest, the entry is asked for in full until those members have published.
			c.put(name, &cached{entry: entry{Listings: slices.Concat(fresh.Listings, kept)}, Origin: held.Origin, Confirmed: now, at: f.At, provisional: true})
			changed = true
		case !differs && (held == nil || held.Digest != asked): // Overtaken by another reply; it is asked for again.
		case !differs:
			held.at, held.provisional, held.Origin, held.Confirmed = f.At, !f.Sure, f.At.Group, now
		case len(fresh.Listings) > 0 || f.Sure:
			c.put(name, &cached{entry: fresh, Origin: f.At.Group, Confirmed: now, at: f.At, provisional: !f.Sure})
			changed = changed || held != nil || slices.ContainsFunc(fresh.Listings, func(l listing) bool { return l.Name == name })
		case held != nil && held.Origin != f.At.Group && !f.Informed:
			// An unsure newcomer's ignorance is no reason to forget what another group said.
			held.at, held.provisional = f.At, true
		case held != nil:
			c.drop(name)
			changed = true
		}
	}
	return changed
}

// stillAwaited returns the listings of the members whose records the replica lacks.
func (f findings) stillAwaited(listings []listing) []listing {
	return slices.DeleteFunc(slices.Clone(listings), func(l listing) bool { return f.Awaited[l.QMID] == "" })
}

// inherit names in a query the members that an entry has from another group.
func (q *query) inherit(e *cached) {
	if e == nil || e.Origin == q.Seen.Group {
		return
	}
	for _, l := range e.Listings {
		if len(q.Inherited) < maxNames {
			q.Inherited[l.QMID] = l.Name
		}
	}
}

// newer reports that a is further along the same group's log than b.
func newer(a, b position) bool { return a.Group == b.Group && a.Index > b.Index }
