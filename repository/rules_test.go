package repository

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/raftfsm"
)

func TestSilenceIsMeasuredHereAndNotFromALeadersDate(t *testing.T) {
	t.Parallel()
	start := time.Now()
	longAgo, farAhead := start.Add(-1000*day), start.Add(1000*day)
	var s silenceTable
	for _, step := range []struct {
		day     time.Duration
		heard   time.Time
		up      bool
		overdue bool
	}{
		{0, longAgo, false, false},
		{90, longAgo, false, false},
		{91, longAgo, false, true},
		{92, longAgo, true, false},
		{93, longAgo, false, false},
		{184, farAhead, false, false},
		{275, farAhead, false, true},
	} {
		state := &raftfsm.State{Owners: map[string]*raftfsm.Owner{"A": {LastPublished: step.heard}}}
		overdue := s.observe(state, func(string) bool { return step.up }, start.Add(step.day*day), 90*day)
		if slices.Contains(overdue, "A") != step.overdue {
			t.Errorf("on day %d, overdue are %q", step.day, overdue)
		}
	}
}

func TestTheRunClockGoesOnFromWhereItStopped(t *testing.T) {
	t.Parallel()
	stopped := time.Now().Add(-1000 * day)
	for _, file := range []cacheFile{{Clock: stopped}, {Entries: map[string]cachedEntry{"Q": {Confirmed: stopped}}}} {
		if passed := resumeClock(file).now().Sub(stopped); passed < 0 || passed > time.Hour {
			t.Errorf("%v have passed for %+v", passed, file)
		}
	}
}

func TestWhatAQueryResultDoesToACachedName(t *testing.T) {
	t.Parallel()
	group, otherGroup := raftfsm.Group{Epoch: 1, ID: "G"}, raftfsm.Group{Epoch: 1, ID: "H"}
	later, elsewhere := position{group, 6}, position{otherGroup, 1}
	hosts := func(qmids ...string) map[string]entry {
		e := entry{Digest: "new"}
		for _, qmid := range qmids {
			e.Listings = append(e.Listings, listing{QMID: qmid})
		}
		return map[string]entry{"Q": e}
	}
	for _, test := range []struct {
		rule   string
		result queryResult
		want   string
	}{
		{"the same digest confirms it", queryResult{At: later, Authoritative: true}, "[A] at 6"},
		{"an unsure replica confirms it provisionally", queryResult{At: later}, "[A] at 6, provisional"},
		{"new listings replace it", queryResult{At: later, Authoritative: true, Entries: hosts("B")}, "[B] at 6"},
		{"an older result changes nothing", queryResult{At: position{group, 4}, Authoritative: true, Entries: hosts("B")}, "[A] at 5"},
		{"nor does a withheld one", queryResult{At: later, Authoritative: true, Withheld: true}, "[A] at 5"},
		{"a sure replica makes it absent", queryResult{At: later, Authoritative: true, Entries: hosts()}, "[] at 6"},
		{"an unsure replica of its group drops it", queryResult{At: later, Entries: hosts()}, "dropped"},
		{"so does the established replica of another", queryResult{At: elsewhere, Established: true, Entries: hosts()}, "dropped"},
		{"a newcomer's replica does not", queryResult{At: elsewhere, Entries: hosts()}, "[A] at 1, provisional"},
		{"an awaited member stays", queryResult{At: elsewhere, Awaited: memberNames{"A": "QM"}, Entries: hosts("B")}, "[B A] at 1, provisional"},
	} {
		old := &cachedEntry{entry: entry{"old", []listing{{QMID: "A"}}}, Origin: group, checkedAt: position{group, 5}}
		c := cache{entries: map[string]*cachedEntry{"Q": old}}
		c.applyResult(&query{Names: map[string]string{"Q": "old"}}, test.result, time.Now())
		got := "dropped"
		if e := c.entries["Q"]; e != nil {
			var qmids []string
			for _, l := range e.Listings {
				qmids = append(qmids, l.QMID)
			}
			got = fmt.Sprint(qmids, " at ", e.checkedAt.Index)
			if e.provisional {
				got += ", provisional"
			}
		}
		if got != test.want {
			t.Errorf("%s: got %q, want %q", test.rule, got, test.want)
		}
	}
}

func TestSourcesAreTheNewestGroupsLiveReplicasBestFirst(t *testing.T) {
	t.Parallel()
	loser, winner := raftfsm.Group{Epoch: 1, ID: "G"}, raftfsm.Group{Epoch: 2, ID: "G"}
	snap := snapshot{self: gossipState{ReplicaAt: position{loser, 9}}, replica: &raftfsm.State{}, processes: []peer{
		{Member: "behind", Up: true, State: gossipState{ReplicaAt: position{winner, 2}, Authoritative: true}},
		{Member: "unsure", Up: true, State: gossipState{ReplicaAt: position{winner, 3}}},
		{Member: "best", Up: true, State: gossipState{ReplicaAt: position{winner, 3}, Authoritative: true}},
		{Member: "down", State: gossipState{ReplicaAt: position{winner, 4}}},
		{Member: "loser", Up: true, State: gossipState{ReplicaAt: position{loser, 9}}},
		{Member: "partial", Up: true},
	}}
	snap.rankGroups()
	var sources []string
	for _, p := range snap.replicaPeers {
		sources = append(sources, p.Member)
	}
	if !slices.Equal(sources, []string{"best", "unsure", "behind"}) || snap.newest != (position{winner, 3}) || snap.replica != nil || !snap.merging {
		t.Errorf("the sources are %q in %+v", sources, snap)
	}
}

func TestWhoseBlocksCountWhenFullRepositoriesBlockEachOther(t *testing.T) {
	for lists, want := range map[string]string{
		"A:X B:Y":           "X Y",
		"A:B,X B:Y":         "B X",
		"A:B,X B:A,Y":       "X Y",
		"A:B B:C C:A,X":     "X",
		"A:B B:C,X C:D D:Y": "B D",
		"A:B B:A,X C:A,Y":   "A X A Y",
		"A:B,X B:A,Y C:A,B": "A B",
	} {
		reports := map[string]blockReport{}
		for list := range strings.FieldsSeq(lists) {
			by, blocked, _ := strings.Cut(list, ":")
			for qmid := range strings.SplitSeq(blocked, ",") {
				reports[by] = blockReport{Blocks: append(reports[by].Blocks, Block{QMID: qmid, Name: qmid})}
			}
		}
		got := newAdmissions(Config{QMID: "P"}, admissionFacts{Reports: reports}).blockedQMIDs()
		if strings.Join(got, " ") != want {
			t.Errorf("with %s, %v are blocked; want %s", lists, got, want)
		}
	}
}
