// Package service runs the programs of SERVICE objects, as far as the configuration file allows them.
// service.go starts and stops services, and command.go builds their command lines and opens their output files.
package service

import (
	"cmp"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/program/launch"
)

type Config struct {
	QMgr     *qmgr.Manager
	DataDir  string // It is an absolute path.
	Launcher *launch.Launcher
	Allowed  launch.AllowList
	Logger   hclog.Logger
}

// Status describes a running service of SERVTYPE(SERVER).
type Status struct {
	Name  string
	PID   int
	Since time.Time
}

// Manager starts and stops services. It is safe for concurrent use.
type Manager struct {
	config Config

	starting sync.Mutex // It makes a start one step, from its check to its record.

	mu     sync.Mutex
	latest map[string]run // Each service's last run, even if that has ended.
}

type run struct {
	child  *launch.Child
	since  time.Time
	server bool
}

func New(config Config) *Manager { return &Manager{config: config, latest: make(map[string]run)} }

func (m *Manager) lastRun(name string) run {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.latest[name]
}

func (r run) isRunningServer() bool { return r.server && r.child.Running() }

// Start runs a service's STARTCMD, and does not wait for it.
func (m *Manager) Start(def object.Definition) error {
	m.starting.Lock()
	defer m.starting.Unlock()
	if last := m.lastRun(def.Name()); last.isRunningServer() {
		return reason.Errorf(reason.ServiceRunning, "%s is running already, as process %d", def, last.child.PID())
	}
	child, err := m.launch(def, object.StartCommand, object.StartArguments, 0)
	if err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.latest[def.Name()] = run{child, time.Now(), object.ServiceType.Of(def) == object.ServiceServer}
	return nil
}

// Stop runs a service's STOPCMD. A server has ended by the time Stop returns: if STOPCMD does not end it, signals do.
func (m *Manager) Stop(def object.Definition) error {
	last := m.lastRun(def.Name())
	switch {
	case last.isRunningServer():
		m.stopServer(def, last.child)
		return nil
	case object.ServiceType.Of(def) == object.ServiceServer:
		return reason.Errorf(reason.ServiceStopped, "%s is not running", def)
	}
	stopper, err := m.launch(def, object.StopCommand, object.StopArguments, 0)
	if err == nil {
		stopper.EndsWithin(launch.Grace)
	}
	return err
}

func (m *Manager) stopServer(def object.Definition, server *launch.Child) {
	if hasStopCommand(def) {
		if _, err := m.launch(def, object.StopCommand, object.StopArguments, server.PID()); err != nil {
			m.logError(err)
		} else {
			server.EndsWithin(launch.Grace)
		}
	}
	server.End()
}

// CheckDelete refuses to delete a server that is running.
func (m *Manager) CheckDelete(name string) error {
	if m.lastRun(name).isRunningServer() {
		return reason.Errorf(reason.ServiceRunning, "service %s is running: stop it first", name)
	}
	return nil
}

// Statuses lists the running servers in order of name.
func (m *Manager) Statuses() []Status {
	m.mu.Lock()
	defer m.mu.Unlock()
	var statuses []Status
	for name, r := range m.latest {
		if r.isRunningServer() {
			statuses = append(statuses, Status{name, r.child.PID(), r.since})
		}
	}
	slices.SortFunc(statuses, func(a, b Status) int { return cmp.Compare(a.Name, b.Name) })
	return statuses
}

// StartWithQMgr starts the services with CONTROL(QMGR) or CONTROL(STARTONLY), unless a script has just done so.
func (m *Manager) StartWithQMgr() {
	for _, def := range m.config.QMgr.Catalog.Definitions(object.Services) {
		if object.Control.Of(def) != object.ControlManual && !def.IsTemplate() && m.lastRun(def.Name()).child == nil {
			m.logError(m.Start(def))
		}
	}
}

// StopWithQMgr runs the STOPCMD of the services with CONTROL(QMGR) that were started. The launcher ends the rest.
func (m *Manager) StopWithQMgr() {
	var stopping sync.WaitGroup
	for _, def := range m.config.QMgr.Catalog.Definitions(object.Services) {
		if object.Control.Of(def) == object.ControlQMgr && hasStopCommand(def) && m.lastRun(def.Name()).child != nil {
			stopping.Go(func() { m.logError(m.Stop(def)) })
		}
	}
	stopping.Wait()
}

func (m *Manager) logError(err error) {
	if err != nil && !errors.Is(err, reason.ServiceStopped) {
		m.config.Logger.Error(mqsc.Failure(err).Cause)
	}
}
