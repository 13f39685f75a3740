package cluster

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/repository"
)

func TestTopicsTravelAsTheLastReleaseReadsThem(t *testing.T) {
	def := object.Cluster.With(object.TopicString.With(object.New(object.Topic, "T"), "a/b"), "C")
	text, _ := json.Marshal(def)
	var d repository.Declaration
	MemberTopics{}.encode().addTo(&d)
	MemberTopics{Topics: []object.Definition{def}, Hierarchy: "ROOT"}.encode().addTo(&d)
	want := []repository.Object{{Name: "+NOTE", Kind: "NOTE", Note: `{"topics":[` + string(text) + `],"hierarchy":"ROOT"}`}}
	if !slices.Equal(d.Objects, want) {
		t.Errorf("got %+v", d.Objects)
	}

	withUnreadable := encodedTopics(`{"topics":[{"type":"FUTURE"},` + string(text) + `],"hierarchy":"ROOT"}`)
	if got := withUnreadable.decode("C"); len(got.Topics) != 1 || !got.Topics[0].Equal(def) || got.Hierarchy != "ROOT" {
		t.Errorf("got %+v", got)
	}
	if got := withUnreadable.decode("D"); got.Topics != nil {
		t.Errorf("another cluster gets %+v", got)
	}
}

func TestAConnNameIsCompleted(t *testing.T) {
	single := Site{Advertise: "host:1414"}
	replicated := Site{Advertise: "b:1", Instance: "B", Instances: map[string]string{"A": "a:1", "B": "b:1"}}
	for _, c := range []struct {
		site          Site
		defined, want string
	}{
		{single, "", "host(1414)"},
		{single, "(2000)", "host(2000)"},
		{single, "proxy(1)", "proxy(1)"},
		{replicated, "", "a(1),b(1)"},
		{replicated, "b(1)", "b(1),a(1)"},
	} {
		def := object.ConnName.With(object.NewChannel(object.ClusterReceiver, "TO.QM"), c.defined)
		if got := c.site.advertisedReceiver(def).ConnName; got != c.want {
			t.Errorf("%q becomes %q, want %q", c.defined, got, c.want)
		}
	}
}

func TestASenderTakesItsAttributesFromTheReceiver(t *testing.T) {
	def := object.BatchSize.With(object.HeartbeatInterval.With(object.NewChannel(object.ClusterReceiver, "TO.QM"), 7), 9)
	advertised := Site{Advertise: "host:1414"}.advertisedReceiver(def)
	advertised.Weight = 1000 // This version does not allow that.
	sender := senderFrom("C", advertised)
	got := fmt.Sprint(object.ConnName.Of(sender), " ", object.HeartbeatInterval.Of(sender), object.BatchSize.Of(sender), object.ClusterWeight.Of(sender))
	if got != "host(1414) 7 9 50" {
		t.Errorf("got %s", got)
	}
}
