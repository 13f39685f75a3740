package xa

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/qmgrtest"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/txn"
	"github.com/ferrymq/ferry/internal/wake"
)

// fixture is a resource manager, and a queue Q that holds the message "old".
type fixture struct {
	*qmgrtest.Rig
	resource *ResourceManager
	ctx      context.Context
}

const timeout = time.Minute

var xid = txn.XID{Format: 1, Global: "g", Branch: "b"}

func as(user string) context.Context {
	return auth.With(context.Background(), &auth.Principal{Name: user})
}

func open(rig *qmgrtest.Rig) *fixture {
	resource, err := OpenResourceManager(rig.Manager)
	qmgrtest.Must(rig.TB, err)
	rig.TB.Cleanup(resource.Close)
	return &fixture{rig, resource, as("ann")}
}

// test runs on fake time.
func test(t *testing.T, name string, run func(*testing.T, *fixture)) {
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		synctest.Test(t, func(t *testing.T) {
			rig := qmgrtest.New(t, "QM", "QLOCAL Q")
			rig.Put("Q", qmgrtest.Text("old"))
			run(t, open(rig))
		})
	})
}

// call makes one XA call, or lets time pass, or loses power.
func (f *fixture) call(name string) (err error) {
	r, ctx := f.resource, f.ctx
	switch name {
	case "start":
		_, err = r.Start(ctx, xid, "", timeout)
	case "join", "resume":
		_, err = r.Start(ctx, xid, txn.XAFlag(name), timeout)
	case "end":
		_, err = r.End(ctx, xid, "")
	case "suspend", "fail":
		_, err = r.End(ctx, xid, txn.XAFlag(name))
	case "put":
		err = r.Work(ctx, xid, 0, func(ctx context.Context, unit *qmgr.Unit) error {
			return unit.PutTo(ctx, route.Address{Queue: "Q"}, qmgrtest.Text("new"))
		})
	case "get":
		err = r.Work(ctx, xid, 0, func(_ context.Context, unit *qmgr.Unit) error {
			return unit.Consume(f.Take(f.Input("Q"), queue.Want{})[0])
		})
	case "prepare":
		_, err = r.Prepare(ctx, xid)
	case "commit", "commit1":
		_, err = r.Commit(ctx, xid, name == "commit1")
	case "rollback":
		_, err = r.Rollback(ctx, xid)
	case "forget":
		_, err = r.Forget(ctx, xid)
	case "force-commit", "force-rollback":
		_, err = r.Decide(ctx, xid, name == "force-commit")
	case "crash":
		*f = *open(f.AfterPowerLoss())
	default:
		wait, err := time.ParseDuration(name)
		qmgrtest.Must(f.TB, err)
		time.Sleep(wait)
		synctest.Wait()
	}
	return err
}

// run makes calls that must succeed.
func (f *fixture) run(calls string) {
	f.TB.Helper()
	for name := range strings.FieldsSeq(calls) {
		if err := f.call(name); err != nil {
			f.TB.Fatalf("%s in %q: %v", name, calls, err)
		}
	}
}

// state is blank for a branch that is not known.
func (f *fixture) state() txn.BranchState {
	if all := f.resource.Branches(); len(all) > 0 {
		return all[0].State
	}
	status, _ := f.resource.outcomes.find(xid)
	return status.State
}

var codeNames = map[txn.XACode]string{
	txn.XAHeuristicRollback: "HEURRB", txn.XAHeuristicCommit: "HEURCOM", txn.XARolledBack: "RBROLLBACK", txn.XATimedOut: "RBTIMEOUT",
	txn.XAError: "RMERR", txn.XAUnknown: "NOTA", txn.XAProtocol: "PROTO", txn.XAUnavailable: "RMFAIL", txn.XADuplicate: "DUPID",
}

func codeOf(err error) string {
	if refusal, ok := errors.AsType[Error](err); ok {
		return codeNames[refusal.Code]
	} else if err != nil {
		return err.Error()
	}
	return "OK"
}

// Each row brings a branch to a state. Each of its cells is CALL:CODE, with >STATE if the call changes the state.
func TestEveryCallInEveryState(t *testing.T) {
	const prepared = "start put end prepare "
	for _, row := range []struct{ name, setup, cells string }{
		{"unknown", "", `start:OK>active join:NOTA resume:NOTA put:NOTA end:NOTA suspend:NOTA fail:NOTA prepare:NOTA
			commit:NOTA commit1:NOTA rollback:NOTA forget:NOTA force-commit:NOTA force-rollback:NOTA`},
		{"active", "start put", `start:DUPID join:OK resume:PROTO put:OK end:OK>idle suspend:OK>idle fail:OK>rollback_only prepare:PROTO
			commit:PROTO commit1:PROTO rollback:PROTO forget:PROTO force-commit:PROTO force-rollback:OK>rollback_only`},
		{"joined twice", "start put join", `end:OK suspend:OK fail:OK>rollback_only prepare:PROTO`},
		{"suspended", "start put suspend", `start:DUPID join:OK>active resume:OK>active put:PROTO end:OK suspend:PROTO fail:OK>rollback_only prepare:PROTO
			commit:PROTO commit1:PROTO rollback:OK>rolled_back forget:PROTO force-commit:PROTO force-rollback:OK>rollback_only`},
		{"idle", "start put end", `start:DUPID join:OK>active resume:PROTO put:PROTO end:PROTO suspend:PROTO fail:PROTO prepare:OK>prepared
			commit:PROTO commit1:OK>committed rollback:OK>rolled_back forget:PROTO force-commit:PROTO force-rollback:OK>rollback_only`},
		{"idle and empty", "start end", `prepare:OK>read_only commit1:OK>committed rollback:OK>rolled_back`},
		{"failed", "start put fail", `start:DUPID join:RBROLLBACK resume:RBROLLBACK put:RBROLLBACK end:RBROLLBACK fail:OK prepare:RBROLLBACK>rolled_back
			commit:PROTO commit1:RBROLLBACK>rolled_back rollback:OK>rolled_back forget:PROTO force-commit:RBROLLBACK force-rollback:OK`},
		{"timed out", "start put 1m", `join:RBTIMEOUT put:RBTIMEOUT end:RBTIMEOUT prepare:RBTIMEOUT>rolled_back commit1:RBTIMEOUT>rolled_back rollback:OK>rolled_back`},
		{"prepared", prepared, `start:DUPID join:PROTO resume:PROTO put:PROTO end:PROTO fail:PROTO prepare:OK commit:OK>committed commit1:PROTO
			rollback:OK>rolled_back forget:PROTO force-commit:OK>heuristic_commit force-rollback:OK>heuristic_rollback`},
		{"committed by an operator", prepared + "force-commit", `start:DUPID join:PROTO prepare:PROTO commit:HEURCOM commit1:HEURCOM rollback:HEURCOM
			forget:OK>committed force-commit:OK force-rollback:PROTO`},
		{"rolled back by an operator", prepared + "force-rollback", `start:DUPID join:PROTO prepare:PROTO commit:HEURRB commit1:HEURRB rollback:HEURRB
			forget:OK>rolled_back force-commit:PROTO force-rollback:OK`},
		{"committed", prepared + "commit", `start:OK>active join:NOTA put:NOTA end:NOTA prepare:PROTO commit:OK commit1:OK rollback:PROTO forget:NOTA force-rollback:NOTA`},
		{"rolled back", prepared + "rollback", `start:OK>active join:NOTA put:NOTA prepare:RBROLLBACK commit:RMERR commit1:RBROLLBACK rollback:OK forget:NOTA`},
		{"read-only", "start end prepare", `prepare:OK commit:NOTA rollback:NOTA forget:NOTA`},
	} {
		for cell := range strings.FieldsSeq(row.cells) {
			call, outcome, _ := strings.Cut(cell, ":")
			wantCode, wantState, _ := strings.Cut(outcome, ">")
			test(t, row.name+"/"+call, func(t *testing.T, f *fixture) {
				f.run(row.setup)
				want := cmp.Or(txn.BranchState(wantState), f.state())
				if code := codeOf(f.call(call)); code != wantCode || f.state() != want {
					t.Errorf("got %s and %q, want %s and %q", code, f.state(), wantCode, want)
				}
			})
		}
	}
}

// Each branch gets "old" and puts "new". The queue then shows whether it is committed, rolled back or neither.
func TestTimeOutsAndCrashes(t *testing.T) {
	for _, c := range []struct {
		calls     string
		state     txn.BranchState
		available string
	}{
		{"59s", txn.BranchActive, ""},
		{"59s end 59s", txn.BranchIdle, ""},
		{"1m", txn.BranchRollbackOnly, "old"},
		{"end 1m", txn.BranchRollbackOnly, "old"},
		{"1m 9m59s", txn.BranchRollbackOnly, "old"},
		{"1m 10m", txn.BranchRolledBack, "old"},
		{"fail", txn.BranchRollbackOnly, "old"},
		{"end prepare 1h", txn.BranchPrepared, ""},

		{"crash", "", "old"},
		{"end crash", "", "old"},
		{"end commit1 crash commit1", txn.BranchCommitted, "new"},
		{"end prepare crash 1h", txn.BranchPrepared, ""},
		{"end prepare crash commit", txn.BranchCommitted, "new"},
		{"end prepare crash rollback", txn.BranchRolledBack, "old"},
		{"end prepare commit crash commit", txn.BranchCommitted, "new"},
		{"end prepare rollback crash rollback", txn.BranchRolledBack, "old"},
		{"end prepare force-commit crash", txn.BranchHeuristicCommit, "new"},
		{"end prepare crash force-rollback crash", txn.BranchHeuristicRollback, "old"},
		{"end prepare force-commit crash forget crash", "", "new"},
		{"end commit1 start crash", "", "new"}, // The first use of the XID must not answer for the second.
	} {
		test(t, c.calls, func(t *testing.T, f *fixture) {
			f.run("start get put " + c.calls)
			if state := f.state(); state != c.state {
				t.Errorf("the branch is %q, want %q", state, c.state)
			}
			f.Holds("Q", c.available)
			if listed := len(f.resource.Recover(f.ctx)) > 0; listed != IsInDoubt(c.state) {
				t.Errorf("Recover lists it: %t", listed)
			}
		})
	}
}

func TestABranchBelongsToItsUserAndToAdministrators(t *testing.T) {
	for name, c := range map[string]struct {
		ctx  context.Context
		want string
	}{
		"its user":         {as("ann"), "OK"},
		"an administrator": {auth.With(context.Background(), auth.System), "OK"},
		"another user":     {as("bob"), "NOTA"},
		"nobody":           {context.Background(), "NOTA"},
	} {
		for _, setup := range []string{"prepare", "prepare crash", "prepare commit"} {
			test(t, name+" after "+setup, func(t *testing.T, f *fixture) {
				f.run("start put end " + setup)
				f.ctx = c.ctx
				if listed := f.resource.Recover(c.ctx); c.want != "OK" && len(listed) > 0 {
					t.Errorf("Recover shows %+v", listed)
				}
				if code := codeOf(f.call("commit")); code != c.want {
					t.Errorf("got %s, want %s", code, c.want)
				}
			})
		}
	}
}

// This runs on real time, because a call that waits for the branch's lock would stop the fake clock.
func TestFailingABranchEndsAGetThatWaitsInIt(t *testing.T) {
	t.Parallel()
	for _, call := range []string{"fail", "force-rollback"} {
		f := open(qmgrtest.New(t, "QM"))
		f.run("start")
		waits := make(chan error)
		go func() {
			waits <- f.resource.Work(f.ctx, xid, 0, func(ctx context.Context, _ *qmgr.Unit) error {
				waits <- nil
				wake.Sleep(ctx, 10*time.Second)
				return ctx.Err()
			})
		}()
		<-waits
		f.run(call)
		if code := codeOf(<-waits); code != "RBROLLBACK" {
			t.Errorf("after %s the get ended with %s", call, code)
		}
	}
}
