package httpapi

import (
	"net/http"
	"slices"

	"github.com/ferrymq/ferry/broker/internal/ops/drain"
	"github.com/ferrymq/ferry/broker/internal/ops/remote"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/repository"
)

// These act on one member. All but ties and forceRemove have been relayed to it by now.

func (s *Server) judge() drain.Judge {
	return drain.Judge{Relay: s.config.Relay, Connections: func() int { return len(s.config.QMgr.Connections()) }}
}

func (s *Server) suspend(x *exchange) error {
	return s.act(x, "SUSPEND", "QMGR", "", map[string]string{"CLUSTER": x.r.PathValue("cluster"), "MODE": modeOf(x)})
}

func (s *Server) resume(x *exchange) error {
	return s.act(x, "RESUME", "QMGR", "", map[string]string{"CLUSTER": x.r.PathValue("cluster")})
}

func (s *Server) startDrain(x *exchange) error {
	if err := s.config.Clusters.Drain(x.ctx, x.r.PathValue("cluster")); err != nil {
		return err
	}
	return s.showDrain(x)
}

func (s *Server) showDrain(x *exchange) error {
	status, err := s.judge().Status(x.ctx, x.r.PathValue("cluster"))
	if err != nil {
		return err
	}
	return x.reply(http.StatusOK, status)
}

func (s *Server) showTies(x *exchange) error {
	ties, err := s.judge().Ties(x.ctx, x.r.PathValue("cluster"), x.r.PathValue("member"))
	if err != nil {
		return err
	}
	return x.reply(http.StatusOK, ties)
}

func (s *Server) leave(x *exchange) error {
	ignore := x.query.flag("ignore_unreachable")
	if x.query.err != nil {
		return x.query.err
	}
	if err := s.judge().Leave(x.ctx, x.r.PathValue("cluster"), ignore); err != nil {
		return err
	}
	return x.replyEmpty(http.StatusNoContent)
}

// forceRemove is work for a full repository other than the one to be removed.
func (s *Server) forceRemove(x *exchange) error {
	name, member, keyword := x.r.PathValue("cluster"), x.r.PathValue("member"), "QMNAME"
	roster, err := s.config.Clusters.Roster(x.ctx, name)
	if err != nil {
		return err
	}
	able := slices.DeleteFunc(roster, func(p repository.Peer) bool {
		return !p.Full || p.Liveness != repository.Up || p.Name == member || p.QMID == member
	})
	if len(able) > 0 && !x.wasRelayed() && !slices.ContainsFunc(able, func(p repository.Peer) bool { return s.config.Relay.IsSelf(p.QMID) }) {
		return s.relayTo(x, remote.Member(able[0]))
	}
	if slices.ContainsFunc(s.members(name), func(m client.Member) bool { return m.QMID == member }) {
		keyword = "QMID"
	}
	return s.act(x, "RESET", "CLUSTER", name, map[string]string{"ACTION": "FORCEREMOVE", keyword: member})
}
