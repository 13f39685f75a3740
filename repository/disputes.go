package repository

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/ferrymq/ferry/raftfsm"
)

// maxRemoved bounds the removals, and the withdrawals, that travel with each reply. The latest are kept.
const maxRemoved = 64

// disputes are what keeps queue managers out of routing. They follow from the directory alone, so they hold however
// the records came into it, and end with their cause.
type disputes struct {
	Clashes []clash   `json:"clashes,omitempty"`
	Removed []removed `json:"removed,omitempty"`
	// Withdrawn are the members that have taken themselves out, and whose names no member has now.
	Withdrawn []withdrawal `json:"withdrawn,omitempty"`
}

type withdrawal struct {
	Name string    `json:"name"`
	At   time.Time `json:"at"`
}

// clash is a member that uses the name, or channel names, that another had first.
type clash struct {
	Holder   party    `json:"holder"`
	Newcomer party    `json:"newcomer"`
	SameName bool     `json:"sameName,omitempty"`
	Channels []string `json:"channels,omitempty"`
}

type party struct {
	QMID    string `json:"qmid"`
	Name    string `json:"name"`
	Address string `json:"address"`
}

func (l listing) party() party {
	return party{l.QMID, l.Name, decode[details](l.Member.Data).address()}
}

// removed is a member that was removed by force. Channels are those of its receivers that no member has now.
type removed struct {
	QMID     string    `json:"qmid"`
	Name     string    `json:"name"`
	By       string    `json:"by"`
	At       time.Time `json:"at"`
	Channels []string  `json:"channels,omitempty"`
}

type claim struct {
	qmid  string
	since time.Time
}

func (c claim) compare(other claim) int {
	return cmp.Or(c.since.Compare(other.since), cmp.Compare(c.qmid, other.qmid))
}

func disputesOf(state *raftfsm.State) disputes {
	names, channels := map[string][]claim{}, map[string][]claim{}
	for qmid, owner := range state.Owners {
		if owner.Member == nil {
			continue
		}
		names[owner.Name] = append(names[owner.Name], claim{qmid, owner.Named})
		for channel, since := range owner.Channels {
			channels[channel] = append(channels[channel], claim{qmid, since})
		}
	}
	d := disputes{Clashes: clashesOf(state, names, channels)}
	for qmid, ban := range state.Bans {
		vacant := slices.DeleteFunc(slices.Clone(ban.Channels), func(channel string) bool { return channels[channel] != nil })
		d.Removed = append(d.Removed, removed{QMID: qmid, Name: cmp.Or(ban.Name, qmid), By: ban.By, At: ban.At, Channels: vacant})
	}
	slices.SortFunc(d.Removed, func(a, b removed) int { return cmp.Or(b.At.Compare(a.At), cmp.Compare(a.QMID, b.QMID)) })
	d.Removed = d.Removed[:min(len(d.Removed), maxRemoved)]
	for qmid, owner := range state.Owners {
		if _, banned := state.Bans[qmid]; owner.Member == nil && !banned && !isPlaceholder(owner) && names[owner.Name] == nil {
			d.Withdrawn = append(d.Withdrawn, withdrawal{owner.Name, owner.Heard})
		}
	}
	slices.SortFunc(d.Withdrawn, func(a, b withdrawal) int { return cmp.Or(b.At.Compare(a.At), cmp.Compare(a.Name, b.Name)) })
	d.Withdrawn = d.Withdrawn[:min(len(d.Withdrawn), maxRemoved)]
	return d
}

// clashesOf sets each later claimant against the first.
func clashesOf(state *raftfsm.State, names, channels map[string][]claim) []clash {
	pairs := map[[2]string]clash{}
	contest := func(claims []claim, note func(*clash)) {
		first := slices.MinFunc(claims, claim.compare)
		for _, later := range claims {
			if key := [2]string{first.qmid, later.qmid}; later.qmid != first.qmid {
				c := pairs[key]
				c.Holder = newListing(first.qmid, state.Owners[first.qmid]).party()
				c.Newcomer = newListing(later.qmid, state.Owners[later.qmid]).party()
				note(&c)
				slices.Sort(c.Channels)
				pairs[key] = c
			}
		}
	}
	for _, claims := range names {
		contest(claims, func(c *clash) { c.SameName = true })
	}
	for channel, claims := range channels {
		contest(claims, func(c *clash) { c.Channels = append(c.Channels, channel) })
	}
	return slices.SortedFunc(maps.Values(pairs), compareClashes)
}

func compareClashes(a, b clash) int {
	return cmp.Or(cmp.Compare(a.Holder.QMID, b.Holder.QMID), cmp.Compare(a.Newcomer.QMID, b.Newcomer.QMID))
}

// succeeded reports that the newcomer runs under the holder's name, and the holder does not run.
func (w *world) succeeded(c clash) bool {
	return c.SameName && w.lookedAround && w.liveness(c.Holder.QMID) != Up && w.liveness(c.Newcomer.QMID) == Up
}

// usable returns the receivers by which a member may be reached. A replacement keeps the channels that it shares
// with its predecessor, so that what waits for them is delivered.
func (d disputes) usable(w *world, qmid string, receivers []Receiver) []Receiver {
	for _, c := range d.Clashes {
		switch {
		case c.Newcomer.QMID != qmid, w.succeeded(c) && len(c.Channels) > 0:
		case c.SameName:
			return nil
		default:
			receivers = slices.DeleteFunc(receivers, func(r Receiver) bool { return slices.Contains(c.Channels, r.Channel) })
		}
	}
	return receivers
}

func (d disputes) wasRemoved(qmid string) bool {
	return slices.ContainsFunc(d.Removed, func(gone removed) bool { return gone.QMID == qmid })
}

// disputed is called with the view's lock held. Like others, it trusts the cache until the replica is informed.
func (v *view) disputed() disputes {
	w, cached := v.world, v.cache.disputes
	switch {
	case w.informed:
		return w.disputes
	case w.replica == nil:
		return cached
	}
	return disputes{
		slices.Concat(w.disputes.Clashes, cached.Clashes), slices.Concat(w.disputes.Removed, cached.Removed),
		slices.Concat(w.disputes.Withdrawn, cached.Withdrawn),
	}
}

func (v *view) knownDisputes() disputes {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.disputed()
}

// WasRemoved reports that an operator has removed by force the member with that QMID or, if the QMID is blank, one
// whose cluster receiver of that name no member has now. That a member is not listed shows nothing of the kind.
func (r *Repository) WasRemoved(qmid, channel string) bool {
	return slices.ContainsFunc(r.view.knownDisputes().Removed, func(gone removed) bool {
		return gone.QMID == qmid || qmid == "" && slices.Contains(gone.Channels, channel)
	})
}

// NameWasRemoved reports that the last member to bear a name, which none bears now, was removed by force.
func (r *Repository) NameWasRemoved(name string) bool {
	d := r.view.knownDisputes()
	i := slices.IndexFunc(d.Removed, func(gone removed) bool { return gone.Name == name })
	return i >= 0 && !slices.ContainsFunc(d.Withdrawn, func(w withdrawal) bool { return w.Name == name && w.At.After(d.Removed[i].At) })
}

// WithdrewWithin reports that the member of that name, or any if the name is blank, has lately taken itself out of the
// cluster, and is not back. It compares a leader's clock with this one, so it is a reason to wait and for nothing else.
func (r *Repository) WithdrewWithin(name string, period time.Duration) bool {
	return slices.ContainsFunc(r.view.knownDisputes().Withdrawn, func(w withdrawal) bool {
		return (name == "" || w.Name == name) && time.Since(w.At).Abs() < period
	})
}
