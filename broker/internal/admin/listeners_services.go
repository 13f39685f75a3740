package admin

import (
	"cmp"
	"context"
	"os"
	"slices"
	"time"

	"github.com/ferrymq/ferry/broker/internal/channel/listener"
	"github.com/ferrymq/ferry/broker/internal/qmgr/catalog"
	"github.com/ferrymq/ferry/broker/internal/trigger/service"
	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// Listeners is what commands need of *listener.Manager.
type Listeners interface {
	Start(name string) error
	Stop(name string) error
	CheckStop(name string) error
	CheckDelete(name string) error
	Statuses() []listener.Status
	SharedWith(name string) string
}

// Services is what commands need of *service.Manager.
type Services interface {
	Start(def object.Definition) error
	Stop(def object.Definition) error
	CheckDelete(name string) error
	Statuses() []service.Status
}

type listenerCommands struct {
	catalog   *catalog.Catalog
	listeners Listeners
	node      Node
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

func (s listenerCommands) start(_ context.Context, cmd call) (mqsc.Result, error) {
	result := done("AMQ8021I", "Request to start Ferry listener accepted.")
	start := func(def object.Definition) error {
		if noEffect := def.NoEffectWarning(); noEffect != "" {
			return reason.Errorf(reason.NotSupported, "%s", noEffect)
		}
		return s.listeners.Start(cmd.Name)
	}
	err := cmd.scope.locked(func() error { return ifDefined(s.catalog, object.Listeners, cmd.Name, start) })
	for _, status := range s.listeners.Statuses() {
		if status.Name == cmd.Name && status.Note != "" {
			result.Warnings = append(result.Warnings, status.Note)
		}
	}
	return result, ignoreState(cmd, err, reason.ListenerRunning)
}

func (s listenerCommands) stop(_ context.Context, cmd call) (mqsc.Result, error) {
	if err := cmp.Or(s.checkNotNodePort(cmd.Name), s.listeners.CheckStop(cmd.Name)); err != nil {
		return mqsc.Result{}, cmd.NameAt.Wrap(err)
	}
	result := done("AMQ8706I", "Request to stop Ferry listener accepted.")
	if other := s.listeners.SharedWith(cmd.Name); other != "" {
		result.Warnings = []string{"its port stays open until listener " + other + " is stopped too"}
	}
	err := ifDefined(s.catalog, object.Listeners, cmd.Name, func(object.Definition) error { return s.listeners.Stop(cmd.Name) })
	return result, ignoreState(cmd, err, reason.ListenerStopped)
}

func (s listenerCommands) displayStatus(_ context.Context, cmd call) (mqsc.Result, error) {
	var rows [][]mqsc.Field
	for _, status := range s.listeners.Statuses() {
		if def, ok := s.catalog.Definition(object.Listeners, status.Name); ok && mqsc.Match(cmd.Name, status.Name) {
			// The address in use can differ from the definition, which may leave it blank or may have been altered.
			def = object.IPAddress.With(object.Port.With(def, status.Port), status.Address)
			rows = append(rows, runningFields(def, os.Getpid(), status.Since))
		}
	}
	for _, port := range s.node.Ports {
		if mqsc.Match(cmd.Name, port.Name) {
			def := object.Description.With(object.Control.With(object.New(object.Listener, port.Name), object.ControlQMgr), port.Description)
			def = object.IPAddress.With(object.Port.With(def, int(port.Address.Port())), port.Address.Addr().String())
			rows = append(rows, runningFields(def, os.Getpid(), s.node.Started))
		}
	}
	return listenerStatusView.display(cmd, rows)
}

// checkNotNodePort refuses a name that DISPLAY LSSTATUS shows, and that is no object.
func (s listenerCommands) checkNotNodePort(name string) error {
	if s.catalog.Find(object.Listeners, name) == nil && slices.ContainsFunc(s.node.Ports, func(p Port) bool { return p.Name == name }) {
		return reason.Errorf(reason.NotSupported, "%s is one of the node's own ports, which only its configuration closes: to keep clients out, use STOP CHANNEL or SET CHLAUTH", name)
	}
	return nil
}

type serviceCommands struct {
	catalog  *catalog.Catalog
	services Services
}

func (s serviceCommands) start(_ context.Context, cmd call) (mqsc.Result, error) {
	err := cmd.scope.locked(func() error { return ifDefined(s.catalog, object.Services, cmd.Name, s.services.Start) })
	return done("AMQ8733I", "Request to start service accepted."), ignoreState(cmd, err, reason.ServiceRunning)
}

// stop may wait for a program to end, so it does not take the lock.
func (s serviceCommands) stop(_ context.Context, cmd call) (mqsc.Result, error) {
	err := ifDefined(s.catalog, object.Services, cmd.Name, s.services.Stop)
	return done("AMQ8732I", "Request to stop service accepted."), ignoreState(cmd, err, reason.ServiceStopped)
}

func (s serviceCommands) displayStatus(_ context.Context, cmd call) (mqsc.Result, error) {
	var rows [][]mqsc.Field
	for _, status := range s.services.Statuses() {
		if def, ok := s.catalog.Definition(object.Services, status.Name); ok && mqsc.Match(cmd.Name, status.Name) {
			rows = append(rows, runningFields(def, status.PID, status.Since))
		}
	}
	return serviceStatusView.display(cmd, rows)
}

// ifDefined acts on an object, or fails with an error that suggests a similar name.
func ifDefined(defs *catalog.Catalog, ns object.Namespace, name string, act func(object.Definition) error) error {
	def, err := find(defs, ns, name)
	if err != nil {
		return err
	}
	return act(def)
}

func runningFields(def object.Definition, pid int, since time.Time) []mqsc.Field {
	return slices.Concat(
		attributeFields(def, text(string(def.Type()), def.Name()), word("STATUS", "RUNNING"), number("PID", pid)),
		dateAndTime("STARTDA", "STARTTI", since),
	)
}
