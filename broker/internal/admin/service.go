// Package admin runs administrative commands. MQSC text, IBM's runCommandJSON, the /v1 resources
// and the configuration file all end here, so they obey the same rules.
//
// A new command needs a rule in the mqsc package's grammar and a handler in one of the tables here.
package admin

import (
	"context"
	"maps"
	"sync"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/pubsub"
	"github.com/ferrymq/ferry/broker/internal/pubsub/federation"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/internal/mq/mqsc"
)

// Service runs commands on one queue manager. It is safe for concurrent use.
type Service struct {
	qmgr      *qmgr.Manager
	channels  Channels
	clusters  Clusters
	topics    *pubsub.Engine
	mesh      *federation.Mesh
	listeners Listeners
	services  Services
	auth      *auth.Authority
	logger    hclog.Logger

	// changing makes each change one step from its checks to its commit. It is never held while
	// waiting on the network, so a slow partner cannot hold up other commands.
	changing *sync.Mutex
	inSeries bool // It runs within Exclusively.
}

// Config is what the commands act on.
type Config struct {
	QMgr      *qmgr.Manager
	Channels  Channels
	Clusters  Clusters
	Topics    *federation.Mesh
	Listeners Listeners
	Services  Services
	Auth      *auth.Authority
	Logger    hclog.Logger // It gets a line for each change.
}

// New returns the service of a queue manager.
func New(config Config) *Service {
	return &Service{
		qmgr: config.QMgr, channels: config.Channels, clusters: config.Clusters, topics: config.Topics.Engine, mesh: config.Topics,
		listeners: config.Listeners, services: config.Services, auth: config.Auth, logger: config.Logger, changing: new(sync.Mutex),
	}
}

// Exclusively runs a series of commands while no other command changes a definition. Those commands go through the
// service that do is given. It logs to logger, and does not wait after each change for other members to hear of it.
func (s *Service) Exclusively(logger hclog.Logger, do func(*Service) error) error {
	series := *s
	series.logger, series.changing, series.inSeries = logger, new(sync.Mutex), true
	return s.serialised(func() error { return do(&series) })
}

// handler runs one command. If it fails, it has changed nothing.
type handler func(s *Service, ctx context.Context, cmd mqsc.Command) (mqsc.Result, error)

// handlers is keyed by verb and type. A test holds it to the grammar, so every command has one.
var handlers = merge(definitionHandlers(), queueHandlers, qmgrHandlers, channelHandlers, clusterHandlers, runnerHandlers, connectionHandlers,
	topicHandlers, subscriptionHandlers, securityHandlers)

func merge(tables ...map[string]handler) map[string]handler {
	all := make(map[string]handler)
	for _, table := range tables {
		maps.Copy(all, table)
	}
	return all
}

// Run runs a command. A failure is in the result; Result.Err turns it into an error.
func (s *Service) Run(ctx context.Context, cmd mqsc.Command) mqsc.Result {
	cmd, err := cmd.Expand(s.insert)
	if err != nil {
		return mqsc.Failure(err)
	}
	if err := s.permit(ctx, cmd); err != nil {
		return mqsc.Failure(err)
	}
	result, err := handlers[cmd.Verb+" "+cmd.Type](s, ctx, cmd)
	if err != nil {
		return censor(ctx, cmd, mqsc.Failure(err))
	}
	s.logAction(ctx, cmd)
	result.Warnings = append(result.Warnings, cmd.Warnings...)
	return censor(ctx, cmd, result)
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

// RunRequest runs a command that is given by its parts.
func (s *Service) RunRequest(ctx context.Context, request Request) mqsc.Result {
	cmd, err := request.command()
	if err != nil {
		return mqsc.Failure(err)
	}
	return s.Run(ctx, cmd)
}

func done(id, text string) mqsc.Result { return mqsc.Result{Message: mqsc.Message{ID: id, Text: text}} }
