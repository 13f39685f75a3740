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

// right is the authority that a command needs. An administrator has every right.
type right struct {
	kind  auth.Kind // The kind of object that the command names, or blank if it is about the whole queue manager.
	check func(ctx context.Context, cmd mqsc.Command) error
}

// subscriptionKind is not an OBJTYPE: subscriptions have owners, and no authority records.
const subscriptionKind = auth.Kind(object.Sub)

var (
	anyUser   = right{"", func(context.Context, mqsc.Command) error { return nil }}
	adminOnly = right{"", func(ctx context.Context, cmd mqsc.Command) error {
		return auth.From(ctx).CheckRole(auth.Admin, "run "+cmd.Verb+" "+cmd.Type)
	}}
	toDisplayAll = right{"", func(ctx context.Context, cmd mqsc.Command) error {
		return auth.From(ctx).CheckRole(auth.Reader, "run "+cmd.Verb+" "+cmd.Type)
	}}
	toDisplaySubscriptions = right{subscriptionKind, onQMgr(auth.Display).check}
)

// onObject needs any one of the wanted rights to the object that the command names.
func onObject(kind auth.Kind, wanted auth.Rights) right {
	return right{kind, func(ctx context.Context, cmd mqsc.Command) error { return auth.From(ctx).Check(wanted, kind, cmd.Name) }}
}

func onQMgr(wanted auth.Rights) right { return right{"", onObject(auth.QMgr, wanted).check} }

// rightsToAlter gives the rights of which ALTER needs one. SET covers only some attributes: see checkAttributeRights.
func rightsToAlter(kind auth.Kind) auth.Rights {
	if kind == auth.Queue {
		return auth.Change | auth.Set
	}
	return auth.Change
}

// toDisplay lets any user give a generic name, since filter then removes the rows that the user may not see.
func toDisplay(kind auth.Kind) right {
	return right{kind, func(ctx context.Context, cmd mqsc.Command) error {
		if isGeneric(cmd.Name) {
			return nil
		}
		return auth.From(ctx).Check(auth.Display, kind, cmd.Name)
	}}
}

// toResetStatistics needs both DSP and CHG, as in IBM MQ. For a generic name the handler checks each queue.
var toResetStatistics = right{auth.Queue, func(ctx context.Context, cmd mqsc.Command) error {
	if isGeneric(cmd.Name) {
		return nil
	}
	if err := auth.From(ctx).Check(auth.Display, auth.Queue, cmd.Name); err != nil {
		return err
	}
	return auth.From(ctx).Check(auth.Change, auth.Queue, cmd.Name)
}}

// toDefine also needs the right to display the object that LIKE copies.
func (e editor) toDefine(kind auth.Kind) right {
	return right{kind, func(ctx context.Context, cmd mqsc.Command) error {
		if like := cmd.Option("LIKE"); like != "" {
			if err := auth.From(ctx).Check(auth.Display, kind, like); err != nil {
				return err
			}
		}
		return e.checkDefineRight(ctx, cmd.Forms()[0].Type(), cmd.Name)
	}}
}

// toChangeSubscription needs control of the subscription, and of the one that LIKE copies.
func (e editor) toChangeSubscription() right {
	return right{subscriptionKind, func(ctx context.Context, cmd mqsc.Command) error {
		return cmp.Or(e.checkDefineRight(ctx, object.Sub, cmd.Name), e.checkDefineRight(ctx, object.Sub, cmd.Option("LIKE")))
	}}
}

// require runs before a command looks anything up, so that a refusal does not reveal whether an object exists.
func (r right) require(ctx context.Context, cmd mqsc.Command) error {
	if p := auth.From(ctx); p == nil || p.IsAdmin() {
		return p.CheckRole(auth.Admin, "run commands")
	}
	return r.check(ctx, cmd)
}

// filter removes the rows that the caller may not display, and the names that a "not found" error suggests.
func (r right) filter(ctx context.Context, cmd mqsc.Command, result mqsc.Result) mqsc.Result {
	p, found := auth.From(ctx), len(result.Rows)
	if p.CanDisplayAll() || r.kind == "" {
		return result
	}
	if r.kind != subscriptionKind {
		result.Rows = slices.DeleteFunc(result.Rows, func(row mqsc.Row) bool { return !p.Has(auth.Display, r.kind, row.Fields[0].Value.String()) })
	}
	allHidden := found > 0 && len(result.Rows) == 0
	if allHidden || result.Reason == reason.UnknownObjectName || result.Reason == reason.ChannelNotFound {
		return mqsc.Failure(reason.Errorf(reason.UnknownObjectName, "user %s can see no object that %s names", object.Quote(p.Owner()), cmd))
	}
	return result
}

// checkDefineRight checks the right to create an object or, if it exists, to change it.
func (e editor) checkDefineRight(ctx context.Context, t object.Type, name string) error {
	p := auth.From(ctx)
	def, exists := e.qmgr.Catalog.Definition(t.Namespace(), name)
	switch {
	case t == object.Sub && def.IsTemplate():
		return p.CheckRole(auth.Admin, "change the defaults of subscriptions")
	case t == object.Sub:
		if sub := e.topics.Engine.Index.ByName(name); sub != nil {
			return sub.Authorize(ctx, auth.Control)
		}
		return nil // The engine checks a new subscription.
	case exists || t == object.QMgr:
		return p.Check(rightsToAlter(auth.KindOf(t)), auth.KindOf(t), name)
	}
	return p.Check(auth.Create, auth.KindOf(t), name)
}

// checkChangeRights keeps a user from defining a path to a queue or topic that the user could not use directly.
func checkChangeRights(p *auth.Principal, c Change) error {
	if p.IsAdmin() {
		return nil
	}
	def := c.After
	changed := func(key object.Key[string]) bool { return key.Of(def) != "" && key.Of(def) != key.Of(c.Before) }
	checks := []error{checkAttributeRights(p, c)}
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
	// reserved are the queue manager's attributes that govern security, its clusters, or where other users' messages go.
	reserved = strings.Fields("CHLAUTH CONNAUTH REPOS REPOSNL PARENT DEADQ DEFXMITQ")
)

// checkAttributeRights refuses the changes that need more than the right to the command.
func checkAttributeRights(p *auth.Principal, c Change) error {
	if c.After.Type() == object.Channel && (c.Before.Clustered() || c.After.Clustered()) {
		return p.CheckRole(auth.Admin, "define a cluster's channels")
	}
	if object.AuthType.Of(c.Before) == object.AuthTypeLDAP || object.AuthType.Of(c.After) == object.AuthTypeLDAP {
		return p.CheckRole(auth.Admin, "say how the LDAP directory is searched")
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
