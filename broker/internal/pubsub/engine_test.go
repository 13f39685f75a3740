package pubsub

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/qmgr/qmgrtest"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/broker/internal/qmgr/waiting"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/mq/topic"
)

// rig is an engine on a queue manager in memory.
type rig struct {
	*qmgrtest.Rig
	engine *Engine
	ctx    context.Context
}

func newRig(t *testing.T, definitions ...string) rig {
	return openOn(qmgrtest.New(t, "QM", definitions...))
}

func openOn(qm *qmgrtest.Rig) rig {
	engine, err := Open(qm.Manager, hclog.NewNullLogger())
	qmgrtest.Must(qm.TB, err)
	qm.TB.Cleanup(engine.Close)
	return rig{qm, engine, auth.With(qm.TB.Context(), auth.System)}
}

func (r rig) restart() rig { return openOn(r.AfterPowerLoss()) }

func (r rig) subscribe(request Request) *Handle {
	r.TB.Helper()
	handle, err := r.engine.Subscriptions.Subscribe(r.ctx, request)
	qmgrtest.Must(r.TB, err)
	return handle
}

func on(text string) Request { return Request{Pattern: topic.Pattern{Text: text}} }

func durable(name, text string) Request {
	return Request{Name: name, Pattern: topic.Pattern{Text: text}, Durable: true}
}

func retained(m *message.Message) { m.Publication = &message.Publication{Retain: true} }

func (r rig) tryPublish(ctx context.Context, text, body string, edits ...func(*message.Message)) error {
	unit := r.BeginUnlimited()
	defer unit.Backout()
	if err := unit.PutTo(ctx, route.Address{Topic: text}, qmgrtest.Text(body, edits...)); err != nil {
		return err
	}
	return unit.Commit()
}

func (r rig) publish(text, body string, edits ...func(*message.Message)) {
	r.TB.Helper()
	qmgrtest.Must(r.TB, r.tryPublish(r.ctx, text, body, edits...))
}

// receive dispatches a retained publication on the topic "a" from another queue manager.
func (r rig) receive(body string, stamp int64, catchUp bool) {
	r.TB.Helper()
	m, unit := qmgrtest.Text(body), r.BeginUnlimited()
	m.Publication = &message.Publication{Topic: "a", Retain: true}
	r.FillDescriptor(&m.Descriptor)
	qmgrtest.Must(r.TB, r.engine.Dispatcher.Dispatch(r.ctx, unit, &Publication{Message: m, Source: Source{"OTHER", stamp}, CatchUp: catchUp}))
	qmgrtest.Must(r.TB, unit.Commit())
}

func (r rig) wantBodies(handle *Handle, want string) {
	r.TB.Helper()
	r.Holds(handle.Destination().Queue, want)
}

func TestWhichSubscriptionsMatch(t *testing.T) {
	r := newRig(t, "TOPIC BLOCKED TOPICSTR=a/blocked WILDCARD=BLOCK")
	want := map[string]string{
		"#":           "a a/b a/b/c",
		"a":           "a",
		"a/+":         "a/b",
		"+/b/#":       "a/b a/b/c",
		"a/+/c":       "a/b/c",
		"a/blocked/#": "a/blocked a/blocked/c",
		"a/blocked/c": "a/blocked/c",
	}
	handles := make(map[string]*Handle)
	for pattern := range want {
		handles[pattern] = r.subscribe(on(pattern))
	}
	for _, text := range []string{"a", "a/b", "a/b/c", "a/blocked", "a/blocked/c"} {
		r.publish(text, text)
	}
	for pattern, handle := range handles {
		if got := r.Bodies(handle.Destination().Queue); got != want[pattern] {
			t.Errorf("%s got %q, want %q", pattern, got, want[pattern])
		}
	}
}

func TestTopicAttributesAreInherited(t *testing.T) {
	r := newRig(t, "TOPIC A TOPICSTR=a DEFPRTY=3 PUB=DISABLED", "TOPIC AB TOPICSTR=a/b PUB=ENABLED", "TOPIC CD TOPICSTR=c/d DEFPRTY=5")
	inCluster := func(text string) ClusterTopic {
		def, err := object.TopicString.With(object.New(object.Topic, "SHARED"), text).Set("DEFPRTY", "7")
		qmgrtest.Must(t, err)
		return ClusterTopic{Definition: def}
	}
	r.engine.Tree.ReplaceClusterTopics([]ClusterTopic{inCluster("c"), inCluster("c/d")})
	for text, want := range map[string]string{
		"other":        "root= priority=0 publishes=true clustered=false",
		"ab":           "root= priority=0 publishes=true clustered=false",
		"a/x":          "root=a priority=3 publishes=false clustered=false",
		"a/b/far/down": "root=a/b priority=3 publishes=true clustered=false",
		"c/x":          "root=c priority=7 publishes=true clustered=true",
		"c/d/x":        "root=c/d priority=5 publishes=true clustered=true",
	} {
		s := r.engine.Tree.Settings(text)
		if got := fmt.Sprintf("root=%s priority=%d publishes=%t clustered=%t", s.Root, s.defaults.Priority, s.publishes, s.Clustered != nil); got != want {
			t.Errorf("%s has %s, want %s", text, got, want)
		}
	}
	r.Set("TOPIC A DEFPRTY=4")
	if got := r.engine.Tree.Settings("a/b").defaults.Priority; got != 4 {
		t.Errorf("after its parent was altered, a/b has priority %d", got)
	}
}

func TestSubscriptionsThatAreRefused(t *testing.T) {
	r := newRig(t, "TOPIC OFF TOPICSTR=off SUB=DISABLED", "TOPIC BRIEF TOPICSTR=brief DURSUB=NO")
	r.subscribe(durable("OPEN", "a"))
	r.subscribe(durable("IDLE", "a")).Close()
	for _, c := range []struct {
		request Request
		want    reason.Code
	}{
		{on("off/x"), reason.SubInhibited},
		{durable("S", "brief/x"), reason.DurabilityNotAllowed},
		{durable("OPEN", "a"), reason.SubscriptionInUse},
		{durable("IDLE", "b"), reason.SubAlreadyExists},
	} {
		if _, err := r.engine.Subscriptions.Subscribe(r.ctx, c.request); !errors.Is(err, c.want) {
			t.Errorf("%+v: got %v, want %v", c.request, err, c.want)
		}
	}
}

func TestANewSubscriptionGetsWhatIsRetained(t *testing.T) {
	r := newRig(t)
	r.publish("a/2", "old", retained)
	r.publish("a/2", "two", retained)
	r.publish("a/1", "one", retained)
	r.publish("a/1", "plain")
	r.publish("a/3", "cleared", retained)
	_, err := r.engine.Retained.Clear(r.ctx, topic.Pattern{Text: "a/3"}, true)
	qmgrtest.Must(t, err)
	for _, r := range []rig{r, r.restart()} {
		r.wantBodies(r.subscribe(on("a/#")), "one two")
		r.wantBodies(r.subscribe(Request{Pattern: topic.Pattern{Text: "a/#"}, NewOnly: true}), "")
	}
}

func TestASubscriptionMadeBeforeTheCommitGetsTheRetainedPublicationOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		before, unit := r.subscribe(on("a")), r.BeginUnlimited()
		qmgrtest.Must(t, unit.PutTo(r.ctx, route.Address{Topic: "a"}, qmgrtest.Text("x", retained)))
		between := r.subscribe(on("a"))
		qmgrtest.Must(t, unit.Commit())
		time.Sleep(time.Second)
		r.wantBodies(before, "x")
		r.wantBodies(between, "x")
	})
}

func TestARetainedPublicationFromElsewhereIsNeverReplacedByAnOlderOne(t *testing.T) {
	r := newRig(t)
	live := r.subscribe(on("a"))
	r.receive("second", 2, false)
	r.receive("first", 1, false)
	r.receive("again", 2, true)
	r.wantBodies(live, "second first")
	r.wantBodies(r.subscribe(on("a")), "second")

	_, err := r.engine.Retained.Clear(r.ctx, topic.Pattern{Text: "a"}, true)
	qmgrtest.Must(t, err)
	r = r.restart()
	r.receive("again", 2, true)
	r.wantBodies(r.subscribe(on("a")), "")
}

func TestOnlyDurableSubscriptionsSurviveARestart(t *testing.T) {
	r := newRig(t)
	request := durable("KEPT", "a")
	request.Selector = "JMSPriority > 4"
	r.subscribe(request).Close()
	r.subscribe(on("a"))
	deleted := r.subscribe(durable("DELETED", "a"))
	deleted.Close()
	r.publish("a", "before", qmgrtest.Priority(5))
	qmgrtest.Must(t, r.engine.Subscriptions.Delete(r.ctx, "DELETED"))

	r = r.restart()
	r.publish("a", "unselected", qmgrtest.Priority(1))
	r.publish("a", "after", qmgrtest.Priority(5))
	handle, err := r.engine.Subscriptions.Resume(r.ctx, "KEPT")
	qmgrtest.Must(t, err)
	r.wantBodies(handle, "before after")
	if _, queueStays := r.QueueStatus(deleted.Destination().Queue); queueStays || r.engine.Totals().Subscriptions != 1 {
		t.Errorf("there are %d subscriptions, and the deleted one's queue exists: %t", r.engine.Totals().Subscriptions, queueStays)
	}
}

func TestASubscriptionEndsWithItsLastHandleOrItsExpiry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		shared, expiring := Request{Name: "SHARED", Pattern: topic.Pattern{Text: "a"}, Shared: true}, durable("EXPIRING", "b")
		expiring.Expiry = time.Minute
		first, second := r.subscribe(shared), r.subscribe(shared)
		r.subscribe(expiring).Close()
		for i, step := range []struct {
			do   func()
			want int
		}{{first.Close, 2}, {first.Close, 2}, {second.Close, 1}, {func() { time.Sleep(59 * time.Second) }, 1}, {func() { time.Sleep(2 * time.Second) }, 0}} {
			step.do()
			if got := len(r.engine.Interests()); got != step.want {
				t.Errorf("step %d leaves %d interests, want %d", i, got, step.want)
			}
		}
	})
}

// fullSubscriber returns a subscription with room, and a durable one whose queue is full.
func fullSubscriber(r rig) (other, full *Handle) {
	full = r.subscribe(durable("FULL", "a"))
	r.Set("QLOCAL " + full.Destination().Queue + " MAXDEPTH=0")
	return r.subscribe(on("a")), full
}

func TestWhatAFullSubscriberDoesToAPublication(t *testing.T) {
	for _, c := range []struct {
		attributes          string
		fails               bool
		others, deadLetters string
		missed              uint64
	}{
		{"PMSGDLV=ALL", true, "", "", 0},
		{"PMSGDLV=ALLDUR", true, "", "", 0},
		{"PMSGDLV=ALLAVAIL USEDLQ=YES", false, "x", "x", 0},
		{"PMSGDLV=ALLAVAIL USEDLQ=NO", false, "x", "", 1},
	} {
		r := newRig(t, "QLOCAL DEAD", "QMGR QM DEADQ=DEAD", "TOPIC A TOPICSTR=a "+c.attributes)
		other, _ := fullSubscriber(r)
		if err := r.tryPublish(r.ctx, "a", "x"); errors.Is(err, reason.PublicationFailure) != c.fails || r.engine.Totals().Missed != c.missed {
			t.Errorf("%s: got %v, and %d missed", c.attributes, err, r.engine.Totals().Missed)
		}
		r.wantBodies(other, c.others)
		r.Holds("DEAD", c.deadLetters)
	}
}

func TestWaitingCopiesKeepTheirOrderAndDelayNoOtherSubscriber(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, "TOPIC A TOPICSTR=a PMSGDLV=ALL")
		other, full := fullSubscriber(r)
		qmgrtest.Must(t, r.tryPublish(waiting.Allow(r.ctx), "a", "1"))
		r.Set("QLOCAL " + full.Destination().Queue + " MAXDEPTH=9")
		qmgrtest.Must(t, r.tryPublish(waiting.Allow(r.ctx), "a", "2"))
		r.wantBodies(other, "1 2")
		r.wantBodies(full, "")
		ctx, cancel := context.WithTimeout(r.ctx, time.Second)
		defer cancel()
		r.engine.Waiting.Run(ctx, nil)
		r.wantBodies(full, "1 2")
	})
}
