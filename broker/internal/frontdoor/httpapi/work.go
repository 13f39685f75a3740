package httpapi

import (
	"cmp"
	"math"
	"net/http"
	"strings"
	"time"

	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/broker/internal/session"
	"github.com/ferrymq/ferry/client"
)

// These handlers serve units of work, holds and leases, and need nothing but the request's session.

// workJSON is the state of a unit of work, a hold or a lease.
type workJSON struct {
	ID    string `json:"id"`
	State string `json:"state"`
	// Messages counts the puts and gets that were committed, or the messages that were acknowledged.
	Messages int                     `json:"messages,omitempty"`
	Branches []client.DatabaseBranch `json:"branches,omitempty"`
}

func timeoutOf(q *web.Query) time.Duration {
	return cmp.Or(q.Duration("timeout", session.MinTimeout, session.MaxTimeout), session.DefaultTimeout)
}

// backoutOf reads how a request returns messages. Unless it says otherwise, the application has failed on them all.
func backoutOf(q *web.Query) session.Backout {
	return session.Backout{
		Failed:     q.Word("failed", "true", "false") != "false",
		PartlySeen: q.Has("seen"), Seen: q.Number("seen", 0, 0, math.MaxInt32),
	}
}

// unitOf reads the unit of work or the XA branch that a put or get names, if any.
func unitOf(q *web.Query) (session.UnitRef, error) {
	if !q.Has("xid") {
		return session.UnitRef{ID: q.Text("unit")}, nil
	}
	xid, err := parseXID(q.Text("xid"))
	if err == nil && q.Has("unit") {
		err = web.BadRequest("give unit or xid, not both")
	}
	return session.UnitRef{XID: &xid}, err
}

func beginUnit(x *web.Exchange) error {
	timeout := timeoutOf(x.Query)
	if x.Query.Err != nil {
		return x.Query.Err
	}
	var databases []string
	if x.Query.Has("databases") {
		databases = strings.Split(x.Query.Text("databases"), ",")
	}
	id, branches, err := x.Session.Begin(timeout, databases)
	return x.ReplyResult(http.StatusCreated, workJSON{ID: id, State: "open", Branches: branches}, err)
}

func commit(k session.Kind) web.Handler {
	return func(x *web.Exchange) error {
		count, others := x.Query.Number("count", 0, 1, client.MaxBatch), backoutOf(x.Query)
		if x.Query.Err != nil {
			return x.Query.Err
		}
		messages, err := x.Session.Commit(k, x.Path("id"), count, others)
		return x.ReplyResult(http.StatusOK, workJSON{ID: x.Path("id"), State: k.Committed, Messages: messages}, err)
	}
}

func backout(k session.Kind) web.Handler {
	return func(x *web.Exchange) error {
		how := backoutOf(x.Query)
		if x.Query.Err != nil {
			return x.Query.Err
		}
		err := x.Session.Backout(k, x.Path("id"), how)
		return x.ReplyResult(http.StatusOK, workJSON{ID: x.Path("id"), State: strings.ReplaceAll(k.BackedOut, " ", "_")}, err)
	}
}

func extend(k session.Kind) web.Handler {
	return func(x *web.Exchange) error {
		err := x.Session.Extend(k, x.Path("id"))
		return x.ReplyResult(http.StatusOK, workJSON{ID: x.Path("id"), State: "open"}, err)
	}
}

// createDynamic leases the queue if it is temporary.
func createDynamic(x *web.Exchange) error {
	timeout := timeoutOf(x.Query)
	if x.Query.Err != nil {
		return x.Query.Err
	}
	var lease string
	made, err := x.Session.CreateDynamic(x.Path("queue"), x.Query.Text("name"))
	if made.Temporary {
		lease, err = x.Session.LeaseTemporary(made, timeout)
	}
	return x.ReplyResult(http.StatusCreated, client.OpenQueue{Name: made.Name, Lease: lease}, err)
}

func openExclusive(x *web.Exchange) error {
	selection, timeout := selectorOf(x.Query), timeoutOf(x.Query)
	if x.Query.Err != nil {
		return x.Query.Err
	}
	lease, err := x.Session.LeaseExclusive(x.Path("queue"), selection, timeout)
	return x.ReplyResult(http.StatusCreated, client.OpenQueue{Name: x.Path("queue"), Lease: lease}, err)
}
