package federation

import (
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/cluster"
	"github.com/ferrymq/ferry/broker/internal/pubsub"
	"github.com/ferrymq/ferry/broker/internal/qmgr/qmgrtest"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/topic"
)

func topicDefinition(text, routing string) object.Definition {
	def := object.Cluster.With(object.TopicString.With(object.New(object.Topic, "T"), text), "C")
	return object.ClusterRoute.With(def, routing)
}

func hostedBy(router string, routers ...string) *pubsub.ClusterTopic {
	return &pubsub.ClusterTopic{Definition: topicDefinition("t", "TOPICHOST"), Routers: routers, Router: router}
}

func TestWhereAMessageGoesNext(t *testing.T) {
	direct := &pubsub.ClusterTopic{Definition: topicDefinition("t", "DIRECT")}
	links := []partnerID{{"", "PARENT"}, {"", "CHILD"}, {"C", "A"}, {"C", "B"}, {"C", "HOST"}, {"D", "X"}}
	fromChild := header{From: partnerID{"", "CHILD"}, Via: []string{"CHILD"}}
	fromA := header{From: partnerID{"C", "A"}, Via: []string{"A", viaCluster("C")}}
	forHost := fromA
	forHost.ToTopicHost = true
	for _, c := range []struct {
		name    string
		in      header
		topic   *pubsub.ClusterTopic
		bridge  string
		relayed bool
		want    string
	}{
		{name: "a topic in no cluster", want: "PARENT CHILD"},
		{name: "a direct topic", topic: direct, want: "PARENT CHILD A B HOST"},
		{name: "relayed interests do not count", topic: direct, relayed: true, want: "PARENT CHILD"},
		{name: "through a host", topic: hostedBy("HOST", "HOST"), relayed: true, want: "PARENT CHILD HOST"},
		{name: "never back", in: fromChild, topic: direct, want: "PARENT A B HOST"},
		{name: "a member passes nothing on in the cluster", in: fromA, topic: direct, want: "PARENT CHILD"},
		{name: "a host does", in: forHost, topic: hostedBy("", "SELF"), want: "PARENT CHILD B HOST"},
		{name: "a former host passes to its successor", in: forHost, topic: hostedBy("HOST", "HOST"), want: "PARENT CHILD HOST"},
		{name: "only the bridge sends to the cluster", topic: direct, bridge: "PARENT", want: "PARENT CHILD"},
		{name: "only the bridge takes from the cluster", in: fromA, topic: direct, bridge: "PARENT", want: ""},
		{name: "never into a cluster twice", in: header{From: fromChild.From, Via: []string{"A", viaCluster("C"), "CHILD"}}, topic: direct, want: "PARENT"},
		{name: "a loop ends", in: header{Via: make([]string, maxVia)}, topic: direct, want: ""},
	} {
		hops := views{"C": {Bridge: c.bridge}}.nextHops("SELF", c.in, c.topic)
		var got []string
		for _, l := range links {
			if hops.include(l, c.relayed) {
				got = append(got, l.QMgr)
			}
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %v, want %s", c.name, got, c.want)
		}
	}
}

func TestTheHeaderOnTheWire(t *testing.T) {
	hops := views{}.nextHops("SELF", header{}, hostedBy("HOST", "HOST"))
	want := `{"kind":"publication","from":{"cluster":"C","qmgr":"SELF"},"source":{"qmgr":"SELF"},"via":["SELF","cluster C"],"hub":true}`
	if got := hops.header("SELF", kindPublication, pubsub.Source{QMgr: "SELF"}, "C").encode(); got != want {
		t.Errorf("got %s", got)
	}
}

func openUnstarted(qm *qmgrtest.Rig) *Federation {
	engine, err := pubsub.Open(qm.Manager, hclog.NewNullLogger())
	qmgrtest.Must(qm.TB, err)
	f, err := Open(Config{QMgr: qm.Manager, Engine: engine, Clusters: new(cluster.Manager), Logger: hclog.NewNullLogger()})
	qmgrtest.Must(qm.TB, err)
	return f
}

func interests(patterns ...string) (all []interest) {
	for _, text := range patterns {
		all = append(all, interest{Pattern: topic.Pattern{Text: text}})
	}
	return all
}

func TestAPartnerGetsOneCopyOfWhatItWantsAfterARestartToo(t *testing.T) {
	qm := qmgrtest.New(t, "SELF", "QLOCAL A USAGE=XMITQ", "QLOCAL B USAGE=XMITQ", "TOPIC LOCAL TOPICSTR=a/local PUBSCOPE=QMGR")
	proxies, unit := openUnstarted(qm).Proxies, qm.BeginUnlimited()
	proxies.apply(unit, partnerID{QMgr: "A"}, notice{Generation: "1", Add: interests("a/#", "a/1", "b")})
	proxies.apply(unit, partnerID{QMgr: "A"}, notice{Generation: "1", Remove: interests("b")})
	proxies.apply(unit, partnerID{QMgr: "B"}, notice{Generation: "1", Add: interests("a/1")})
	proxies.apply(unit, partnerID{QMgr: "B"}, notice{Generation: "2", Add: interests("b"), Sweep: true})
	qmgrtest.Must(t, unit.Commit())
	restarted := qm.AfterPowerLoss()
	openUnstarted(restarted)
	for _, qm := range []*qmgrtest.Rig{qm, restarted} {
		unit := qm.BeginUnlimited()
		for _, text := range []string{"a/1", "a/local", "b", "c"} {
			qmgrtest.Must(t, unit.PutTo(auth.With(t.Context(), auth.System), route.Address{Topic: text}, qmgrtest.Text(text)))
		}
		qmgrtest.Must(t, unit.Commit())
		qm.Holds("A", "a/1")
		qm.Holds("B", "b")
	}
}
