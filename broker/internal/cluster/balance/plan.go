package balance

import (
	"cmp"
	"slices"
)

// class is a group of connections that are evened out among themselves.
type class struct {
	Application string `json:"application"`
	Consumer    bool   `json:"consumer,omitempty"`
}

// load is one member's connections, counted in groups of which each contains the one before: those of a class, those of
// its application, and those of all the applications that have consumers, or else of all that have none.
type load struct {
	classes      map[class]int
	applications map[string]int
	kinds        map[bool]int
}

// spread has the load of each member that may take connections, and of the one that plans, by QMID.
type spread struct {
	loads    map[string]*load
	consumes map[string]bool // The applications that have a consumer on any member.
}

func newSpread(counts map[string][]count) spread {
	s := spread{make(map[string]*load), make(map[string]bool)}
	for _, all := range counts {
		for _, c := range all {
			s.consumes[c.Application] = s.consumes[c.Application] || c.Consumer
		}
	}
	for member, all := range counts {
		s.loads[member] = &load{make(map[class]int), make(map[string]int), make(map[bool]int)}
		for _, c := range all {
			s.add(member, c.class, c.Planned)
		}
	}
	return s
}

func (s spread) add(member string, c class, n int) {
	l := s.loads[member]
	l.classes[c] += n
	l.applications[c.Application] += n
	l.kinds[s.consumes[c.Application]] += n
}

// levels returns the sizes of the groups that a connection of the class is in, from the smallest group outwards.
func (s spread) levels(member string, c class) []int {
	l := s.loads[member]
	return []int{l.classes[c], l.applications[c.Application], l.kinds[s.consumes[c.Application]]}
}

// improves reports whether a move makes one group more even, and no smaller group less so. A difference of one stays a
// difference of one, and so leaves the decision to the next group. Every such move lowers the groups' sums of squares,
// taken in that order, so the moves come to an end. Once none is left, every group is within one of even.
func improves(from, to []int) bool {
	for i := range from {
		if difference := from[i] - to[i]; difference != 1 {
			return difference > 1
		}
	}
	return false
}

// candidate is a connection that could move.
type candidate struct {
	class
	// anchors are the queue instances from which it consumes messages that would not follow it.
	anchors []string
	// targets are the members that it may go to.
	targets []string
}

// pressure is how much a member wants its connections to leave.
type pressure int

const (
	evenOut   pressure = iota
	suspended          // All leave, except for the last consumer of messages that would stay behind.
	draining
	stopping
)

// withinShares reports whether a move leaves its source with at least its share of a group, and its target with at most
// its own. Otherwise the first member to plan would give a new member too much, and the others would have to make up for it.
func (s spread) withinShares(from, to string, c candidate, level int) bool {
	total, members := s.levels(from, c.class)[level], 1+len(c.targets)
	for _, target := range c.targets {
		total += s.levels(target, c.class)[level]
	}
	return s.levels(from, c.class)[level]*members > total && s.levels(to, c.class)[level]*members < total
}

// policy is how a member plans.
type policy struct {
	pressure
	limit int // On the number of moves.
	// beyondShares is for when other members keep more than their share, as they must if their connections cannot move.
	beyondShares bool
}

func movesAny(plan []string) bool {
	return slices.ContainsFunc(plan, func(to string) bool { return to != "" })
}

// plan returns a target for each candidate, or "" for one that stays. It chooses earlier candidates first.
func (s spread) plan(self string, candidates []candidate, p policy) []string {
	chosen, consumers := make([]string, len(candidates)), make(map[string]int)
	for _, c := range candidates {
		for _, queue := range c.anchors {
			consumers[queue]++
		}
	}
	hasOneConsumer := func(queue string) bool { return consumers[queue] == 1 }
	// A move for the sake of a larger group could be needless once the smaller groups are even, so those come first.
	for depth := 1; depth <= 3; depth++ {
		for i, c := range candidates {
			if chosen[i] != "" || len(c.targets) == 0 || p.limit == 0 || p.pressure < draining && slices.ContainsFunc(c.anchors, hasOneConsumer) {
				continue
			}
			from := s.levels(self, c.class)
			to := slices.MinFunc(c.targets, func(a, b string) int {
				return cmp.Or(slices.Compare(s.levels(a, c.class), s.levels(b, c.class)), cmp.Compare(a, b))
			})
			if p.pressure != evenOut || improves(from[:depth], s.levels(to, c.class)) && (p.beyondShares || s.withinShares(self, to, c, depth-1)) {
				s.add(self, c.class, -1)
				s.add(to, c.class, +1)
				for _, queue := range c.anchors {
					consumers[queue]--
				}
				chosen[i] = to
				p.limit--
			}
		}
		if movesAny(chosen) {
			break
		}
	}
	return chosen
}
