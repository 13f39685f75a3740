package federation

import (
	"maps"
	"slices"

	"github.com/ferrymq/ferry/broker/internal/pubsub"
	"github.com/ferrymq/ferry/internal/mq/topic"
)

// demand is a snapshot of who wants what. Its methods work out what this queue manager asks of each partner.
type demand struct {
	self     string
	own      func() map[topic.Pattern]bool // It reads every subscription, so a queue manager without partners never calls it.
	partners map[partnerID][]interest
	place    *hierarchyPlace
	views    views
	leaving  map[string]bool
	shrank   bool // The announcer sets it when it tells some partner to stop sending something.
}

// gather returns the interests of this queue manager, and of the partners that accept selects.
func (d *demand) gather(accept func(partnerID) bool) map[interest]bool {
	all := make(map[interest]bool)
	for pattern := range d.own() {
		all[interest{Pattern: pattern}] = true
	}
	for l, interests := range d.partners {
		if !accept(l) {
			continue
		}
		for _, i := range interests {
			all[interest{Pattern: i.Pattern}] = true
		}
	}
	return all
}

// ofNeighbour returns what the parent or a child is to send here, which is all that is wanted on this side of the link.
func (d *demand) ofNeighbour(neighbour partnerID) map[interest]bool {
	return d.gather(func(l partnerID) bool { return l != neighbour && d.views[l.Cluster].Bridge == "" })
}

// clusterDemand is what the members of one cluster are to send here.
type clusterDemand struct {
	direct map[interest]bool // For the topics with CLROUTE(DIRECT).
	hosted []hostedDemand
}

// hostedDemand is the demand for one topic with CLROUTE(TOPICHOST).
type hostedDemand struct {
	hosts   []string
	own     []interest
	relayed map[interest][]string // Only a host has these, each with the members that want it.
}

func (d *demand) ofCluster(cluster string) clusterDemand {
	v, c := d.views[cluster], clusterDemand{direct: make(map[interest]bool)}
	if d.leaving[cluster] {
		return c
	}
	var ownSide map[interest]bool // What this member and its hierarchy want.
	if v.Bridge == "" && len(v.Topics) > 0 {
		ownSide = d.gather(func(l partnerID) bool { return l.Cluster == "" })
	}
	for _, t := range v.Topics {
		h, root := hostedDemand{hosts: t.Routers}, t.Root()
		for i := range ownSide {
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

// relayed returns what the other members want of a host. It leaves out interests that are themselves relayed, which
// could otherwise go round between hosts for ever.
func (d *demand) relayed(cluster, root string) map[interest][]string {
	relayed := make(map[interest][]string)
	for l, interests := range d.partners {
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

// ofMember returns what one member is to send here. The caller must not change the result.
func (c clusterDemand) ofMember(member, self string) map[interest]bool {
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
			if len(members) > 1 || members[0] != member { // Other hosts are asked too: a new one still publishes through an old one.
				all[i] = true
			}
		}
	}
	return all
}

// unwanted picks the retained publications of other queue managers that no interest keeps up to date any more.
func (d *demand) unwanted(all []*pubsub.Retained) []*pubsub.Retained {
	all = slices.DeleteFunc(all, func(r *pubsub.Retained) bool { return r.Source.QMgr == d.self })
	if len(all) == 0 {
		return nil
	}
	var wanted topic.Tree[partnerID]
	for pattern := range d.own() {
		wanted.Add(pattern, partnerID{})
	}
	for l, interests := range d.partners {
		for _, i := range interests {
			wanted.Add(i.Pattern, l)
		}
	}
	return slices.DeleteFunc(all, func(r *pubsub.Retained) (keep bool) {
		in, _ := headerOf(r.Message)
		wanted.Match(r.Topic(), func(l partnerID) {
			keep = keep || l != in.From && (l.Cluster == "" || in.From.Cluster == "" || in.ToTopicHost)
		})
		return keep
	})
}
