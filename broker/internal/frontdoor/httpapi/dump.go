package httpapi

import (
	"net/http"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/object"
)

func (s *Server) dump(x *exchange) error {
	dump := mqsc.Dump{QMgr: s.config.QMgr.Name(), Brief: x.query.flag("brief")}
	definitionsOnly := x.query.flag("definitions_only")
	if x.query.err != nil {
		return x.query.err
	}
	for _, ns := range object.Namespaces() {
		dump.Definitions = append(dump.Definitions, slices.DeleteFunc(s.config.QMgr.Definitions(ns), s.isIncidental)...)
	}
	for _, record := range s.config.Auth.Records() {
		dump.Records = append(dump.Records, record.Command())
	}
	for _, rule := range s.config.Auth.Rules() {
		dump.Records = append(dump.Records, rule.Command())
	}
	if !definitionsOnly {
		s.addOrders(&dump)
	}
	return x.replyBytes(http.StatusOK, "text/plain; charset=utf-8", []byte(dump.Script()))
}

// isIncidental is true of a temporary queue, and of one that the queue manager makes when it needs it, such as a backlog.
// It is also true of an application's subscription, which the application makes again.
func (s *Server) isIncidental(def object.Definition) bool {
	if def.Type() == object.Sub {
		sub := s.engine().Subscription(def.Name())
		return sub != nil && sub.API
	}
	if def.Type() != object.QLocal {
		return false
	}
	made := object.DefType.Of(def)
	return made == object.TemporaryDynamic || made == object.PermanentDynamic && strings.HasPrefix(def.Name(), "SYSTEM.")
}

func (s *Server) addOrders(dump *mqsc.Dump) {
	for _, def := range dump.Definitions {
		if def.Type() != object.Channel {
			continue
		}
		if started, stopped := s.config.Channels.Orders(def.Name()); stopped {
			dump.Stopped = append(dump.Stopped, def.Name())
		} else if started {
			dump.Started = append(dump.Started, def.Name())
		}
	}
	for _, member := range s.config.Clusters.Members() {
		suspension := mqsc.Suspension{Cluster: member.Cluster, Force: s.config.Clusters.InboundStopped(member.Cluster)}
		if member.Self && member.Suspended && !slices.Contains(dump.Suspensions, suspension) {
			dump.Suspensions = append(dump.Suspensions, suspension)
		}
	}
}
