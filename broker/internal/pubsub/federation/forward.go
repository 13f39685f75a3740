package federation

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/cluster"
	"github.com/ferrymq/ferry/broker/internal/pubsub"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/waiting"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// maxVia stops a publication whose partners, against the rules, form a loop that header.Via does not catch.
const maxVia = 256

// nextHops says where a message may go from here, if it is wanted there.
type nextHops struct {
	via       []string // Where it has been, including here.
	hierarchy bool     // It may go to the parent and the children.
	cluster   string   // It may go to the members of this cluster, if any.
	host      string   // If set, this topic host is the only member that it may go to.
}

// nextHops applies the routing rules to a message that came with a header, which is zero for one that was made here.
// The cluster topic is that of the message's topic, or nil.
func (vs views) nextHops(self string, in header, t *pubsub.ClusterTopic) nextHops {
	n := nextHops{via: append(slices.Clone(in.Via), self)}
	if len(n.via) > maxVia {
		return n
	}
	n.hierarchy = in.From.Cluster == "" || vs[in.From.Cluster].Bridge == ""
	switch {
	case t == nil:
	case in.ToTopicHost && in.From.Cluster == t.Cluster():
		n.cluster = t.Cluster()
		if !slices.Contains(t.Routers, self) { // This member has ceased to be a host since the message was sent.
			n.host = t.Router
		}
	case in.From.Cluster == "" && vs[t.Cluster()].Bridge == "" && !slices.Contains(in.Via, viaCluster(t.Cluster())):
		n.cluster, n.host = t.Cluster(), t.Router
	}
	return n
}

// include reports whether the message goes to a partner, given whether its matching interest is a relayed one.
func (n nextHops) include(to partnerID, relayed bool) bool {
	switch {
	case slices.Contains(n.via, to.QMgr):
		return false
	case to.Cluster == "":
		return n.hierarchy
	case n.host != "":
		return to == partnerID{n.cluster, n.host}
	}
	return to.Cluster == n.cluster && !relayed
}

// header returns the header for the partners in a cluster or, if that is empty, in the hierarchy.
func (n nextHops) header(self string, kind messageKind, source pubsub.Source, cluster string) header {
	out := header{Kind: kind, From: partnerID{cluster, self}, Source: source, Via: n.via, ToTopicHost: cluster != "" && n.host != ""}
	if cluster != "" && !slices.Contains(n.via, viaCluster(cluster)) {
		out.Via = append(slices.Clone(n.via), viaCluster(cluster))
	}
	return out
}

// forwarder sends publications and retractions to the partners. It implements pubsub.Remote.
type forwarder struct {
	sharedState
	waiting *waiting.Set
}

// recipients lists, once each, the partners that a publication goes to. The caller holds the proxy table's lock.
func (f *forwarder) recipients(p *pubsub.Publication) (partners []*partner, hops nextHops) {
	var matches []indexEntry
	f.Proxies.index.Match(p.Topic(), func(e indexEntry) { matches = append(matches, e) })
	if len(matches) == 0 && !p.ToTopicHost {
		return nil, hops
	}
	in, _ := headerOf(p.Message)
	hops = f.Views.current().nextHops(f.QMgr.Name(), in, p.Settings.Clustered)
	if in.ToTopicHost && hops.host != "" { // A former host may not have been told yet what its successor wants.
		successor := partnerID{hops.cluster, hops.host}
		matches = append(matches, indexEntry{partner: cmp.Or(f.Proxies.partners[successor], newPartner(successor))})
	}
	listed := make(map[*partner]bool)
	for _, e := range matches {
		if !listed[e.partner] && hops.include(e.partnerID, e.relayed) {
			listed[e.partner] = true
			partners = append(partners, e.partner)
		}
	}
	return partners, hops
}

// Forward adds a copy for each partner that wants the publication, except those that a multicast reaches after the commit.
func (f *forwarder) Forward(ctx context.Context, fanout *qmgr.Fanout, p *pubsub.Publication) (afterCommit func(), err error) {
	f.Proxies.mu.RLock()
	partners, hops := f.recipients(p)
	version := f.Proxies.version
	partners, afterCommit = f.Multicast.split(p, partners, hops)
	f.Proxies.mu.RUnlock()
	if topicString := p.Topic(); p.Message.Publication.Retain {
		afterCommit = func() { // An interest that came between the put and its commit has missed the publication.
			f.Proxies.mu.RLock()
			changed := f.Proxies.version != version
			f.Proxies.mu.RUnlock()
			if changed {
				f.tasks.add(func(t *tasks) { t.lateRetained = append(t.lateRetained, topicString) })
			}
		}
	}
	return afterCommit, f.putCopies(ctx, fanout, p, partners, hops)
}

func (f *forwarder) putCopies(ctx context.Context, fanout *qmgr.Fanout, p *pubsub.Publication, partners []*partner, hops nextHops) error {
	kind := kindPublication
	if p.CatchUp {
		kind = kindCatchUp
	}
	byCluster := make(map[string]*message.Publication, 2)
	for _, to := range partners {
		if byCluster[to.Cluster] == nil {
			byCluster[to.Cluster] = &message.Publication{
				Topic: p.Topic(), Retain: p.Message.Publication.Retain, Republished: p.Message.Publication.Republished,
				Forwarding: hops.header(f.QMgr.Name(), kind, p.Source, to.Cluster).encode(),
			}
		}
		out := *p.Message
		out.Publication = byCluster[to.Cluster]
		if err := f.put(ctx, fanout, to, &out, p.MayWait); err != nil {
			return err
		}
	}
	return nil
}

// catchUp adds retained publications for one partner or, if only is nil, for all. A partner drops those that it has.
func (f *forwarder) catchUp(ctx context.Context, unit *qmgr.Unit, all []*pubsub.Retained, only *partnerID) error {
	for _, r := range all {
		p := pubsub.Publication{Message: r.Message, Source: r.Source, CatchUp: true, MayWait: true, Settings: f.Engine.Tree.Settings(r.Topic())}
		f.Proxies.mu.RLock()
		partners, hops := f.recipients(&p)
		f.Proxies.mu.RUnlock()
		partners = slices.DeleteFunc(partners, func(to *partner) bool { return only != nil && to.partnerID != *only })
		if len(partners) == 0 || !p.IsGlobal() {
			continue
		}
		if err := unit.Fanout(func(fanout *qmgr.Fanout) error { return f.putCopies(ctx, fanout, &p, partners, hops) }); err != nil {
			return err
		}
	}
	return nil
}

// Retract tells every partner that could have a topic's retained publication to delete it.
func (f *forwarder) Retract(ctx context.Context, unit *qmgr.Unit, topicString string, upTo int64) error {
	return f.forwardRetraction(ctx, unit, topicString, header{Source: pubsub.Source{QMgr: f.QMgr.Name(), Stamp: upTo}}, false)
}

// forwardRetraction follows the routing rules but ignores interests, since the queue manager that made the publication
// has it without wanting the topic.
func (f *forwarder) forwardRetraction(ctx context.Context, unit *qmgr.Unit, topicString string, in header, mayWait bool) error {
	hops := f.Views.current().nextHops(f.QMgr.Name(), in, f.Engine.Tree.Settings(topicString).Clustered)
	links := f.Hierarchy.place.Load().neighbours()
	if hops.cluster != "" {
		roster, _ := f.Clusters.Roster(ctx, hops.cluster) // It fails only for a cluster that has been left.
		for _, member := range roster {
			links = append(links, partnerID{hops.cluster, member.Name})
		}
	}
	for _, to := range links {
		if !hops.include(to, false) {
			continue
		}
		// At the lowest priority, a retraction overtakes no publication that it is meant to delete.
		out := newMessage(f.QMgr, 0, topicString, hops.header(f.QMgr.Name(), kindRetraction, in.Source, to.Cluster), nil)
		if err := unit.Fanout(func(fanout *qmgr.Fanout) error {
			return f.put(ctx, fanout, f.Proxies.partner(to), out, mayWait || to.hasCopiesIn(f.waiting))
		}); err != nil {
			return err
		}
	}
	return nil
}

const partnerTarget = "the subscribers of "

// waitingKey names the partner's own waiting queue, which takes the copies that cannot be sent to it yet.
func (l partnerID) waitingKey() waiting.Key {
	return waiting.Key{Target: partnerTarget + l.QMgr, Source: l.Cluster}
}

func (l partnerID) hasCopiesIn(set *waiting.Set) bool {
	return !set.Empty() && set.Holds(l.waitingKey())
}

// isGone reports whether the error of a put says that the partner is not a member of its cluster.
func (l partnerID) isGone(err error) bool {
	return l.Cluster != "" && errors.Is(err, reason.UnknownRemoteQMgr)
}

// withdrew reports that the partner is blocked, or is gone but was not removed by force, so it may be back in a moment.
func (f *forwarder) withdrew(l partnerID, err error) bool {
	return cluster.IsBlocked(err) || l.isGone(err) && f.Clusters.MayReturn(l.Cluster, l.QMgr)
}

// put adds one copy for a partner. If that cannot be done, a non-persistent copy is dropped. A persistent one waits
// if mayWait is set or the partner has withdrawn, and otherwise fails the whole publication.
func (f *forwarder) put(ctx context.Context, fanout *qmgr.Fanout, to *partner, out *message.Message, mayWait bool) error {
	wait := func() error {
		return f.waiting.Add(ctx, fanout.Unit(), to.waitingKey(), out, message.Transmission{Queue: to.address().Queue, QMgr: to.QMgr})
	}
	persistent := out.Persistence == message.Persistent
	if (mayWait || to.wasMissing.Load()) && persistent && to.hasCopiesIn(f.waiting) {
		return wait()
	}
	err := fanout.Put(ctx, to.target, out)
	switch {
	case persistent && f.withdrew(to.partnerID, err):
		to.wasMissing.Store(true)
		return wait()
	case err == nil || to.isGone(err):
		to.blocked.Reset()
		return nil
	case ctx.Err() != nil || errors.Is(err, reason.SyncpointLimitReached):
		return err
	case !persistent:
		f.Engine.Dispatcher.CountMissed()
		return nil
	case mayWait:
		return wait()
	case errors.Is(err, reason.ClusterResolutionError): // The publisher can try again.
		return err
	}
	return to.blocked.Errorf("queue manager %s wants the publication and it cannot be sent there, so no subscriber gets it: %v", to.QMgr, err)
}

func (f *forwarder) deliverer(key waiting.Key) waiting.Deliver {
	to := f.Proxies.partner(partnerID{key.Source, strings.TrimPrefix(key.Target, partnerTarget)})
	retries := pubsub.Retries{QMgr: f.QMgr}
	return func(ctx context.Context, unit *qmgr.Unit, out *message.Message, refused *waiting.Refusal) error {
		err := pubsub.PutOne(ctx, unit, to.target, out)
		// Like a backlog, copies wait for a member that has withdrawn until it returns or is removed.
		if f.withdrew(to.partnerID, err) {
			refused.Note(err)
			if cluster.IsBlocked(err) {
				return err
			}
			return reason.Errorf(reason.UnknownRemoteQMgr,
				"%s has withdrawn from cluster %s: bring it back or, if it is gone for good, run: ferry force-remove %[1]s", to.QMgr, to.Cluster)
		}
		if retries.Again(err, refused) || err == nil || ctx.Err() != nil {
			return err
		}
		if to.isGone(err) && IsNotice(out) {
			return nil
		}
		return unit.DeadLetter(ctx, qmgr.Undeliverable{Message: out, To: to.address(), Cause: err, By: unitOwner})
	}
}
