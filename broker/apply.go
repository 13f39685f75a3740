package broker

import (
	"errors"
	"fmt"
	"slices"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/admin"
	"github.com/ferrymq/ferry/broker/internal/config/reconcile"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/table"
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
		outdated, err := isOutdated(a.qm, b.file.current.Digest(b.settings.Name))
		if err != nil {
			return err
		}
		if outdated {
			logger.Warn(outdatedFile)
			a.startListeners(b.logger("listener"))
			return nil
		}
	}
	return a.admin.Exclusively(logger, func(commands *admin.Service) error { return b.applyFile(a, commands) })
}

// applyFile is called with the file's lock held, within the admin service's Exclusively.
func (b *Broker) applyFile(a *activeQMgr, commands *admin.Service) error {
	file := b.file.current
	applied, err := reconcile.Run(reconcile.Config{
		File: file, Admin: commands, QMgr: a.qm, Channels: a.channels, Clusters: a.clusters, Topics: a.topics, Listeners: a.listeners,
		Logger: b.logger("config"),
	})
	if err != nil {
		return fmt.Errorf("cannot apply %s: %w", file.Path, err)
	}
	a.shared.SetFile(file.Path, file.Shared)
	a.applied.Store(&appliedFile{applied, b.file.needsRestart()})
	if b.standby != nil {
		if err := addToFileHistory(a.qm, file.Digest(b.settings.Name)); err != nil {
			return err
		}
	}
	a.startListeners(b.logger("listener"))
	return nil
}

// startListeners starts those that the file has just defined or changed, so that a first start ends as later ones do.
func (a *activeQMgr) startListeners(logger hclog.Logger) {
	for _, def := range a.qm.Catalog.Definitions(object.Listeners) {
		if object.Control.Of(def) == object.ControlManual || def.IsTemplate() {
			continue
		}
		if err := a.listeners.Start(def.Name()); err != nil && !errors.Is(err, reason.ListenerRunning) {
			logger.Error("listener did not start", "error", err)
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

// fileHistory has the digests of the latest files that a replicated queue manager has applied, the newest last. It
// keeps a standby whose file was not updated from undoing a change, and deleting its objects, when it takes over.
func fileHistory(qm *qmgr.Manager) table.Table[[]string] {
	return table.Open[[]string](qm.Tables(), table.AppliedFiles)
}

func isOutdated(qm *qmgr.Manager, digest string) (bool, error) {
	digests, _, err := fileHistory(qm).Get("")
	at := slices.Index(digests, digest)
	return at >= 0 && at < len(digests)-1, err
}

func addToFileHistory(qm *qmgr.Manager, digest string) error {
	const kept = 100
	digests, _, err := fileHistory(qm).Get("")
	if err != nil || len(digests) > 0 && digests[len(digests)-1] == digest {
		return err
	}
	digests = append(slices.DeleteFunc(digests, func(other string) bool { return other == digest }), digest)
	return fileHistory(qm).Save("", digests[max(len(digests)-kept, 0):])
}
