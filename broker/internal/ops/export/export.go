// Package export writes a queue manager's configuration as an MQSC script, for ferry dump.
package export

import (
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/channel"
	"github.com/ferrymq/ferry/broker/internal/cluster"
	"github.com/ferrymq/ferry/broker/internal/cluster/balance"
	"github.com/ferrymq/ferry/broker/internal/cluster/shared"
	"github.com/ferrymq/ferry/broker/internal/pubsub"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// Exporter names the parts that hold the configuration.
type Exporter struct {
	QMgr     *qmgr.Manager
	Topics   *pubsub.Engine
	Auth     *auth.Authority
	Channels *channel.Manager
	Clusters *cluster.Manager
	Shared   *shared.Service
}

// Script gives the definitions and the authority records. Unless definitionsOnly is set, it also repeats the START,
// STOP and SUSPEND commands that are in force. A brief script leaves out the attributes that have their defaults.
func (e Exporter) Script(brief, definitionsOnly bool) string {
	dump := mqsc.Dump{QMgr: e.QMgr.Name(), Brief: brief, Doors: e.Auth.Doors()}
	for _, ns := range object.Namespaces() {
		dump.Definitions = append(dump.Definitions, slices.DeleteFunc(e.QMgr.Catalog.Definitions(ns), e.isIncidental)...)
	}
	for _, record := range e.Auth.Records() {
		dump.Records = append(dump.Records, record.Command())
	}
	for _, rule := range e.Auth.Rules() {
		dump.Records = append(dump.Records, rule.Command())
	}
	if !definitionsOnly {
		e.addRunState(&dump)
	}
	return dump.Script() + e.sharedComments()
}

// sharedComments lists the shared definitions as comments, since loading an old dump must not undo the cluster's later changes.
func (e Exporter) sharedComments() string {
	commands := e.Shared.Scripts()
	for _, name := range e.Clusters.Names() {
		var patterns []string
		for _, pattern := range e.Shared.Setting(name, balance.SettingName) {
			patterns = append(patterns, mqsc.Quoted(pattern))
		}
		if patterns != nil {
			commands = append(commands, "ALTER CLUSTER("+mqsc.Quoted(name)+") BALANCE("+strings.Join(patterns, ", ")+")")
		}
	}
	if len(commands) == 0 {
		return ""
	}
	return "\n* Shared definitions come from the cluster. To make them in another, run these commands once:\n* " + strings.ReplaceAll(strings.Join(commands, "\n"), "\n", "\n* ") + "\n"
}

// isIncidental reports whether an object needs no command to make it again: a temporary queue, a queue that the queue
// manager makes when it needs it (such as a backlog), the instance of a shared definition, or a subscription that an application made.
func (e Exporter) isIncidental(def object.Definition) bool {
	if e.QMgr.Catalog.SharingOf(def).Cluster != "" && !e.QMgr.Catalog.IsOrphan(def) {
		return true
	}
	if def.Type() == object.Sub {
		sub := e.Topics.Index.ByName(def.Name())
		return sub != nil && sub.API
	}
	if def.Type() != object.QLocal {
		return false
	}
	made := object.DefType.Of(def)
	return made == object.TemporaryDynamic || made == object.PermanentDynamic && strings.HasPrefix(def.Name(), "SYSTEM.")
}

func (e Exporter) addRunState(dump *mqsc.Dump) {
	for _, def := range dump.Definitions {
		if def.Type() != object.Channel {
			continue
		}
		if started, stopped := e.Channels.ControlState(def.Name()); stopped {
			dump.Stopped = append(dump.Stopped, def.Name())
		} else if started {
			dump.Started = append(dump.Started, def.Name())
		}
	}
	for _, member := range e.Clusters.Members() {
		suspension := mqsc.Suspension{Cluster: member.Cluster, Force: e.Clusters.InboundStopped(member.Cluster)}
		if member.Self && member.Suspended && !slices.Contains(dump.Suspensions, suspension) {
			dump.Suspensions = append(dump.Suspensions, suspension)
		}
	}
}
