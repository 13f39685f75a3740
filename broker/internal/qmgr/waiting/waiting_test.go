package waiting

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/qmgrtest"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/broker/internal/qmgr/table"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/test/testwait"
)

var must = qmgrtest.Must

// rig has a set that delivers to the queue named by each key.
type rig struct {
	*qmgrtest.Rig
	set *Set
}

func start(t *testing.T, qm *qmgrtest.Rig) rig {
	set, err := Open(Config{QMgr: qm.Manager, Logger: hclog.NewNullLogger(), Name: "test", Table: table.WaitingOfChannels})
	must(t, err)
	deliverer := func(key Key) Deliver {
		return func(ctx context.Context, unit *qmgr.Unit, m *message.Message, _ *Refusal) error {
			return unit.Forward(ctx, route.Request{Address: route.Address{Queue: key.Target}}, m)
		}
	}
	var running sync.WaitGroup
	running.Go(func() { set.Serve(t.Context(), deliverer) })
	t.Cleanup(running.Wait)
	return rig{qm, set}
}

func (r rig) add(target string, messages ...*message.Message) error {
	unit := r.BeginUnlimited()
	defer unit.Backout()
	for _, m := range messages {
		if err := r.set.Add(r.TB.Context(), unit, Key{Target: target}, m, message.Transmission{Queue: target}); err != nil {
			return err
		}
	}
	return unit.Commit()
}

func (r rig) awaitWaiting(want int) (all []Status) {
	r.TB.Helper()
	testwait.Until(r.TB, func() error {
		all = r.set.Statuses()
		if len(all) != want {
			return fmt.Errorf("want %d targets to wait: %+v", want, all)
		}
		return nil
	})
	return all
}

func TestMessagesLeaveInOrderOfArrivalAfterAPowerLoss(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		before := start(t, qmgrtest.New(t, "QM"))
		must(t, before.add("Q", qmgrtest.Text("1"), qmgrtest.Text("2", qmgrtest.Priority(9)), qmgrtest.Text("3")))
		must(t, before.add("OTHER", qmgrtest.Text("x")))
		r := start(t, before.AfterPowerLoss())
		if !r.set.Holds(Key{Target: "Q"}) || r.set.Holds(Key{Target: "Q", Source: "elsewhere"}) {
			t.Fatal("later messages must follow those that wait, and no others")
		}
		r.awaitWaiting(2)
		r.Set("QLOCAL Q MSGDLVSQ=FIFO")
		r.awaitWaiting(1)
		r.Holds("Q", "1 2 3")
	})
}

func TestAnUncommittedMessageIsNotOvertaken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, key := start(t, qmgrtest.New(t, "QM")), Key{Target: "Q"}
		unit := r.BeginUnlimited()
		must(t, r.set.Add(t.Context(), unit, key, qmgrtest.Text("1"), message.Transmission{}))
		if !r.set.Holds(key) {
			t.Error("the next message would overtake it")
		}
		unit.Backout()
		if r.set.Holds(key) {
			t.Error("nothing waits after the backout")
		}
	})
}

func TestWhatWaitsIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, qmgrtest.New(t, "QM"))
		r.set.maxQueues = 1
		must(t, r.add("Q", qmgrtest.Text("1")))
		must(t, r.Catalog.Alter(object.Queues, r.awaitWaiting(1)[0].Queue, func(def object.Definition) object.Definition { return object.MaxDepth.With(def, 1) }))
		for _, target := range []string{"Q", "OTHER"} {
			if err := r.add(target, qmgrtest.Text("2")); !errors.Is(err, ErrCannotWait) {
				t.Errorf("for %s: got %v", target, err)
			}
		}
	})
}

func TestAnAdministratorMayDeleteAWaitingQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, qmgrtest.New(t, "QM"))
		must(t, r.add("Q", qmgrtest.Text("deleted")))
		name := r.awaitWaiting(1)[0].Queue
		testwait.Until(t, func() error { return r.Catalog.Delete(object.Queues, name, true) }) // It is in use during each try.
		must(t, r.add("Q", qmgrtest.Text("later")))
		r.Set("QLOCAL Q")
		testwait.Until(t, func() error {
			if _, defined := r.Catalog.Definition(object.Queues, name); defined || !r.set.Empty() {
				return errors.New("the queue is still there")
			}
			return nil
		})
		r.Holds("Q", "later")
	})
}
