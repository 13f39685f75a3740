package httpapi

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/ferrymq/ferry/client"
)

// sessionJSON is the state of a unit of work or a hold.
type sessionJSON struct {
	ID    string `json:"id"`
	State string `json:"state"`
	// Messages counts the puts and gets that were committed, or the messages that were acknowledged.
	Messages int                     `json:"messages,omitempty"`
	Branches []client.DatabaseBranch `json:"branches,omitempty"`
}

func stateWord(words string) string { return strings.ReplaceAll(words, " ", "_") }

func (s *Server) beginUnit(x *exchange) error {
	timeout := cmp.Or(x.query.duration("timeout", minTimeout, maxTimeout), defaultTimeout)
	if x.query.err != nil {
		return x.query.err
	}
	unit := &session{id: s.sessions.outcomes.newID(unitKind), unit: s.config.QMgr.Begin(), timeout: timeout}
	answer := sessionJSON{ID: unit.id, State: "open"}
	if names := x.query.text("databases"); names != "" {
		var err error
		if unit.global, err = s.config.Coordinator.Begin(x.ctx, unit.id, strings.Split(names, ",")); err != nil {
			return err
		}
		answer.Branches = unit.global.Branches()
	}
	if _, err := s.sessions.add(unitKind, unit); err != nil {
		if unit.global != nil {
			unit.global.End()
		}
		return err
	}
	return x.reply(http.StatusCreated, answer)
}

func (s *Server) commit(k sessionKind) handler {
	return func(x *exchange) error {
		id, count := x.r.PathValue("id"), x.query.number("count", 0, 1, client.MaxBatch)
		rest := endingOf(x.query)
		if x.query.err != nil {
			return x.query.err
		}
		record, err := s.sessions.commit(k, id, count, rest)
		if err != nil {
			return err
		}
		return x.reply(http.StatusOK, sessionJSON{ID: id, State: stateWord(k.committed), Messages: record.Messages})
	}
}

func (s *Server) backout(k sessionKind) handler {
	return func(x *exchange) error {
		id, how := x.r.PathValue("id"), endingOf(x.query)
		if x.query.err != nil {
			return x.query.err
		}
		if err := s.sessions.backout(k, id, how); err != nil {
			return err
		}
		return x.reply(http.StatusOK, sessionJSON{ID: id, State: stateWord(k.undone)})
	}
}

func (s *Server) extend(k sessionKind) handler {
	return func(x *exchange) error {
		id := x.r.PathValue("id")
		if err := s.sessions.use(k, id, func(*session) error { return nil }); err != nil {
			return err
		}
		return x.reply(http.StatusOK, sessionJSON{ID: id, State: "open"})
	}
}
