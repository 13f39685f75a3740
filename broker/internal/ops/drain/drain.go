// Package drain decides whether a member that is draining is safe to stop. The cluster package moves the messages.
package drain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/cluster"
	"github.com/ferrymq/ferry/broker/internal/cluster/balance"
	"github.com/ferrymq/ferry/broker/internal/cluster/through"
	"github.com/ferrymq/ferry/broker/internal/ops/remote"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/catalog"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/broker/internal/qmgr/waiting"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/mqtext"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// Checker reports on one queue manager's drain, and asks the other members through its relay.
type Checker struct {
	*remote.Relay
	Through     *through.Manager
	Connections func() int // It counts the applications that are connected.
	Unsubscribe cluster.Unsubscribe
	Balancer    *balance.Balancer
}

// Ties counts what here still depends on another member: waiting and in-doubt messages, bound handles and open groups.
func (c Checker) Ties(ctx context.Context, clusterName, member string) (ties client.Ties, err error) {
	ties.Handles = make(map[string]int)
	var channels []string
	for _, m := range c.Clusters.Members() {
		if m.Cluster != clusterName || m.Self || m.QMID != member && m.Name != member {
			continue
		}
		channels = append(channels, m.Channel.Name())
		ties.Unaware = !m.Draining
		for address, count := range c.QMgr.Bindings.HandlesBoundTo(ctx, m.Name) {
			ties.Handles[address.String()] = count
		}
	}
	for _, status := range c.Channels.Statuses() {
		if status.Type == object.ClusterSender && (status.PartnerQMID == member || slices.Contains(channels, status.Name)) {
			channels = append(channels, status.Name)
			ties.InDoubt += status.InDoubt
		}
	}
	for _, channel := range slices.Compact(slices.Sorted(slices.Values(channels))) {
		ties.Waiting += c.Channels.Backlog(route.BacklogName(channel))
	}
	ties.Groups, err = c.QMgr.Bindings.GroupsBoundTo(channels)
	return ties, err
}

type report struct{ client.Drain }

// place is where a blocker is. A blank qmgr stands for the member that drains.
type place struct{ qmgr, queue, channel string }

func (r *report) block(kind string, at place, format string, args ...any) {
	r.Blockers = append(r.Blockers, client.Blocker{
		Kind: kind, QMgr: cmp.Or(at.qmgr, r.Member), Queue: at.queue, Channel: at.channel, Text: fmt.Sprintf(format, args...),
	})
}

// Status checks in the order in which messages move: the connections, the other members, the local queues, and then the outgoing
// backlogs. So a message that moves meanwhile is seen twice rather than not at all.
func (c Checker) Status(ctx context.Context, clusterName string) (client.Drain, error) {
	others, err := c.OtherMembers(ctx, clusterName)
	if err != nil {
		return client.Drain{}, err
	}
	r := report{client.Drain{
		Member: c.QMgr.Name(), Cluster: clusterName, Draining: c.Clusters.Draining(clusterName), Blockers: []client.Blocker{}, Notes: []string{},
	}}
	c.checkConnections(ctx, &r)
	c.askOthers(ctx, &r, others)
	c.checkWaitingQueues(&r)
	c.checkHeld(ctx, &r)
	c.checkQueues(ctx, &r)
	c.checkBacklogs(&r)
	if count := c.Connections(); count > 0 {
		r.Notes = append(r.Notes, fmt.Sprintf("a stop will end %s: see DISPLAY CONN(*)", mqtext.Count(count, "AMQP connection")))
	}
	r.Safe = r.Draining && len(r.Blockers) == 0
	return r.Drain, nil
}

func (c Checker) askOthers(ctx context.Context, r *report, others []remote.Target) {
	ask := func(member *client.Client) (client.Ties, error) { return member.Ties(ctx, r.Cluster, c.QMgr.QMID()) }
	for _, a := range remote.AskAll(c.Relay, others, ask) {
		ties, there := a.Value, place{qmgr: a.Name}
		if name := c.DistinctName(a.Target, others); a.Refused {
			r.block(client.BlockerUnreachable, there, "%s refuses to say whether it has messages for %s: %v", name, r.Member, a.Err)
		} else if a.Err != nil {
			r.block(client.BlockerUnreachable, there, "%s cannot say whether it has messages for %s (%v): start it, or remove it by force", name, r.Member, a.Err)
		}
		if ties.Unaware && r.Draining {
			r.block("unaware", there, "%s has not heard of the drain yet", a.Name)
		}
		if ties.InDoubt > 0 {
			r.block("doubt", there, "%s has %s in doubt with %s, which the channel's next connection settles", a.Name, mqtext.Count(ties.InDoubt, "message"), r.Member)
		} else if ties.Waiting > 0 {
			r.block("backlog", there, "%s has %s on the way to %s", a.Name, mqtext.Count(ties.Waiting, "message"), r.Member)
		}
		for _, address := range slices.Sorted(maps.Keys(ties.Handles)) {
			r.block("handles", there, "%s has %s to %s that only %s can serve: provide another instance, or end the application",
				a.Name, mqtext.Count(ties.Handles[address], "bound handle"), address, r.Member)
		}
		if ties.Groups > 0 {
			// Many applications never end a group, so waiting for that could last for ever.
			r.Notes = append(r.Notes, fmt.Sprintf("%s has begun %s for %s, whose further messages will wait while that is stopped", a.Name, mqtext.Count(ties.Groups, "group"), r.Member))
		}
	}
}

// checkWaitingQueues leaves out those of senders, which count as part of their backlogs.
func (c Checker) checkWaitingQueues(r *report) {
	for _, def := range c.QMgr.Catalog.Definitions(object.Queues) {
		if status, _ := c.QMgr.QueueStatus(def.Name()); status.Depth > 0 && waiting.IsQueue(def) && !c.Channels.HoldsBackOn(def.Name()) {
			r.Remaining += status.Depth
			r.block("backlog", place{queue: def.Name()}, "%s (%s) holds %s that cannot be delivered yet: see ferry doctor",
				def.Name(), object.Description.Of(def), mqtext.Count(status.Depth, "message"))
		}
	}
}

// maxNamed bounds the consumers that a report names.
const maxNamed = 20

// checkConnections waits for the connections that can move, and names the consumers that cannot.
func (c Checker) checkConnections(ctx context.Context, r *report) {
	leaving, remaining := make(map[string]int), 0
	for _, conn := range c.Balancer.Connections(ctx) {
		switch {
		case conn.Cluster != "" && conn.Cluster != r.Cluster:
		case conn.Movable || conn.Reason == string(balance.Moving):
			leaving[conn.Application]++
		case conn.Consumer:
			remaining++
			if remaining <= maxNamed {
				r.Notes = append(r.Notes, fmt.Sprintf("a consumer of %s remains (application %q at %s, CONN(%s)): %s",
					cmp.Or(strings.Join(conn.Queues, ", "), "a topic or temporary queue"), conn.Application, conn.Address, conn.ID, conn.Detail))
			}
		}
	}
	if remaining > maxNamed {
		r.Notes = append(r.Notes, fmt.Sprintf("%d consumers remain in all: see DISPLAY APSTATUS(*) TYPE(LOCAL)", remaining))
	}
	for _, application := range slices.Sorted(maps.Keys(leaving)) {
		r.block("connections", place{}, "%q has %s to move to another member", application, mqtext.Count(leaving[application], "connection"))
	}
}

func (c Checker) checkQueues(ctx context.Context, r *report) {
	handovers, staying := c.Clusters.Handovers(), 0
	for _, def := range c.QMgr.Catalog.Definitions(object.Queues) {
		status, isLocal := c.QMgr.QueueStatus(def.Name())
		_, isHolding := catalog.HeldFor(def)
		if _, isBacklog := route.BacklogChannel(def); !isLocal || isBacklog || isHolding || waiting.IsQueue(def) {
			continue
		}
		if !slices.Contains(def.Clusters(c.QMgr.Catalog), r.Cluster) {
			staying += status.Depth
			continue
		}
		progress := handovers[def.Name()]
		r.Moved, r.Remaining = r.Moved+progress.Moved, r.Remaining+status.Depth
		if status.Depth > 0 {
			r.block("messages", place{queue: def.Name()}, "%s holds %s%s", def.Name(), mqtext.Count(status.Depth, "message"), whyStaying(status, progress))
		} else if r.Draining && !c.hasAlternative(ctx, def.Name()) {
			r.Notes = append(r.Notes, fmt.Sprintf("no other instance of %s can take messages now, so new ones will wait at their senders, or be refused if this member leaves", def.Name()))
		}
	}
	if staying > 0 {
		r.Notes = append(r.Notes, fmt.Sprintf("queues that are not in the cluster keep their %s", mqtext.Count(staying, "message")))
	}
}

func (c Checker) hasAlternative(ctx context.Context, queue string) bool {
	_, err := c.QMgr.Resolve(ctx, route.Request{Address: route.Address{Queue: queue}, Move: route.Move{FromDraining: true}, DryRun: true})
	return err == nil
}

func whyStaying(status qmgr.QueueStatus, progress cluster.Progress) string {
	switch {
	case errors.Is(progress.Stuck, route.ErrNoBetter):
		return ", and no other instance can take any now: see ferry route, or get them here"
	case progress.Stuck != nil && !errors.Is(progress.Stuck, qmgr.ErrBacklogged):
		return ": " + progress.Stuck.Error()
	case progress.Staying > 0:
		return fmt.Sprintf(", of which %d are too long for every other instance's MAXMSGL, or have moved %d times: raise that, and resume and drain again, or get them here", progress.Staying, qmgr.MaxDrains)
	case status.UncommittedGets+status.UncommittedPuts == status.Depth:
		return " that applications have yet to commit or give back"
	}
	return ""
}

func (c Checker) checkBacklogs(r *report) {
	problems := make(map[string]string)
	for _, status := range c.Channels.Statuses() {
		if status.InDoubt > 0 {
			r.block("doubt", place{channel: status.Name}, "channel %s has %s in doubt", status.Name, mqtext.Count(status.InDoubt, "message"))
		}
		if status.LastError != "" {
			problems[status.Name] = fmt.Sprintf(", which is %s: %s", status.State, status.LastError)
		} else if status.InDoubt > 0 {
			problems[status.Name] = "; if this lasts, a queue there is full: see DISPLAY CHSTATUS on that member"
		}
	}
	backlogs := c.Clusters.Backlogs()
	for _, channel := range slices.Sorted(maps.Keys(backlogs)) {
		r.Remaining += backlogs[channel]
		r.block("backlog", place{channel: channel}, "%s has %s for channel %s%s", r.Member, mqtext.Count(backlogs[channel], "message"), channel, problems[channel])
	}
}

// Leave takes this queue manager out of a cluster, if its drain is safe.
func (c Checker) Leave(ctx context.Context, clusterName string, ignoreUnreachable bool) error {
	if err := c.Clusters.CheckLeave(ctx, clusterName); err != nil {
		return err
	}
	// An error means that it is not a member. The cluster package decides whether that is because it has just left.
	if status, err := c.Status(ctx, clusterName); err == nil {
		var obstacles []string
		if !status.Draining {
			obstacles = append(obstacles, "it is not draining")
		}
		for _, blocker := range status.Blockers {
			if blocker.Kind != client.BlockerUnreachable || !ignoreUnreachable {
				obstacles = append(obstacles, blocker.Text)
			}
		}
		if len(obstacles) > 0 {
			return reason.Errorf(reason.ObjectInUse, "%s can leave once it is drained: %s", status.Member, strings.Join(obstacles, "; "))
		}
	}
	return c.Clusters.Leave(ctx, clusterName, c.Unsubscribe)
}
