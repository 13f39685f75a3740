package httpapi

import (
	"cmp"
	"context"
	"net/http"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// leased stands in for the open handle that HTTP lacks.
type leased struct {
	queue string
	input *qmgr.Input // Nil unless the lease is for exclusive input.
	close func()
}

var errLeaseEnded = reason.Errorf(reason.ConnectionBroken, "the lease has ended, on request, by its time-out or by a restart: take a new one")

func (s *Server) createDynamic(x *exchange) error {
	timeout := cmp.Or(x.query.duration("timeout", minTimeout, maxTimeout), defaultTimeout)
	if x.query.err != nil {
		return x.query.err
	}
	model, pattern := x.r.PathValue("queue"), x.query.text("name")
	if err := x.user.CheckDynamic(model, pattern); err != nil {
		return err
	}
	def, err := s.config.QMgr.CreateDynamic(model, pattern, x.user.Owner())
	if err != nil {
		return err
	}
	if object.DefType.Of(def) != object.TemporaryDynamic {
		return x.reply(http.StatusCreated, client.OpenQueue{Name: def.Name()})
	}
	return s.grant(x, &session{timeout: timeout, leased: &leased{queue: def.Name(), close: func() { s.config.QMgr.DeleteTemporary(def.Name()) }}})
}

func (s *Server) openExclusive(x *exchange) error {
	name, timeout := x.r.PathValue("queue"), cmp.Or(x.query.duration("timeout", minTimeout, maxTimeout), defaultTimeout)
	if x.query.err != nil {
		return x.query.err
	}
	input, err := s.config.QMgr.OpenInput(name, qmgr.InputOptions{Exclusive: true})
	if err != nil {
		return err
	}
	return s.grant(x, &session{timeout: timeout, leased: &leased{name, input, input.Close}})
}

func (s *Server) grant(x *exchange, lease *session) error {
	id, err := s.sessions.add(leaseKind, lease)
	if err != nil {
		lease.leased.close()
		return err
	}
	return x.reply(http.StatusCreated, client.OpenQueue{Name: lease.leased.queue, Lease: id})
}

// underLease runs a get during which the lease cannot time out. Releasing the lease ends its wait.
func (t *sessions) underLease(ctx context.Context, id string, what taking, get func(context.Context, taking) error) error {
	return t.use(leaseKind, id, func(s *session) error {
		if s.leased.queue != what.queue {
			return badRequest("the lease is for the queue %s, not %s", s.leased.queue, object.Quote(what.queue))
		}
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(s.undoing, cancel)()
		what.input = s.leased.input
		err := get(ctx, what)
		if err != nil && s.undoing.Err() != nil {
			return errLeaseEnded
		}
		return err
	})
}
