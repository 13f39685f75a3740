package repository

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/ferrymq/ferry/internal/transport/portmux"
)

// server answers the other members' requests, one on each connection.
type server struct {
	*env
	tracker *tracker
	guard   *duplicateGuard
	client  *client
}

func (s *server) serve(conn *portmux.Conn) {
	started := s.tasks.Go(func(ctx context.Context) {
		defer conn.Close()
		ctx, cancel := context.WithTimeout(ctx, s.settings.RequestTimeout)
		defer cancel()
		defer context.AfterFunc(ctx, func() { conn.Close() })()
		req, err := readMessage[request](conn)
		var answer reply
		if err == nil {
			err = s.checkSender(conn, req)
		}
		if err == nil {
			answer, err = s.handle(ctx, req)
		}
		if isRefusal(err) {
			answer = reply{Refusal: err.Error()}
		} else if err != nil {
			answer = reply{Error: err.Error()}
		}
		_ = json.NewEncoder(conn).Encode(answer) // A caller that has gone will ask again.
	})
	if !started {
		conn.Close()
	}
}

// checkSender refuses a request that claims more than its sender's certificate proves.
func (s *server) checkSender(conn *portmux.Conn, req request) error {
	publishesAsFull := req.Publish != nil && req.Publish.Full
	changesGroup := req.Remove != nil || req.Merge != nil || req.Join != nil || req.Leave != ""
	needsFull := req.Forwarded || req.Owned != nil || publishesAsFull || changesGroup
	var claim string
	switch {
	case req.Forwarded && conn.MayBeFull(): // The full repository that forwards a request has checked it.
		return nil
	case !conn.Owns(req.From):
		claim = req.From
	case req.Publish != nil && !conn.IsNamed(req.Publish.Name):
		claim = req.Publish.Name
	case needsFull && !conn.MayBeFull():
		claim = "a full repository"
	default:
		return nil
	}
	err := conn.NotAllowedError(claim)
	s.log.Warn("refused a request", "from", conn.RemoteAddr().String(), "error", err)
	return refusedError(err.Error())
}

func (s *server) handle(ctx context.Context, req request) (answer reply, err error) {
	snap := s.tracker.current()
	switch {
	case req.Hello:
		answer.Hello = helloReply{QMID: s.config.QMID, Name: s.config.Name, Receivers: snap.declared.channels(), Process: s.client.self}
		if p := snap.peers[req.From]; p.Up {
			answer.Hello.CallerAt = p.Address
		}
		s.guard.noteCaller(req)
	case req.Roster && snap.replica == nil:
		err = fmt.Errorf("%s has no replica at present", s.config.Name)
	case req.Roster:
		for _, l := range membersOf(snap.replica) {
			answer.Roster = append(answer.Roster, l.peer())
		}
	case req.Owned != nil && req.Owned.QMID != s.config.QMID:
		err = refusedError("this is " + s.config.QMID + ", not " + req.Owned.QMID)
	case req.Owned != nil:
		answer.Owned = snap.declared.objectRecords(req.Owned.Names)
	case req.Query != nil:
		answer.Result, err = s.answerQuery(ctx, req)
	default:
		answer.Outcome, err = s.client.toLeader(ctx, req)
	}
	return answer, err
}
