// Package export collects a queue manager's configuration for ferry dump, and writes it as an MQSC script.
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

// State is all that a dump holds.
type State struct {
	QMgr        string
	Definitions []object.Definition
	Doors       object.Doors
	Records     []auth.Record
	Rules       []auth.Rule
	// Started and Stopped name the channels that have been started or stopped.
	Started, Stopped []string
	Suspensions      []mqsc.Suspension
	// Shared has the shared definitions of its clusters, each as the block that would make it.
	Shared   []shared.Block
	Balanced []Balanced
}

// Balanced has the applications whose connections a cluster may move.
type Balanced struct {
	Cluster  string
	Patterns []string
}

// State returns the configuration as it is.
func (e Exporter) State() State {
	s := State{QMgr: e.QMgr.Name(), Doors: e.Auth.Doors(), Records: e.Auth.Records(), Rules: e.Auth.Rules()}
	for _, ns := range object.Namespaces() {
		s.Definitions = append(s.Definitions, slices.DeleteFunc(e.QMgr.Catalog.Definitions(ns), e.isIncidental)...)
	}
	e.addRunState(&s)
	for _, name := range e.Clusters.Names() {
		e.addShared(&s, name)
	}
	return s
}

func (e Exporter) addShared(s *State, clusterName string) {
	for _, kind := range []shared.Kind{shared.Queue, shared.Topic} {
		all, _ := e.Shared.List(clusterName, kind) // A repository that did not open has none.
		for _, d := range all {
			if d.Exists() {
				edit := shared.Edit{Kind: kind, Name: d.Record.Name, Type: d.Type, Attributes: d.Attributes, Hosts: d.Hosts, Adopt: d.Adopt}
				s.Shared = append(s.Shared, shared.Block{Cluster: clusterName, Edit: edit})
			}
		}
	}
	if patterns := e.Shared.Setting(clusterName, balance.SettingName); len(patterns) > 0 {
		s.Balanced = append(s.Balanced, Balanced{clusterName, patterns})
	}
}

// Script gives the definitions and the authority records. Unless definitionsOnly is set, it also repeats the START,
// STOP and SUSPEND commands that are in force. A brief script leaves out the attributes that have their defaults.
func (s State) Script(brief, definitionsOnly bool) string {
	dump := mqsc.Dump{QMgr: s.QMgr, Brief: brief, Doors: s.Doors, Definitions: s.Definitions}
	for _, record := range s.Records {
		dump.Records = append(dump.Records, record.Command())
	}
	for _, rule := range s.Rules {
		dump.Records = append(dump.Records, rule.Commands()...)
	}
	if !definitionsOnly {
		dump.Started, dump.Stopped, dump.Suspensions = s.Started, s.Stopped, s.Suspensions
	}
	return dump.Script() + s.sharedComments()
}

// sharedComments lists the shared definitions as comments, since loading an old dump must not undo the cluster's later changes.
func (s State) sharedComments() string {
	var commands []string
	for _, block := range s.Shared {
		edit := block.Edit
		commands = append(commands, shared.Content{Type: edit.Type, Attributes: edit.Attributes, Hosts: edit.Hosts}.Script(block.Cluster, edit.Name))
	}
	for _, balanced := range s.Balanced {
		var patterns []string
		for _, pattern := range balanced.Patterns {
			patterns = append(patterns, mqsc.Quoted(pattern))
		}
		commands = append(commands, "ALTER CLUSTER("+mqsc.Quoted(balanced.Cluster)+") BALANCE("+strings.Join(patterns, ", ")+")")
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

func (e Exporter) addRunState(s *State) {
	for _, def := range s.Definitions {
		if def.Type() != object.Channel {
			continue
		}
		if started, stopped := e.Channels.ControlState(def.Name()); stopped {
			s.Stopped = append(s.Stopped, def.Name())
		} else if started && object.ChannelType.Of(def).NeedsStart() {
			s.Started = append(s.Started, def.Name())
		}
	}
	for _, member := range e.Clusters.Members() {
		suspension := mqsc.Suspension{Cluster: member.Cluster, Force: e.Clusters.InboundStopped(member.Cluster)}
		if member.Self && member.Suspended && !slices.Contains(s.Suspensions, suspension) {
			s.Suspensions = append(s.Suspensions, suspension)
		}
	}
}
