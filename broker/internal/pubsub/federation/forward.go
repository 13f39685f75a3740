package federation

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/ferrymq/ferry/broker/internal/pubsub"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// maxVia ends the journey of a publication whose partners, against the rules, form a loop that Via does not catch.
const maxVia = 256

// ways says where something that came by one passage may go next, if it is wanted there.
type ways struct {
	via       []string
	hierarchy bool
	cluster   string // Empty if it goes to none.
	host      string // Unless empty, the only member that it goes to.
}

// waysOn is called with mu held. The zero passage stands for what was made here.
func (m *Mesh) waysOn(in passage, c *pubsub.ClusterTopic) ways {
	w := ways{via: append(slices.Clone(in.Via), m.self)}
	if len(w.via) > maxVia {
		return w
	}
	w.hierarchy = in.From.Cluster == "" || m.views[in.From.Cluster].Bridge == ""
	switch {
	case c == nil:
	case in.Hub && in.From.Cluster == c.Cluster():
		w.cluster = c.Cluster()
		if !slices.Contains(c.Routers, m.self) { // It has retired since this was sent.
			w.host = c.Router
		}
	case in.From.Cluster == "" && m.views[c.Cluster()].Bridge == "" && !slices.Contains(in.Via, clusterMark(c.Cluster())):
		w.cluster, w.host = c.Cluster(), c.Router
	}
	return w
}

func (w ways) lead(to link, relayed bool) bool {
	switch {
	case slices.Contains(w.via, to.QMgr):
		return false
	case to.Cluster == "":
		return w.hierarchy
	case w.host != "":
		return to == link{w.cluster, w.host}
	}
	return to.Cluster == w.cluster && !relayed
}

func (w ways) passage(self string, kind passageKind, source pubsub.Source, cluster string) passage {
	out := passage{Kind: kind, From: link{cluster, self}, Source: source, Via: w.via, Hub: cluster != "" && w.host != ""}
	if cluster != "" && !slices.Contains(w.via, clusterMark(cluster)) {
		out.Via = append(slices.Clone(w.via), clusterMark(cluster))
	}
	return out
}

// recipients lists, once each, the partners that a publication goes to. It is called with mu held.
func (m *Mesh) recipients(p *pubsub.Publication) (peers []*peer, w ways) {
	var wanting []proxy
	m.index.Match(p.Topic(), func(x proxy) { wanting = append(wanting, x) })
	if len(wanting) == 0 && !p.ForHost {
		return nil, w
	}
	in, _ := passageOf(p.Message)
	w = m.waysOn(in, p.Settings.Clustered)
	if next := (link{w.cluster, w.host}); in.Hub && w.host != "" && m.peers[next] == nil {
		wanting = append(wanting, proxy{peer: newPeer(next)})
	} else if in.Hub && w.host != "" { // A retired host may not have heard yet what its successor wants.
		wanting = append(wanting, proxy{peer: m.peers[next]})
	}
	listed := make(map[*peer]bool)
	for _, x := range wanting {
		if !listed[x.peer] && w.lead(x.link, x.relayed) {
			peers, listed[x.peer] = append(peers, x.peer), true
		}
	}
	return peers, w
}

// Forward adds a copy for each partner that wants the publication, unless it is multicast after the commit.
func (m *Mesh) Forward(ctx context.Context, spread *qmgr.Spread, p *pubsub.Publication) (afterCommit func(), err error) {
	m.mu.RLock()
	peers, w := m.recipients(p)
	version := m.version
	peers, afterCommit = m.splitMulticast(p, peers, w)
	m.mu.RUnlock()
	if text := p.Topic(); p.Message.Publication.Retain {
		afterCommit = func() {
			m.mu.RLock()
			raced := m.version != version
			m.mu.RUnlock()
			if raced {
				m.note(func(c *chores) { c.raced = append(c.raced, text) })
			}
		}
	}
	return afterCommit, m.copyTo(ctx, spread, p, peers, w)
}

func (m *Mesh) copyTo(ctx context.Context, spread *qmgr.Spread, p *pubsub.Publication, peers []*peer, w ways) error {
	kind := publication
	if p.CatchUp {
		kind = catchUp
	}
	headers := make(map[string]*message.Publication, 2)
	for _, to := range peers {
		if headers[to.Cluster] == nil {
			headers[to.Cluster] = &message.Publication{
				Topic: p.Topic(), Retain: p.Message.Publication.Retain, Rounds: p.Message.Publication.Rounds,
				Passage: w.passage(m.self, kind, p.Source, to.Cluster).encode(),
			}
		}
		out := *p.Message
		out.Publication = headers[to.Cluster]
		if err := m.put(ctx, spread, to, &out, p.Lenient); err != nil {
			return err
		}
	}
	return nil
}

// put lets a lenient copy wait, where another would fail.
func (m *Mesh) put(ctx context.Context, spread *qmgr.Spread, to *peer, out *message.Message, lenient bool) error {
	persistent := out.Persistence == message.Persistent
	if (lenient || to.wasMissing.Load()) && persistent && m.waitsFor(to.link) {
		return m.setAside(ctx, spread, to.link, out)
	}
	err := spread.Put(ctx, to.target, out)
	switch {
	case persistent && m.withdrew(to.link, err):
		to.wasMissing.Store(true)
		return m.setAside(ctx, spread, to.link, out)
	case err == nil || to.isGone(err):
		to.full.End()
		return nil
	case ctx.Err() != nil || errors.Is(err, reason.SyncpointLimitReached):
		return err
	case !persistent:
		m.Engine.Missed()
		return nil
	case lenient:
		return m.setAside(ctx, spread, to.link, out)
	case errors.Is(err, reason.ClusterResolutionError): // It is worth trying again.
		return err
	}
	return to.full.Refuse("queue manager %s wants the publication and it cannot be sent there, so no subscriber gets it: %v", to.QMgr, err)
}

// catchUp adds the retained publications that go to a partner or, if that is nil, to any. Each drops those that it has.
func (m *Mesh) catchUp(ctx context.Context, unit *qmgr.Unit, all []*pubsub.Retained, only *link) error {
	for _, r := range all {
		p := pubsub.Publication{Message: r.Message, Source: r.Source, CatchUp: true, Lenient: true, Settings: m.Engine.Settings(r.Topic())}
		m.mu.RLock()
		peers, w := m.recipients(&p)
		m.mu.RUnlock()
		peers = slices.DeleteFunc(peers, func(to *peer) bool { return only != nil && to.link != *only })
		if len(peers) == 0 || !p.Travels() {
			continue
		}
		if err := unit.Spread(func(spread *qmgr.Spread) error { return m.copyTo(ctx, spread, &p, peers, w) }); err != nil {
			return err
		}
	}
	return nil
}

// Retract tells every partner that could hold a topic's retained publication to delete it.
func (m *Mesh) Retract(ctx context.Context, unit *qmgr.Unit, topic string) error {
	source := pubsub.Source{QMgr: m.self, Stamp: time.Now().UnixNano()}
	if held := m.Engine.RetainedOn(topic); held != nil {
		source.Stamp = max(source.Stamp, held.Source.Stamp) // Its publisher's clock may be ahead.
	}
	return m.flood(ctx, unit, topic, passage{Source: source}, false)
}

// flood goes by the ways of a publication, but without regard to interest: the publisher keeps its own, and wants nothing.
func (m *Mesh) flood(ctx context.Context, unit *qmgr.Unit, topic string, in passage, lenient bool) error {
	clustered := m.Engine.Settings(topic).Clustered
	m.mu.RLock()
	w, links := m.waysOn(in, clustered), m.family.neighbours()
	m.mu.RUnlock()
	if w.cluster != "" {
		roster, _ := m.Clusters.Roster(ctx, w.cluster) // It fails only for a cluster that has been left.
		for _, member := range roster {
			links = append(links, link{w.cluster, member.Name})
		}
	}
	for _, to := range links {
		if !w.lead(to, false) {
			continue
		}
		// At the lowest priority, it overtakes no publication that it is meant to delete.
		out := m.newMessage(0, nil)
		out.Publication = &message.Publication{Topic: topic, Passage: w.passage(m.self, retraction, in.Source, to.Cluster).encode()}
		if err := unit.Spread(func(spread *qmgr.Spread) error {
			return m.put(ctx, spread, m.peerOf(to), out, lenient || m.waitsFor(to))
		}); err != nil {
			return err
		}
	}
	return nil
}
