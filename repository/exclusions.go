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

// exclusions list the queue managers that are kept out of routing: for a name clash, a forced removal or a withdrawal.
// They are computed from the directory alone, so each ends as soon as its cause has gone.
type exclusions struct {
	Clashes []clash         `json:"clashes,omitempty"`
	Removed []forcedRemoval `json:"removed,omitempty"`
	// Withdrawn are the members that have taken themselves out, and whose names no member has now.
	Withdrawn []withdrawal `json:"withdrawn,omitempty"`
	// Vacant are the names that a removal or a withdrawal has freed since the quorum was lost, and that nothing has taken.
	Vacant []string `json:"vacant,omitempty"`
}

type withdrawal struct {
	Name string    `json:"name"`
	At   time.Time `json:"at"`
}

// clash says that Second uses the queue manager name, or channel names, that First had before it.
// Of each, only the QMID, name and address are set.
type clash struct {
	First    Peer     `json:"holder"`
	Second   Peer     `json:"newcomer"`
	SameName bool     `json:"sameName,omitempty"`
	Channels []string `json:"channels,omitempty"`
}

func (l listing) claimant() Peer { return Peer{QMID: l.QMID, Name: l.Name, Address: l.address()} }

// forcedRemoval is a member that was removed by force. Channels are those of its receivers that no member has now.
type forcedRemoval struct {
	QMID     string    `json:"qmid"`
	Name     string    `json:"name"`
	By       string    `json:"by"`
	At       time.Time `json:"at"`
	Channels []string  `json:"channels,omitempty"`
}

// claim says since when a member has had a name or a channel name.
type claim struct {
	qmid  string
	since time.Time
}

func (c claim) compare(other claim) int {
	return cmp.Or(c.since.Compare(other.since), cmp.Compare(c.qmid, other.qmid))
}

func exclusionsOf(state *raftfsm.State) exclusions {
	names, channels := map[string][]claim{}, map[string][]claim{}
	for qmid, owner := range state.Owners {
		if owner.Member == nil {
			continue
		}
		names[owner.Name] = append(names[owner.Name], claim{qmid, owner.NamedSince})
		for channel, since := range owner.Channels {
			channels[channel] = append(channels[channel], claim{qmid, since})
		}
	}
	excluded := exclusions{Clashes: clashesOf(state, names, channels)}
	for qmid, ban := range state.Bans {
		vacant := slices.DeleteFunc(slices.Clone(ban.Channels), func(channel string) bool { return channels[channel] != nil })
		excluded.Removed = append(excluded.Removed, forcedRemoval{QMID: qmid, Name: cmp.Or(ban.Name, qmid), By: ban.By, At: ban.At, Channels: vacant})
	}
	slices.SortFunc(excluded.Removed, func(a, b forcedRemoval) int { return cmp.Or(b.At.Compare(a.At), cmp.Compare(a.QMID, b.QMID)) })
	excluded.Removed = excluded.Removed[:min(len(excluded.Removed), maxRemoved)]
	for qmid, owner := range state.Owners {
		_, banned := state.Bans[qmid]
		withdrew := owner.Member == nil && !banned && !isPlaceholder(owner)
		if withdrew && names[owner.Name] == nil {
			excluded.Withdrawn = append(excluded.Withdrawn, withdrawal{owner.Name, owner.LastPublished})
		}
	}
	slices.SortFunc(excluded.Withdrawn, func(a, b withdrawal) int { return cmp.Or(b.At.Compare(a.At), cmp.Compare(a.Name, b.Name)) })
	excluded.Withdrawn = excluded.Withdrawn[:min(len(excluded.Withdrawn), maxRemoved)]
	return excluded
}

// clashesOf pairs the first claimant of each name with each later one.
func clashesOf(state *raftfsm.State, names, channels map[string][]claim) []clash {
	pairs := map[[2]string]clash{}
	addClashes := func(claims []claim, note func(*clash)) {
		first := slices.MinFunc(claims, claim.compare)
		for _, later := range claims {
			if key := [2]string{first.qmid, later.qmid}; later.qmid != first.qmid {
				c := pairs[key]
				c.First = newListing(first.qmid, state.Owners[first.qmid]).claimant()
				c.Second = newListing(later.qmid, state.Owners[later.qmid]).claimant()
				note(&c)
				slices.Sort(c.Channels)
				pairs[key] = c
			}
		}
	}
	for _, claims := range names {
		addClashes(claims, func(c *clash) { c.SameName = true })
	}
	for channel, claims := range channels {
		addClashes(claims, func(c *clash) { c.Channels = append(c.Channels, channel) })
	}
	return slices.SortedFunc(maps.Values(pairs), compareClashes)
}

func compareClashes(a, b clash) int {
	return cmp.Or(cmp.Compare(a.First.QMID, b.First.QMID), cmp.Compare(a.Second.QMID, b.Second.QMID))
}

// isReplacement reports that the second member runs under the first one's name, and the first does not run.
func (s *snapshot) isReplacement(c clash) bool {
	return c.SameName && s.seedsTriedOnce && s.liveness(c.First.QMID) != Up && s.liveness(c.Second.QMID) == Up
}

// usableReceivers returns the receivers by which a member may be reached. A replacement keeps the channels that it
// shares with its predecessor, so that what waits for them is delivered.
func (excluded exclusions) usableReceivers(snap *snapshot, qmid string, receivers []Receiver) []Receiver {
	for _, c := range excluded.Clashes {
		switch {
		case c.Second.QMID != qmid: // Only the later claimant loses anything.
		case snap.isReplacement(c) && len(c.Channels) > 0:
		case c.SameName:
			return nil
		default:
			receivers = slices.DeleteFunc(receivers, func(r Receiver) bool { return slices.Contains(c.Channels, r.Channel) })
		}
	}
	return receivers
}

func (excluded exclusions) wasRemoved(qmid string) bool {
	return slices.ContainsFunc(excluded.Removed, func(removal forcedRemoval) bool { return removal.QMID == qmid })
}

// WasRemoved reports that an operator has removed by force the member with that QMID or, if the QMID is blank, one
// whose cluster receiver of that name no member has now. A member that is merely not listed was not removed.
func (r *Repository) WasRemoved(qmid, channel string) bool {
	return slices.ContainsFunc(r.view.exclusions().Removed, func(removal forcedRemoval) bool {
		hadChannel := qmid == "" && slices.Contains(removal.Channels, channel)
		return removal.QMID == qmid || hadChannel
	})
}

// NameWasRemoved reports that no member has the name, and that the last one to have it was removed by force.
func (r *Repository) NameWasRemoved(name string) bool {
	excluded := r.view.exclusions()
	i := slices.IndexFunc(excluded.Removed, func(removal forcedRemoval) bool { return removal.Name == name })
	withdrewLater := func(left withdrawal) bool { return left.Name == name && left.At.After(excluded.Removed[i].At) }
	return i >= 0 && !slices.ContainsFunc(excluded.Withdrawn, withdrewLater)
}

// NameHasGone reports that the last member to have the name has withdrawn, or was removed by force.
func (r *Repository) NameHasGone(name string) bool {
	return r.NameWasRemoved(name) || slices.ContainsFunc(r.view.exclusions().Withdrawn, func(left withdrawal) bool { return left.Name == name })
}

// WithdrewWithin reports that the member of that name, or any if the name is blank, has left the cluster within the
// period, and is not back. It compares a leader's clock with this one, so use it only as a reason to wait.
func (r *Repository) WithdrewWithin(name string, period time.Duration) bool {
	return slices.ContainsFunc(r.view.exclusions().Withdrawn, func(left withdrawal) bool {
		return (name == "" || left.Name == name) && time.Since(left.At).Abs() < period
	})
}
