package events

import (
	"strings"
	"testing"

	"github.com/ferrymq/ferry/broker/internal/qmgr/event"
	"github.com/ferrymq/ferry/broker/internal/qmgr/qmgrtest"
	"github.com/ferrymq/ferry/broker/internal/qmgr/table"
	"github.com/ferrymq/ferry/repository"
)

func TestAMembersHistoryIsToldOnce(t *testing.T) {
	type seen = repository.Sighting
	const up, down, unknown = repository.Up, repository.Down, repository.LivenessUnknown
	var last member
	for i, step := range []struct {
		seen seen
		want string
	}{
		{seen{Withdrawn: true}, ""},
		{seen{Liveness: unknown}, "joined"},
		{seen{Liveness: up, Run: "1"}, ""},
		{seen{Liveness: up, Run: "1", Suspended: true}, "suspended"},
		{seen{Liveness: down, Run: "1"}, "down"},
		{seen{Liveness: unknown}, ""},
		{seen{Liveness: up, Run: "2"}, "up resumed"},
		{seen{Liveness: up, Run: "3"}, "up"},
		{seen{Liveness: down, Withdrawn: true}, "left"},
		{seen{Liveness: up, Run: "4"}, "joined"},
		{seen{Liveness: down, Removed: true}, "removed"},
	} {
		step.seen.Name = "QM2"
		next, all := compare(last, step.seen)
		var got []string
		for _, n := range all {
			got = append(got, strings.TrimPrefix(n.kind, "member/"))
		}
		if _, again := compare(next, step.seen); strings.Join(got, " ") != step.want || again != nil {
			t.Errorf("step %d gives %q and then %v, want %q", i, got, again, step.want)
		}
		last = next
	}
}

func TestMembersThatAreFoundAfterAnUpgradeHaveNotJoined(t *testing.T) {
	qm := qmgrtest.New(t, "QM1")
	w := &memberWatch{qm: qm.Manager, table: table.Open[member](qm.Tables(), table.MembersReported), members: map[string]member{}, searching: []string{"C"}}
	unit := qm.BeginUnlimited()
	defer unit.Backout()
	see := func(searching bool, others ...string) {
		all := []repository.Sighting{{QMID: qm.QMID(), Name: "QM1", Liveness: repository.Up, Searching: searching}}
		for _, name := range others {
			all = append(all, repository.Sighting{QMID: name, Name: name, Liveness: repository.Up})
		}
		w.report(unit, "C", all)
	}
	see(true, "QM2")
	see(false, "QM2", "QM3")
	see(false, "QM2", "QM3", "QM4")
	if got := qm.Events.Latest(event.Filter{}, 10).Events; len(got) != 1 || got[0].Text != "QM4 has joined cluster C" {
		t.Errorf("got %+v", got)
	}
}
