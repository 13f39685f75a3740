package httpapi

import (
	"cmp"
	"errors"
	"net/http"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/xa"
	"github.com/ferrymq/ferry/client"
)

func parseXID(text string) (xid client.XID, err error) {
	if err := xid.UnmarshalText([]byte(text)); err != nil {
		return xid, badRequest("%v", err)
	}
	return xid, nil
}

// xaStep serves one step of a branch. prepare reads the query, and returns the step. Every refusal gets a code of XA's.
func xaStep(prepare func(*exchange) func(client.XID) (client.BranchStatus, error)) handler {
	return func(x *exchange) error {
		xid, err := parseXID(x.r.PathValue("xid"))
		step := prepare(x)
		if err = cmp.Or(err, x.query.err); err != nil {
			return xa.Coded(err, client.XAInvalid)
		}
		status, err := step(xid)
		if _, coded := errors.AsType[xa.Error](err); err != nil && !coded {
			return xa.Coded(err, client.XAUnavailable)
		} else if err != nil {
			return err
		}
		return x.reply(http.StatusOK, status)
	}
}

type branchStep = func(client.XID) (client.BranchStatus, error)

func (s *Server) xaStart(x *exchange) branchStep {
	flag := client.XAFlag(x.query.word("flag", string(client.XAJoin), string(client.XAResume)))
	timeout := cmp.Or(x.query.duration("timeout", minTimeout, 24*maxTimeout), xa.DefaultTimeout)
	return func(xid client.XID) (client.BranchStatus, error) {
		return s.config.Resource.Start(x.ctx, xid, flag, timeout)
	}
}

func (s *Server) xaEnd(x *exchange) branchStep {
	flag := client.XAFlag(x.query.word("flag", string(client.XASuspend), string(client.XAFail)))
	return func(xid client.XID) (client.BranchStatus, error) { return s.config.Resource.End(x.ctx, xid, flag) }
}

func (s *Server) xaPrepare(x *exchange) branchStep {
	return func(xid client.XID) (client.BranchStatus, error) { return s.config.Resource.Prepare(x.ctx, xid) }
}

func (s *Server) xaCommit(x *exchange) branchStep {
	onePhase := x.query.flag("one_phase")
	return func(xid client.XID) (client.BranchStatus, error) {
		return s.config.Resource.Commit(x.ctx, xid, onePhase)
	}
}

func (s *Server) xaRollback(x *exchange) branchStep {
	return func(xid client.XID) (client.BranchStatus, error) { return s.config.Resource.Rollback(x.ctx, xid) }
}

func (s *Server) xaForget(x *exchange) branchStep {
	return func(xid client.XID) (client.BranchStatus, error) { return s.config.Resource.Forget(x.ctx, xid) }
}

func (s *Server) xaDecide(x *exchange) branchStep {
	outcome := x.query.word("outcome", "commit", "rollback")
	if outcome == "" {
		x.query.reject("outcome", "commit or rollback")
	}
	return func(xid client.XID) (client.BranchStatus, error) {
		return s.config.Resource.Decide(x.ctx, xid, outcome == "commit")
	}
}

func (s *Server) xaRecover(x *exchange) error {
	return x.reply(http.StatusOK, map[string][]client.BranchStatus{"branches": s.config.Resource.Recover(x.ctx)})
}

func (s *Server) transactions() client.Transactions {
	return client.Transactions{
		Branches: s.config.Resource.Branches(), Decisions: orEmpty(s.config.Coordinator.Decisions()), Databases: orEmpty(s.config.Coordinator.Databases()),
	}
}

func (s *Server) listTransactions(x *exchange) error { return x.reply(http.StatusOK, s.transactions()) }

func (s *Server) forgetDecision(x *exchange) error {
	if err := s.config.Coordinator.Forget(x.r.PathValue("unit")); err != nil {
		return err
	}
	return s.listTransactions(x)
}

// UnitOutcomes reads the record of the units of work that have been committed over HTTP.
func UnitOutcomes(manager *qmgr.Manager) xa.Outcomes {
	o := newOutcomes(manager)
	return func(unit string) (bool, error) {
		_, committed, err := o.find(unitKind, unit)
		return committed, err
	}
}
