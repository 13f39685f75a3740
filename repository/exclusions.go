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

// exclusions are the reasons for which queue managers are kept out of routing. They are derived from the directory
// alone, so they hold however the records came into it, and they end with their cause.
type exclusions struct {
	Clashes []clash         `json:"clashes,omitempty"`
	Removed []forcedRemoval `json:"removed,omitempty"`
	// Withdrawn are the members that have taken themselves out, and whose names no member has now.
	Withdrawn []withdrawal `json:"withdrawn,omitempty"`
}

type withdrawal struct {
	Name string    `json:"name"`
	At   time.Time `json:"at"`
}

// clash says that Second uses the queue manager name, or channel names, that First had before it.
type clash struct {
	First    claimant `json:"holder"`
	Second   claimant `json:"newcomer"`
	SameName bool     `json:"sameName,omitempty"`
	Channels []string `json:"channels,omitempty"`
}

type claimant struct {
	QMID    string `json:"qmid"`
	Name    string `json:"name"`
	Address string `json:"address"`
}

func (l listing) claimant() claimant { return claimant{l.QMID, l.Name, l.address()} }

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
	x := exclusions{Clashes: clashesOf(state, names, channels)}
	for qmid, ban := range state.Bans {
		vacant := slices.DeleteFunc(slices.Clone(ban.Channels), func(channel string) bool { return channels[channel] != nil })
		x.Removed = append(x.Removed, forcedRemoval{QMID: qmid, Name: cmp.Or(ban.Name, qmid), By: ban.By, At: ban.At, Channels: vacant})
	}
	slices.SortFunc(x.Removed, func(a, b forcedRemoval) int { return cmp.Or(b.At.Compare(a.At), cmp.Compare(a.QMID, b.QMID)) })
	x.Removed = x.Removed[:min(len(x.Removed), maxRemoved)]
	for qmid, owner := range state.Owners {
		if _, banned := state.Bans[qmid]; owner.Member == nil && !banned && !isPlaceholder(owner) && names[owner.Name] == nil {
			x.Withdrawn = append(x.Withdrawn, withdrawal{owner.Name, owner.LastPublished})
		}
	}
	slices.SortFunc(x.Withdrawn, func(a, b withdrawal) int { return cmp.Or(b.At.Compare(a.At), cmp.Compare(a.Name, b.Name)) })
	x.Withdrawn = x.Withdrawn[:min(len(x.Withdrawn), maxRemoved)]
	return x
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
func (x exclusions) usableReceivers(snap *snapshot, qmid string, receivers []Receiver) []Receiver {
	for _, c := range x.Clashes {
		switch {
		case c.Second.QMID != qmid, snap.isReplacement(c) && len(c.Channels) > 0:
		case c.SameName:
			return nil
		default:
			receivers = slices.DeleteFunc(receivers, func(r Receiver) bool { return slices.Contains(c.Channels, r.Channel) })
		}
	}
	return receivers
}

func (x exclusions) wasRemoved(qmid string) bool {
	return slices.ContainsFunc(x.Removed, func(gone forcedRemoval) bool { return gone.QMID == qmid })
}

// WasRemoved reports that an operator has removed by force the member with that QMID or, if the QMID is blank, one
// whose cluster receiver of that name no member has now. A member that is merely not listed was not removed.
func (r *Repository) WasRemoved(qmid, channel string) bool {
	return slices.ContainsFunc(r.view.exclusions().Removed, func(gone forcedRemoval) bool {
		return gone.QMID == qmid || qmid == "" && slices.Contains(gone.Channels, channel)
	})
}

// NameWasRemoved reports that the last member to bear a name, which none bears now, was removed by force.
func (r *Repository) NameWasRemoved(name string) bool {
	x := r.view.exclusions()
	i := slices.IndexFunc(x.Removed, func(gone forcedRemoval) bool { return gone.Name == name })
	return i >= 0 && !slices.ContainsFunc(x.Withdrawn, func(left withdrawal) bool { return left.Name == name && left.At.After(x.Removed[i].At) })
}

// WithdrewWithin reports that the member of that name, or any if the name is blank, has lately taken itself out of the
// cluster, and is not back. It compares a leader's clock with this one, so use it only as a reason to wait.
func (r *Repository) WithdrewWithin(name string, period time.Duration) bool {
	return slices.ContainsFunc(r.view.exclusions().Withdrawn, func(left withdrawal) bool {
		return (name == "" || left.Name == name) && time.Since(left.At).Abs() < period
	})
}
