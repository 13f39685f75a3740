package httpapi

import (
	"net/http"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

var (
	roleMetric   = describeMetric("replication_role", "1 for the role that each instance has, as this one sees it.", "replica", "role")
	lagMetric    = describeMetric("replication_lag", "Groups of commits that an instance lacks.", "replica")
	activeMetric = describeMetric("replication_active", "1 if this instance is the active one.")
)

// replicated refuses the call unless there is a replication block.
func (s *Server) replicated(serve handler) handler {
	return func(x *exchange) error {
		if s.config.Replica == nil {
			return reason.Errorf(reason.NotSupported, "%s is not replicated: give its configuration file a replication block, and restart it", s.config.QMgr.Name())
		}
		return serve(x)
	}
}

func (s *Server) showReplication(x *exchange) error {
	return x.reply(http.StatusOK, s.config.Replica.Status())
}

func (s *Server) initReplication(x *exchange) error {
	force := x.query.flag("force")
	if x.query.err != nil {
		return x.query.err
	} else if err := s.config.Replica.Init(x.ctx, force); err != nil {
		return err
	}
	return s.showReplication(x)
}

func (s *Server) switchOver(x *exchange) error {
	to, err := s.config.Replica.SwitchOver(x.query.text("to"))
	if err != nil {
		return err
	}
	return x.reply(http.StatusAccepted, struct {
		To string `json:"to"`
	}{to})
}

func collectReplication(out samples, status client.Replication) {
	out.flag(activeMetric, status.Active == status.Instance)
	for _, instance := range status.Instances {
		out.gauge(roleMetric, 1, instance.Name, string(instance.Role))
		out.gauge(lagMetric, float64(instance.Lag), instance.Name)
	}
}
