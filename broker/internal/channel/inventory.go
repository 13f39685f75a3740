package channel

import (
	"slices"

	"github.com/ferrymq/ferry/internal/mq/object"
)

// Inventory has a status for every channel between queue managers, and for each channel that governs applications. It adds those
// that Statuses leaves out: the ones that have not run since the start are INACTIVE.
func (m *Manager) Inventory() []Status {
	all := m.Statuses()
	listed := make(map[string]bool, len(all))
	for _, status := range all {
		listed[status.Name] = true
	}
	add := func(status Status) {
		if !listed[status.Name] {
			listed[status.Name] = true
			all = append(all, status)
		}
	}
	for _, s := range m.allSenders() {
		if status := s.status.read(); status.Type != "" {
			status.XmitQDepth = m.Backlog(status.XmitQ)
			add(status)
		}
	}
	doors := m.Doors().Channels()
	for _, def := range m.qm.Catalog.Definitions(object.Channels) {
		status := Status{Name: def.Name(), Type: object.ChannelType.Of(def), State: Inactive}
		switch {
		case receives(def):
			add(status)
		case def.ServesClients() && slices.Contains(doors, def.Name()):
			status.State = Running // It is open, with or without a client, as DISPLAY CHSTATUS says. Statuses lists a stopped one.
			add(status)
		}
	}
	return all
}
