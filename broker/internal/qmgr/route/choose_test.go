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

func run(turns *Turns, candidates []Candidate, policy Policy, puts int) string {
	var order strings.Builder
	for range puts {
		if chosen := Choose(candidates, policy, turns, nil); chosen != nil {
			order.WriteString(chosen.Channel)
		}
	}
	return order.String()
}

func TestTheWorkloadAlgorithm(t *testing.T) {
	for _, c := range []struct {
		name       string
		candidates []Candidate
		policy     Policy
		want       string
	}{
		{"in turn", []Candidate{member("A"), member("B"), member("C")}, Policy{}, "ABCABC"},
		{"avoids trouble", []Candidate{member("A", suspended), member("B", failing), member("C", inhibited), member("D")}, Policy{}, "DDDDDD"},
		{"all suspended", []Candidate{member("A", suspended), member("B", suspended)}, Policy{}, "ABABAB"},
		{"all down", []Candidate{member("A", failing), member("B", stopped), member("C", failing)}, Policy{}, "ACACAC"},
		{"all inhibited", []Candidate{member("A", inhibited), member("B", inhibited)}, Policy{}, ""},
		{"local preferred", []Candidate{member("A"), member("B", local, suspended)}, Policy{PreferLocal: true}, "BBBBBB"},
		{"local inhibited", []Candidate{member("A"), member("B", local, inhibited)}, Policy{PreferLocal: true}, "AAAAAA"},
		{"local as any", []Candidate{member("A"), member("B", local)}, Policy{}, "ABABAB"},
		{"rank ignores state", []Candidate{member("A"), member("B", failing, func(c *Candidate) { c.Rank = 1 })}, Policy{}, "BBBBBB"},
		{"priority heeds state", []Candidate{member("A"), member("B", failing, func(c *Candidate) { c.Priority = 1 })}, Policy{}, "AAAAAA"},
		{"priority", []Candidate{member("A"), member("B", func(c *Candidate) { c.ChannelPriority = 1 })}, Policy{}, "BBBBBB"},
		{"weights", []Candidate{member("A"), member("B", func(c *Candidate) { c.Weight = 25 })}, Policy{}, "ABAABA"},
		{"network priority within a member", []Candidate{
			member("A"), member("a", func(c *Candidate) { c.QMgr, c.NetPriority = "A", 3 }), member("B"),
		}, Policy{}, "aBaBaB"},
		{"draining outweighs rank and nearness", []Candidate{member("A", local, ranked, draining), member("B")}, Policy{PreferLocal: true}, "BBBBBB"},
		{"draining as a last resort", []Candidate{member("A", draining), member("B", inhibited)}, Policy{}, "AAAAAA"},
		{"consumers outweigh nearness", []Candidate{member("A", local, unserved), member("B", served), member("C")}, Policy{PreferLocal: true}, "BCBCBC"},
		{"no consumer anywhere", []Candidate{member("A", unserved), member("B", unserved)}, Policy{}, "ABABAB"},
		{"consumers out of reach", []Candidate{member("A", unserved), member("B", served, failing)}, Policy{}, "AAAAAA"},
		{"most recently used", []Candidate{member("A"), member("B"), member("C")}, Policy{MostRecent: 2}, "ABABAB"},
	} {
		if got := run(new(Turns), c.candidates, c.policy, 6); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestAMemberThatReturnsGetsItsShareAndNoMore(t *testing.T) {
	var turns Turns
	all := []Candidate{member("A"), member("B"), member("C")}
	run(&turns, all, Policy{}, 4)
	run(&turns, []Candidate{member("A"), member("B", suspended), member("C")}, Policy{}, 101)
	if got := run(&turns, all, Policy{}, 6); got != "BACBAC" {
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
	chosen := Choose(candidates, Policy{MostRecent: 1}, new(Turns), func(c Candidate, rule Rule) { got[c.Channel] = rule })
	if chosen.Channel != "WINNER" || !maps.Equal(got, want) || !slices.Equal(candidates, before) {
		t.Errorf("chose %s, and removed %v", chosen.Channel, got)
	}
}
