package httpapi

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/broker/internal/session"
	"github.com/ferrymq/ferry/broker/internal/xa"
	"github.com/ferrymq/ferry/client"
)

func parseXID(text string) (xid client.XID, err error) {
	if err := xid.UnmarshalText([]byte(text)); err != nil {
		return xid, web.BadRequest("%v", err)
	}
	return xid, nil
}

// branchStep is one of XA's calls on a branch.
type branchStep func(r *xa.ResourceManager, ctx context.Context, xid client.XID) (client.BranchStatus, error)

// xaStep serves a step that has no options.
func xaStep(step branchStep) web.Handler {
	return func(x *web.Exchange) error { return runXAStep(x, step) }
}

// runXAStep is called once the query has been read. It gives every refusal one of XA's error codes.
func runXAStep(x *web.Exchange, step branchStep) error {
	xid, err := parseXID(x.Path("xid"))
	if err = cmp.Or(err, x.Query.Err); err != nil {
		return xa.WithCode(err, client.XAInvalid)
	}
	var status client.BranchStatus
	resource, err := x.Session.XA()
	if err == nil {
		status, err = step(resource, x.Context(), xid)
	}
	if _, coded := errors.AsType[xa.Error](err); err != nil && !coded {
		return xa.WithCode(err, client.XAUnavailable)
	}
	return x.ReplyResult(http.StatusOK, status, err)
}

func xaStart(x *web.Exchange) error {
	flag := client.XAFlag(x.Query.Word("flag", string(client.XAJoin), string(client.XAResume)))
	timeout := cmp.Or(x.Query.Duration("timeout", session.MinTimeout, 24*time.Hour), xa.DefaultTimeout)
	return runXAStep(x, func(_ *xa.ResourceManager, _ context.Context, xid client.XID) (client.BranchStatus, error) {
		return x.Session.StartBranch(xid, flag, timeout)
	})
}

func xaEnd(x *web.Exchange) error {
	flag := client.XAFlag(x.Query.Word("flag", string(client.XASuspend), string(client.XAFail)))
	return runXAStep(x, func(r *xa.ResourceManager, ctx context.Context, xid client.XID) (client.BranchStatus, error) {
		return r.End(ctx, xid, flag)
	})
}

func xaCommit(x *web.Exchange) error {
	onePhase := x.Query.Flag("one_phase")
	return runXAStep(x, func(r *xa.ResourceManager, ctx context.Context, xid client.XID) (client.BranchStatus, error) {
		return r.Commit(ctx, xid, onePhase)
	})
}

func xaDecide(x *web.Exchange) error {
	outcome := x.Query.Word("outcome", "commit", "rollback")
	if outcome == "" {
		x.Query.Reject("outcome", "commit or rollback")
	}
	return runXAStep(x, func(r *xa.ResourceManager, ctx context.Context, xid client.XID) (client.BranchStatus, error) {
		return r.Decide(ctx, xid, outcome == "commit")
	})
}

func xaRecover(x *web.Exchange) error {
	resource, err := x.Session.XA()
	if err != nil {
		return err
	}
	return x.ReplyOK(map[string][]client.BranchStatus{"branches": resource.Recover(x.Context())})
}

// transactionHandlers show an administrator every branch, and every decision that a database has yet to confirm.
type transactionHandlers struct{ *Config }

func (h transactionHandlers) describe() client.Transactions {
	return client.Transactions{
		Branches: h.Resource.Branches(), Decisions: orEmpty(h.Coordinator.Decisions()), Databases: orEmpty(h.Coordinator.Databases()),
	}
}

func (h transactionHandlers) list(x *web.Exchange) error { return x.ReplyOK(h.describe()) }

func (h transactionHandlers) forgetDecision(x *web.Exchange) error {
	if err := h.Coordinator.Forget(x.Path("unit")); err != nil {
		return err
	}
	return h.list(x)
}
