package route

import (
	"cmp"
	"slices"
)

// Health ranks a channel to a member by how soon a message would leave on it. Higher is better.
type Health int

const (
	Stopped Health = iota
	Failing        // The channel is retrying, or gossip has lost the member.
	Ready          // This includes a channel that has not been needed yet, or is connecting for the first time.
)

// Consumers says whether a queue instance has consumers. Only one whose messages follow consumers reports that.
type Consumers int

const (
	ConsumersUnknown Consumers = iota
	ConsumersPresent
	ConsumersAbsent
)

// Candidate is one channel to one queue instance, or to one member.
type Candidate struct {
	QMgr    string
	Cluster string
	Channel string // The member's cluster receiver.
	Local   bool

	// These come from the queue instance.
	PutInhibited bool
	Full         bool // Its member has told a channel from here that it takes no messages at present.
	BindOnOpen   bool
	BindOnGroup  bool
	Indirect     bool // It is a remote queue, which may lead anywhere.
	MaxLength    int  // Its MAXMSGL, or zero if that is not known.
	Follows      bool // CLWLCONS is in effect.
	Offered      bool // CLWLGET is in effect.
	Consumers    Consumers
	Defaults     Defaults
	Rank         int
	Priority     int

	// These come from the member and its channel.
	Suspended       bool
	Draining        bool
	Health          Health
	ChannelRank     int
	ChannelPriority int
	NetPriority     int
	Weight          int
}

func isLocal(c Candidate) bool { return c.Local }

// reachesConsumer reports whether a message sent to the candidate would reach a consumer now.
func reachesConsumer(c Candidate) bool {
	return c.Consumers == ConsumersPresent && c.Health == Ready && !c.Suspended
}

func canReplaceDraining(c Candidate) bool { return !c.Draining && !c.PutInhibited }

// policy holds the settings of the workload algorithm that belong to the sender.
type policy struct {
	preferLocal   bool // CLWLUSEQ(LOCAL).
	mostRecent    int  // CLWLMRUC.
	localDraining bool // The local queue instance counts as draining.
	localFull     bool // The local queue instance counts as full.
}

func (p policy) isFull(c Candidate) bool { return c.Full || c.Local && p.localFull }

// Rule is a step of the workload algorithm. Its text says why that step removes a candidate.
type Rule string

// The rules, in the order in which they apply.
const (
	ByDraining        Rule = "the member is draining"
	ByChannelRank     Rule = "another channel has a higher CLWLRANK"
	ByQueueRank       Rule = "another instance has a higher CLWLRANK"
	ByPutInhibited    Rule = "puts to it are disabled"
	ByFull            Rule = "it is full, and another instance has room"
	ByConsumers       Rule = "it has no consumer, and another instance has (CLWLCONS)"
	ByLocal           Rule = "the local instance is preferred (CLWLUSEQ)"
	BySuspension      Rule = "the member is suspended"
	ByHealth          Rule = "the member is down, or its channel is retrying or stopped"
	ByNetPriority     Rule = "the member has a channel of higher NETPRTY"
	ByChannelPriority Rule = "another channel has a higher CLWLPRTY"
	ByQueuePriority   Rule = "another instance has a higher CLWLPRTY"
	ByRecency         Rule = "it is not among the CLWLMRUC most recently used"
)

// eligible is the workload algorithm, but for its last step: it returns the candidates that no rule removes, among
// which a roundRobin chooses. It returns none only if puts are disabled on every candidate of the top rank. It calls
// removed, unless that is nil, with the reason for each of the others. It reads no clock and changes no argument.
func eligible(candidates []Candidate, p policy, lastUses map[string]uint64, removed func(Candidate, Rule)) []Candidate {
	s := shortlist{slices.Clone(candidates), removed}
	if slices.ContainsFunc(s.left, canReplaceDraining) {
		s.remove(ByDraining, func(c Candidate) bool { return c.Draining || c.Local && p.localDraining })
	}
	s.keepHighest(ByChannelRank, func(c Candidate) int { return c.ChannelRank })
	s.keepHighest(ByQueueRank, func(c Candidate) int { return c.Rank })
	s.remove(ByPutInhibited, func(c Candidate) bool { return c.PutInhibited })
	if slices.ContainsFunc(s.left, func(c Candidate) bool { return !p.isFull(c) && c.Health == Ready }) {
		s.remove(ByFull, p.isFull)
	}
	if slices.ContainsFunc(s.left, reachesConsumer) {
		s.remove(ByConsumers, func(c Candidate) bool { return c.Consumers == ConsumersAbsent })
	}
	if p.preferLocal {
		s.prefer(ByLocal, isLocal)
	}
	s.prefer(BySuspension, func(c Candidate) bool { return !c.Suspended })
	s.keepHighest(ByHealth, func(c Candidate) int { return int(c.Health) })
	s.keepFastestChannels()
	s.keepHighest(ByChannelPriority, func(c Candidate) int { return c.ChannelPriority })
	s.keepHighest(ByQueuePriority, func(c Candidate) int { return c.Priority })
	s.keepMostRecent(lastUses, p.mostRecent)
	return s.left
}

type shortlist struct {
	left    []Candidate // The candidates that no rule has removed yet.
	removed func(Candidate, Rule)
}

func (s *shortlist) remove(rule Rule, loses func(Candidate) bool) {
	s.left = slices.DeleteFunc(s.left, func(c Candidate) bool {
		lost := loses(c)
		if lost && s.removed != nil {
			s.removed(c, rule)
		}
		return lost
	})
}

// prefer removes the candidates that fail a test, unless all do.
func (s *shortlist) prefer(rule Rule, test func(Candidate) bool) {
	if slices.ContainsFunc(s.left, test) {
		s.remove(rule, func(c Candidate) bool { return !test(c) })
	}
}

// keepHighest removes nothing unless some score is positive.
func (s *shortlist) keepHighest(rule Rule, score func(Candidate) int) {
	highest := 0
	for _, c := range s.left {
		highest = max(highest, score(c))
	}
	s.remove(rule, func(c Candidate) bool { return max(score(c), 0) < highest })
}

// keepFastestChannels keeps, for each member, its channels of the highest NETPRTY.
func (s *shortlist) keepFastestChannels() {
	highest := make(map[string]int)
	for _, c := range s.left {
		highest[c.QMgr] = max(highest[c.QMgr], c.NetPriority)
	}
	s.remove(ByNetPriority, func(c Candidate) bool { return max(c.NetPriority, 0) < highest[c.QMgr] })
}

// keepMostRecent applies CLWLMRUC. That counts channels, so it never removes the local queue instance.
func (s *shortlist) keepMostRecent(lastUses map[string]uint64, limit int) {
	remote := slices.DeleteFunc(slices.Clone(s.left), isLocal)
	if limit <= 0 || len(remote) <= limit {
		return
	}
	slices.SortStableFunc(remote, func(a, b Candidate) int { return cmp.Compare(lastUses[b.Channel], lastUses[a.Channel]) })
	s.remove(ByRecency, func(c Candidate) bool { return slices.Contains(remote[limit:], c) })
}
