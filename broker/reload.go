package broker

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/config"
	"github.com/ferrymq/ferry/broker/internal/config/reconcile"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// loadedFile is the configuration file as it was last applied.
type loadedFile struct {
	*reconcile.Applied
	needsRestart []string
}

func (t *tenure) apply(file *config.File) error {
	applied, err := reconcile.Run(reconcile.Config{
		File: file, QMgr: t.qm, Channels: t.channels, Clusters: t.clusters, Topics: t.mesh, Listeners: t.listeners, Services: t.services,
		Auth: t.auth, Logger: t.config.Logger.Named("config"),
	})
	if err != nil {
		return fmt.Errorf("cannot apply %s: %w", file.Path, err)
	}
	t.loaded.Store(&loadedFile{applied, t.needsRestart(file)})
	return t.noteApplied(file)
}

func (b *Broker) needsRestart(file *config.File) []string {
	started, now := fixedSettings(b.config.file), fixedSettings(file)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(now)), func(name string) bool { return reflect.DeepEqual(started[name], now[name]) })
}

// fixedSettings gives, by their names in the file, the settings that only a start reads. The values are only compared.
func fixedSettings(f *config.File) map[string]any {
	seeds, keys := Config{file: f}.seeds(), Config{file: f}.clusterKeys()
	return map[string]any{
		"name": f.Name, "data": f.DataDir, "listen": f.Listen, "advertise": f.Advertise, "http": f.HTTP, "amqp": f.AMQP, "http_hosts": f.HTTPHosts,
		"insecure": f.Insecure, "remote_admin": f.NoRemoteAdmin, "trace_history": f.TraceHistory, "repository": f.Repository, "tls": f.TLS != nil,
		"a cluster's seeds": seeds, "a cluster's key": keys, "allow_program": f.Allowed.Commands, "allow_output": f.Allowed.Outputs,
		"database": f.Databases, "trigger_monitor": f.TriggerMonitors, "dead_letter_handler": f.DeadLetterHandlers, "replication": f.Replication,
	}
}

func (t *tenure) drift() []string {
	loaded := t.loaded.Load()
	if loaded == nil && t.replica != nil {
		return []string{outdatedFile}
	} else if loaded == nil {
		return nil
	}
	drift := loaded.Drift()
	for _, name := range loaded.needsRestart {
		drift = append(drift, name+" has changed in the file, and takes effect only at a restart")
	}
	return drift
}

// Reload reads the configuration file again, and applies its objects, scripts, users, grants, certificates and log
// level. If the file has a fault, nothing changes. The outcome is logged too. A standby applies the objects and scripts
// when it becomes active.
func (b *Broker) Reload() (client.Reloaded, error) {
	outcome, err := b.reload()
	logger := b.config.Logger.Named("config")
	if err != nil {
		logger.Error("the configuration is not reloaded", "error", err)
		return outcome, reason.Errorf(reason.CommandFailed, "the configuration is not reloaded: %v", err)
	}
	for _, warning := range outcome.Warnings {
		logger.Warn(warning)
	}
	logger.Info("reloaded the configuration")
	if len(outcome.NeedsRestart) > 0 {
		logger.Warn("some changes take effect only at a restart", "settings", strings.Join(outcome.NeedsRestart, ", "))
	}
	return outcome, nil
}

func (b *Broker) reload() (outcome client.Reloaded, err error) {
	b.reloading.Lock()
	defer b.reloading.Unlock()
	if b.file == nil {
		return outcome, errors.New("the queue manager was started without --config")
	}
	file, err := config.Read(b.file.Path)
	if err != nil {
		return outcome, err
	}
	if err := file.CheckFor(b.config.Name); err != nil {
		return outcome, err
	}
	if len(b.file.Policy.Users) > 0 && len(file.Policy.Users) == 0 {
		return outcome, errors.New("the file has no user any more, which would let everybody in: that takes a restart")
	}
	if b.certs != nil && file.TLS != nil {
		if _, err := b.certs.Use(*file.TLS); err != nil {
			return outcome, err
		}
	}
	if file.LogLevel != b.file.LogLevel {
		b.config.Logger.SetLevel(cmp.Or(file.LogLevel, hclog.Info))
	}
	b.file = file
	if b.replica != nil {
		b.standby.auth.Use(file.Policy)
		b.replica.UseFile(file.Digest(b.config.Name))
	}
	if b.replica != nil && file.Replication != nil {
		b.replica.Readdress(file.Replication.Instances)
	}
	outcome = client.Reloaded{NeedsRestart: b.needsRestart(file), Warnings: file.Warnings}
	t := b.active.Load()
	if t == nil {
		return outcome, nil
	}
	err = t.admin.Exclusively(func() error {
		t.auth.Use(file.Policy)
		if err := t.apply(file); err != nil {
			return err
		}
		t.startFileListeners()
		outcome.Warnings = slices.Concat(file.Warnings, t.loaded.Load().Drift())
		return nil
	})
	return outcome, err
}
