package broker

import (
	"context"
	"errors"
	"net"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/deadletter"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/trigger"
	"github.com/ferrymq/ferry/broker/internal/trigger/service"
	"github.com/ferrymq/ferry/internal/program/launch"
	"github.com/ferrymq/ferry/internal/program/monitor"
)

// openServices comes before the file is applied, since a script may start a service.
func (t *tenure) openServices() error {
	dataDir, err := filepath.Abs(t.config.DataDir)
	if err != nil {
		return err
	}
	allowed := t.config.fileOrNone().Allowed
	t.launcher = &launch.Launcher{Dir: allowed.Dir, URL: t.localURL()}
	if t.certs != nil {
		t.launcher.CA, _ = filepath.Abs(t.certs.Files().CA) // It fails only as the data directory's would have.
	}
	t.closers.add(t.launcher.Close)
	t.services = service.New(service.Config{
		QMgr: t.qm, DataDir: dataDir, Launcher: t.launcher, Allowed: allowed, Logger: t.config.Logger.Named("service"),
	})
	t.admin.UseServices(t.services)
	return nil
}

// localURL is where a program on this machine reaches the HTTP API.
func (b *Broker) localURL() string {
	if bound := b.http.Addr().(*net.TCPAddr); bound.IP.IsUnspecified() {
		return b.scheme("http") + "127.0.0.1:" + strconv.Itoa(bound.Port)
	}
	return b.scheme("http") + b.HTTPAddr()
}

func (t *tenure) startTriggering() error {
	t.triggers = trigger.Start(trigger.Config{QMgr: t.qm, Channels: t.channels, Logger: t.config.Logger.Named("trigger")})
	t.closers.add(t.triggers.Close)
	return nil
}

// startPrograms is the last step, so that programs can reach the queue manager from their start until their end.
func (t *tenure) startPrograms() error {
	t.closers.add(t.launcher.Close)
	t.closers.add(t.services.StopWithQMgr)
	t.services.StartWithQMgr()

	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	t.closers.add(func() {
		cancel()
		running.Wait()
	})
	file := t.config.fileOrNone()
	for _, initQ := range file.TriggerMonitors {
		logger := t.config.Logger.Named("trigger-monitor").With("initq", initQ)
		source := &trigger.Source{Engine: t.triggers}
		m := &monitor.Monitor{Source: source, QMgr: t.qm.Name(), Launcher: t.launcher, Allowed: &file.Allowed, Logger: logger}
		running.Go(func() {
			keepRunning(ctx, logger, func() (err error) {
				if source.Input, err = t.qm.OpenInput(initQ, qmgr.InputOptions{}); err != nil {
					return err
				}
				defer source.Input.Close()
				return m.Run(ctx)
			})
		})
	}
	for _, handler := range file.DeadLetterHandlers {
		config := deadletter.Config{QMgr: t.qm, Rules: handler.Rules, Queue: handler.Queue, Logger: t.config.Logger.Named("dead-letters")}
		running.Go(func() {
			keepRunning(ctx, config.Logger, func() error {
				_, err := deadletter.Handle(ctx, config)
				return err
			})
		})
	}
	return nil
}

// keepRunning repeats a task that fails, since an operator may yet define or enable its queue. It logs each cause once.
func keepRunning(ctx context.Context, logger hclog.Logger, task func() error) {
	for last := errors.New(""); ; {
		err := task()
		if err == nil || ctx.Err() != nil {
			return
		}
		if err.Error() != last.Error() {
			logger.Warn("cannot run, and will keep trying", "error", err)
		}
		last = err
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			return
		}
	}
}
