package broker

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/admin"
	"github.com/ferrymq/ferry/broker/internal/config"
	"github.com/ferrymq/ferry/broker/internal/config/reconcile"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

type appliedFile struct {
	*reconcile.Reconciler
	needsRestart []string
}

const outdatedFile = "this instance's file is one that another has since replaced, so its objects were not applied: " +
	"bring it up to date or, to go back to it, run ferry reload"

// applyFileAtStart is called with the file's lock held. It skips a file that another instance has since replaced.
func (b *Broker) applyFileAtStart(a *activeQMgr) error {
	if b.file.current.Path == "" {
		return nil
	}
	logger := b.logger("config")
	if b.standby != nil {
		outdated, err := isOutdated(a.qm, b.digestOf(b.file.current))
		if err != nil {
			return err
		}
		if outdated {
			logger.Warn(outdatedFile)
			a.startListeners(b.logger("listener"))
			return nil
		}
	}
	return a.admin.Exclusively(logger, func(commands *admin.Service) error {
		steps, err := b.applyFile(a, commands, client.ReloadOptions{}, true)
		// The admin service has logged the steps that succeeded.
		logSteps(logger, slices.DeleteFunc(steps, func(step client.Step) bool { return step.Error == "" }))
		a.shared.SetFile(b.file.current.Path, b.file.current.Shared)
		return err
	})
}

func (a *activeQMgr) reconcileConfig(file *config.File, commands *admin.Service, options client.ReloadOptions, atStart bool) reconcile.Config {
	return reconcile.Config{
		File: file, Admin: commands, Force: options.Force, AtStart: atStart,
		QMgr: a.qm, Channels: a.channels, Clusters: a.clusters, Topics: a.topics, Listeners: a.listeners, Auth: a.auth,
	}
}

// applyFile applies all but the shared definitions. It is called with the file's lock held, within the admin service's Exclusively.
func (b *Broker) applyFile(a *activeQMgr, commands *admin.Service, options client.ReloadOptions, atStart bool) ([]client.Step, error) {
	file := b.file.current
	applied, err := reconcile.Apply(a.reconcileConfig(file, commands, options, atStart))
	if err != nil {
		return nil, fmt.Errorf("cannot apply %s: %w", file.Path, err)
	}
	a.applied.Store(&appliedFile{applied, b.startSettings().needsRestart(file)})
	if b.standby != nil {
		if err := addToFileHistory(a.qm, b.digestOf(file)); err != nil {
			return nil, err
		}
	}
	steps := slices.Clone(applied.Steps)
	for _, failed := range a.startListeners(b.logger("listener")) {
		if slices.ContainsFunc(steps, func(step client.Step) bool { return step.Subject == failed.Subject }) {
			steps = append(steps, failed)
		}
	}
	return steps, nil
}

// startListeners starts those that the file has just defined or changed, so that a first start ends as later ones do.
// It returns a step for each that does not start.
func (a *activeQMgr) startListeners(logger hclog.Logger) (failed []client.Step) {
	for _, def := range a.qm.Catalog.Definitions(object.Listeners) {
		if object.Control.Of(def) == object.ControlManual || def.IsTemplate() {
			continue
		}
		if err := a.listeners.Start(def.Name()); err != nil && !errors.Is(err, reason.ListenerRunning) {
			logger.Error("listener did not start", "error", err)
			failed = append(failed, client.Step{
				Action: client.ActionStart, Kind: string(object.Listeners), Name: def.Name(), Subject: def.String(), Error: mqsc.Failure(err).Cause,
			})
		}
	}
	return failed
}

// logSteps names the attributes that change, and leaves their values to the audit log.
func logSteps(logger hclog.Logger, steps []client.Step) {
	for _, step := range steps {
		var fields []any
		var changed []string
		for _, change := range step.Changes {
			changed = append(changed, change.Name)
		}
		for _, field := range [][2]string{{"at", step.At}, {"changed", strings.Join(changed, ",")}, {"note", step.Note}} {
			if field[1] != "" {
				fields = append(fields, field[0], field[1])
			}
		}
		if step.Error != "" {
			logger.Warn(step.String(), fields...)
		} else {
			logger.Info(step.String(), fields...)
		}
	}
}

// drift lists the ways in which the running queue manager differs from its file.
func (b *Broker) drift(a *activeQMgr) []string {
	applied := a.applied.Load()
	switch {
	case applied == nil && b.standby != nil:
		return []string{outdatedFile}
	case applied == nil:
		return nil
	}
	drift := append(applied.Drift(), a.shared.Drift()...)
	for _, name := range applied.needsRestart {
		drift = append(drift, name+" has changed in the file, and takes effect only at a restart")
	}
	return drift
}

func (a *activeQMgr) isInFile(def object.Definition) bool {
	applied := a.applied.Load()
	return applied != nil && applied.Declares(def)
}
