package admin

import (
	"context"
	"os"
	"slices"
	"time"

	"github.com/ferrymq/ferry/broker/internal/channel/listener"
	"github.com/ferrymq/ferry/broker/internal/trigger/service"
	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// Runner starts and stops the objects of one type.
type Runner[Status any] interface {
	Start(name string) error
	Stop(name string) error
	CheckDelete(name string) error
	Statuses() []Status
}

// What commands need of *listener.Manager and *service.Manager.
type (
	Listeners = Runner[listener.Status]
	Services  = Runner[service.Status]
)

var runnerHandlers = map[string]handler{
	"START LISTENER":   (*Service).startListener,
	"STOP LISTENER":    (*Service).stopListener,
	"DISPLAY LSSTATUS": (*Service).displayListenerStatus,
	"START SERVICE":    (*Service).startService,
	"STOP SERVICE":     (*Service).stopService,
	"DISPLAY SVSTATUS": (*Service).displayServiceStatus,
}

var (
	listenerStatusView = view{
		message:  mqsc.Message{ID: "AMQ8631I", Text: "Display listener status details."},
		noun:     "running listener",
		identity: []string{"LISTENER", "STATUS"},
		usual:    []string{"PID", "PORT"},
	}
	serviceStatusView = view{
		message:  mqsc.Message{ID: "AMQ8632I", Text: "Display service status details."},
		noun:     "running service",
		identity: []string{"SERVICE", "STATUS"},
		usual:    []string{"PID"},
	}
)

func (s *Service) startListener(_ context.Context, cmd mqsc.Command) (mqsc.Result, error) {
	result := done("AMQ8021I", "Request to start Ferry listener accepted.")
	err := s.serialised(func() error {
		def, err := s.find(object.Listeners, cmd.Name)
		if err != nil {
			return err
		}
		if inert := def.Inert(); inert != "" {
			return reason.Errorf(reason.NotSupported, "%s", inert)
		}
		return s.listeners.Start(cmd.Name)
	})
	for _, status := range s.listeners.Statuses() {
		if status.Name == cmd.Name && status.Note != "" {
			result.Warnings = append(result.Warnings, status.Note)
		}
	}
	return result, ignoringState(cmd, err, reason.ListenerRunning)
}

func (s *Service) stopListener(_ context.Context, cmd mqsc.Command) (mqsc.Result, error) {
	err := s.onExisting(object.Listeners, cmd.Name, s.listeners.Stop)
	return done("AMQ8706I", "Request to stop Ferry listener accepted."), ignoringState(cmd, err, reason.ListenerStopped)
}

func (s *Service) startService(_ context.Context, cmd mqsc.Command) (mqsc.Result, error) {
	err := s.serialised(func() error { return s.onExisting(object.Services, cmd.Name, s.services.Start) })
	return done("AMQ8733I", "Request to start service accepted."), ignoringState(cmd, err, reason.ServiceRunning)
}

// stopService may wait for a program to end, so it is not serialised.
func (s *Service) stopService(_ context.Context, cmd mqsc.Command) (mqsc.Result, error) {
	err := s.onExisting(object.Services, cmd.Name, s.services.Stop)
	return done("AMQ8732I", "Request to stop service accepted."), ignoringState(cmd, err, reason.ServiceStopped)
}

func (s *Service) onExisting(ns object.Namespace, name string, act func(name string) error) error {
	if _, err := s.find(ns, name); err != nil {
		return err
	}
	return act(name)
}

func (s *Service) displayListenerStatus(_ context.Context, cmd mqsc.Command) (mqsc.Result, error) {
	var rows [][]mqsc.Field
	for _, status := range s.listeners.Statuses() {
		if def, ok := s.qmgr.Definition(object.Listeners, status.Name); ok && mqsc.Match(cmd.Name, status.Name) {
			// What is bound may differ from a definition that was altered since, or that leaves it open.
			def = object.IPAddress.With(object.Port.With(def, status.Port), status.Address)
			rows = append(rows, runningFields(def, os.Getpid(), status.Since))
		}
	}
	return listenerStatusView.display(cmd, rows)
}

func (s *Service) displayServiceStatus(_ context.Context, cmd mqsc.Command) (mqsc.Result, error) {
	var rows [][]mqsc.Field
	for _, status := range s.services.Statuses() {
		if def, ok := s.qmgr.Definition(object.Services, status.Name); ok && mqsc.Match(cmd.Name, status.Name) {
			rows = append(rows, runningFields(def, status.PID, status.Since))
		}
	}
	return serviceStatusView.display(cmd, rows)
}

func runningFields(def object.Definition, pid int, since time.Time) []mqsc.Field {
	return slices.Concat(
		attributeFields(def, text(string(def.Type()), def.Name()), word("STATUS", "RUNNING"), number("PID", pid)),
		moment("STARTDA", "STARTTI", since),
	)
}
