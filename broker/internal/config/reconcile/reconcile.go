// Package reconcile brings a queue manager into line with its configuration file, as far as the file has changed.
//
// The journal holds what the file said when it was last applied. Only the difference between that and the file is
// acted on, so an operator's changes since then are kept. Each step is recorded after it is done and does no
// harm when repeated, so the next start finishes what a crash interrupted.
//
// Run deletes the objects that have left the file (remove.go), applies its blocks (objects.go), and then runs its
// scripts (commands.go, script_edits.go). drift.go reports where the queue manager differs from the file.
package reconcile

import (
	"context"
	"errors"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/admin"
	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/channel"
	"github.com/ferrymq/ferry/broker/internal/cluster"
	"github.com/ferrymq/ferry/broker/internal/config"
	"github.com/ferrymq/ferry/broker/internal/pubsub"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/table"
	"github.com/ferrymq/ferry/internal/mq/mqsc"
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
	// Admin runs the commands. Nothing else may change definitions meanwhile: see its Exclusively.
	Admin  *admin.Service
	Logger hclog.Logger
}

// Reconciler applies one file, and then reports the drift from it. It does not change once Run has returned.
type Reconciler struct {
	Config
	objects []config.Object

	objectRecords  table.Table[objectRecord]
	commandRecords table.Table[commandRecord]
	scriptRecords  table.Table[scriptRecord]

	refusals map[string]string // Why an object could not be changed, by its key.
	kept     []keptObject
	failures []string                // The scripts' commands that failed.
	scripted map[string]scriptRecord // What the scripts say now.
}

// Run applies the file.
//
// It fails only if the journal does. A change that the queue manager refuses is logged and shows in Drift, and the
// rest go ahead: an operator can fix the cause only on a queue manager that runs.
func Run(c Config) (*Reconciler, error) {
	r := &Reconciler{
		Config:         c,
		objects:        c.File.Objects(c.QMgr.Name()),
		objectRecords:  table.Open[objectRecord](c.QMgr.Tables(), table.AppliedObjects),
		commandRecords: table.Open[commandRecord](c.QMgr.Tables(), table.AppliedCommands),
		scriptRecords:  table.Open[scriptRecord](c.QMgr.Tables(), table.ScriptedObjects),
		refusals:       make(map[string]string),
	}
	ctx := auth.WithOrigin(auth.With(context.Background(), auth.System), c.File.Path)
	err := r.Clusters.Batch(func() error {
		if err := r.removeObjects(ctx); err != nil {
			return err
		}
		return r.applyObjects(ctx)
	})
	if err != nil {
		return nil, err
	}
	// Scripts are outside the batch, since a command such as SUSPEND needs the cluster to have been declared.
	defer r.Clusters.EndPostponement()
	return r, r.runCommands(admin.WithMoreToCome(ctx))
}

// refusal returns the cause if the queue manager refused a change, and the error itself if the journal failed.
func (r *Reconciler) refusal(err error) (string, error) {
	if err == nil || r.QMgr.Err() != nil || errors.Is(err, reason.SpaceNotAvailable) {
		return "", err
	}
	return mqsc.Failure(err).Cause, nil
}
