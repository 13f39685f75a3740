package broker

import (
	"cmp"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/admin"
	"github.com/ferrymq/ferry/broker/internal/config"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// configFile holds the configuration file as it was last read.
//
// Applying a file takes locks in the following order, and nothing takes them in another:
//
//  1. configFile.mu, for the whole reload or activation;
//  2. the admin service's, which keeps other commands out;
//  3. the cluster manager's batch lock, while the file's objects change;
//  4. the subscription manager's, for one change of a subscription;
//  5. the catalog's, for one change of a definition;
//  6. those that the catalog's guards and watchers take, over the state of clusters, channels, topics and triggers;
//  7. the repository's and the journal's, which call nothing above while they hold them.
type configFile struct {
	mu      sync.Mutex
	current *config.File   // Its Path is blank if there is none.
	atStart map[string]any // Its fixedSettings when the process started.

	attempt atomic.Pointer[client.ReloadAttempt] // The latest. It is read without mu.
}

func (f *configFile) lastReload() client.ReloadAttempt {
	return *cmp.Or(f.attempt.Load(), new(client.ReloadAttempt))
}

func (f *configFile) noteReload(err error) {
	attempt := client.ReloadAttempt{At: time.Now().UTC()}
	if err != nil {
		attempt.Error = err.Error()
	}
	f.attempt.Store(&attempt)
}

// fixedSettings gives, by their names in the file, the settings that only a start reads. The values are only compared.
func fixedSettings(f *config.File) map[string]any {
	fixed := map[string]any{
		"name": f.Name, "data": f.DataDir, "listen": f.Listen, "advertise": f.Advertise, "http_hosts": f.HTTPHosts,
		"insecure": f.Insecure, "remote_admin": f.NoRemoteAdmin, "trace_history": f.TraceHistory, "repository": f.Repository, "tls": f.TLS != nil,
		"shared_definitions": f.NoSharedDefinitions,
		"a cluster's seeds":  f.Seeds, "a cluster's key": f.ClusterKeys, "allow_program": f.Allowed.Commands, "allow_output": f.Allowed.Outputs,
		"database": f.Databases, "trigger_monitor": f.TriggerMonitors, "dead_letter_handler": f.DeadLetterHandlers, "replication": f.Replication,
	}
	for _, d := range frontDoors() {
		fixed[d.setting] = d.inFile(f)
	}
	return fixed
}

// needsRestart names the fixed settings that have changed since the start.
func (f *configFile) needsRestart() []string {
	now := fixedSettings(f.current)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(now)), func(name string) bool { return reflect.DeepEqual(f.atStart[name], now[name]) })
}

// readAgain returns the file as it is on disk, if it may replace the current one.
func (f *configFile) readAgain(qmgrName string) (*config.File, error) {
	if f.current.Path == "" {
		return nil, errors.New("the queue manager was started without --config")
	}
	file, err := config.Read(f.current.Path)
	if err != nil {
		return nil, err
	}
	if err := file.CheckDuplicates(qmgrName); err != nil {
		return nil, err
	}
	if f.current.Policy.HasUsers() && !file.Policy.HasUsers() {
		return nil, errors.New("the file has no user any more, which would let everybody in: that takes a restart")
	}
	return file, nil
}

// Reload reads the configuration file again, and applies its objects, scripts, users, OS users, grants, certificates
// and log level. If the file has a fault, nothing changes. The outcome is logged too. A standby applies the objects and scripts
// when it becomes active.
func (b *Broker) Reload() (client.Reloaded, error) {
	outcome, err := b.reload()
	logger := b.logger("config")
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
	b.file.mu.Lock()
	defer b.file.mu.Unlock()
	defer func() { b.file.noteReload(err) }()
	file, err := b.file.readAgain(b.settings.Name)
	if err != nil {
		return outcome, err
	}
	if b.certs != nil && file.TLS != nil {
		if _, err := b.certs.Use(certificateSettings(file, b.settings.Name)); err != nil {
			return outcome, err
		}
	}
	if file.LogLevel != b.file.current.LogLevel {
		b.settings.Logger.SetLevel(cmp.Or(file.LogLevel, hclog.Info))
	}
	b.file.current = file
	b.restrict(file)
	if b.standby != nil {
		b.standby.auth.SetPolicy(file.Policy)
		b.replica.SetFileDigest(file.Digest(b.settings.Name))
		if file.Replication != nil {
			b.replica.SetAddresses(file.Replication.Instances)
		}
	}

	outcome = client.Reloaded{NeedsRestart: b.file.needsRestart(), Warnings: file.Warnings}
	a := b.active.Load()
	if a == nil {
		return outcome, nil
	}
	err = a.admin.Exclusively(b.logger("config"), func(commands *admin.Service) error {
		err := a.auth.Together(func() error {
			a.auth.SetPolicy(file.Policy)
			return b.applyFile(a, commands)
		})
		if err != nil {
			return err
		}
		outcome.Warnings = slices.Concat(file.Warnings, a.applied.Load().Drift())
		return nil
	})
	return outcome, err
}
