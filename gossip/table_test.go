package gossip

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/hashicorp/memberlist"
)

func TestOnlyALargePoolPresumesThatANewNodeIsAliveAndOnlyUntilItIsChecked(t *testing.T) {
	t.Parallel()
	tb := &table[string]{gate: openGate[string]{}, own: meta[string]{Member: "self"}, nodes: map[string]*node[string]{}}
	report := func(member string) {
		encoded, _ := json.Marshal(meta[string]{Member: member})
		tb.NotifyJoin(&memberlist.Node{Name: "run@" + member, Meta: encoded})
	}
	push := func(member string) bool { return tb.recordPush("run@"+member, meta[string]{Member: member}) }
	isUp := func(member string) bool {
		return slices.ContainsFunc(tb.peers(), func(p Peer[string]) bool { return p.Member == member && p.Up })
	}
	if push("early") || isUp("early") {
		t.Error("a small pool has presumed a node alive")
	}
	for i := range largePool {
		report(fmt.Sprint(i))
	}
	if !push("real") || !push("gone") || !isUp("real") || !isUp("gone") {
		t.Fatal("a large pool has not presumed the nodes alive")
	}
	report("real")
	if got := tb.presumedFor(-1); !slices.Equal(got, []string{"run@gone"}) {
		t.Errorf("%q are presumed alive", got)
	}
	tb.endPresumption("run@real")
	tb.endPresumption("run@gone")
	if !isUp("real") || isUp("gone") || push("gone") {
		t.Errorf("the peers are %+v", tb.peers())
	}
}
