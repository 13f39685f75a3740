package totals

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/repository"
)

// reportOf makes a member's report, with a local queue of each depth.
func reportOf(member, cluster string, depths map[string]int) report {
	r := report{
		cluster: cluster, member: repository.Peer{Name: member, QMID: member + "_1"},
		queues: map[string]client.MemberQueue{}, figures: map[string]client.QueueFigures{},
	}
	for name, depth := range depths {
		r.queues[name] = client.MemberQueue{Name: name, Type: typeLocal, MaxDepth: 10}
		r.figures[name] = client.QueueFigures{Depth: depth}
	}
	return r
}

// summary has each row's name, depth and MAXDEPTH, a + if it is incomplete, its number of hosts, and its instances.
func summary(t *Tally) string {
	var lines []string
	for row := range t.Rows() {
		line := row.Name + " ?"
		if row.Status != nil {
			line = fmt.Sprintf("%s %d/%d", row.Name, row.Status.Depth, *row.MaxDepth)
		}
		if row.Incomplete {
			line += "+"
		}
		line += fmt.Sprint(" on ", row.Hosts)
		for _, i := range t.Instances(row.Name) {
			line += fmt.Sprint(" ", i.QMgr, i.Clusters)
		}
		lines = append(lines, line)
	}
	slices.Sort(lines)
	for _, missed := range t.Missed {
		lines = append(lines, missed.Message)
	}
	return strings.Join(lines, "; ")
}

func TestATotalIsWholeOrSaysThatItIsNot(t *testing.T) {
	defs := []object.Definition{object.New(object.QLocal, "OWN"), object.New(object.QLocal, "Q")}
	own := []report{reportOf("B", "", map[string]int{"OWN": 1, "Q": 2}), reportOf("B", "X", map[string]int{"Q": 0})}
	lost := reportOf("C", "X", map[string]int{"R": 0})
	lost.missed = errors.New("it is down")
	unknown := lost
	unknown.unsure, unknown.queues = true, nil
	unknownElsewhere := unknown
	unknownElsewhere.cluster = "Y"
	drawing := reportOf("A", "X", nil)
	drawing.holding = map[string]client.QueueFigures{"Q": {Depth: 3}, "OWN": {Depth: 3}, "GONE": {Depth: 3}}
	drawingElsewhere := drawing
	drawingElsewhere.cluster = "Y"
	const isLost = "; C is not counted, because it is down"
	for _, c := range []struct {
		about  string
		others survey
		want   string
	}{
		{"no other member", survey{}, "OWN 1/10 on 0; Q 2/10 on 1 B[X]"},
		{
			"instances in two clusters", survey{reports: []report{reportOf("A", "X", map[string]int{"Q": 4}), reportOf("A", "Y", map[string]int{"Q": 4, "R": 5})}},
			"OWN 1/10 on 0; Q 6/20 on 2 A[X Y] B[X]; R 5/10 on 1 A[Y]",
		},
		{"a queue here of the same name", survey{reports: []report{reportOf("A", "X", map[string]int{"OWN": 4})}}, "OWN 5/20 on 1 A[X] B[]; Q 2/10 on 1 B[X]"},
		{"holding queues", survey{reports: []report{drawing}}, "OWN 1/10 on 0; Q 5/10 on 1 A[] B[X]"},
		{"a holding queue in two clusters", survey{reports: []report{drawing, drawingElsewhere}}, "OWN 1/10 on 0; Q 5/10 on 1 A[] B[X]"},
		{"one in a member's second cluster", survey{reports: []report{reportOf("A", "Y", nil), drawing}}, "OWN 1/10 on 0; Q 5/10 on 1 A[] B[X]"},
		{"a lost member", survey{reports: []report{lost}}, "OWN 1/10 on 0; Q 2/10 on 1 B[X]; R ?+ on 1 C[X]" + isLost},
		{"a lost member with unknown queues", survey{reports: []report{unknown}}, "OWN 1/10 on 0; Q 2/10+ on 1 B[X]" + isLost},
		{"the same in another cluster", survey{reports: []report{unknownElsewhere}}, "OWN 1/10 on 0; Q 2/10 on 1 B[X]" + isLost},
		{"no list of members", survey{unlisted: []string{"X"}}, "OWN 1/10 on 0; Q 2/10+ on 1 B[X]"},
	} {
		if got := summary(newTally(defs, own, c.others)); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", c.about, got, c.want)
		}
	}
}

func TestAReportKeepsItsQueuesWhileTheirDigestStays(t *testing.T) {
	var r report
	r.take(client.MemberQueues{Digest: "1", Queues: []client.MemberQueue{{Name: "Q"}}})
	r.take(client.MemberQueues{Digest: "1", Figures: map[string]client.QueueFigures{"Q": {Depth: 1}}})
	if len(r.queues) != 1 || r.figures["Q"].Depth != 1 {
		t.Errorf("with the same digest: %+v", r)
	}
	r.take(client.MemberQueues{Digest: "2"})
	if len(r.queues) != 0 || len(r.figures) != 0 {
		t.Errorf("with a new digest: %+v", r)
	}
}
