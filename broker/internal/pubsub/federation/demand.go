package federation

import (
	"maps"
	"slices"
	"sync"

	"github.com/ferrymq/ferry/broker/internal/pubsub"
	"github.com/ferrymq/ferry/internal/mq/topic"
)

// demand is who wants what, at one moment.
type demand struct {
	self     string
	own      func() map[topic.Pattern]bool // It reads every subscription, so a queue manager without partners never calls it.
	theirs   map[link][]interest
	family   family
	views    map[string]view
	leaving  map[string]bool
	withdrew bool // Some partner has been told to stop sending something.
}

func (m *Mesh) demand() *demand {
	m.mu.RLock()
	defer m.mu.RUnlock()
	d := &demand{self: m.self, own: sync.OnceValue(m.Engine.Interests), theirs: make(map[link][]interest), family: m.family, views: m.views, leaving: maps.Clone(m.leaving)}
	for l, p := range m.peers {
		if len(p.wants) > 0 {
			d.theirs[l] = slices.Collect(maps.Keys(p.wants))
		}
	}
	return d
}

// gather gives what is wanted here, and by the partners that are accepted.
func (d *demand) gather(accept func(link) bool) map[interest]bool {
	all := make(map[interest]bool)
	for pattern := range d.own() {
		all[interest{Pattern: pattern}] = true
	}
	for l, interests := range d.theirs {
		if !accept(l) {
			continue
		}
		for _, i := range interests {
			all[interest{Pattern: i.Pattern}] = true
		}
	}
	return all
}

// ofNeighbour gives what the parent or a child is to send here: all that is wanted on this side of the link.
func (d *demand) ofNeighbour(neighbour link) map[interest]bool {
	return d.gather(func(l link) bool { return l != neighbour && d.views[l.Cluster].Bridge == "" })
}

// clusterDemand is what the members of one cluster are to send here.
type clusterDemand struct {
	direct map[interest]bool
	hosted []hostedDemand
}

type hostedDemand struct {
	hosts   []string
	own     []interest
	relayed map[interest][]string // At a host, with the members that want each.
}

func (d *demand) ofCluster(cluster string) clusterDemand {
	v, c := d.views[cluster], clusterDemand{direct: make(map[interest]bool)}
	if d.leaving[cluster] {
		return c
	}
	var side map[interest]bool
	if v.Bridge == "" && len(v.Topics) > 0 {
		side = d.gather(func(l link) bool { return l.Cluster == "" })
	}
	for _, t := range v.Topics {
		h, root := hostedDemand{hosts: t.Routers}, t.Root()
		for i := range side {
			switch {
			case c.direct[i] || !i.Reaches(root):
			case t.ViaHost():
				h.own = append(h.own, i)
			default:
				c.direct[i] = true
			}
		}
		if slices.Contains(t.Routers, d.self) {
			h.relayed = d.relayed(cluster, root)
		}
		if len(h.own)+len(h.relayed) > 0 {
			c.hosted = append(c.hosted, h)
		}
	}
	return c
}

// relayed leaves out what is itself relayed, which could otherwise go round between hosts for ever.
func (d *demand) relayed(cluster, root string) map[interest][]string {
	relayed := make(map[interest][]string)
	for l, interests := range d.theirs {
		for _, i := range interests {
			if l.Cluster == cluster && !i.Relayed && i.Reaches(root) {
				i.Relayed = true
				relayed[i] = append(relayed[i], l.QMgr)
			}
		}
	}
	return relayed
}

func (c clusterDemand) empty() bool { return len(c.direct)+len(c.hosted) == 0 }

// of returns a set that others may share.
func (c clusterDemand) of(member, self string) map[interest]bool {
	if len(c.hosted) == 0 {
		return c.direct
	}
	all := maps.Clone(c.direct)
	for _, h := range c.hosted {
		isHost := slices.Contains(h.hosts, member)
		for _, i := range h.own {
			if isHost || slices.Contains(h.hosts, self) {
				all[i] = true
			}
		}
		for i, members := range h.relayed {
			if len(members) > 1 || members[0] != member { // A new host still publishes through an old one.
				all[i] = true
			}
		}
	}
	return all
}

// unwanted picks the copies of others' retained publications that nothing keeps up to date any more.
func (d *demand) unwanted(all []*pubsub.Retained) []*pubsub.Retained {
	all = slices.DeleteFunc(all, func(r *pubsub.Retained) bool { return r.Source.QMgr == d.self })
	if len(all) == 0 {
		return nil
	}
	var wanted topic.Tree[link]
	for pattern := range d.own() {
		wanted.Add(pattern, link{})
	}
	for l, interests := range d.theirs {
		for _, i := range interests {
			wanted.Add(i.Pattern, l)
		}
	}
	return slices.DeleteFunc(all, func(r *pubsub.Retained) (keep bool) {
		in, _ := passageOf(r.Message)
		wanted.Match(r.Topic(), func(l link) {
			keep = keep || l != in.From && (l.Cluster == "" || in.From.Cluster == "" || in.Hub)
		})
		return keep
	})
}
