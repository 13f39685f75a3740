package route

import (
	"cmp"
	"slices"
)

// Health ranks a way to a member by how soon a message would leave on it. Higher is better.
type Health int

// The ranks of health. A channel that has not been needed yet, or is making its first call, counts as Ready.
const (
	Stopped Health = iota
	Failing        // The channel is retrying, or gossip has lost the member.
	Ready
)

// Consumers says whether an instance has any. Only one with CLWLCONS(YES) tells.
type Consumers int

// What can be known of an instance's consumers.
const (
	ConsumersUntold Consumers = iota
	ConsumersPresent
	ConsumersAbsent
)

// Candidate is one way to one instance of a cluster object, or to one member.
type Candidate struct {
	QMgr    string
	Cluster string
	Channel string // The member's cluster receiver.
	Local   bool

	PutInhibited bool
	BindOnOpen   bool
	BindOnGroup  bool
	Indirect     bool // It is a remote queue, which may lead anywhere.
	MaxLength    int  // Its MAXMSGL, or zero if that is not known.
	Consumers    Consumers
	Defaults     Defaults
	Rank         int
	Priority     int

	Suspended       bool
	Draining        bool
	Health          Health
	ChannelRank     int
	ChannelPriority int
	NetPriority     int
	Weight          int
}

// serving reports that a message sent this way would reach a consumer now.
func (c *Candidate) serving() bool {
	return c.Consumers == ConsumersPresent && c.Health == Ready && !c.Suspended
}

func (c *Candidate) replacesDraining() bool { return !c.Draining && !c.PutInhibited }

// Policy holds the settings of the workload algorithm that belong to the sender.
type Policy struct {
	PreferLocal bool // CLWLUSEQ(LOCAL).
	MostRecent  int  // CLWLMRUC.
	// OnlyServing passes over instances that do not tell of their consumers, as well as those that have none.
	OnlyServing bool
	// LeaveLocal treats the local instance as draining.
	LeaveLocal bool
}

// Rule is a step of the workload algorithm. Its text says why that step removes a candidate.
type Rule string

// The rules, in the order in which they apply.
const (
	ByDraining        Rule = "the member is draining"
	ByChannelRank     Rule = "another channel has a higher CLWLRANK"
	ByQueueRank       Rule = "another instance has a higher CLWLRANK"
	ByPutInhibited    Rule = "puts to it are disabled"
	ByConsumers       Rule = "it has no consumer, and another instance has (CLWLCONS)"
	ByLocal           Rule = "the local instance is preferred (CLWLUSEQ)"
	BySuspension      Rule = "the member is suspended"
	ByHealth          Rule = "the member is down, or its channel is retrying or stopped"
	ByNetPriority     Rule = "the member has a channel of higher NETPRTY"
	ByChannelPriority Rule = "another channel has a higher CLWLPRTY"
	ByQueuePriority   Rule = "another instance has a higher CLWLPRTY"
	ByRecency         Rule = "it is not among the CLWLMRUC most recently used"
)

// Choose is the workload algorithm. It seats in turns the candidates that no rule removes, and returns the one whose
// turn it is; for as long as the candidates and policy stay the same, turns.Next goes on from there. It returns nil
// only if puts are disabled on every candidate of the top rank. Removed, unless nil, hears why each of the others lost.
//
// Choose reads no clock, takes no lock and changes nothing but turns.
func Choose(candidates []Candidate, policy Policy, turns *Turns, removed func(Candidate, Rule)) *Candidate {
	turns.seat(eligible(candidates, policy, turns, removed))
	return turns.Next()
}

func eligible(candidates []Candidate, policy Policy, turns *Turns, removed func(Candidate, Rule)) []Candidate {
	f := field{slices.Clone(candidates), removed}
	if f.has((*Candidate).replacesDraining) {
		f.remove(ByDraining, func(c *Candidate) bool { return c.Draining || c.Local && policy.LeaveLocal })
	}
	f.keepBest(ByChannelRank, func(c *Candidate) int { return c.ChannelRank })
	f.keepBest(ByQueueRank, func(c *Candidate) int { return c.Rank })
	f.remove(ByPutInhibited, func(c *Candidate) bool { return c.PutInhibited })
	if f.has((*Candidate).serving) {
		f.remove(ByConsumers, func(c *Candidate) bool {
			return c.Consumers == ConsumersAbsent || policy.OnlyServing && c.Consumers == ConsumersUntold
		})
	}
	if policy.PreferLocal {
		f.keepBest(ByLocal, func(c *Candidate) int { return oneIf(c.Local) })
	}
	f.keepBest(BySuspension, func(c *Candidate) int { return oneIf(!c.Suspended) })
	f.keepBest(ByHealth, func(c *Candidate) int { return int(c.Health) })
	f.keepFastestChannels()
	f.keepBest(ByChannelPriority, func(c *Candidate) int { return c.ChannelPriority })
	f.keepBest(ByQueuePriority, func(c *Candidate) int { return c.Priority })
	f.keepMostRecent(turns, policy.MostRecent)
	return f.left
}

// field is the candidates that are still in the running.
type field struct {
	left    []Candidate
	removed func(Candidate, Rule)
}

func (f *field) has(test func(*Candidate) bool) bool {
	for i := range f.left {
		if test(&f.left[i]) {
			return true
		}
	}
	return false
}

func (f *field) remove(rule Rule, loses func(*Candidate) bool) {
	kept := 0
	for i := range f.left {
		if !loses(&f.left[i]) {
			f.left[kept] = f.left[i]
			kept++
		} else if f.removed != nil {
			f.removed(f.left[i], rule)
		}
	}
	f.left = f.left[:kept]
}

// keepBest takes scores that are not negative.
func (f *field) keepBest(rule Rule, score func(*Candidate) int) {
	best := 0
	for i := range f.left {
		best = max(best, score(&f.left[i]))
	}
	if best > 0 {
		f.remove(rule, func(c *Candidate) bool { return score(c) < best })
	}
}

// keepFastestChannels keeps, for each member, its channels of the top NETPRTY.
func (f *field) keepFastestChannels() {
	top := make(map[string]int)
	for i := range f.left {
		if c := &f.left[i]; c.NetPriority > top[c.QMgr] {
			top[c.QMgr] = c.NetPriority
		}
	}
	f.remove(ByNetPriority, func(c *Candidate) bool { return max(c.NetPriority, 0) < top[c.QMgr] })
}

// keepMostRecent counts channels, so the local instance is not among them.
func (f *field) keepMostRecent(turns *Turns, limit int) {
	remote := slices.DeleteFunc(slices.Clone(f.left), isLocal)
	if limit <= 0 || len(remote) <= limit {
		return
	}
	used := turns.lastUses()
	slices.SortStableFunc(remote, func(a, b Candidate) int { return cmp.Compare(used[b.Channel], used[a.Channel]) })
	f.remove(ByRecency, func(c *Candidate) bool { return slices.Contains(remote[limit:], *c) })
}

func isLocal(c Candidate) bool { return c.Local }

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}
