package session

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/qmgr/qmgrtest"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/mq/txn"
	"github.com/ferrymq/ferry/test/testwait"
)

// caller makes requests as the user app. Each comes from a new port, as those of curl do.
type caller struct {
	*rig
	id   string
	port int
}

func (c *caller) begin() *Session {
	login := NewLogin(c.t.Context())
	must(c.t, login.Authenticate(c.authority, auth.Caller{Door: testDoor, Address: auth.AddressOf("127.0.0.1:1"), Secret: "app"}))
	s := c.sessions.ForRequest(login)
	c.port++
	must(c.t, s.EnterForRequest(Request{Address: fmt.Sprint("127.0.0.1:", c.port), Application: "tool", ClientID: c.id}))
	return s
}

func (c *caller) do(request func(*Session) error) error {
	s := c.begin()
	defer s.Close()
	return request(s)
}

func (c *caller) get(g Get) (taken Taken, err error) {
	s := c.begin()
	defer s.Close()
	g.Queue = "Q"
	return s.Get(g)
}

func (c *caller) poll() error { return errorOf(c.get(Get{})) }

// wait returns once the queue has that many inputs.
func (c *caller) wait(g Get, inputs int) <-chan error {
	s, ended := c.begin(), make(chan error, 1)
	g.Queue, g.Want.Wait = "Q", time.Hour
	go func() {
		_, err := s.Get(g)
		s.Close()
		ended <- err
	}()
	testwait.Until(c.t, func() error {
		if status, _ := c.QueueStatus("Q"); status.Inputs != inputs {
			return fmt.Errorf("Q has %d inputs", status.Inputs)
		}
		return nil
	})
	return ended
}

func (r *rig) only() ConnectionStatus {
	r.t.Helper()
	listed := r.connections.List()
	if len(listed) != 1 {
		r.t.Fatalf("the connections are %+v", listed)
	}
	return listed[0]
}

func wantStopped(t *testing.T, err error) {
	t.Helper()
	if !errors.Is(err, reason.ConnectionBroken) {
		t.Fatalf("got %v, want MQRC_CONNECTION_BROKEN", err)
	}
}

func TestStopEndsOneOfTwoWaitingGets(t *testing.T) {
	c := &caller{rig: newRig(t)}
	first := c.wait(Get{}, 1)
	listed := c.only()
	if h := listed.Handles; listed.User != "app" || listed.Application != "tool" || len(h) != 1 || h[0].Resolved != "Q" || !h[0].Active {
		t.Fatalf("the connection is %+v", listed)
	}
	second := c.wait(Get{}, 2)
	must(t, c.connections.Stop(listed.ID))
	wantStopped(t, testwait.Receive(t, first))
	must(t, c.poll()) // The stopped client has been told, so nobody else is refused.
	c.Put("Q", qmgrtest.Text("a"))
	must(t, testwait.Receive(t, second))
}

func TestAPollerKeepsItsIDAndIsToldOnceOfAStop(t *testing.T) {
	c := &caller{rig: newRig(t)}
	must(t, c.poll())
	if listed := c.connections.List(); listed != nil {
		t.Fatalf("one get has left %+v", listed)
	}
	must(t, c.poll())
	id := c.only().ID
	must(t, c.poll())
	must(t, c.connections.Stop(id))
	must(t, (&caller{rig: c.rig, id: "another"}).poll())
	wantStopped(t, c.poll())
	must(t, c.poll())
}

type fakeSocket struct{ closed bool }

func (s *fakeSocket) Abort() { s.closed = true }

func (s *fakeSocket) IsClosed() bool { return s.closed }

func TestAClientThatClosesItsOneSocketHasGone(t *testing.T) {
	c, socket := &caller{rig: newRig(t)}, new(fakeSocket)
	for range 2 {
		c.port = 0
		must(t, c.do(func(s *Session) error {
			s.request.Socket = socket
			return errorOf(s.Get(Get{Queue: "Q"}))
		}))
	}
	c.only()
	socket.closed = true
	if listed := c.connections.List(); listed != nil {
		t.Errorf("it is listed as %+v", listed)
	}
}

func TestAStopOfAnEndedUnitSparesOtherScripts(t *testing.T) {
	c := &caller{rig: newRig(t)}
	var unit string
	begin := func(s *Session) (err error) { unit, _, err = s.Begin(time.Hour, nil); return err }
	commit := func(s *Session) error { return errorOf(s.Commit(Unit, unit, 0, Backout{})) }
	must(t, c.do(begin))
	first := c.only().ID
	must(t, errors.Join(c.do(commit), c.do(begin), c.connections.Stop(first), c.do(commit)))
	for range idleSearch + 1 {
		must(t, errors.Join(c.do(begin), c.do(func(s *Session) error { return s.Backout(Unit, unit, Backout{}) })))
	}
	if idle := c.sessions.requests.idle; idle > idleSearch {
		t.Errorf("%d idle connections are kept", idle)
	}
}

type abortFunc func()

func (f abortFunc) Abort() { f() }

func (abortFunc) IsClosed() bool { return false }

func TestAStopReturnsMessagesBeforeItWaitsForAStuckRequest(t *testing.T) {
	c := &caller{rig: newRig(t)}
	c.Put("Q", qmgrtest.Text("a"))
	s, stopped := c.begin(), make(chan error, 1)
	s.request.Socket = abortFunc(func() {
		if status, _ := c.QueueStatus("Q"); status.UncommittedGets > 0 {
			t.Error("the message is still held when its client is cut off")
		}
	})
	taken, err := s.Get(Get{Queue: "Q", HoldFor: time.Hour})
	must(t, err)
	id := c.only().ID
	go func() { stopped <- c.connections.Stop(id) }()
	<-taken.Hold.Ending()
	s.Close()
	must(t, testwait.Receive(t, stopped))
	c.HasBackoutCounts("Q", "0r")
}

func TestGetsThatFailLeaveNoHandle(t *testing.T) {
	c := &caller{rig: newRig(t)}
	for range 2 {
		if err := c.do(func(s *Session) error { return errorOf(s.Get(Get{Queue: "OTHER"})) }); err == nil {
			t.Fatal("the get has succeeded")
		}
	}
	if listed := c.connections.List(); listed != nil {
		t.Errorf("they have left %+v", listed)
	}
}

func TestIdleConnectionsAreForgotten(t *testing.T) {
	c := &caller{rig: newRig(t)}
	must(t, errors.Join(c.poll(), c.poll()))
	must(t, c.connections.Stop(c.only().ID))
	must(t, (&caller{rig: c.rig, id: "another"}).poll())
	table := c.sessions.requests
	table.prune(time.Now().Add(2 * MaxTimeout))
	if len(table.byID)+len(table.byClient)+table.idle > 0 {
		t.Errorf("the table keeps %+v", table)
	}
}

func TestStopBacksOutWorkAndCountsNoFailure(t *testing.T) {
	xid := txn.XID{Format: 1, Global: "g"}
	for name, open := range map[string]func(*caller) Get{
		"a hold": func(*caller) Get { return Get{HoldFor: time.Hour} },
		"a unit": func(c *caller) (g Get) {
			must(c.t, c.do(func(s *Session) (err error) { g.In.ID, _, err = s.Begin(time.Hour, nil); return err }))
			return g
		},
		"a branch": func(c *caller) Get {
			must(c.t, c.do(func(s *Session) error { return errorOf(s.StartBranch(xid, "", time.Hour)) }))
			return Get{In: UnitRef{XID: &xid}}
		},
		"a lease": func(c *caller) Get {
			g := Get{HoldFor: time.Hour}
			must(c.t, c.do(func(s *Session) (err error) {
				g.Lease, err = s.LeaseExclusive("Q", queue.Selection{}, time.Hour)
				return err
			}))
			return g
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := &caller{rig: newRig(t), id: "mine"}
			c.Put("Q", qmgrtest.Text("a"))
			g := open(c)
			must(t, errorOf(c.get(g)))
			listed := c.only()
			if h := listed.Handles; listed.Unit.State != UnitActive || listed.Unit.Gets != 1 || len(h) != 1 || h[0].Gets != 1 {
				t.Fatalf("the connection is %+v", listed)
			}
			var waiting <-chan error
			if !g.In.IsZero() {
				waiting = c.wait(g, 1)
				c.only()
			}
			must(t, c.connections.Stop(listed.ID))
			if waiting != nil {
				wantStopped(t, testwait.Receive(t, waiting))
			}
			if status, _ := c.QueueStatus("Q"); status.Inputs+status.UncommittedGets > 0 || c.connections.List() != nil {
				t.Errorf("Q is left as %+v, with %+v", status, c.connections.List())
			}
			c.HasBackoutCounts("Q", "0r")
		})
	}
}

func TestStopLeavesAPreparedBranch(t *testing.T) {
	c, xid := &caller{rig: newRig(t)}, txn.XID{Format: 1, Global: "g"}
	c.Put("Q", qmgrtest.Text("a"))
	resource := c.sessions.config.Resource
	must(t, c.do(func(s *Session) error {
		return errors.Join(errorOf(s.StartBranch(xid, "", time.Hour)), errorOf(s.Get(Get{Queue: "Q", In: UnitRef{XID: &xid}})),
			s.PutBatchIn(UnitRef{XID: &xid}, batchOf(toQ)), errorOf(resource.End(s.ctx, xid, "")), errorOf(resource.Prepare(s.ctx, xid)))
	}))
	must(t, c.connections.Stop(c.only().ID))
	left := c.only()
	if unit := left.Unit; unit.State != UnitPrepared || unit.Gets != 1 || unit.Puts != 1 || !errors.Is(c.connections.Stop(left.ID), reason.NotSupported) {
		t.Fatalf("the branch is listed as %+v", left)
	}
	must(t, c.do(func(s *Session) error { return errorOf(resource.Commit(s.ctx, xid, false)) }))
	if listed := c.connections.List(); listed != nil {
		t.Errorf("the commit has left %+v", listed)
	}
}

func TestAStopBetweenATakeAndItsHoldReturnsTheMessage(t *testing.T) {
	c := &caller{rig: newRig(t)}
	c.Put("Q", qmgrtest.Text("a"))
	s, stopped := c.begin(), make(chan error, 1)
	_, err := s.Get(Get{Queue: "Q", HoldFor: time.Hour, CheckSendable: func(*message.Message) error {
		id := c.only().ID
		go func() { stopped <- c.connections.Stop(id) }()
		<-s.ctx.Done()
		return nil
	}})
	s.Close()
	wantStopped(t, err)
	must(t, testwait.Receive(t, stopped))
	c.HasBackoutCounts("Q", "0")
}

func TestALastingConnectionShowsItsTransaction(t *testing.T) {
	r := newRig(t)
	s := r.connect("app")
	out, outErr := s.OpenOutput(toQ)
	open, err := s.BeginTransaction()
	must(t, errors.Join(outErr, err))
	must(t, open.Put(out, qmgrtest.Text("a")))
	open.NoteGets(2)
	if unit := r.only().Unit; unit.State != UnitActive || unit.Puts != 1 || unit.Gets != 2 {
		t.Errorf("the unit is %+v", unit)
	}
	open.Backout()
	if unit := r.only().Unit; unit != (UnitStatus{}) {
		t.Errorf("the backout has left %+v", unit)
	}
}

func TestStatisticsCountPutsAndGetsWhenTheyAreMade(t *testing.T) {
	c := &caller{rig: newRig(t)}
	local, err := c.Catalog.LocalQueue("Q")
	must(t, err)
	want := func(peak int, in, out uint64) {
		t.Helper()
		if got := local.Queue.ResetStatistics(); got != (queue.Statistics{Since: got.Since, PeakDepth: peak, In: in, Out: out}) {
			t.Errorf("got %+v, want %d %d %d", got, peak, in, out)
		}
	}
	c.Put("Q", qmgrtest.Text("a"))
	c.Put("Q", qmgrtest.Text("b"))
	taken, err := c.get(Get{HoldFor: time.Hour})
	must(t, err)
	want(2, 2, 1)
	must(t, c.do(func(s *Session) error { return s.Backout(Hold, taken.Hold.ID(), Backout{}) }))
	want(2, 0, 0)
	taken, err = c.get(Get{HoldFor: time.Hour})
	must(t, err)
	must(t, c.do(func(s *Session) error { return errorOf(s.Commit(Hold, taken.Hold.ID(), 0, Backout{})) }))
	want(2, 0, 1)
	want(1, 0, 0)
	if status := local.Queue.Status(); status.Puts != 2 || status.Gets != 1 || !status.Waits.Known {
		t.Errorf("the resets have changed the counters: %+v", status)
	}
}

// BenchmarkJoin is what DISPLAY CONN adds to each get over HTTP.
func BenchmarkJoin(b *testing.B) {
	m := NewManager(Config{QMgr: qmgrtest.New(b, "QM1").Manager})
	defer m.Close()
	s, g := m.ForRequest(&Login{admission: auth.Admission{Principal: auth.System}}), Get{Queue: "Q"}
	s.request.Request = Request{Address: "127.0.0.1:1", Application: "tool"}
	b.ReportAllocs()
	for b.Loop() {
		must(b, s.joinForGet(&g))
		s.leave()
	}
}
