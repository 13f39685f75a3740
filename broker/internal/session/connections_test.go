package session

import (
	"errors"
	"testing"
	"time"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/pubsub"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/qmgrtest"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/mq/topic"
)

func (r *rig) hasQueue(name string) bool {
	_, found := r.Catalog.Definition(object.Queues, name)
	return found
}

func TestAConnectionIsListedWithTheUserWhoLoggedIn(t *testing.T) {
	r := newRig(t)
	r.connect("app")
	if got := r.connections.List()[0].User; got != "app" {
		t.Errorf("the user is %q", got)
	}
}

func TestADoorThatNamesNoChannelIsRefused(t *testing.T) {
	login := NewLogin(t.Context())
	defer login.Close()
	if err := login.Authenticate(newRig(t).authority, auth.Caller{Secret: "app"}); !errors.Is(err, reason.NotAuthorized) {
		t.Errorf("got %v", err)
	}
}

func TestCloseClosesWhatTheDoorHasLeft(t *testing.T) {
	r := newRig(t)
	r.Put("Q", qmgrtest.Text("a"))
	s := r.connect("app")
	in, inErr := s.OpenInput("Q", qmgr.InputOptions{Exclusive: true})
	out, outErr := s.OpenOutput(toQ)
	temporary, temporaryErr := s.CreateDynamic("MODEL", "REPLIES")
	sub, subErr := s.Subscribe(pubsub.Request{Pattern: topic.Pattern{Text: "t"}})
	txn, txnErr := s.BeginTransaction()
	must(t, errors.Join(inErr, outErr, temporaryErr, subErr, txnErr))
	taken, err := in.Take(t.Context(), qmgr.TakeOptions{})
	must(t, err)
	must(t, errors.Join(txn.Consume(taken[0]), txn.Put(out, qmgrtest.Text("uncommitted"))))

	s.Close()
	if status, _ := r.QueueStatus("Q"); status.Inputs != 0 || status.Outputs != 0 || status.Depth != 1 {
		t.Errorf("Q is left as %+v", status)
	}
	if r.hasQueue(temporary.Name) || r.hasQueue(sub.Destination().Queue) {
		t.Error("the temporary queue or the subscription is left")
	}
	r.HasBackoutCounts("Q", "0r")
	if _, err := s.OpenInput("Q", qmgr.InputOptions{}); !errors.Is(err, reason.ConnectionBroken) {
		t.Fatalf("an open after Close got %v", err)
	}

	// A door that closes them late takes nothing from the next connection.
	next := r.connect("app")
	must(t, errors.Join(errorOf(next.OpenInput("Q", qmgr.InputOptions{Exclusive: true})), errorOf(next.CreateDynamic("MODEL", "REPLIES"))))
	for _, closeAgain := range []func(){in.Close, out.Close, temporary.Close, sub.Close, txn.Backout, s.Close} {
		closeAgain()
	}
	if _, err := next.OpenInput("Q", qmgr.InputOptions{}); !errors.Is(err, reason.ObjectInUse) || !r.hasQueue("REPLIES") {
		t.Errorf("the next connection has lost its exclusive input or its queue: %v", err)
	}
}

func TestALeaseOutlastsItsConnection(t *testing.T) {
	r := newRig(t)
	s := r.connect("app")
	must(t, errorOf(s.LeaseExclusive("Q", queue.Selection{}, time.Hour)))
	s.Close()
	if _, err := r.connect("app").OpenInput("Q", qmgr.InputOptions{}); !errors.Is(err, reason.ObjectInUse) {
		t.Errorf("another consumer got %v", err)
	}
}

func TestZeroOptionsAreSafe(t *testing.T) {
	r := newRig(t)
	r.Put("Q", qmgrtest.Text("a"))
	s := r.connect("app")
	taken, err := s.Get(Get{Queue: "Q"})
	if err != nil || len(taken.Deliveries) != 1 {
		t.Fatalf("got %v, and %v", taken, err)
	}
	taken.Hold.Release(Backout{})
	<-taken.Hold.Ending()
	NewManager(Config{QMgr: r.Manager}).Connect(NewLogin(t.Context()), Client{}, nil).Close()
	out, err := s.OutputTo(toQ)
	must(t, err)
	out.Close()
	if errorOf(s.Get(Get{})) == nil || s.PutBatchIn(UnitRef{}, batchOf(toQ)) == nil {
		t.Error("a get from no queue, or a put in no unit of work, has succeeded")
	}
}
