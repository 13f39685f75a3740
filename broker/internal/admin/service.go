// Package admin runs administrative commands. MQSC text, IBM's runCommandJSON, the /v1 resources and the
// configuration file all end here, so they obey the same rules.
//
// commands.go has a row for each command, with its handler, its right (rights.go) and its audit class. The handlers
// are in files named for their subjects, such as queues.go, and display.go has what all DISPLAY commands share. Every
// change to a definition goes through editor.go. scope.go has the lock and the logs under which commands run.
//
// A new command needs a rule in the mqsc package's grammar, a row in commands.go, and a handler.
package admin

import (
	"context"
	"strings"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/cluster/shared"
	"github.com/ferrymq/ferry/broker/internal/cluster/through"
	"github.com/ferrymq/ferry/broker/internal/pubsub/federation"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/event"
	"github.com/ferrymq/ferry/broker/internal/session"
	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// Config is what the commands act on.
type Config struct {
	QMgr        *qmgr.Manager
	Channels    Channels
	Clusters    Clusters
	Through     *through.Manager // Without it, DISPLAY QSTATUS shows only local queues.
	Shared      *shared.Service
	Balancer    Balancer
	Topics      *federation.Federation
	Listeners   Listeners
	Services    Services
	Auth        *auth.Authority
	Connections *session.Connections
	Node        Node
	Logger      hclog.Logger // It gets a line for each change.
}

// Service runs commands on one queue manager. It is safe for concurrent use.
type Service struct {
	commands map[string]command // By name.
	editor   editor
	clusters clusterCommands
	shared   sharedCommands
	scope    *scope
}

func New(c Config) *Service {
	s := &Service{
		commands: make(map[string]command),
		editor:   editor{qmgr: c.QMgr, topics: c.Topics, channels: c.Channels, listeners: c.Listeners, services: c.Services, defs: c.QMgr.Catalog},
		clusters: clusterCommands{c.QMgr, c.Clusters, c.Topics},
		scope:    &scope{logger: c.Logger, auth: c.Auth, clusters: c.Clusters},
	}
	s.shared = sharedCommands{definitionCommands{s.editor}, c.Clusters, c.Shared}
	for _, row := range commandTable(c, s.editor, s.clusters, s.shared) {
		s.commands[row.name] = row
	}
	return s
}

// Exclusively runs a series of commands while no other command changes a definition. Those commands go through the
// service that do is given. It logs to logger, and does not wait after each change for other members to learn of it.
func (s *Service) Exclusively(logger hclog.Logger, do func(*Service) error) error {
	series := &Service{s.commands, s.editor, s.clusters, s.shared, &scope{logger: logger, auth: s.scope.auth}}
	return s.scope.locked(func() error { return do(series) })
}

// Run runs a command. A failure is in the result; Result.Err turns it into an error.
func (s *Service) Run(ctx context.Context, cmd mqsc.Command) mqsc.Result {
	cmd, err := s.clusters.expand(cmd)
	if err != nil {
		return mqsc.Failure(err)
	}
	cmd.Doors = s.scope.auth.Doors()
	row := s.commands[cmd.Verb+" "+cmd.Type]
	if cmd.IsShared() {
		row = s.shared.row()
	}
	if err := row.right.require(ctx, cmd); err != nil {
		return mqsc.Failure(err)
	}
	s.shared.awaitEarlier(ctx, call{cmd, s.scope})
	result, err := row.run(s.planPublishing(ctx, cmd), call{cmd, s.scope})
	if err != nil {
		return row.right.filter(ctx, cmd, mqsc.Failure(err))
	}
	if row.audit == auditCommand {
		s.scope.logCommand(ctx, strings.TrimSpace(cmd.String()+" "+cmd.Options()))
	} else if log := s.scope.auth.Events(); row.audit == notAudited && log.IsOn(event.CommandDisplayed) {
		log.Emit(auth.Attributed(ctx, event.Event{Kind: event.CommandDisplayed, Object: cmd.Name, Text: cmd.String()}))
	}
	result.Warnings = append(result.Warnings, cmd.Warnings...)
	return row.right.filter(ctx, cmd, result)
}

// RunText runs the one command in text. Positions in the result count from firstLine, which is 1
// unless the text is part of a script.
func (s *Service) RunText(ctx context.Context, text string, firstLine int) mqsc.Result {
	cmd, err := mqsc.ParseAt(text, firstLine)
	if err != nil {
		return mqsc.Failure(err)
	}
	return s.Run(ctx, cmd)
}

func (s *Service) RunRequest(ctx context.Context, request Request) mqsc.Result {
	cmd, err := request.command()
	if err != nil {
		return mqsc.Failure(err)
	}
	return s.Run(ctx, cmd)
}

// Ensure alters an object to have the spec's attributes, and leaves its other attributes alone. An object that does
// not exist is created from its SYSTEM default object. Errors carry reason codes.
func (s *Service) Ensure(ctx context.Context, spec Spec) (Change, error) {
	return s.editor.change(ctx, s.scope, "ALTER", false, func() (Change, error) {
		if err := s.editor.checkDefineRight(ctx, spec.Type, spec.Name); err != nil {
			return Change{}, err
		}
		return spec.plan(s.editor.defs, s.scope.auth.Doors())
	})
}

// Delete removes an object. Unless purge is set, a queue must be empty.
func (s *Service) Delete(ctx context.Context, ns object.Namespace, name string, purge bool) error {
	if err := auth.From(ctx).Check(auth.Delete, auth.Kind(strings.ToUpper(string(ns))), name); err != nil {
		return err
	}
	return s.editor.remove(ctx, s.scope, purge, func() (object.Definition, error) { return find(s.editor.defs, ns, name) })
}
