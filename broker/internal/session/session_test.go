package session

import (
	"context"
	"errors"
	"io"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/cluster/through"
	"github.com/ferrymq/ferry/broker/internal/pubsub"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/qmgrtest"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/broker/internal/qmgr/transfer"
	"github.com/ferrymq/ferry/broker/internal/xa"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/mq/topic"
	"github.com/ferrymq/ferry/internal/mq/txn"
)

var must = qmgrtest.Must

// rig is a queue manager with the queue Q and the model MODEL. The user app has rights to them and to the topic t,
// and the user other has none. Each user's token is its name.
type rig struct {
	*qmgrtest.Rig
	t           *testing.T
	authority   *auth.Authority
	connections *Connections
	sessions    *Manager
}

func policyWith(users ...string) auth.Policy {
	policy := auth.Policy{Grants: []auth.Grant{{
		Users: []string{"app"}, Queues: []string{"Q", "MODEL", "REPLIES"}, Topics: []string{"t"},
		Rights: auth.Put | auth.Get | auth.Browse | auth.Publish | auth.Subscribe,
	}}}
	for _, name := range users {
		policy.Users = append(policy.Users, auth.User{Name: name, Role: auth.Application, Tokens: []string{auth.HashToken(name)}})
	}
	return policy
}

func newRig(t *testing.T) *rig {
	r := &rig{Rig: qmgrtest.New(t, "QM1", "QLOCAL Q", "QMODEL MODEL"), t: t, connections: new(Connections)}
	logger := hclog.NewNullLogger()
	topics, err := pubsub.Open(r.Manager, logger)
	must(t, err)
	t.Cleanup(topics.Close)
	r.authority, err = auth.Open(auth.Config{QMgr: r.Manager, Topics: topics, Policy: policyWith("app", "other"), Logger: logger})
	must(t, err)
	resource, err := xa.OpenResourceManager(r.Manager)
	must(t, err)
	t.Cleanup(resource.Close)
	r.sessions = NewManager(Config{Resource: resource, QMgr: r.Manager, Auth: r.authority, Topics: topics, Connections: r.connections, Logger: logger})
	t.Cleanup(r.sessions.Close)
	return r
}

// NewTestManager gives a rig to the tests outside the package.
func NewTestManager(t *testing.T) (*auth.Authority, *Manager, *Connections) {
	r := newRig(t)
	return r.authority, r.sessions, r.connections
}

var testDoor = auth.Door{Name: "MADE-UP", Channel: "SYSTEM.DEF.SVRCONN"}

// connect is all that a door has to do to get a session. A blank user does not log in.
func (r *rig) connect(user string) *Session {
	login := NewLogin(r.t.Context())
	if user != "" {
		must(r.t, login.Authenticate(r.authority, auth.Caller{Door: testDoor, Address: auth.AddressOf("127.0.0.1:1"), Secret: user}))
	}
	s := r.sessions.Connect(login, Client{Protocol: "MADE-UP"}, nil)
	r.t.Cleanup(s.Close)
	return s
}

var toQ = route.Address{Queue: "Q"}

func batchOf(to route.Address) qmgr.Batch {
	return qmgr.Batch{To: to, Messages: []*message.Message{qmgrtest.Text("a")}}
}

func errorOf[T any](_ T, err error) error { return err }

// operations has each method of Session that acts for the application. needsGrant is false if any login may call it.
var operations = map[string]struct {
	needsGrant bool
	call       func(*Session) error
}{
	"OutputTo":          {true, func(s *Session) error { return errorOf(s.OutputTo(toQ)) }},
	"OpenOutput":        {true, func(s *Session) error { return errorOf(s.OpenOutput(toQ)) }},
	"Resolve":           {true, func(s *Session) error { return s.Resolve(toQ) }},
	"PutBatch":          {true, func(s *Session) error { return errorOf(s.PutBatch(batchOf(route.Address{Topic: "t"}), "")) }},
	"PutBatchIn":        {true, func(s *Session) error { return s.PutBatchIn(UnitRef{ID: "none"}, batchOf(toQ)) }},
	"OpenInput":         {true, func(s *Session) error { return errorOf(s.OpenInput("Q", qmgr.InputOptions{})) }},
	"OpenBrowser":       {true, func(s *Session) error { return errorOf(s.OpenBrowser("Q", 0, queue.Match{}, nil)) }},
	"OpenLeasedBrowser": {true, func(s *Session) error { return errorOf(s.OpenLeasedBrowser("", "Q", 0, queue.Match{}, nil)) }},
	"OpenClusterBrowser": {true, func(s *Session) error {
		return errorOf(s.OpenClusterBrowser("Q", through.Cursor{}, qmgr.InputOptions{}))
	}},
	"ReadStored":    {true, func(s *Session) error { return errorOf(s.ReadStored(Stored{Queue: "Q"})) }},
	"RemoveStored":  {true, func(s *Session) error { return s.RemoveStored(Stored{Queue: "Q"}) }},
	"Get":           {true, func(s *Session) error { return errorOf(s.Get(Get{Queue: "Q"})) }},
	"CreateDynamic": {true, func(s *Session) error { return errorOf(s.CreateDynamic("MODEL", "")) }},
	"Save": {true, withTransfers(func(s *Session, service *transfer.Service) error {
		return s.Save(service, transfer.Save{Queue: "Q"}, io.Discard)
	})},
	"Load": {true, withTransfers(func(s *Session, service *transfer.Service) error {
		return errorOf(s.Load(service, transfer.Load{Target: transfer.Target{To: toQ}}, strings.NewReader("")))
	})},
	"Move": {true, withTransfers(func(s *Session, service *transfer.Service) error {
		return errorOf(s.Move(service, transfer.Move{From: "Q", Target: transfer.Target{To: toQ}}))
	})},
	"Subscribe": {true, func(s *Session) error {
		return errorOf(s.Subscribe(pubsub.Request{Pattern: topic.Pattern{Text: "t"}}))
	}},
	"Retained":         {true, func(s *Session) error { return errorOf(s.Retained(topic.Pattern{Text: "t/#"})) }},
	"ClearOneRetained": {true, func(s *Session) error { return s.ClearOneRetained("t", "id") }},
	"Watch":            {true, func(s *Session) error { _, err := s.Watch(topic.Pattern{Text: "t"}, "", ""); return err }},
	"ClearRetained":    {true, func(s *Session) error { return s.ClearRetained(topic.Pattern{Text: "t"}, true) }},
	"LeaseExclusive":   {true, func(s *Session) error { return errorOf(s.LeaseExclusive("Q", queue.Selection{}, time.Hour)) }},
	"LeaseTemporary":   {false, func(s *Session) error { return errorOf(s.LeaseTemporary(DynamicQueue{}, time.Hour)) }},
	"CreateTemporary":  {false, func(s *Session) error { return errorOf(s.CreateTemporary()) }},
	"Resume":           {false, func(s *Session) error { return errorOf(s.Resume("none")) }},
	"Unsubscribe":      {false, func(s *Session) error { return s.Unsubscribe("none") }},
	"BeginTransaction": {false, func(s *Session) error { return errorOf(s.BeginTransaction()) }},
	"XA":               {false, func(s *Session) error { return errorOf(s.XA()) }},
	"StartBranch":      {false, func(s *Session) error { return errorOf(s.StartBranch(txn.XID{Global: "g"}, "", time.Hour)) }},
	"Extend":           {false, func(s *Session) error { return s.Extend(Unit, "none") }},
	"Commit":           {false, func(s *Session) error { return errorOf(s.Commit(Unit, "none", 0, Backout{})) }},
	"Backout":          {false, func(s *Session) error { return s.Backout(Unit, "none", Backout{}) }},
	"Begin": {false, func(s *Session) error {
		_, _, err := s.Begin(time.Hour, nil)
		return err
	}},
}

func withTransfers(call func(*Session, *transfer.Service) error) func(*Session) error {
	return func(s *Session) error {
		spools, err := os.MkdirTemp("", "spools")
		if err != nil {
			return err
		}
		defer os.RemoveAll(spools)
		return call(s, transfer.New(s.qm, spools))
	}
}

func TestTheTableHasEveryOperation(t *testing.T) {
	// These change nothing, or finish a get that has been authorised.
	others := []string{
		"Close", "Actor", "ActorFor", "IsLocal", "IsModel", "BrowsesCluster", "ConnectionID", "MaxMessageLength", "AwaitRemovals", "StartSending", "RemoveSent",
		"NewBatchUnit", "IdempotencyKey", "SendID", "ForgetSendIDs", // These serve Output.Put and Output.PutOnce, which check.
		"EnterForRequest", "CheckChannel", "CheckHandles", // These only refuse.
	}
	for method := range reflect.TypeFor[*Session]().Methods() {
		_, ofLogin := reflect.TypeFor[*Login]().MethodByName(method.Name)
		if _, listed := operations[method.Name]; !listed && !ofLogin && !slices.Contains(others, method.Name) {
			t.Errorf("operations lacks %s", method.Name)
		}
	}
}

func TestEveryOperationChecksItsCaller(t *testing.T) {
	r := newRig(t)
	nobody, other, app := r.connect(""), r.connect("other"), r.connect("app")
	for name, operation := range operations {
		if err := operation.call(nobody); !errors.Is(err, reason.NotAuthorized) {
			t.Errorf("%s by nobody: %v", name, err)
		}
		if err := operation.call(other); errors.Is(err, reason.NotAuthorized) != operation.needsGrant {
			t.Errorf("%s without a grant: %v", name, err)
		}
		if err := operation.call(app); errors.Is(err, reason.NotAuthorized) {
			t.Errorf("%s with a grant: %v", name, err)
		}
	}
}

func TestAFailedLoginIsNobodys(t *testing.T) {
	login := NewLogin(t.Context())
	defer login.Close()
	if login.Authenticate(newRig(t).authority, auth.Caller{Door: testDoor}) == nil || login.Principal() != nil || auth.From(login.Context()) != nil || login.Err() == nil {
		t.Error("a caller without credentials has logged in")
	}
}

func TestASessionEndsWithoutItsDoorsHelp(t *testing.T) {
	for name, c := range map[string]struct {
		end   func(*rig)
		cause error
	}{
		"STOP CONN":        {func(r *rig) { must(r.t, r.connections.Stop(r.connections.List()[0].ID)) }, ErrStopped},
		"the user is gone": {func(r *rig) { r.authority.SetPolicy(policyWith("other")) }, auth.ErrEnded},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.Put("Q", qmgrtest.Text("kept"))
			s := r.connect("app")
			in, inErr := s.OpenInput("Q", qmgr.InputOptions{})
			out, outErr := s.OpenOutput(toQ)
			browser, browserErr := s.OpenBrowser("Q", 0, queue.Match{}, nil)
			must(t, errors.Join(inErr, outErr, browserErr))

			c.end(r)
			<-s.Context().Done()
			results := map[string]error{
				"the context":    context.Cause(s.Context()),
				"Input.Take":     errorOf(in.Take(t.Context(), qmgr.TakeOptions{})),
				"Input.Get":      errorOf(in.Get(Get{})),
				"Browser.Next":   errorOf(browser.Next(t.Context(), queue.Want{})),
				"Output.Put":     out.Put(r.Begin(), qmgrtest.Text("late")),
				"Output.PutOnce": errorOf(out.PutOnce(r.Begin(), qmgrtest.Text("late"), r.Duplicates.SendID("id", nil, "group"))),
			}
			for name, operation := range operations {
				results[name] = operation.call(s)
			}
			for name, err := range results {
				if !errors.Is(err, c.cause) {
					t.Errorf("%s: got %v", name, err)
				}
			}
			r.Holds("Q", "kept")
		})
	}
}

func TestTheListFollowsWhatAConnectionOpens(t *testing.T) {
	r := newRig(t)
	s := r.connect("app")
	lists := func(want ...HandleStatus) {
		t.Helper()
		if all := r.connections.List(); len(all) != 1 || all[0].Protocol != "MADE-UP" || !slices.Equal(all[0].Handles, want) {
			t.Fatalf("got %+v, want one connection with %+v", all, want)
		}
	}
	in, inErr := s.OpenInput("Q", qmgr.InputOptions{})
	out, outErr := s.OpenOutput(toQ)
	topicOut, topicErr := s.OpenOutput(route.Address{Topic: "t"})
	must(t, errors.Join(inErr, outErr, topicErr))
	lists(HandleStatus{Topic: "t", Mode: ForOutput}, HandleStatus{Queue: "Q", Resolved: "Q", Mode: ForInput}, HandleStatus{Queue: "Q", Resolved: "Q", Mode: ForOutput})
	topicOut.Close()
	in.Close()
	out.Close()
	lists()

	id := r.connections.List()[0].ID
	s.Close()
	if err := r.connections.Stop(id); r.connections.Count() != 0 || !errors.Is(err, reason.UnknownObjectName) {
		t.Errorf("a closed session is still listed: %v", err)
	}
}

func TestAPutIsStampedWithItsUser(t *testing.T) {
	r := newRig(t)
	s := r.connect("app")
	must(t, errorOf(s.PutBatch(batchOf(toQ), "")))
	if got := r.Messages("Q")[0].UserID; got != "app" {
		t.Errorf("the message is from %q", got)
	}
	forged := batchOf(toQ)
	forged.Messages[0].UserID = "other"
	if _, err := s.PutBatch(forged, ""); !errors.Is(err, reason.NotAuthorized) {
		t.Errorf("a put in another's name got %v", err)
	}
}

func TestAConnectionsTransactionsShareItsLimits(t *testing.T) {
	s := newRig(t).connect("app")
	open := make([]Transaction, maxTransactions)
	for i := range open {
		var err error
		open[i], err = s.BeginTransaction()
		must(t, err)
	}
	must(t, open[0].Reserve(qmgr.MaxUnitBytes))
	if _, err := s.BeginTransaction(); !errors.Is(err, ErrTooManyTransactions) {
		t.Errorf("one transaction too many got %v", err)
	}
	if err := open[1].Reserve(1); !errors.Is(err, reason.SyncpointLimitReached) {
		t.Errorf("one byte too many got %v", err)
	}
	open[0].Backout()
	must(t, errors.Join(open[1].Reserve(1), errorOf(s.BeginTransaction())))
}

func TestATransactionKeepsItsLimitsWithoutItsDoorsHelp(t *testing.T) {
	r := newRig(t)
	s := r.connect("app")
	full, fullErr := s.BeginTransaction()
	txn, txnErr := s.BeginTransaction()
	out, outErr := s.OpenOutput(toQ)
	key, keyErr := s.IdempotencyKey("key", nil)
	m := qmgrtest.Text("a")
	must(t, errors.Join(fullErr, txnErr, outErr, keyErr, full.Reserve(qmgr.MaxUnitBytes-len(m.Content)), txn.Put(out, m)))
	for name, err := range map[string]error{
		"Put":          txn.Put(out, qmgrtest.Text("b")),
		"PutOnce":      errorOf(txn.PutOnce(out, qmgrtest.Text("b"), key)),
		"EndForCommit": errorOf(txn.EndForCommit(r.Catalog.Settings().MaxUncommitted)),
	} {
		if !errors.Is(err, reason.SyncpointLimitReached) {
			t.Errorf("%s over the limit got %v", name, err)
		}
	}
	full.Backout()
	unit, err := txn.EndForCommit(0)
	must(t, err)
	txn.Backout()
	must(t, unit.Commit())
	if err := txn.Put(out, qmgrtest.Text("late")); err == nil || len(s.transactions) != 0 || s.transactionBytes != 0 {
		t.Errorf("a late put got %v, and %d transactions with %d bytes still count", err, len(s.transactions), s.transactionBytes)
	}
	r.Holds("Q", "a")
}
