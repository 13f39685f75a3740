package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/admin"
	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/config"
	"github.com/ferrymq/ferry/broker/internal/config/reconcile"
	"github.com/ferrymq/ferry/broker/internal/qmgr/event"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/mqtext"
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
	current *config.File // Its Path is blank if there is none.
	atStart startSettings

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

// readAgain returns the file as it is on disk, if it may replace the current one.
func (f *configFile) readAgain(qmgrName string) (*config.File, error) {
	if f.current.Path == "" {
		return nil, errors.New("the queue manager was started without --config")
	}
	file, err := config.Read(f.current.Path)
	if err != nil {
		return nil, err
	}
	return file, f.checkSuccessor(file, qmgrName)
}

// checkSuccessor refuses a file that may not replace the current one.
func (f *configFile) checkSuccessor(file *config.File, qmgrName string) error {
	if f.current.Policy.HasUsers() && !file.Policy.HasUsers() {
		return errors.New("the file has no user any more, which would let everybody in: that takes a restart")
	}
	return file.CheckDuplicates(qmgrName)
}

// sharedTimeout bounds a reload's wait for a cluster to take its shared definitions.
const sharedTimeout = 20 * time.Second

// Reload reads the configuration file again, and applies its objects, scripts, users, OS users, grants, certificates
// and log level. If the file has a fault, nothing changes. If a step fails, the others are still taken, and Reload returns them
// all with the error. The outcome is logged too. A standby applies the objects and scripts when it becomes active.
func (b *Broker) Reload() (client.Reloaded, error) {
	return b.reloadWith(auth.With(context.Background(), auth.System), client.ReloadOptions{})
}

// reloadWith takes from ctx only who has asked. A reload is not interrupted.
func (b *Broker) reloadWith(ctx context.Context, options client.ReloadOptions) (client.Reloaded, error) {
	b.file.mu.Lock()
	defer b.file.mu.Unlock()
	logger := b.logger("config")
	outcome, err := b.reload(options)
	logSteps(logger, outcome.Steps)
	for _, warning := range outcome.Warnings {
		logger.Warn(warning)
	}
	var brief error // Every reader sees it, so it quotes nothing of a file that is refused.
	if err != nil {
		logger.Error("the configuration is not reloaded", "error", err)
		where, _, _ := strings.Cut(err.Error(), ": ")
		brief, err = fmt.Errorf("the configuration is refused (%s): ferry plan and the log say why", where), fmt.Errorf("the configuration is not reloaded: %w", err)
		outcome = client.Reloaded{}
	} else if err = failureOf(outcome.Steps); err != nil {
		logger.Error("the reload has failed in part", "error", err)
		brief = err
	} else {
		logger.Info("reloaded the configuration", "steps", len(outcome.Steps))
	}
	if len(outcome.NeedsRestart) > 0 {
		logger.Warn("some changes take effect only at a restart", "settings", strings.Join(outcome.NeedsRestart, ", "))
	}
	b.file.noteReload(brief)
	b.emit(auth.Attributed(ctx, event.OfReload(b.file.current.Path, mqtext.Count(len(outcome.Steps), "step"), brief)))
	if err != nil {
		return outcome, reason.Errorf(reason.CommandFailed, "%v", err)
	}
	return outcome, nil
}

// failureOf returns nil if every step has succeeded.
func failureOf(steps []client.Step) error {
	failed := slices.DeleteFunc(slices.Clone(steps), func(step client.Step) bool { return step.Error == "" })
	if len(failed) == 0 {
		return nil
	}
	if len(failed) == 1 {
		return errors.New(failed[0].String())
	}
	return fmt.Errorf("%d steps have failed, such as this: %s", len(failed), failed[0])
}

// reload is called with the file's lock held. It fails if the file is refused, or the journal fails.
func (b *Broker) reload(options client.ReloadOptions) (outcome client.Reloaded, _ error) {
	file, err := b.file.readAgain(b.settings.Name)
	if err != nil {
		return outcome, err
	}
	settingSteps, err := b.settingSteps(config.Candidate{File: file, OwnCertificates: true})
	if b.certs != nil && file.TLS != nil {
		// Even after a failed check, the store takes what it can use, and keeps the fault for the status.
		_, refused := b.certs.Use(certificateSettings(file, b.settings.Name))
		err = cmp.Or(refused, err)
	}
	if err != nil {
		return outcome, err
	}
	b.useSettings(file)
	outcome = client.Reloaded{Steps: settingSteps, NeedsRestart: b.startSettings().needsRestart(file), Warnings: b.startSettings().warningsOf(file)}
	if a := b.active.Load(); a != nil {
		steps, drift, err := b.reloadObjects(a, options)
		outcome.Steps, outcome.Drift, outcome.Warnings = append(outcome.Steps, steps...), drift, slices.Concat(outcome.Warnings, drift)
		return outcome, err
	}
	outcome.Warnings = append(slices.Clip(outcome.Warnings), "this instance is a standby: it applies the file's objects and scripts when it becomes active")
	return outcome, nil
}

// useSettings makes a file the current one, for all that lasts as long as the process.
func (b *Broker) useSettings(file *config.File) {
	if file.LogLevel != b.file.current.LogLevel {
		b.settings.Logger.SetLevel(cmp.Or(file.LogLevel, hclog.Info))
	}
	b.file.current = file
	b.restrict(file)
	if b.standby != nil {
		b.standby.auth.SetPolicy(file.Policy)
		b.replica.SetFileDigest(b.digestOf(file))
		if file.Replication != nil {
			b.replica.SetAddresses(file.Replication.Instances)
		}
	}
}

func (b *Broker) reloadObjects(a *activeQMgr, options client.ReloadOptions) (steps []client.Step, drift []string, err error) {
	file := b.file.current
	shared := reconcile.PlanShared(a.shared, file, options.Force)
	err = a.admin.Exclusively(b.logger("config"), func(commands *admin.Service) error {
		return a.auth.Together(func() (err error) {
			a.auth.SetPolicy(file.Policy)
			steps, err = b.applyFile(a, commands, options, false)
			return err
		})
	})
	if err != nil {
		return steps, nil, err
	}
	// The cluster is waited for without the admin service's lock.
	ctx, cancel := context.WithTimeout(b.failed, sharedTimeout)
	defer cancel()
	err = shared.Apply(ctx)
	return append(steps, shared.Steps()...), append(a.applied.Load().DriftBesideSteps(), shared.DriftBesideSteps()...), err
}
