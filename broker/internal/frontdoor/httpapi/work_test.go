package httpapi

import (
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/qmgr/table"
	"github.com/ferrymq/ferry/broker/internal/session"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

func (n *node) hold(count int, timeout time.Duration) *client.Hold {
	n.t.Helper()
	return ok(n.Hold(n.t.Context(), "Q", timeout, client.GetOptions{Max: count}))(n.t)
}

func (n *node) begin() *client.Unit { return ok(n.Begin(n.t.Context(), 0))(n.t) }

func TestHeldMessagesAreHiddenUntilTheHoldEnds(t *testing.T) {
	n, ctx := withQueue(t), t.Context()
	n.put("a", "b", "c", "d")
	hold := n.hold(3, 0)
	n.are(hold.Messages, "a", "b", "c")
	n.holds("d")
	n.must(hold.Extend(ctx))
	n.must(hold.Release(ctx))
	n.must(hold.Release(ctx))
	n.refused(hold.Ack(ctx), reason.BackedOut)

	hold = n.hold(3, 0)
	if hold.Messages[0].BackoutCount != 1 {
		t.Errorf("a message that came again has the backout count %d", hold.Messages[0].BackoutCount)
	}
	n.refused(hold.AckFirst(ctx, 4), reason.None)
	n.must(hold.AckFirst(ctx, 1))
	n.must(hold.AckFirst(ctx, 1))
	n.refused(hold.Ack(ctx), reason.ObjectInUse)
	n.refused(hold.Release(ctx), reason.ObjectInUse)
	n.holds("b", "c", "d")
}

func TestTimeOutsReturnMessagesToTheirPlaces(t *testing.T) {
	n := withQueue(t)
	n.put("a", "b")
	hold := n.hold(1, session.MinTimeout)
	unit := ok(n.Begin(t.Context(), session.MinTimeout))(t)
	n.until("both time out", func() bool { return n.config.Sessions.OpenWork() == 0 })
	n.holds("a", "b")
	n.refused(hold.Ack(t.Context()), reason.BackedOut)
	n.refused(hold.Extend(t.Context()), reason.BackedOut)
	n.refused(unit.Commit(t.Context()), reason.BackedOut)
}

func TestAUnitOfWorkIsInvisibleUntilItCommits(t *testing.T) {
	n, ctx := withQueue(t), t.Context()
	n.put("in")
	move := func() *client.Unit {
		unit := n.begin()
		n.are(ok(unit.Get(ctx, "Q", client.GetOptions{}))(t), "in")
		ok(unit.Put(ctx, "Q", client.PutOptions{}, client.Text("out")))(t)
		n.must(unit.Extend(ctx))
		n.holds()
		return unit
	}
	undone := move()
	n.must(undone.Backout(ctx))
	n.holds("in")
	done := move()
	n.must(done.Commit(ctx))
	n.holds("out")
	n.refused(second(done.Put(ctx, "Q", client.PutOptions{}, client.Text("late"))), reason.ObjectInUse)
	n.refused(second(undone.Get(ctx, "Q", client.GetOptions{})), reason.BackedOut)
}

func TestARepeatedCommitGetsTheTruthAfterARestart(t *testing.T) {
	n, ctx := withQueue(t), t.Context()
	n.put("acknowledged", "held")
	acknowledged, held := n.hold(1, 0), n.hold(1, 0)
	committed, open := n.begin(), n.begin()
	ok(committed.Put(ctx, "Q", client.PutOptions{}, client.Text("committed")))(t)
	ok(open.Put(ctx, "Q", client.PutOptions{}, client.Text("open")))(t)
	n.loseAnswers.Store(2)
	for _, err := range []error{acknowledged.Ack(ctx), committed.Commit(ctx)} {
		if !errors.Is(err, client.ErrOutcomeUnknown) {
			t.Fatalf("got %v", err)
		}
	}
	n.restart()
	n.must(acknowledged.Ack(ctx))
	n.must(committed.Commit(ctx))
	n.refused(committed.Backout(ctx), reason.ObjectInUse)
	n.refused(held.Ack(ctx), reason.BackedOut)
	n.refused(open.Commit(ctx), reason.BackedOut)
	n.holds("held", "committed")
}

func TestRacingEndsOfAHoldAgree(t *testing.T) {
	n := withQueue(t)
	for range 20 {
		n.put("a")
		hold := n.hold(1, 0)
		var first, again, release error
		var racing sync.WaitGroup
		racing.Go(func() { first = hold.Ack(t.Context()) })
		racing.Go(func() { release = hold.Release(t.Context()) })
		racing.Go(func() { again = hold.Ack(t.Context()) })
		racing.Wait()
		removed := len(ok(n.Get(t.Context(), "Q", client.GetOptions{}))(t)) == 0
		if (first == nil) != removed || (again == nil) != removed || (release == nil) == removed {
			t.Fatalf("removed: %v; the acknowledgements got %v and %v, the release %v", removed, first, again, release)
		}
	}
}

func TestAForgottenOutcomeIsNotCalledABackout(t *testing.T) {
	n := withQueue(t)
	unit := n.begin()
	n.restart()
	n.refused(unit.Commit(t.Context()), reason.BackedOut)
	// Every id comes before this horizon, as if their records had been pruned.
	n.must(table.Open[string](n.config.QMgr.Tables(), table.CommitOutcomesHorizon).Save("", "z"))
	if err := unit.Commit(t.Context()); !errors.Is(err, client.ErrOutcomeUnknown) {
		t.Errorf("got %v", err)
	}
}

func TestAnotherQueueManagerDoesNotAnswerForAUnit(t *testing.T) {
	n := withQueue(t)
	id := n.curl("POST /v1/units", "").is(201).field("id")
	newNode(t, "QM2").curl("POST /v1/units/"+id+"/commit", "").is(404, "QM2")
	n.curl("POST /v1/holds/"+id+"/ack", "").is(404)
	n.curl("POST /v1/units/"+id+"/commit", "").is(200, "committed")
}

func TestAUnitWithALostGetCannotCommit(t *testing.T) {
	n := withQueue(t)
	n.put("unread")
	unit := n.begin()
	n.loseAnswers.Store(1)
	if _, err := unit.Get(t.Context(), "Q", client.GetOptions{}); !errors.Is(err, client.ErrOutcomeUnknown) {
		t.Fatalf("got %v", err)
	}
	n.refused(unit.Commit(t.Context()), reason.BackedOut)
	n.holds("unread")
}

func TestRefusalsInsideAUnit(t *testing.T) {
	n, ctx := withQueue(t, "ALTER QMGR MAXUMSGS(2)"), t.Context()
	n.put("a", "b")
	n.put("c")
	unit := n.begin()
	n.refused(second(unit.Put(ctx, "NONE", client.PutOptions{}, client.Text("x"))), reason.UnknownObjectName)
	n.are(ok(unit.Get(ctx, "Q", client.GetOptions{Max: 3}))(t), "a", "b")
	n.refused(second(unit.Get(ctx, "Q", client.GetOptions{})), reason.SyncpointLimitReached)
	n.must(unit.Commit(ctx))

	unit = n.begin()
	n.refused(second(unit.Put(ctx, "Q", client.PutOptions{}, texts("x", "y", "z")...)), reason.BackedOut)
	n.refused(unit.Commit(ctx), reason.BackedOut)
	n.holds("c")
}

func TestABackoutEndsTheUnitsWaitingGet(t *testing.T) {
	n := withQueue(t)
	id := n.curl("POST /v1/units", "").field("id")
	outcome := n.waitingGet(func(client.GetOptions) error {
		n.curl("POST /v1/queues/Q/get?wait=5m&unit="+id, "").is(409, "2003")
		return nil
	})
	n.curl("POST /v1/units/"+id+"/backout", "").is(200, "backed_out")
	n.must(outcome())
}

func TestOpenUnitsAreLimited(t *testing.T) {
	n := withQueue(t)
	n.put("a")
	unit := n.begin()
	login := session.NewLogin(t.Context())
	n.must(login.Authenticate(n.config.Auth, auth.Caller{Door: auth.Door{Channel: "SYSTEM.DEF.SVRCONN"}}))
	for err := error(nil); err == nil; {
		_, _, err = n.config.Sessions.ForRequest(login).Begin(time.Hour, nil)
	}
	n.refused(second(n.Begin(t.Context(), 0)), reason.ResourceProblem)
	n.refused(second(n.Hold(t.Context(), "Q", 0, client.GetOptions{})), reason.ResourceProblem)
	n.must(unit.Backout(t.Context()))
	if m := n.hold(1, 0).Messages[0]; m.BackoutCount != 0 {
		t.Errorf("a message that nobody saw has the backout count %d", m.BackoutCount)
	}
}

func TestCloseBacksOutAndEndsWaits(t *testing.T) {
	n := withQueue(t)
	n.put("a")
	n.hold(1, 0)
	ok(n.begin().Put(t.Context(), "Q", client.PutOptions{}, client.Text("b")))(t)
	outcome := n.waitingGet(func(options client.GetOptions) error {
		options.MessageID = client.ID{1}
		return second(n.Get(t.Context(), "Q", options))
	})
	n.api.Load().Close()
	n.refused(outcome(), reason.QMgrQuiescing)
	n.refused(n.Ping(t.Context()), reason.QMgrQuiescing)
	n.curl("GET /healthz", "").is(200)
	if status, _ := n.config.QMgr.QueueStatus("Q"); status.Depth != 1 || status.UncommittedGets != 0 {
		t.Errorf("the queue is left as %+v", status)
	}
}
