package repository

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/ferrymq/ferry/internal/transport/portmux"
)

// server answers the other members' requests, one on each connection.
type server struct {
	*env
	tracker  *tracker
	guard    *duplicateGuard
	client   *client
	admitter *admitter
	watches  *watchServer
	overlay  *overlayStore
	shared   *sharedKeeper
}

// listen serves look-up and watch streams, until stop is called.
func (s *server) listen() (stop func(), err error) {
	stopLookups, err := s.config.Mux.Handle(portmux.Service{Protocol: portmux.Lookup, Cluster: s.config.Cluster, Serve: s.serve})
	if err != nil {
		return nil, err
	}
	s.watches.queries = s
	stopWatches, err := s.config.Mux.Handle(portmux.Service{Protocol: portmux.Watch, Cluster: s.config.Cluster, Serve: s.watches.serve})
	if err != nil {
		stopLookups()
		return nil, err
	}
	return func() { stopLookups(); stopWatches() }, nil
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
			err = s.admitSender(conn, req)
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
	changesGroup := req.Remove != nil || req.Merge != nil || req.Join != nil || req.Leave != "" || req.Share != nil
	needsFull := req.Forwarded || publishesAsFull || changesGroup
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

// admitSender refuses a request from a blocked member, also one that a full repository forwards. The refusal is not
// final, since the rule may be removed.
func (s *server) admitSender(conn *portmux.Conn, req request) error {
	if !req.Forwarded {
		return s.admitter.admitSender(conn, portmux.Caller{QMID: req.From}, req.Hello)
	}
	if now := s.admitter.current(); now.blocks(req.From) {
		return errors.New(now.blockOf(req.From).String())
	}
	if forwarder := conn.Preamble.From; conn.Peer == nil && forwarder.QMID == s.config.QMID {
		return s.admitter.admitSender(conn, forwarder, false)
	}
	return nil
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
		s.answerChecks(snap, req, &answer)
		if req.SharedNotice {
			err = s.shared.takeNotice(ctx, snap, req.From)
		}
	case req.SharedQuery != nil:
		answer.Shared, err = s.shared.answer(snap, req)
	case req.SharedOffer != nil:
		err = s.shared.takeOffer(ctx, snap, req)
	case req.Roster && snap.replica == nil:
		err = fmt.Errorf("%s has no replica at present", s.config.Name)
	case req.Roster:
		answer.RosterMayLack = !snap.listsEveryMember()
		for _, l := range membersOf(snap.replica) {
			if !snap.admissions.blocks(l.QMID) {
				answer.Roster = append(answer.Roster, l.peer())
			}
		}
	case req.Settle != nil:
		answer.Covered = s.watches.settle(ctx, *req.Settle)
	case req.Query != nil:
		answer.Result, err = s.answerQuery(ctx, req)
	case req.Hold:
		answer.Outcome, err = s.overlay.hold(req)
	case req.Publish != nil:
		answer.Outcome, err = s.publish(ctx, req)
	default:
		answer.Outcome, err = s.client.toLeader(ctx, req)
	}
	return answer, err
}
