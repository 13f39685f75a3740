package channel

import (
	"cmp"
	"slices"

	"github.com/ferrymq/ferry/broker/internal/qmgr/waiting"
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
		if !ownsXmitQ(def) || listed[def.Name()] {
			continue
		}
		kind, xmitq := object.ChannelType.Of(def), object.XmitQ.Of(def)
		if depth := m.Backlog(xmitq); depth > 0 {
			all = append(all, Status{Name: def.Name(), Type: kind, State: Inactive, ConnName: object.ConnName.Of(def), XmitQ: xmitq, XmitQDepth: depth})
		}
	}
	slices.SortStableFunc(all, func(a, b Status) int { return cmp.Compare(a.Name, b.Name) })
	return all
}

// Unserved counts the messages that wait on the transmission queues of none of these channels.
func (m *Manager) Unserved(channels []Status) (messages int) {
	served := make(map[string]bool, len(channels))
	for _, status := range channels {
		served[status.XmitQ] = true
	}
	for _, def := range m.qm.Catalog.Definitions(object.Queues) {
		if def.Type() == object.QLocal && object.Usage.Of(def) == object.UsageXmitQ && !served[def.Name()] && !waiting.IsQueue(def) {
			messages += m.Backlog(def.Name())
		}
	}
	return messages
}
