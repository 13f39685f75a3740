package pubsub

import (
	"errors"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr/qmgrtest"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/mq/topic"
)

// watch returns the bodies too, with blanks between them.
func (r rig) watch(text, cursor string) (Watched, string) {
	r.TB.Helper()
	found, err := r.engine.Watches.Read(r.ctx, topic.Pattern{Text: text}, "", cursor)
	qmgrtest.Must(r.TB, err)
	var bodies []string
	for _, m := range found.Messages {
		bodies = append(bodies, string(m.Content.Body().Bytes))
	}
	return found, strings.Join(bodies, " ")
}

func TestAWatchShowsWhatIsCommittedInTheOrderOfTheCommits(t *testing.T) {
	r := newRig(t, "TOPIC B topicstr=a/blocked wildcard=BLOCK")
	start, _ := r.watch("a/#", "")
	slow, undone := r.Begin(), r.Begin()
	qmgrtest.Must(t, slow.PutTo(r.ctx, route.Address{Topic: "a/1"}, qmgrtest.Text("slow")))
	qmgrtest.Must(t, undone.PutTo(r.ctx, route.Address{Topic: "a/1"}, qmgrtest.Text("undone")))
	undone.Backout()
	r.publish("a/2", "quick")
	r.publish("a/blocked", "blocked")
	r.publish("b", "other")
	first, early := r.watch("a/#", start.Cursor)
	qmgrtest.Must(t, slow.Commit())
	_, late := r.watch("a/#", first.Cursor)
	again, all := r.watch("a/#", start.Cursor)
	if early != "quick" || late != "slow" || all != "quick slow" || again.Skipped != 0 || again.Interrupted {
		t.Errorf("got %q, then %q, and from the start %q in %+v", early, late, all, again)
	}
}

func TestAWatchThatIsNotReadKeepsTheLatestAndHarmsNobody(t *testing.T) {
	r := newRig(t, "TOPIC A topicstr=a pmsgdlv=ALL npmsgdlv=ALL", "QMGR QM maxmsgl=10000000")
	start, _ := r.watch("a", "")
	for i := range maxWatchedCount + 50 {
		r.publish("a", strconv.Itoa(i))
	}
	found, bodies := r.watch("a", start.Cursor)
	if found.Skipped != 50 || len(found.Messages) != maxWatchedCount || !strings.HasPrefix(bodies, "50 51 ") {
		t.Errorf("skipped %d, and kept %.40q", found.Skipped, bodies)
	}
	for _, size := range []int{maxWatchedBytes / 2, maxWatchedBytes / 2, maxWatchedBytes} {
		r.publish("a", strings.Repeat("x", size))
	}
	if found, _ = r.watch("a", found.Cursor); found.Skipped != 2 || len(found.Messages) != 1 {
		t.Errorf("of the large ones, it skipped %d and kept %d", found.Skipped, len(found.Messages))
	}
	if totals := r.engine.Totals(); totals.Subscriptions != 0 || totals.Delivered != 0 || totals.Missed != 0 {
		t.Errorf("the totals are %+v", totals)
	}
	if wanted := r.engine.Interests(); len(wanted) > 0 {
		t.Errorf("other queue managers are asked to queue the publications on %v", wanted)
	}
}

func TestAWatchLapsesAndThenSaysThatItWasInterrupted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		found, _ := r.watch("a", "")
		for range 3 {
			time.Sleep(watchLapse - time.Second)
			if found, _ = r.watch("a", found.Cursor); found.Interrupted {
				t.Fatal("a watch that is read has ended")
			}
		}
		time.Sleep(watchLapse + time.Second)
		if left := len(r.engine.Watches.all()); left > 0 {
			t.Errorf("%d watches are left", left)
		}
		if found, _ = r.watch("a", found.Cursor); !found.Interrupted {
			t.Error("the gap is not reported")
		}
	})
}

func TestAUsersIdleWatchGivesWayAndBusyOnesDoNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		for i := range maxUsersWatches {
			r.watch(strconv.Itoa(i), "")
		}
		if _, err := r.engine.Watches.Read(r.ctx, topic.Pattern{Text: "more"}, "", ""); !errors.Is(err, reason.ResourceProblem) {
			t.Errorf("one watch too many: %v", err)
		}
		time.Sleep(watchIdle)
		r.watch("more", "")
		if count := len(r.engine.Watches.all()); count != maxUsersWatches {
			t.Errorf("there are %d watches", count)
		}
	})
}

func TestAWatchShowsEvents(t *testing.T) {
	r := newRig(t)
	events, _ := r.watch(topic.EventsRoot+"/#", "")
	all, _ := r.watch("#", "")
	_, err := r.engine.Dispatcher.PublishEvents(r.ctx, []Event{{topic.EventsRoot + "/x", message.Parts{Body: message.TextBody("event")}}}, 0)
	qmgrtest.Must(t, err)
	_, shown := r.watch(topic.EventsRoot+"/#", events.Cursor)
	if _, leaked := r.watch("#", all.Cursor); shown != "event" || leaked != "" {
		t.Errorf("the watch of events has %q, and that of # has %q", shown, leaked)
	}
}

func TestAWatchNeedsASubscribersRightAtEveryRead(t *testing.T) {
	r := newRig(t, "QLOCAL IN")
	authority, ann := r.asAnn("a")
	read := func(pattern topic.Pattern, cursor string) (Watched, error) {
		return r.engine.Watches.Read(ann, pattern, "", cursor)
	}
	for _, pattern := range []topic.Pattern{{Text: "#"}, {Text: "+/x"}, {Text: "b"}, {Text: "a*", ByChar: true}, {Text: topic.EventsRoot + "/#"}} {
		if _, err := read(pattern, ""); !errors.Is(err, reason.NotAuthorized) {
			t.Errorf("watching %s: %v", pattern.Text, err)
		}
	}
	allowed := topic.Pattern{Text: "a/#"}
	start, err := read(allowed, "")
	qmgrtest.Must(t, err)
	r.publish("a/x", "secret")
	authority.SetPolicy(policyOfAnn())
	if found, err := read(allowed, start.Cursor); !errors.Is(err, reason.NotAuthorized) || len(found.Messages) > 0 {
		t.Errorf("without the right, got %+v and %v", found, err)
	}
}
