package xa

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/ferrytest"
)

var codeNames = map[client.XACode]string{
	client.XAHeuristicRollback: "HEURRB", client.XAHeuristicCommit: "HEURCOM", client.XARolledBack: "RBROLLBACK", client.XATimedOut: "RBTIMEOUT",
	client.XAError: "RMERR", client.XAUnknown: "NOTA", client.XAInvalid: "INVAL", client.XAProtocol: "PROTO", client.XADuplicate: "DUPID",
}

func xid(name string) client.XID { return client.XID{Format: 7, Global: name, Branch: "\x00\xff"} }

// runSteps runs steps such as "start put end prepare=RDONLY", and checks each one's code. A put goes to OUT, and a get is from IN.
func runSteps(t *testing.T, n *ferrytest.Node, name, script string) {
	t.Helper()
	for i, word := range strings.Fields(script) {
		step, want, _ := strings.Cut(word, "=")
		step, flag, _ := strings.Cut(step, ":")
		got, err := runStep(t, n, name, step, flag)
		if refusal, ok := errors.AsType[*client.Error](err); ok {
			got = cmp.Or(codeNames[refusal.XACode], refusal.ReasonName)
		} else {
			must(t, err)
		}
		if got != want {
			t.Fatalf("step %d of %q gave %q: %v", i+1, script, got, err)
		}
	}
}

func runStep(t *testing.T, n *ferrytest.Node, name, step, flag string) (result string, err error) {
	ctx, b := t.Context(), n.Client().Branch(xid(name))
	switch step {
	case "start":
		err = b.Start(ctx, client.XAFlag(flag), 0)
	case "end":
		err = b.End(ctx, client.XAFlag(flag))
	case "put":
		_, err = b.Put(ctx, "OUT", client.PutOptions{}, client.Text(name))
	case "get":
		var got []client.Message
		got, err = b.Get(ctx, "IN", client.GetOptions{})
		if len(got) == 0 {
			result = "NONE"
		}
	case "prepare":
		var readOnly bool
		readOnly, err = b.Prepare(ctx)
		if readOnly {
			result = "RDONLY"
		}
	case "commit":
		err = b.Commit(ctx, flag == "one")
	case "rollback":
		err = b.Rollback(ctx)
	case "forget":
		err = b.Forget(ctx)
	case "decide":
		_, err = b.Decide(ctx, flag == "commit")
	case "crash":
		n.Kill()
		n.Start()
	default:
		t.Fatalf("no step %q", step)
	}
	return result, err
}

func startNode(t *testing.T) *ferrytest.Node {
	n := ferrytest.NewNode(t, "QM1").Start()
	n.MQSC("DEF QL(IN)\nDEF QL(OUT)")
	return n
}

// drain returns all that can be got, on one line.
func drain(n *ferrytest.Node, queue string) string {
	output, _ := n.Run("", "get", queue)
	return strings.Join(strings.Fields(output), " ")
}

func expectQueues(t *testing.T, n *ferrytest.Node, in, out string) {
	t.Helper()
	if gotIn, gotOut := drain(n, "IN"), drain(n, "OUT"); gotIn != in || gotOut != out {
		t.Fatalf("IN gave %q and OUT %q, want %q and %q", gotIn, gotOut, in, out)
	}
}

func TestABranchFollowsTheStateRulesOfXA(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	for i, c := range []struct {
		script  string
		commits bool
	}{
		{"start get put end prepare prepare commit commit crash commit rollback=PROTO forget=NOTA", true},
		{"start get put end commit=PROTO commit:one crash commit:one", true},
		{"start get put end prepare crash rollback rollback crash rollback commit=RMERR", false},
		{"start get put end rollback rollback prepare=RBROLLBACK", false},
		{"start get put end crash prepare=NOTA rollback=NOTA", false},
		{"end=NOTA prepare=NOTA commit=NOTA rollback=NOTA forget=NOTA start:join=NOTA start:resume=NOTA put=NOTA start:fail=INVAL", false},
		{"start start=DUPID get put prepare=PROTO commit:one=PROTO rollback=PROTO forget=PROTO end end=PROTO put=PROTO commit:one", true},
		{"start get end:suspend put=PROTO prepare=PROTO end:suspend=PROTO start:resume put start:resume=PROTO end commit:one", true},
		{"start get put end:suspend end prepare commit", true},
		{"start start:join get end prepare=PROTO end start:join put end prepare start:join=PROTO start=DUPID commit:one=PROTO commit", true},
		{"start get put end:fail put=RBROLLBACK start:join=RBROLLBACK prepare=RBROLLBACK rollback", false},
		{"start get put end:fail commit:one=RBROLLBACK", false},
		{"start put end end:fail=PROTO start:join get get=NONE end commit:one", true},
		{"start end prepare=RDONLY prepare=RDONLY commit=NOTA", false},
		{"start get put end prepare decide:commit crash commit=HEURCOM rollback=HEURCOM decide:rollback=PROTO forget forget=NOTA", true},
		{"start get put end prepare forget=PROTO decide:rollback commit=HEURRB crash rollback=HEURRB forget crash forget=NOTA", false},
		{"start get put decide:commit=PROTO decide:rollback end=RBROLLBACK rollback", false},
		{"start put end prepare rollback start get put end prepare commit crash commit", true},
	} {
		name := fmt.Sprint("case", i)
		n.MustRun("order", "put", "IN")
		runSteps(t, n, name, c.script)
		if c.commits {
			expectQueues(t, n, "", name)
		} else {
			expectQueues(t, n, "order", "")
		}
		n.Expect("", "tx", 0, "Nothing is in doubt.")
	}
}

func TestAPreparedBranchOutlivesCrashesCompactionAndBackups(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	n.MustRun("first\nsecond\nthird", "put", "IN")
	runSteps(t, n, "kept", "start get put put end prepare")
	runSteps(t, n, "undone", "start get put end prepare crash")
	segments, _ := filepath.Glob(filepath.Join(n.Dir, "journal", "*.log"))
	n.Churn(func() bool {
		_, err := os.Stat(segments[0])
		return err != nil
	})
	file := filepath.Join(t.TempDir(), "backup")
	n.MustRun("", "backup", file)
	for _, restored := range []bool{false, true} {
		n.Kill()
		if restored {
			must(t, os.RemoveAll(n.Dir))
			n.MustRun("", "restore", file, n.Dir)
		}
		n.Start().Expect("", "tx", 0, "prepared", xid("kept").String(), xid("undone").String())
		n.Expect("CLEAR QL(IN)", "mqsc", 10)
		n.Expect("DELETE QL(OUT) PURGE", "mqsc", 10)
		expectQueues(t, n, "third", "")
		if found, err := n.Client().Recover(t.Context()); err != nil || len(found) != 2 || found[0].XID != xid("kept") || found[0].Messages != 3 {
			t.Fatalf("recover gave %+v, %v", found, err)
		}
		runSteps(t, n, "kept", "commit")
		runSteps(t, n, "undone", "rollback crash")
		expectQueues(t, n, "second", "kept kept")
	}
}

func TestOnlyABranchThatIsNotPreparedTimesOut(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	n.MustRun("first\nsecond", "put", "IN")
	must(t, n.Client().Branch(xid("prepared")).Start(t.Context(), "", 2*time.Second))
	runSteps(t, n, "prepared", "get put end prepare")
	must(t, n.Client().Branch(xid("left")).Start(t.Context(), "", 2*time.Second))
	runSteps(t, n, "left", "get put")
	n.Await("", []string{"tx"}, "rollback_only")
	runSteps(t, n, "left", "end=RBTIMEOUT prepare=RBTIMEOUT")
	expectQueues(t, n, "second", "")
	runSteps(t, n, "prepared", "commit")
	expectQueues(t, n, "", "prepared")
}

func TestAnOperatorDecidesAndTheTransactionManagerIsTold(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	runSteps(t, n, "a", "start put end prepare")
	id := xid("a").String()
	n.Expect("", "tx forget "+id, 1, "only what an operator has decided")
	n.Expect("", "tx commit 7.6", 1, "is no XID")
	n.Expect("", "tx commit "+id, 0, "heuristic_commit")
	expectQueues(t, n, "", "a")
	if found, err := n.Client().Recover(t.Context()); err != nil || len(found) != 1 || found[0].State != client.BranchHeuristicCommit {
		t.Fatalf("recover gave %+v, %v", found, err)
	}
	runSteps(t, n, "a", "rollback=HEURCOM")
	n.Expect("", "tx forget "+id, 0, "forgotten")
	n.Expect("", "tx", 0, "Nothing is in doubt.")
}

func TestAPreparedPublicationReachesSubscribersAndIsRetainedAtItsCommit(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	n.MQSC("DEF SUB(A) TOPICSTR('t') DEST(IN)\nDEF SUB(B) TOPICSTR('t') DEST(OUT)")
	runSteps(t, n, "p", "start")
	_, err := n.Client().Branch(xid("p")).Publish(t.Context(), "t", client.PublishOptions{Retain: true}, client.Text("news"))
	must(t, err)
	for want, script := range []string{"end prepare crash", "commit"} {
		runSteps(t, n, "p", script)
		if page, err := n.Client().Retained(t.Context(), client.Pattern{Topic: "t"}, ""); err != nil || len(page.Messages) != want {
			t.Fatalf("after %q, retained are %+v, %v", script, page, err)
		}
		expectQueues(t, n, strings.Repeat("news", want), strings.Repeat("news", want))
	}
}

func TestUsersCannotTouchEachOthersBranches(t *testing.T) {
	t.Parallel()
	n := ferrytest.NewNode(t, "QM1")
	hash, _ := n.Run("a long password", "password")
	users := ""
	for _, name := range []string{"ann", "bob"} {
		users += fmt.Sprintf("user %q {\npassword = %q\nrole = \"application\"\n}\n", name, strings.TrimSpace(hash))
	}
	n.Configure(users + "queue \"OUT\" {}\ngrant {\nusers = [\"ann\", \"bob\"]\nqueues = [\"OUT\"]\nallow = [\"put\"]\n}")
	n.Start()
	ann, bob := n.As(ferrytest.Login{User: "ann", Password: "a long password"}), n.As(ferrytest.Login{User: "bob", Password: "a long password"})
	runSteps(t, ann, "a", "start put get=MQRC_NOT_AUTHORIZED")
	runSteps(t, bob, "a", "put=NOTA start:join=NOTA end:fail=NOTA")
	runSteps(t, ann, "a", "end prepare")
	runSteps(t, bob, "a", "commit=NOTA rollback=NOTA decide:rollback=MQRC_NOT_AUTHORIZED")
	if found, err := bob.Client().Recover(t.Context()); err != nil || len(found) != 0 {
		t.Fatalf("recover gave %+v, %v", found, err)
	}
	runSteps(t, ann, "a", "commit")
}
