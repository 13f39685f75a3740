package route

import (
	"maps"
	"slices"
	"strings"
	"testing"
)

func member(name string, edits ...func(*Candidate)) Candidate {
	c := Candidate{QMgr: name, Channel: name, Health: Ready, Weight: 50}
	for _, edit := range edits {
		edit(&c)
	}
	return c
}

func suspended(c *Candidate) { c.Suspended = true }
func failing(c *Candidate)   { c.Health = Failing }
func stopped(c *Candidate)   { c.Health = Stopped }
func inhibited(c *Candidate) { c.PutInhibited = true }
func draining(c *Candidate)  { c.Draining, c.Suspended = true, true }
func served(c *Candidate)    { c.Consumers = ConsumersPresent }
func unserved(c *Candidate)  { c.Consumers = ConsumersAbsent }
func ranked(c *Candidate)    { c.Rank = 1 }
func local(c *Candidate)     { c.Local = true }

func run(rotation *roundRobin, candidates []Candidate, p policy, puts int) string {
	var order strings.Builder
	for range puts {
		rotation.use(candidates, p, nil)
		if chosen := rotation.next(); chosen != nil {
			order.WriteString(chosen.Channel)
		}
	}
	return order.String()
}

func TestTheWorkloadAlgorithm(t *testing.T) {
	for _, c := range []struct {
		name       string
		candidates []Candidate
		policy     policy
		want       string
	}{
		{"in turn", []Candidate{member("A"), member("B"), member("C")}, policy{}, "ABCABC"},
		{"avoids trouble", []Candidate{member("A", suspended), member("B", failing), member("C", inhibited), member("D")}, policy{}, "DDDDDD"},
		{"all suspended", []Candidate{member("A", suspended), member("B", suspended)}, policy{}, "ABABAB"},
		{"all down", []Candidate{member("A", failing), member("B", stopped), member("C", failing)}, policy{}, "ACACAC"},
		{"all inhibited", []Candidate{member("A", inhibited), member("B", inhibited)}, policy{}, ""},
		{"local preferred", []Candidate{member("A"), member("B", local, suspended)}, policy{preferLocal: true}, "BBBBBB"},
		{"local inhibited", []Candidate{member("A"), member("B", local, inhibited)}, policy{preferLocal: true}, "AAAAAA"},
		{"local as any", []Candidate{member("A"), member("B", local)}, policy{}, "ABABAB"},
		{"rank ignores state", []Candidate{member("A"), member("B", failing, func(c *Candidate) { c.Rank = 1 })}, policy{}, "BBBBBB"},
		{"priority heeds state", []Candidate{member("A"), member("B", failing, func(c *Candidate) { c.Priority = 1 })}, policy{}, "AAAAAA"},
		{"priority", []Candidate{member("A"), member("B", func(c *Candidate) { c.ChannelPriority = 1 })}, policy{}, "BBBBBB"},
		{"weights", []Candidate{member("A"), member("B", func(c *Candidate) { c.Weight = 25 })}, policy{}, "ABAABA"},
		{"network priority within a member", []Candidate{
			member("A"), member("a", func(c *Candidate) { c.QMgr, c.NetPriority = "A", 3 }), member("B"),
		}, policy{}, "aBaBaB"},
		{"draining outweighs rank and nearness", []Candidate{member("A", local, ranked, draining), member("B")}, policy{preferLocal: true}, "BBBBBB"},
		{"draining as a last resort", []Candidate{member("A", draining), member("B", inhibited)}, policy{}, "AAAAAA"},
		{"consumers outweigh nearness", []Candidate{member("A", local, unserved), member("B", served), member("C")}, policy{preferLocal: true}, "BCBCBC"},
		{"no consumer anywhere", []Candidate{member("A", unserved), member("B", unserved)}, policy{}, "ABABAB"},
		{"consumers out of reach", []Candidate{member("A", unserved), member("B", served, failing)}, policy{}, "AAAAAA"},
		{"most recently used", []Candidate{member("A"), member("B"), member("C")}, policy{mostRecent: 2}, "ABABAB"},
	} {
		if got := run(new(roundRobin), c.candidates, c.policy, 6); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestAMemberThatReturnsGetsItsShareAndNoMore(t *testing.T) {
	var rotation roundRobin
	all := []Candidate{member("A"), member("B"), member("C")}
	run(&rotation, all, policy{}, 4)
	run(&rotation, []Candidate{member("A"), member("B", suspended), member("C")}, policy{}, 101)
	if got := run(&rotation, all, policy{}, 6); got != "BACBAC" {
		t.Fatalf("got %s", got)
	}
}

func TestEachRuleGivesItsReasonAndLeavesTheCandidatesAlone(t *testing.T) {
	top := func(c *Candidate) {
		c.ChannelRank, c.Rank, c.NetPriority, c.ChannelPriority, c.Priority = 1, 1, 1, 1, 1
	}
	want := map[string]Rule{}
	var candidates []Candidate
	for rule, flaw := range map[Rule]func(*Candidate){
		ByDraining:        draining,
		ByChannelRank:     func(c *Candidate) { c.ChannelRank = 0 },
		ByQueueRank:       func(c *Candidate) { c.Rank = 0 },
		ByPutInhibited:    inhibited,
		ByConsumers:       unserved,
		BySuspension:      suspended,
		ByHealth:          failing,
		ByNetPriority:     func(c *Candidate) { c.QMgr, c.NetPriority = "WINNER", 0 },
		ByChannelPriority: func(c *Candidate) { c.ChannelPriority = 0 },
		ByQueuePriority:   func(c *Candidate) { c.Priority = 0 },
	} {
		want[string(rule)] = rule
		candidates = append(candidates, member(string(rule), top, flaw))
	}
	candidates, want["LATE"] = append(candidates, member("WINNER", top, served), member("LATE", top)), ByRecency
	before, got := slices.Clone(candidates), map[string]Rule{}
	chosen := (&balancer{policy: policy{mostRecent: 1}}).peek(candidates, func(c Candidate, rule Rule) { got[c.Channel] = rule })
	if chosen.Channel != "WINNER" || !maps.Equal(got, want) || !slices.Equal(candidates, before) {
		t.Errorf("chose %s, and removed %v", chosen.Channel, got)
	}
}

// Each step's candidate loses to one that every later step would remove.
func TestTheStepsApplyInOrder(t *testing.T) {
	steps := []struct {
		rule Rule
		flaw func(*Candidate)
	}{
		{ByDraining, func(c *Candidate) { c.Draining = true }},
		{ByChannelRank, func(c *Candidate) { c.ChannelRank = 0 }},
		{ByQueueRank, func(c *Candidate) { c.Rank = 0 }},
		{ByConsumers, unserved},
		{ByLocal, func(c *Candidate) { c.Local = false }},
		{BySuspension, suspended},
		{ByHealth, failing},
		{ByNetPriority, func(c *Candidate) { c.NetPriority = 0 }},
		{ByChannelPriority, func(c *Candidate) { c.ChannelPriority = 0 }},
		{ByQueuePriority, func(c *Candidate) { c.Priority = 0 }},
	}
	best := func(c *Candidate) {
		c.QMgr, c.ChannelRank, c.Rank, c.NetPriority, c.ChannelPriority, c.Priority = "QM", 1, 1, 1, 1, 1
	}
	for i, step := range steps {
		for _, later := range steps[i+1:] {
			if step.rule == ByConsumers && (later.rule == BySuspension || later.rule == ByHealth) {
				continue // A consumer counts only on a member that can be used.
			}
			var got Rule
			candidates := []Candidate{member("A", best, local, served, step.flaw), member("B", best, local, served, later.flaw)}
			left := eligible(candidates, policy{preferLocal: true}, nil, func(_ Candidate, rule Rule) { got = rule })
			if len(left) != 1 || left[0].Channel != "B" || got != step.rule {
				t.Errorf("%q before %q: a candidate was removed because %q", step.rule, later.rule, got)
			}
		}
	}
}
