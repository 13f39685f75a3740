package admin

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// subjects gives the kind of object whose authority a command needs. Any other command is about the queue manager.
var subjects = map[string]auth.Kind{
	"QUEUE": auth.Queue, "QLOCAL": auth.Queue, "QREMOTE": auth.Queue, "QALIAS": auth.Queue, "QMODEL": auth.Queue, "QSTATUS": auth.Queue, "QCLUSTER": auth.Queue,
	"CHANNEL": "CHANNEL", "CHSTATUS": "CHANNEL", "LISTENER": "LISTENER", "LSSTATUS": "LISTENER", "SERVICE": "SERVICE", "SVSTATUS": "SERVICE",
	"TOPIC": auth.Topic, "TCLUSTER": auth.Topic, "PROCESS": "PROCESS", "NAMELIST": "NAMELIST", "COMMINFO": "COMMINFO", "AUTHINFO": "AUTHINFO",
}

var verbRights = map[string]auth.Rights{
	"ALTER": auth.Change, "DELETE": auth.Delete, "CLEAR": auth.Clear,
	"START": auth.Control, "STOP": auth.Control, "PING": auth.Control, "RESET": auth.ControlExtended, "RESOLVE": auth.ControlExtended,
}

// permit comes before a command looks at anything, so that a refusal tells nothing. What is not listed is an administrator's.
func (s *Service) permit(ctx context.Context, cmd mqsc.Command) error {
	p := auth.From(ctx)
	switch kind, isObject := subjects[cmd.Type]; {
	case p == nil:
		return p.CheckRole(auth.Admin, "run commands")
	case p.IsAdmin() || cmd.Verb == "PING" && cmd.Type == "QMGR":
		return nil
	case cmd.Verb == "DISPLAY" && isObject && strings.HasSuffix(cmd.Name, "*"):
		return nil // censor picks the rows.
	case cmd.Verb == "DISPLAY":
		return p.Check(auth.Display, cmp.Or(kind, auth.QMgr), cmd.Name)
	case cmd.Verb == "DEFINE" && isObject:
		if like := cmd.Option("LIKE"); like != "" {
			if err := p.Check(auth.Display, kind, like); err != nil {
				return err
			}
		}
		return s.permitSetting(ctx, cmd.Forms()[0].Type(), cmd.Name)
	case cmd.Verb == "ALTER" && kind == auth.Queue:
		return p.Check(auth.Change|auth.Set, kind, cmd.Name)
	case isObject && verbRights[cmd.Verb] != 0:
		return p.Check(verbRights[cmd.Verb], kind, cmd.Name)
	case cmd.Type == "SUB":
		return cmp.Or(s.permitSetting(ctx, object.Sub, cmd.Name), s.permitSetting(ctx, object.Sub, cmd.Option("LIKE")))
	case cmd.Type == "TOPICSTR":
		return nil // The engine checks.
	case cmd.Verb == "ALTER" && cmd.Type == "QMGR":
		return p.Check(auth.Change, auth.QMgr, "")
	}
	return p.CheckRole(auth.Admin, "run "+cmd.Verb+" "+cmd.Type)
}

// permitSetting is for making an object, or changing it if it exists.
func (s *Service) permitSetting(ctx context.Context, t object.Type, name string) error {
	p := auth.From(ctx)
	def, exists := s.qmgr.Definition(t.Namespace(), name)
	switch {
	case t == object.Sub && def.IsTemplate():
		return p.CheckRole(auth.Admin, "change the defaults of subscriptions")
	case t == object.Sub:
		if sub := s.topics.Subscription(name); sub != nil {
			return sub.Permit(ctx, auth.Control)
		}
		return nil // The engine checks a new one.
	case exists && t.Namespace() == object.Queues:
		return p.Check(auth.Change|auth.Set, auth.Queue, name)
	case exists || t == object.QMgr:
		return p.Check(auth.Change, auth.KindOf(t), name)
	}
	return p.Check(auth.Create, auth.KindOf(t), name)
}

// censor leaves out what the caller may not display, and the names that a failure suggests.
func censor(ctx context.Context, cmd mqsc.Command, result mqsc.Result) mqsc.Result {
	p, kind := auth.From(ctx), subjects[cmd.Type]
	if p.Surveys() || kind == "" && cmd.Type != "SUB" {
		return result
	}
	found := len(result.Rows)
	result.Rows = slices.DeleteFunc(result.Rows, func(row mqsc.Row) bool { return kind != "" && !p.Has(auth.Display, kind, row.Fields[0].Value.String()) })
	if found > 0 && len(result.Rows) == 0 || result.Reason == reason.UnknownObjectName || result.Reason == reason.ChannelNotFound {
		return mqsc.Failure(reason.Errorf(reason.UnknownObjectName, "user %s can see no object that %s names", object.Quote(p.Owner()), cmd))
	}
	return result
}

// permitReferences keeps a user from defining a way to a queue or topic that the user could not use directly.
func (s *Service) permitReferences(p *auth.Principal, c Change) error {
	if p.IsAdmin() {
		return nil
	}
	def := c.After
	changed := func(key object.Key[string]) bool { return key.Of(def) != "" && key.Of(def) != key.Of(c.Before) }
	checks := []error{permitAttributes(p, c)}
	for _, key := range []object.Key[string]{object.StreamQueue, object.BackoutQueue, object.InitQ, object.XmitQ} {
		if changed(key) {
			checks = append(checks, p.CheckAddress(route.Address{Queue: key.Of(def)}))
		}
	}
	if changed(object.StreamQueue) && !c.Created() {
		checks = append(checks, p.Check(auth.Get|auth.Browse, auth.Queue, def.Name()))
	}
	if (changed(object.Target) || changed(object.TargetType)) && object.TargetType.Of(def) != string(object.Topic) && object.Target.Of(def) != "" {
		checks = append(checks, p.Check(auth.Put, auth.Queue, object.Target.Of(def)), p.Check(auth.Get, auth.Queue, object.Target.Of(def)))
	}
	if def.Type() == object.QRemote && (object.RemoteName.Of(def) != object.RemoteName.Of(c.Before) || object.RemoteQMgr.Of(def) != object.RemoteQMgr.Of(c.Before)) {
		checks = append(checks, p.CheckAddress(route.Address{Queue: object.RemoteName.Of(def), QMgr: object.RemoteQMgr.Of(def)}))
	}
	if text := object.TopicString.Of(def); def.Type() == object.Topic && c.Created() {
		checks = append(checks, p.CheckTopic(auth.Publish, text), p.CheckTopic(auth.Subscribe, text))
	}
	return cmp.Or(checks...)
}

var (
	// settable are the attributes of a queue that the right SET changes, as MQSET does.
	settable = strings.Fields("GET PUT TRIGGER TRIGTYPE TRIGDPTH TRIGMPRI TRIGDATA DISTL")
	// reserved are those of the queue manager that govern security, its clusters, or where others' messages go.
	reserved = strings.Fields("CHLAUTH CONNAUTH REPOS REPOSNL PARENT DEADQ DEFXMITQ")
)

// permitAttributes refuses the changes that need more than the right to the command.
func permitAttributes(p *auth.Principal, c Change) error {
	if c.After.Type() == object.Channel && (c.Before.Clustered() || c.After.Clustered()) {
		return p.CheckRole(auth.Admin, "define a cluster's channels")
	}
	for a, v := range c.After.All() {
		switch _, was, _ := c.Before.Lookup(a.Keyword); {
		case was == v || c.Created():
		case c.After.Type() == object.QMgr && slices.Contains(reserved, a.Keyword):
			return p.CheckRole(auth.Admin, "change "+a.Keyword)
		case c.After.Type().Namespace() == object.Queues && !slices.Contains(settable, a.Keyword):
			return p.Check(auth.Change, auth.Queue, c.After.Name())
		}
	}
	return nil
}
