package federation

import (
	"cmp"
	"fmt"
	"testing"
)

func TestTheHierarchyProtocol(t *testing.T) {
	starting := hierarchyPlace{Parent: "P", State: Starting}
	active := hierarchyPlace{Parent: "P", State: Active, Ancestors: []string{"ROOT", "P"}, Children: []string{"C"}}
	for _, c := range []struct {
		name   string
		before hierarchyPlace
		from   string
		notice notice
		want   string // The state, ancestors, children, reply, and whether the sender is told everything.
	}{
		{"a child joins", active, "B", notice{Kind: noticeJoin}, "ACTIVE [ROOT P] [B C] - true"},
		{"an ancestor may not", active, "ROOT", notice{Kind: noticeJoin}, "ACTIVE [ROOT P] [C] refuse false"},
		{"a child leaves", active, "C", notice{Kind: noticeLeave}, "ACTIVE [ROOT P] [] - false"},
		{"a child has lost the link", active, "C", notice{Kind: noticeUnrelated}, "ACTIVE [ROOT P] [] - false"},
		{"the parent accepts", starting, "P", notice{Kind: noticeWelcome, Path: []string{"P"}}, "ACTIVE [P] [] - true"},
		{"the parent refuses", active, "P", notice{Kind: noticeRefuse}, "REFUSED [] [C] - false"},
		{"the parent has moved", active, "P", notice{Kind: noticePath, Path: []string{"P"}}, "ACTIVE [P] [C] - false"},
		{"a path is no welcome", starting, "P", notice{Kind: noticePath, Path: []string{"P"}}, "STARTING [] [] - false"},
		{"the parent has lost the link", active, "P", notice{Kind: noticeUnrelated}, "STARTING [ROOT P] [C] - true"},
		{"a cycle has closed", active, "P", notice{Kind: noticePath, Path: []string{"SELF", "C", "P"}}, "REFUSED [] [C] leave false"},
		{"a former parent accepts", starting, "OLD", notice{Kind: noticeWelcome}, "STARTING [] [] leave false"},
		{"a former parent refuses", starting, "OLD", notice{Kind: noticeRefuse}, "STARTING [] [] - false"},
	} {
		p, due := c.before, newTasks()
		p.apply("SELF", c.from, c.notice, &due)
		got := fmt.Sprintf("%s %v %v %s %t", p.State, p.Ancestors, p.Children, cmp.Or(due.replies[c.from].Kind, "-"), due.resync[partnerID{QMgr: c.from}])
		if got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}
