package federation

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/broker/internal/cluster"
	"github.com/ferrymq/ferry/broker/internal/pubsub"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/topic"
)

// describe lists the patterns in order, with a star after a relayed one.
func describe(set map[interest]bool) string {
	var all []string
	for i := range set {
		all = append(all, i.Text+map[bool]string{true: "*"}[i.Relayed])
	}
	slices.Sort(all)
	return strings.Join(all, " ")
}

func TestWhatIsAskedOfEachPartner(t *testing.T) {
	with := func(t *pubsub.ClusterTopic, bridge string) view { return view{[]pubsub.ClusterTopic{*t}, bridge} }
	direct := &pubsub.ClusterTopic{Definition: topicDefinition("t", "DIRECT")}
	for _, c := range []struct {
		name    string
		view    view
		leaving bool
		of      partnerID
		want    string
	}{
		{"a child is not asked for its own", with(direct, ""), false, partnerID{"", "CHILD"}, "other t/a t/own"},
		{"the parent", with(direct, ""), false, partnerID{"", "PARENT"}, "other t/a t/child t/own"},
		{"only the bridge speaks for the cluster", with(direct, "PARENT"), false, partnerID{"", "PARENT"}, "other t/child t/own"},
		{"a member, for cluster topics only", with(direct, ""), false, partnerID{"C", "B"}, "t/child t/own"},
		{"only the bridge asks the cluster", with(direct, "PARENT"), false, partnerID{"C", "B"}, ""},
		{"a cluster that is being left", with(direct, ""), true, partnerID{"C", "B"}, ""},
		{"a host", with(hostedBy("B", "B"), ""), false, partnerID{"C", "B"}, "t/child t/own"},
		{"a member that is no host", with(hostedBy("B", "B"), ""), false, partnerID{"C", "A"}, ""},
		{"a host relays", with(hostedBy("", "SELF"), ""), false, partnerID{"C", "B"}, "t/a* t/child t/own"},
		{"but not to the member that asked", with(hostedBy("", "SELF"), ""), false, partnerID{"C", "A"}, "t/child t/own"},
	} {
		d := &demand{
			self: "SELF", views: views{"C": c.view}, leaving: map[string]bool{"C": c.leaving},
			own: func() map[topic.Pattern]bool {
				return map[topic.Pattern]bool{{Text: "t/own"}: true, {Text: "other"}: true}
			},
			partners: map[partnerID][]interest{{"", "CHILD"}: interests("t/child"), {"C", "A"}: interests("t/a")},
		}
		got := d.ofNeighbour(c.of)
		if c.of.Cluster != "" {
			got = d.ofCluster("C").ofMember(c.of.QMgr, "SELF")
		}
		if describe(got) != c.want {
			t.Errorf("%s: got %q, want %q", c.name, describe(got), c.want)
		}
	}
}

func TestAPartnerIsToldOnlyWhatHasChanged(t *testing.T) {
	a, b := interests("a")[0], interests("b")[0]
	before := &announcement{qmid: "1", generation: "old", interests: map[interest]bool{a: true}}
	if got := (&announcement{qmid: "1", interests: before.interests}).noticesSince(before, false); got != nil {
		t.Errorf("without a change, it is sent %+v", got)
	}
	got := (&announcement{qmid: "1", interests: map[interest]bool{b: true}}).noticesSince(before, false)
	if want := []notice{{Kind: noticeInterests, Generation: "old", Add: []interest{b}, Remove: []interest{a}}}; !reflect.DeepEqual(got, want) {
		t.Errorf("after a change, it is sent %+v", got)
	}
	got = (&announcement{qmid: "2", interests: before.interests}).noticesSince(before, false)
	if len(got) != 2 || !slices.Equal(got[0].Add, []interest{a}) || !got[1].Sweep || got[1].Generation == "old" {
		t.Errorf("a new queue manager of that name is sent %+v", got)
	}
}

func TestMembersTopicsAddUpToAView(t *testing.T) {
	members := map[string]cluster.MemberTopics{
		"A": {Hierarchy: "ROOT"},
		"B": {Hierarchy: "ROOT", Topics: []object.Definition{topicDefinition("t", "TOPICHOST")}},
		"C": {Topics: []object.Definition{topicDefinition("t", "DIRECT"), topicDefinition("u", "DIRECT")}},
	}
	for self, wantBridge := range map[string]string{"A": "", "B": "A", "C": ""} {
		v := newView(self, members[self].Hierarchy, members)
		got := fmt.Sprint(v.find("t").Hosts, v.find("t").Routers, v.find("u").Hosts, v.find("u").Routers)
		if got != "[B C] [A C] [C] []" || v.Bridge != wantBridge {
			t.Errorf("%s sees %s, and the bridge %q", self, got, v.Bridge)
		}
	}
}
