package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/pubsub/federation"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// editor creates, alters and deletes definitions, for commands and for Service.Ensure and Service.Delete alike.
type editor struct {
	qmgr      *qmgr.Manager
	topics    *federation.Federation
	channels  Channels
	listeners Listeners
	services  Services

	defs      definitions // The catalog, or the rehearsal's draft of it.
	rehearsal *Rehearsal  // If it is set, it takes the changes.
}

// Change is what happened to a definition. Before is the zero Definition if the object is new.
type Change struct {
	Before, After object.Definition
	Warnings      []string
}

func (c Change) Created() bool { return c.Before.Type() == "" }

// change checks, stores and logs the change that plan returns. plan runs under the scope's lock, and only reads.
// force allows a change that would disturb a queue's messages or readers.
func (e editor) change(ctx context.Context, in *scope, verb string, force bool, plan func() (Change, error)) (Change, error) {
	var c Change
	err := in.locked(func() (err error) {
		if c, err = plan(); err != nil || c.Before.Equal(c.After) && !e.qmgr.Catalog.IsOrphan(c.After) {
			return err
		}
		if err := checkChangeRights(auth.From(ctx), c); err != nil {
			return err
		}
		if err := e.checkNotInUse(c); err != nil && !force {
			return err
		}
		if err = e.store(ctx, c.After); err == nil {
			in.logChange(ctx, verb, c)
		}
		return err
	})
	if err != nil {
		return Change{}, err
	}
	e.propagate(ctx, in, c.Before, c.After)
	c.Warnings = append(c.Warnings, e.subscriptionWarnings(c.After)...)
	return c, nil
}

func (e editor) store(ctx context.Context, def object.Definition) error {
	if e.rehearsal != nil {
		return e.rehearsal.store(ctx, def)
	}
	if def.Type() == object.Sub {
		return e.topics.Engine.Subscriptions.Define(ctx, def)
	}
	return e.qmgr.Catalog.Define(def)
}

func (e editor) erase(ctx context.Context, def object.Definition, purge bool) error {
	if e.rehearsal != nil {
		return e.rehearsal.erase(ctx, def)
	}
	if def.Type() == object.Sub && !def.IsTemplate() {
		return e.topics.Engine.Subscriptions.Delete(ctx, def.Name())
	}
	return e.qmgr.Catalog.Delete(def.Type().Namespace(), def.Name(), purge)
}

// remove deletes the object that find returns. find runs under the scope's lock.
func (e editor) remove(ctx context.Context, in *scope, purge bool, find func() (object.Definition, error)) error {
	var def object.Definition
	err := in.locked(func() (err error) {
		if def, err = find(); err != nil {
			return err
		}
		if err := cmp.Or(e.checkCondition(ctx, def.Type().Namespace(), def.Name()), e.checkDelete(def)); err != nil {
			return err
		}
		var details []any
		if status, _ := e.qmgr.QueueStatus(def.Name()); purge && def.Type() == object.QLocal {
			details = []any{"messages", status.Depth}
		}
		if err = e.erase(ctx, def, purge); err == nil {
			in.logCommand(ctx, "DELETE "+def.String(), details...)
			in.reportChange(ctx, def, object.Definition{})
		}
		return err
	})
	if err == nil {
		e.propagate(ctx, in, def, object.Definition{})
	}
	return err
}

func (e editor) checkDelete(def object.Definition) error {
	if e.rehearsal != nil && e.rehearsal.stopped[def.String()] {
		return nil
	}
	switch def.Type() {
	case object.QLocal:
		if owner := e.topics.Engine.Index.ByManagedQueue(def.Name()); owner != nil {
			return reason.Errorf(reason.ObjectInUse, "%s belongs to the subscription %s: delete that", def.Name(), object.Quote(owner.Name()))
		}
		return e.channels.CheckDeleteXmitQ(def.Name())
	case object.Channel:
		return e.channels.CheckDelete(def.Name())
	case object.Listener:
		return e.listeners.CheckDelete(def.Name())
	case object.Service:
		return e.services.CheckDelete(def.Name())
	}
	return nil
}

// propagate waits, if a change concerns a cluster, until the other members can see it.
func (e editor) propagate(ctx context.Context, in *scope, before, after object.Definition) {
	touches := before.Clustered() || after.Clustered() || before.Type() == object.Namelist || after.Type() == object.Namelist
	if after.Type() == object.QMgr {
		touches = !slices.Equal(before.Clusters(e.qmgr.Catalog), after.Clusters(e.qmgr.Catalog))
	}
	if touches && e.rehearsal == nil {
		if before.Type() == object.Topic || after.Type() == object.Topic {
			_ = e.topics.Views.Advertise() // The federation retries by itself.
		}
		in.awaitOtherMembers(ctx)
	}
}

// checkNotInUse refuses the changes to a local queue that need FORCE while it is in use.
func (e editor) checkNotInUse(c Change) error {
	if c.Before.Type() != object.QLocal {
		return nil
	}
	status, _ := e.qmgr.QueueStatus(c.Before.Name())
	switch {
	case object.Usage.Of(c.Before) != object.Usage.Of(c.After) && status.Depth+status.Inputs+status.Outputs > 0:
		return reason.Errorf(reason.ObjectInUse, "the USAGE of %s would change while it is open or holds messages: empty and close it, or use ALTER with FORCE", c.Before)
	case object.Share.Of(c.Before) && !object.Share.Of(c.After) && status.Inputs > 1:
		return reason.Errorf(reason.ObjectInUse, "%s would become NOSHARE while it has %d readers: close them, or use ALTER with FORCE", c.Before, status.Inputs)
	}
	return nil
}

// subscriptionWarnings reports what is wrong with a subscription's destination. It is not an error, since a script may
// define the queue later.
func (e editor) subscriptionWarnings(def object.Definition) []string {
	sub := e.topics.Engine.Index.ByName(def.Name())
	if def.Type() != object.Sub || sub == nil {
		return nil
	}
	// With a cancelled context, Resolve uses only what is known here, and does not wait for a repository.
	noWait, cancel := context.WithCancel(context.Background())
	cancel()
	resolved, err := e.qmgr.Resolve(noWait, route.Request{Address: sub.Destination(), DryRun: true})
	switch {
	case resolved.Topic != "":
		err = errors.New("it is an alias of a topic")
	case sub.Managed() && object.Destination.Of(def) != "":
		return []string{"DESTCLAS(MANAGED) makes a queue of its own, and ignores DEST: to use that, delete the subscription and define it with DESTCLAS(PROVIDED)"}
	case err == nil && sub.RetainedError() != nil:
		return []string{"it has missed retained publications, which a subscription defined afresh would get: " + mqsc.Failure(sub.RetainedError()).Cause}
	case err == nil || errors.Is(err, reason.ClusterResolutionError):
		return nil
	}
	return []string{fmt.Sprintf("persistent publications on %s fail until DEST(%s) takes messages: %s", object.Quote(sub.Pattern.Text), sub.Destination(), mqsc.Failure(err).Cause)}
}
