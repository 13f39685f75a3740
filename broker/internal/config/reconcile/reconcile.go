// Package reconcile brings a queue manager into line with its configuration file, as far as the file has changed.
//
// The journal holds what the file said when it was last applied. Only the difference between that and the file is
// acted on, so an operator's changes since then are kept, unless Force is set. Each step is recorded after it is done and
// does no harm when repeated, so the next start finishes what a crash interrupted.
//
// There is one planner, and it changes nothing itself: it decides each step from what the earlier ones have left, and hands it
// to the admin service. Apply gives it the real service, and Plan a rehearsal. So a plan differs from the reload only where
// the queue manager has changed in between, and a step that unexpectedly fails misleads no later one.
//
// The planner deletes the objects that have left the file (remove.go, membership.go), applies its blocks (objects.go,
// records.go), and then runs its scripts (commands.go, script_edits.go). drift.go reports where the queue manager differs
// from the file, and unknown.go what the file does not mention. references.go finds what still names a deleted object.
// settings.go compares what the journal does not hold.
package reconcile

import (
	"context"
	"errors"

	"github.com/ferrymq/ferry/broker/internal/admin"
	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/channel"
	"github.com/ferrymq/ferry/broker/internal/cluster"
	"github.com/ferrymq/ferry/broker/internal/config"
	"github.com/ferrymq/ferry/broker/internal/pubsub"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/table"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// Config names the file and the parts that it is applied to.
type Config struct {
	File      *config.File
	QMgr      *qmgr.Manager
	Channels  *channel.Manager
	Clusters  *cluster.Manager
	Topics    *pubsub.Engine
	Listeners admin.Listeners
	Auth      *auth.Authority
	// Admin runs the commands. Nothing else may change definitions meanwhile: see its Exclusively.
	Admin *admin.Service
	// Force makes the file win over drift.
	Force bool
	// AtStart is set for a start, and for a standby that becomes active. Applications and channels have yet to connect then.
	AtStart bool
}

// target is what the steps act on: the queue manager, or a rehearsal of it.
type target struct {
	commands *admin.Service
	defs     interface {
		auth.Definitions
		Definitions(object.Namespace) []object.Definition
	}
	security     *auth.Authority
	controlState func(channel string) (started, stopped bool)
	stopListener func(name string)
	isRehearsal  bool
}

// Reconciler applies one file, and then reports the drift from it. It does not change once Apply or Plan has returned.
type Reconciler struct {
	Config
	target
	// Steps are those that were taken, and those that failed, in order.
	Steps []client.Step

	objects  []config.Object
	declared map[string]bool // By the objects' keys.

	objectRecords   stored[objectRecord]
	securityRecords stored[securityRecord]
	commandRecords  stored[commandRecord]
	scriptRecords   stored[scriptRecord]

	refusals        map[string]string // Why a block could not be applied, by its key.
	kept            []keptObject
	keptRecords     []keptRecord
	unleft          []string // The clusters that have left the file, and of which the queue manager is still a member.
	suspended       []string // The clusters from which it was suspended at the beginning.
	failures        []commandFailure
	scripted        map[string]scriptRecord // What the scripts say now.
	scriptedRecords map[string]bool         // The names of the security records that they mention.
}

// Apply applies the file.
//
// It fails only if the journal does. A change that the queue manager refuses is a step with an error and shows in Drift, and the
// rest go ahead: an operator can fix the cause only on a queue manager that runs.
func Apply(c Config) (*Reconciler, error) {
	r, err := newReconciler(c, target{
		commands: c.Admin, defs: c.QMgr.Catalog, security: c.Auth, controlState: c.Channels.ControlState,
		stopListener: func(name string) { _ = c.Listeners.Stop(name) }, // It fails only if the listener does not run.
	})
	if err != nil {
		return nil, err
	}
	defer c.Clusters.EndPostponement()
	return r, r.run(c.Clusters.Batch)
}

// Plan shows what Apply would do, and changes nothing.
func Plan(c Config) (*Reconciler, error) {
	rehearsal := c.Admin.Rehearse(c.File.Policy)
	r, err := newReconciler(c, target{
		commands: rehearsal.Service, defs: rehearsal.Definitions, security: rehearsal.Auth, controlState: rehearsal.ControlState,
		stopListener: rehearsal.StopListener, isRehearsal: true,
	})
	if err != nil {
		return nil, err
	}
	return r, r.run(func(changes func() error) error { return changes() })
}

func newReconciler(c Config, t target) (*Reconciler, error) {
	r := &Reconciler{Config: c, target: t, objects: c.File.Objects(c.QMgr.Name()), refusals: make(map[string]string)}
	r.declared = keysOf(r.objects)
	tables := c.QMgr.Tables()
	return r, errors.Join(
		r.objectRecords.load(tables, table.AppliedObjects, t.isRehearsal),
		r.securityRecords.load(tables, table.AppliedRecords, t.isRehearsal),
		r.commandRecords.load(tables, table.AppliedCommands, t.isRehearsal),
		r.scriptRecords.load(tables, table.ScriptedObjects, t.isRehearsal),
	)
}

func (r *Reconciler) run(batch func(changes func() error) error) error {
	ctx := pubsub.KeepingPublications(auth.WithOrigin(auth.With(context.Background(), auth.System), r.File.Path))
	keys := commandKeys(r.File.Commands)
	r.scriptedRecords, r.suspended = recordsOfScripts(r.File.Commands), r.suspensions()
	if err := r.chooseCommands(keys); err != nil {
		return err
	}
	err := batch(func() error {
		if err := r.removeObjects(ctx); err != nil {
			return err
		}
		return r.applyObjects(ctx)
	})
	if err == nil {
		err = r.applyRecords(ctx)
	}
	if err != nil {
		return err
	}
	// Scripts are outside the batch, since a command such as SUSPEND needs the cluster to have been declared.
	err = r.runCommands(admin.WithMoreToCome(ctx), keys)
	r.noteReferences()
	return err
}

// report adds a step with its outcome. It returns the cause if the queue manager refused the step, and an error if the
// journal failed.
func (r *Reconciler) report(step client.Step, outcome error) (cause string, err error) {
	if outcome != nil {
		if r.QMgr.Err() != nil || errors.Is(outcome, reason.SpaceNotAvailable) {
			return "", outcome
		}
		step.Error, step.Note = mqsc.Failure(outcome).Cause, ""
	}
	r.Steps = append(r.Steps, step)
	return step.Error, nil
}

func (r *Reconciler) current(def object.Definition) (object.Definition, bool) {
	return r.defs.Definition(def.Type().Namespace(), def.Name())
}
