package deadletter

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

const (
	maxGroups  = 100
	maxGivenUp = 3
)

// Counts describe the messages of one queue.
type Counts struct {
	// ID names the messages that were counted. It stays the same for as long as they do.
	ID string
	// Total is how many were counted. Uncounted ones are left for a later count, which has no room for them while AtLimit.
	Total, Uncounted int
	AtLimit          bool
	// Selected is how many of Total fit the selection, and Held how many of those somebody holds.
	Selected, Held int
	// Reasons are the largest groups of all the messages by their reason alone, and Groups those of the selected ones by their kind.
	Reasons, Groups []*Group
}

// Group is the messages of one kind. It has no cause, since a consumer's may quote the message, and readers see groups.
type Group struct {
	Kind
	Count int
	// By names the first few who gave them up. ByOthers says that there are more.
	By       []string
	ByOthers bool

	first, last int64
}

// Times says when the first and the last were given up. They are zero if no message says.
func (g *Group) Times() (first, last time.Time) {
	if g.first == 0 {
		return first, last
	}
	return time.UnixMilli(g.first), time.UnixMilli(g.last)
}

func (g *Group) add(l letter) {
	g.Count++
	if l.time != 0 && (g.first == 0 || l.time < g.first) {
		g.first = l.time
	}
	if l.time != 0 && (g.last == 0 || l.time > g.last) {
		g.last = l.time
	}
	switch by := l.label.by; {
	case by == "" || slices.Contains(g.By, by):
	case len(g.By) < maxGivenUp:
		g.By = append(g.By, by)
	default:
		g.ByOthers = true
	}
}

type groups map[Kind]*Group

func (all groups) of(kind Kind) *Group {
	g := all[kind]
	if g == nil {
		g = &Group{Kind: kind}
		all[kind] = g
	}
	return g
}

func (all groups) largest() []*Group {
	sorted := slices.SortedFunc(maps.Values(all), func(a, b *Group) int {
		return cmp.Or(b.Count-a.Count, cmp.Compare(a.Reason, b.Reason), cmp.Compare(a.Queue, b.Queue), cmp.Compare(a.QMgr, b.QMgr), cmp.Compare(a.first, b.first))
	})
	return sorted[:min(len(sorted), maxGroups)]
}

func (x *index) count(selection Selection) Counts {
	counts := Counts{Total: len(x.letters), Uncounted: x.unread}
	byReason, byKind := groups{}, groups{}
	for _, l := range x.labels {
		byReason.of(Kind{NoHeader: l.NoHeader, Reason: l.Reason}).Count += l.uses
	}
	for l := range x.selected(x.version, selection) {
		byKind.of(l.label.Kind).add(l)
		counts.Selected++
		if l.held {
			counts.Held++
		}
	}
	counts.Reasons, counts.Groups = byReason.largest(), byKind.largest()
	return counts
}
