// Package listener runs LISTENER objects: further TCP ports that accept the same calls as the queue manager's own.
// listener.go starts and stops them, and endpoint.go decides which address each binds.
package listener

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/transport/portmux"
)

type Config struct {
	QMgr *qmgr.Manager
	Mux  *portmux.Mux
	// Insecure allows addresses beyond loopback.
	Insecure bool
	Logger   hclog.Logger // May be nil.
}

type Status struct {
	Name    string
	Address string // The host that is bound.
	Port    int
	Since   time.Time
	Note    string // Set if it serves less than its definition asks for.
}

func (s Status) endpoint() endpoint { return endpoint{s.Address, s.Port} }

// Manager starts and stops listeners. It is safe for concurrent use.
type Manager struct {
	config Config
	own    endpoint

	mu      sync.Mutex
	closed  bool
	running map[string]Status
	ports   map[endpoint]*portmux.ExtraPort // Each stays open while a running listener uses it.
}

// Open starts the listeners that run with the queue manager. A failure is only logged, since the queue manager has to be up
// for anybody to correct the definition.
func Open(config Config) (*Manager, error) {
	config.Logger = cmp.Or(config.Logger, hclog.NewNullLogger())
	own := config.Mux.Addr()
	m := &Manager{
		config: config, own: endpoint{canonicalHost(own.IP.String()), own.Port},
		running: make(map[string]Status), ports: make(map[endpoint]*portmux.ExtraPort),
	}
	for _, def := range config.QMgr.Catalog.Definitions(object.Listeners) {
		if object.Control.Of(def) == object.ControlManual {
			continue
		}
		if err := m.Start(def.Name()); err != nil {
			config.Logger.Error("listener did not start", "error", err)
		}
	}
	config.QMgr.Catalog.Watch(m.forgetDeleted)
	return m, nil
}

func (m *Manager) forgetDeleted(before, after object.Definition) {
	if before.Type() == object.Listener && after.Type() == "" {
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.running, before.Name())
		m.closeUnusedPorts()
	}
}

func (m *Manager) find(name string) (object.Definition, error) {
	def, found := m.config.QMgr.Catalog.Definition(object.Listeners, name)
	if !found {
		return def, reason.Errorf(reason.UnknownObjectName, "queue manager %s has no listener %s: define it", m.config.QMgr.Name(), object.Quote(name))
	}
	return def, nil
}

// Start opens a listener's port, unless that is served already. The error is ListenerRunning if the listener runs.
func (m *Manager) Start(name string) error {
	def, err := m.find(name)
	if err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed {
		return reason.Errorf(reason.QMgrQuiescing, "listener %s cannot start: the queue manager is stopping", name)
	}
	if _, runs := m.running[name]; runs {
		return reason.Errorf(reason.ListenerRunning, "listener %s is running already", name)
	}
	at, note, err := m.serve(def)
	if err != nil {
		return reason.Errorf(reason.ListenerNotStarted, "listener %s: %v", name, err)
	}
	m.running[name] = Status{Name: name, Address: at.host, Port: at.port, Since: time.Now(), Note: note}
	m.config.Logger.Info("listener is running", "listener", name, "address", at.String())
	if note != "" {
		m.config.Logger.Info(note, "listener", name)
	}
	return nil
}

func (m *Manager) serve(def object.Definition) (endpoint, string, error) {
	bound := slices.AppendSeq([]endpoint{m.own}, maps.Keys(m.ports))
	at, note, err := chooseEndpoint(object.IPAddress.Of(def), object.Port.Of(def), bound, m.config.Insecure)
	if err != nil || slices.Contains(bound, at) {
		return at, note, err
	}
	var port *portmux.ExtraPort
	port, err = m.config.Mux.ListenAlso(at.String(), func(cause error) {
		m.mu.Lock()
		defer m.mu.Unlock()
		if m.ports[at] == port {
			m.drop(at, cause)
		}
	})
	if err == nil {
		m.ports[at] = port
	}
	return at, note, err
}

// drop stops the listeners of a port that is broken. The caller holds mu.
func (m *Manager) drop(at endpoint, cause error) {
	for name, status := range m.running {
		if status.endpoint() == at {
			delete(m.running, name)
			m.config.Logger.Error("listener stopped, since its port takes no more connections: START LISTENER opens it again", "listener", name, "error", cause)
		}
	}
	m.closeUnusedPorts()
}

// Stop closes a listener's port, unless the queue manager or another listener also uses it. Channels that came through it
// keep running. The error is ListenerStopped if the listener does not run.
func (m *Manager) Stop(name string) error {
	if _, err := m.find(name); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, runs := m.running[name]; !runs {
		return reason.Errorf(reason.ListenerStopped, "listener %s is not running", name)
	}
	delete(m.running, name)
	m.config.Logger.Info("listener stopped", "listener", name)
	m.closeUnusedPorts()
	return nil
}

// CheckStop refuses STOP LISTENER for a listener on the queue manager's own port, since it would keep nobody out.
func (m *Manager) CheckStop(name string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if status, runs := m.running[name]; runs && status.endpoint() == m.own {
		return reason.Errorf(reason.NotSupported, "STOP LISTENER(%s) is refused: port %d would stay open, because it is the queue manager's own. "+
			"To keep queue managers out, use STOP CHANNEL or SET CHLAUTH. The listener can be deleted while it runs", name, m.own.port)
	}
	return nil
}

// SharedWith names another listener that keeps a running listener's port open. It is blank if there is none.
func (m *Manager) SharedWith(name string) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	own, runs := m.running[name]
	for _, other := range slices.Sorted(maps.Keys(m.running)) {
		if runs && other != name && m.running[other].endpoint() == own.endpoint() {
			return other
		}
	}
	return ""
}

// closeUnusedPorts is called with mu held, after a listener has stopped.
func (m *Manager) closeUnusedPorts() {
	running := slices.Collect(maps.Values(m.running))
	for at, port := range m.ports {
		if !slices.ContainsFunc(running, func(s Status) bool { return s.endpoint() == at }) {
			port.Close()
			delete(m.ports, at)
		}
	}
}

// CheckDelete refuses the deletion of a running listener, except one that CheckStop keeps from being stopped.
func (m *Manager) CheckDelete(name string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if status, runs := m.running[name]; runs && status.endpoint() != m.own {
		return reason.Errorf(reason.ListenerRunning, "listener %[1]s is running: STOP LISTENER('%[1]s') first", name)
	}
	return nil
}

// Statuses lists the running listeners by name.
func (m *Manager) Statuses() []Status {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.SortedFunc(maps.Values(m.running), func(a, b Status) int { return cmp.Compare(a.Name, b.Name) })
}

// Close stops every listener.
func (m *Manager) Close() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.closed = true
	clear(m.running)
	m.closeUnusedPorts()
	return nil
}
