package federation

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/ferrymq/ferry/broker/internal/pubsub"
	"github.com/ferrymq/ferry/broker/internal/pubsub/multicast"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/topic"
)

// groupKey is a COMMINFO in one cluster.
type groupKey struct{ cluster, comminfo string }

func (m *Mesh) groupSettings(key groupKey) (multicast.Settings, error) {
	if m.Secured && m.Keys[key.cluster] == nil {
		return multicast.Settings{}, fmt.Errorf("multicast is not encrypted, so with TLS it needs a key in the block of cluster %s", key.cluster)
	}
	def, found := m.QMgr.Definition(object.CommInfos, key.comminfo)
	if !found {
		return multicast.Settings{}, fmt.Errorf("there is no COMMINFO(%s) here: define it as on the other members", key.comminfo)
	}
	address, _ := netip.ParseAddr(strings.TrimSpace(object.GroupAddress.Of(def))) // Checked when it was set.
	return multicast.Settings{
		Group: netip.AddrPortFrom(address, uint16(object.Port.Of(def))), Cluster: key.cluster, Local: m.Clusters.Advertise,
		History: object.History.Of(def) << 10, Heartbeat: time.Duration(object.GroupHeartbeats.Of(def)) * time.Millisecond,
	}, nil
}

// joinGroups follows the cluster topics that have MCAST. A group that cannot be joined leaves its topics to the channels.
func (h *herald) joinGroups() {
	groups, silent := make(map[groupKey]*multicast.Group), make(map[groupKey]string)
	for _, t := range topicsOf(h.currentViews()) {
		topicSettings := h.Engine.Settings(t.Root())
		key := groupKey{t.Cluster(), object.CommInfoName.Of(topicSettings.Definition)}
		if !topicSettings.Multicast || groups[key] != nil || silent[key] != "" {
			continue
		}
		settings, err := h.groupSettings(key)
		group := h.groups[key]
		for other, joined := range groups {
			if other.cluster == key.cluster && joined.Group == settings.Group {
				err = fmt.Errorf("COMMINFO(%s) has the same group and port: give the topics one COMMINFO", other.comminfo)
			}
		}
		if err == nil && (group == nil || group.Settings != settings) {
			if group != nil {
				group.Close() // Or both would deliver for a moment.
			}
			group, err = multicast.Join(multicast.Config{
				Settings: settings, Name: h.self, Key: h.Keys[key.cluster], Logger: h.Logger.With("group", settings.Group.String()),
				Deliver: func(payload []byte) { h.receiveMulticast(key.cluster, payload) },
			})
		}
		if err == nil {
			groups[key] = group
		} else {
			silent[key] = err.Error()
			if h.silent[key] != silent[key] {
				h.Logger.Warn("cannot multicast, so publications go by channel", "comminfo", key.comminfo, "error", err)
			}
		}
	}
	for key, group := range h.groups {
		if groups[key] != group {
			group.Close()
		}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.groups, h.silent = groups, silent
}

func (h *herald) groupsIn(cluster string) (addresses []string) {
	for key, group := range h.groups {
		if key.cluster == cluster {
			addresses = append(addresses, group.Group.String())
		}
	}
	slices.Sort(addresses)
	return addresses
}

// splitMulticast takes out the members that one multicast will reach, if there are several. It is called with mu held.
func (m *Mesh) splitMulticast(p *pubsub.Publication, peers []*peer, w ways) (byChannel []*peer, send func()) {
	msg := p.Message
	if len(peers) < 2 || !p.Settings.Multicast || msg.Persistence == message.Persistent || msg.Publication.Retain || len(msg.Content) > multicast.MaxPayload/2 {
		return peers, nil
	}
	group := m.groups[groupKey{w.cluster, object.CommInfoName.Of(p.Settings.Definition)}]
	if group == nil {
		return peers, nil
	}
	address, out := group.Group.String(), w.passage(m.self, publication, p.Source, w.cluster)
	for _, to := range peers {
		if to.Cluster == "" || !slices.Contains(to.groups, address) {
			byChannel = append(byChannel, to)
			if to.Cluster != "" {
				out.Except = append(out.Except, to.QMgr)
			}
		}
	}
	if len(peers)-len(byChannel) < 2 {
		return peers, nil
	}
	sent := *msg
	sent.Transmission, sent.Publication = nil, &message.Publication{Topic: p.Topic(), Passage: out.encode()}
	payload := append(sent.AppendHeader(nil), sent.Content...)
	return byChannel, func() { group.Send(payload) }
}

// receiveMulticast trusts nothing in the payload, and lets it reach only topics that the cluster multicasts.
func (m *Mesh) receiveMulticast(cluster string, payload []byte) {
	msg, err := message.Decode(payload)
	if err != nil {
		return
	}
	in, sound := passageOf(msg)
	if !sound || msg.Check() != nil || msg.Content.Validate() != nil || topic.Check(msg.Publication.Topic) != nil {
		return
	}
	settings := m.Engine.Settings(msg.Publication.Topic)
	if settings.Clustered == nil || settings.Clustered.Cluster() != cluster || in.From.Cluster != cluster || in.Hub ||
		m.currentViews()[cluster].Bridge != "" || slices.Contains(in.Except, m.self) || slices.Contains(in.Via, m.self) {
		return
	}
	msg.Persistence, msg.Publication.Retain, msg.Transmission, msg.DeadLetter, msg.Report = message.NotPersistent, false, nil, nil, 0
	unit := m.QMgr.BeginFor("multicast")
	if m.Engine.Receive(context.Background(), unit, &pubsub.Publication{Message: msg, Source: in.Source, Lenient: true}) != nil || unit.Commit() != nil {
		m.Engine.Missed()
	}
}
