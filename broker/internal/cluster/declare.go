package cluster

import (
	"cmp"
	"maps"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/repository"
)

// declare tells a repository all that the definitions say. It is called with declaring held.
func (m *Manager) declare(ms *membership) {
	if m.batching {
		return
	}
	state := m.suspensionIn(ms.name)
	d := repository.Declaration{Suspended: state.Suspended, Draining: state.Draining, Objects: make([]repository.Object, 0, len(ms.objects))}
	for name, o := range ms.objects {
		if o.Consumers != "" && m.served[name] {
			o.Consumers = repository.ConsumersPresent
		}
		d.Objects = append(d.Objects, o)
	}
	if note, _, _ := m.notes.Get(ms.name); note != "" {
		d.Objects = append(d.Objects, repository.Object{Name: noteName, Kind: repository.MemberNote, Note: note})
	}
	for _, def := range ms.definitions {
		switch {
		case def.Type() == object.QMgr:
			d.Full = true
		case object.ChannelType.Of(def) == object.ClusterReceiver:
			d.Receivers = append(d.Receivers, m.receiverOf(def))
		case object.ChannelType.Of(def) == object.ClusterSender:
			addresses, _ := object.ParseConnName(object.ConnName.Of(def)) // Checked when it was defined.
			d.Seeds = append(d.Seeds, repository.Seed{Channel: def.Name(), Addresses: addresses})
		}
	}
	slices.SortFunc(d.Receivers, func(a, b repository.Receiver) int { return cmp.Compare(a.Channel, b.Channel) })
	slices.SortFunc(d.Seeds, func(a, b repository.Seed) int { return cmp.Compare(a.Channel, b.Channel) })
	// A seed by address is no definition, so nobody can delete it: it counts only while there is a receiver.
	if len(d.Receivers) > 0 {
		for _, address := range m.Seeds[ms.name] {
			d.Seeds = append(d.Seeds, repository.Seed{Addresses: []string{address}})
		}
	}
	ms.named.Store(len(ms.definitions)+len(ms.objects) > 0)
	connected := ms.repository != nil && len(d.Receivers)+len(d.Seeds) > 0
	if !connected && ms.connected.Load() {
		ms.withdrew.Store(new(time.Now()))
	}
	ms.connected.Store(connected)
	if ms.repository != nil {
		ms.repository.Declare(d)
	}
	m.mover.nudge()
	m.notifyChange()
}

func objectOf(def object.Definition) repository.Object {
	kind := repository.Kind(def.Type())
	if def.Type() == object.QRemote && object.RemoteName.Of(def) == "" {
		kind = repository.QueueManagerAlias
	}
	var consumers repository.Consumers
	if object.FollowConsumers.Of(def) {
		consumers = repository.ConsumersAbsent
	}
	return repository.Object{
		Consumers:         consumers,
		MaxMessageLength:  object.MaxMsgLength.Of(def),
		Name:              def.Name(),
		Kind:              kind,
		Description:       object.Description.Of(def),
		PutInhibited:      !object.Put.Of(def),
		Bind:              repository.Bind(object.DefBind.Of(def)),
		DefaultPriority:   object.DefPriority.Of(def),
		DefaultPersistent: object.DefPersistent.Of(def),
		Rank:              object.ClusterRank.Of(def),
		Priority:          object.ClusterPriority.Of(def),
	}
}

// numbers and durations pair each attribute that a cluster receiver publishes with its field.
func numbers(r *repository.Receiver) map[object.Key[int]]*int {
	return map[object.Key[int]]*int{
		object.ClusterRank:     &r.Rank,
		object.ClusterPriority: &r.Priority,
		object.ClusterWeight:   &r.Weight,
		object.BatchSize:       &r.BatchSize,
		object.ShortRetryCount: &r.ShortRetries,
		object.LongRetryCount:  &r.LongRetries,
		object.MaxMsgLength:    &r.MaxMessageLength,
	}
}

type timing struct {
	key   object.Key[int]
	unit  time.Duration
	field *time.Duration
}

func durations(r *repository.Receiver) []timing {
	return []timing{
		{object.BatchInterval, time.Millisecond, &r.BatchInterval},
		{object.HeartbeatInterval, time.Second, &r.Heartbeat},
		{object.DisconnectInterval, time.Second, &r.DisconnectInterval},
		{object.ShortRetryInterval, time.Second, &r.ShortTimer},
		{object.LongRetryInterval, time.Second, &r.LongTimer},
	}
}

func (m *Manager) receiverOf(def object.Definition) repository.Receiver {
	r := repository.Receiver{
		Channel:            def.Name(),
		Description:        object.Description.Of(def),
		NetPriority:        object.NetworkPriority.Of(def),
		BatchLimit:         object.BatchLimit.Of(def) << 10,
		FastNonPersistent:  object.NonPersistentSpeed.Of(def) == object.SpeedFast,
		UseDeadLetterQueue: object.UseDLQ.Of(def),
		MessageCompression: object.MessageCompression.Of(def),
		HeaderCompression:  object.HeaderCompression.Of(def),
	}
	r.ConnName, r.Addresses = m.advertised(object.ConnName.Of(def))
	for _, name := range slices.Sorted(maps.Keys(m.Instances)) {
		if address := m.Instances[name]; !slices.Contains(r.Addresses, address) {
			r.ConnName, r.Addresses = strings.TrimPrefix(r.ConnName+","+object.FormatConnName(address), ","), append(r.Addresses, address)
		}
	}
	for key, field := range numbers(&r) {
		*field = key.Of(def)
	}
	for _, t := range durations(&r) {
		*t.field = time.Duration(t.key.Of(def)) * t.unit
	}
	return r
}

// advertised completes a CONNAME that is blank, or only a port.
func (m *Manager) advertised(conname string) (string, []string) {
	addresses, _ := object.ParseConnName(conname) // Checked when it was defined.
	switch {
	case m.Instance != "" && (len(addresses) == 0 || strings.HasPrefix(addresses[0], ":")):
		return "", nil // The instances' addresses follow, and are the same whichever is active.
	case len(addresses) == 0:
		addresses = []string{m.Advertise}
	case len(addresses) == 1 && strings.HasPrefix(addresses[0], ":"):
		host, _, _ := net.SplitHostPort(m.Advertise)
		addresses[0] = net.JoinHostPort(host, addresses[0][1:])
	default:
		return conname, addresses
	}
	return object.FormatConnName(addresses[0]), addresses
}
