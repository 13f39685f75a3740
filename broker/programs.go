package broker

import (
	"context"
	"path/filepath"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/deadletter"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/trigger"
	"github.com/ferrymq/ferry/internal/program/launch"
	"github.com/ferrymq/ferry/internal/program/triggermonitor"
	"github.com/ferrymq/ferry/internal/wake"
)

// newLauncher returns what starts services and triggered programs, and tells them how to reach the HTTP API.
func (b *Broker) newLauncher() *launch.Launcher {
	launcher := &launch.Launcher{Dir: b.settings.Allowed.Dir, URL: b.doors.find("http").localURL, Secrets: &b.secrets}
	if b.certs != nil {
		launcher.URL = b.certs.CertifiedURL(launcher.URL)
		launcher.CA, _ = filepath.Abs(b.certs.Files().CA) // It fails only if the data directory's does, which ends the start.
	}
	return launcher
}

const stopBuiltIn = "it runs for as long as the queue manager does: pause it by altering its queue with GET(DISABLED), or take it out of the configuration"

func (a *activeQMgr) builtInPrograms(s settings, launcher *launch.Launcher) (programs []func(context.Context)) {
	for _, initQ := range s.TriggerMonitors {
		logger := s.Logger.Named("trigger-monitor").With("initq", initQ)
		source := &trigger.Source{Engine: a.triggers}
		m := &triggermonitor.Monitor{Source: source, QMgr: a.qm.Name(), Launcher: launcher, Allowed: &s.Allowed, Logger: logger}
		agent := qmgr.Agent{Application: "trigger monitor", Description: "Ferry Trigger Monitor", HowToStop: stopBuiltIn}
		programs = append(programs, retrying(logger, func(ctx context.Context) (err error) {
			if source.Input, err = a.qm.OpenInputFor(agent, initQ, qmgr.InputOptions{}); err != nil {
				return err
			}
			defer source.Input.Close()
			return m.Run(ctx)
		}))
	}
	for _, handler := range s.DeadLetterHandlers {
		config := deadletter.Config{QMgr: a.qm, Rules: handler.Rules, Queue: handler.Queue, Logger: s.Logger.Named("dead-letters")}
		config.Agent.HowToStop = stopBuiltIn
		programs = append(programs, retrying(config.Logger, func(ctx context.Context) error {
			_, err := deadletter.Handle(ctx, config)
			return err
		}))
	}
	return programs
}

// retrying repeats a task that fails, since an operator may yet define or enable its queue. It logs each cause once.
func retrying(logger hclog.Logger, task func(context.Context) error) func(context.Context) {
	return func(ctx context.Context) {
		logged := ""
		for {
			err := task(ctx)
			if err == nil || ctx.Err() != nil {
				return
			}
			if err.Error() != logged {
				logged = err.Error()
				logger.Warn("cannot run, and will keep trying", "error", err)
			}
			if !wake.Sleep(ctx, time.Second) {
				return
			}
		}
	}
}
