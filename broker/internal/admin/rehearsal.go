package admin

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/channel"
	"github.com/ferrymq/ferry/broker/internal/pubsub"
	"github.com/ferrymq/ferry/broker/internal/qmgr/catalog"
	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// Rehearsal runs commands without changing anything, to show what they would do. Each command sees the effect of those
// before it. Definitions and security records go through the real handlers and checks, into drafts. A command whose outcome
// depends on a partner, a port or a program is taken to succeed. One goroutine uses it.
type Rehearsal struct {
	*Service
	Definitions *catalog.Draft
	Auth        *auth.Authority

	live     *Service
	topics   *pubsub.Draft
	controls map[string]channelControl // Of the channels that it has started, stopped or deleted.
	stopped  map[string]bool           // The listeners and services that it has stopped, as their definitions print.
}

type channelControl struct{ started, stopped bool }

// Rehearse begins a rehearsal under a policy. Call it on the service of Exclusively, so that no definition changes meanwhile.
func (s *Service) Rehearse(policy auth.Policy) *Rehearsal {
	r := &Rehearsal{live: s, Auth: s.scope.auth.Draft(policy), controls: make(map[string]channelControl), stopped: make(map[string]bool)}
	r.Definitions = s.editor.qmgr.Catalog.Draft(
		func(before, after object.Definition) error { return r.topics.CheckDefinition(before, after) },
		func(before, after object.Definition) error { return policy.CheckConnAuth(r.Definitions, before, after) },
	)
	r.topics = s.editor.topics.Engine.Draft(r.Definitions)

	edit, clusters := s.editor, s.clusters
	edit.defs, edit.rehearsal, edit.channels = r.Definitions, r, rehearsedChannels{s.editor.channels, r}
	clusters.clusters = rehearsedClusters{s.clusters.clusters, r.Definitions}
	r.Service = &Service{
		commands: make(map[string]command), editor: edit, clusters: clusters,
		shared: sharedCommands{definitions: definitionCommands{edit}}, scope: &scope{logger: hclog.NewNullLogger(), auth: r.Auth},
	}
	handlers := r.handlers(edit)
	for name, row := range s.commands {
		if row.run = handlers[name]; row.run == nil {
			row.run = func(context.Context, call) (mqsc.Result, error) { return mqsc.Result{}, nil }
		}
		r.commands[name] = row
	}
	return r
}

// Expanded returns a command with the values of its inserts, such as +QMNAME+, or as it is if one has none.
func (s *Service) Expanded(cmd mqsc.Command) mqsc.Command {
	if expanded, err := s.clusters.expand(cmd); err == nil {
		return expanded
	}
	return cmd
}

// handlers returns those of the commands whose outcome can be foreseen.
func (r *Rehearsal) handlers(edit editor) map[string]handler {
	definitions, security := definitionCommands{edit}, securityCommands{edit.qmgr.Catalog, r.Auth, edit.channels}
	channels := channelCommands{edit.qmgr.Catalog, edit.channels}
	inClusters := func(_ context.Context, cmd call) (mqsc.Result, error) {
		return mqsc.Result{}, r.clusters.inEachCluster(cmd, r.checkMember)
	}
	handlers := map[string]handler{
		"ALTER QMGR": definitions.alter, "DELETE QUEUE": definitions.delete,
		"SET AUTHREC": security.setRecords, "DELETE AUTHREC": security.deleteRecords, "SET CHLAUTH": security.setRule,
		"START CHANNEL": channels.start, "STOP CHANNEL": channels.stop,
		"PING CHANNEL": r.findChannel, "RESET CHANNEL": r.findChannel, "RESOLVE CHANNEL": r.findChannel,
		"START LISTENER": r.control, "STOP LISTENER": r.control, "START SERVICE": r.control, "STOP SERVICE": r.control,
		"SUSPEND QMGR": inClusters, "RESUME QMGR": inClusters,
	}
	for _, t := range append(slices.Clone(definableTypes), object.Sub) {
		name := string(t)
		handlers["DEFINE "+name], handlers["ALTER "+name], handlers["DELETE "+name] = definitions.define, definitions.alter, definitions.delete
	}
	return handlers
}

func (r *Rehearsal) store(ctx context.Context, def object.Definition) error {
	if def.Type() == object.Sub && !def.IsTemplate() {
		if err := r.topics.Define(ctx, def); err != nil {
			return err
		}
	}
	before, _ := r.Definitions.Definition(def.Type().Namespace(), def.Name())
	err := r.Definitions.Define(def)
	if err == nil {
		r.topics.Follow(before, def)
	}
	return err
}

func (r *Rehearsal) erase(ctx context.Context, def object.Definition) error {
	if def.Type() == object.Sub && !def.IsTemplate() {
		if err := r.topics.Delete(ctx, def.Name()); err != nil {
			return err
		}
	}
	if err := r.Definitions.Delete(def, r.stoppedReaders(def)); err != nil {
		return err
	}
	r.topics.Follow(def, object.Definition{})
	if def.Type() == object.Channel {
		r.controls[def.Name()] = channelControl{}
	}
	return nil
}

// stoppedReaders counts the channels that send from a queue, and that the rehearsal has stopped.
func (r *Rehearsal) stoppedReaders(queue object.Definition) (count int) {
	if object.Usage.Of(queue) != object.UsageXmitQ {
		return 0
	}
	for name, control := range r.controls {
		def, _ := r.editor.qmgr.Catalog.Definition(object.Channels, name)
		if object.XmitQ.Of(def) == queue.Name() && (control.stopped || !control.started) {
			count++
		}
	}
	return count
}

// control rehearses the START or STOP of a listener or a service.
func (r *Rehearsal) control(_ context.Context, cmd call) (mqsc.Result, error) {
	def, err := find(r.Definitions, object.Type(cmd.Type).Namespace(), cmd.Name)
	switch {
	case err != nil || def.Type() != object.Listener:
	case cmd.Verb == "START" && def.NoEffectWarning() != "":
		err = reason.Errorf(reason.NotSupported, "%s", def.NoEffectWarning())
	case cmd.Verb == "STOP" && !r.stopped[def.String()]:
		err = r.live.editor.listeners.CheckStop(cmd.Name)
	}
	if err == nil {
		r.stopped[def.String()] = cmd.Verb == "STOP"
	}
	return mqsc.Result{}, err
}

// StopListener stops even one on the queue manager's own port.
func (r *Rehearsal) StopListener(name string) {
	r.stopped[object.New(object.Listener, name).String()] = true
}

func (r *Rehearsal) findChannel(_ context.Context, cmd call) (mqsc.Result, error) {
	def, _ := r.Definitions.Definition(object.Channels, cmd.Name)
	return mqsc.Result{}, r.live.editor.channels.CheckControl(cmd.Name, def)
}

func (r *Rehearsal) checkMember(cluster string) error {
	if !slices.Contains(r.clusters.clusters.Names(), cluster) {
		return reason.Errorf(reason.UnknownObjectName, "queue manager %s is not in cluster %s", r.editor.qmgr.Name(), object.Quote(cluster))
	}
	return nil
}

// ControlState is that of channel.Manager.
func (r *Rehearsal) ControlState(name string) (started, stopped bool) {
	if control, changed := r.controls[name]; changed {
		return control.started, control.stopped
	}
	return r.live.editor.channels.ControlState(name)
}

// rehearsedChannels replaces the methods with an effect that a rehearsal's handlers call.
type rehearsedChannels struct {
	Channels
	*Rehearsal
}

func (c rehearsedChannels) Review() {}

func (c rehearsedChannels) ControlState(name string) (started, stopped bool) {
	return c.Rehearsal.ControlState(name)
}

func (c rehearsedChannels) Start(name string) error {
	def, _ := c.Definitions.Definition(object.Channels, name)
	if err := c.CheckControl(name, def); err != nil && !def.ServesClients() {
		return err
	}
	c.controls[name] = channelControl{started: !def.ServesClients()}
	return nil
}

func (c rehearsedChannels) Stop(_ context.Context, name string, options channel.StopOptions) error {
	def, _ := c.Definitions.Definition(object.Channels, name)
	err := c.Auth.Doors().CheckStop(def)
	if !def.ServesClients() {
		err = c.CheckControl(name, def)
	}
	if started, _ := c.ControlState(name); err == nil {
		c.controls[name] = channelControl{started, !options.Inactive}
	}
	return err
}

func (c rehearsedChannels) CheckDelete(name string) error {
	def, _ := c.Definitions.Definition(object.Channels, name)
	control, changed := c.controls[name]
	err := c.Channels.CheckDelete(name)
	governedBefore := c.live.scope.auth.Doors().CheckDelete(def) != nil
	if governedBefore || errors.Is(err, reason.ChannelInUse) && changed && (control.stopped || !control.started) {
		err = nil
	}
	return cmp.Or(c.Auth.Doors().CheckDelete(def), err)
}

// rehearsedClusters takes the memberships from the draft, and publishes nothing.
type rehearsedClusters struct {
	Clusters
	defs *catalog.Draft
}

func (rehearsedClusters) Postpone()             {}
func (rehearsedClusters) EndPostponement() bool { return false }

func (c rehearsedClusters) Names() (names []string) {
	for _, ns := range []object.Namespace{object.QMgrs, object.Channels, object.Queues, object.Topics} {
		for _, def := range c.defs.Definitions(ns) {
			names = append(names, def.Clusters(c.defs)...)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
