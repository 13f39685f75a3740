package channel

import (
	"cmp"
	"slices"

	"github.com/ferrymq/ferry/internal/mq/object"
)

// StatusesWithBacklogs is Statuses, and also lists the SDR and SVR channels that have never run and have messages waiting.
func (m *Manager) StatusesWithBacklogs() []Status {
	all := m.Statuses()
	listed := make(map[string]bool, len(all))
	for _, status := range all {
		listed[status.Name] = true
	}
	for _, def := range m.qm.Catalog.Definitions(object.Channels) {
		kind, xmitq := object.ChannelType.Of(def), object.XmitQ.Of(def)
		if kind != object.Sender && kind != object.Server || def.IsTemplate() || listed[def.Name()] {
			continue
		}
		if depth := m.Backlog(xmitq); depth > 0 {
			all = append(all, Status{Name: def.Name(), Type: kind, State: Inactive, ConnName: object.ConnName.Of(def), XmitQ: xmitq, XmitQDepth: depth})
		}
	}
	slices.SortStableFunc(all, func(a, b Status) int { return cmp.Compare(a.Name, b.Name) })
	return all
}
