// Package drain judges whether a member that drains is safe to stop. The cluster package moves the messages.
package drain

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/cluster"
	"github.com/ferrymq/ferry/broker/internal/ops/remote"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/broker/internal/qmgr/waiting"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/mqwords"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/repository"
)

// Judge speaks for the queue manager of its relay.
type Judge struct {
	*remote.Relay
	Connections func() int // It counts the applications that are connected.
}

// Ties says what this queue manager has for another member.
func (j Judge) Ties(ctx context.Context, clusterName, member string) (ties client.Ties, err error) {
	ties.Handles = make(map[string]int)
	var channels []string
	for _, m := range j.Clusters.Members() {
		if m.Cluster != clusterName || m.Self || m.QMID != member && m.Name != member {
			continue
		}
		channels, ties.Unaware = append(channels, m.Channel.Name()), !m.Draining
		for address, count := range j.QMgr.BoundTo(ctx, m.Name) {
			ties.Handles[address.String()] = count
		}
	}
	for _, status := range j.Channels.Statuses() {
		if status.Type == object.ClusterSender && (status.PartnerQMID == member || slices.Contains(channels, status.Name)) {
			channels, ties.InDoubt = append(channels, status.Name), ties.InDoubt+status.InDoubt
		}
	}
	slices.Sort(channels)
	for _, channel := range slices.Compact(slices.Clone(channels)) {
		backlog, _ := j.QMgr.QueueStatus(route.BacklogName(channel))
		ties.Waiting += backlog.Depth
	}
	ties.Groups, err = j.QMgr.GroupsOn(channels)
	return ties, err
}

// verdict gathers a drain's state.
type verdict struct{ client.Drain }

func (v *verdict) block(kind, format string, args ...any) {
	v.Blockers = append(v.Blockers, client.Blocker{Kind: kind, Text: fmt.Sprintf(format, args...)})
}

// Status looks in the order in which messages move: at the other members, the local queues, and the backlogs that
// lead away. So a message that moves meanwhile is seen twice rather than not at all.
func (j Judge) Status(ctx context.Context, clusterName string) (client.Drain, error) {
	roster, err := j.Clusters.Roster(ctx, clusterName)
	if err != nil {
		return client.Drain{}, err
	}
	v := verdict{client.Drain{
		Member: j.QMgr.Name(), Cluster: clusterName, Draining: j.Clusters.Draining(clusterName), Blockers: []client.Blocker{}, Notes: []string{},
	}}
	j.askOthers(ctx, &v, roster)
	j.checkQueues(ctx, &v)
	j.checkBacklogs(&v)
	if count := j.Connections(); count > 0 {
		v.Notes = append(v.Notes, fmt.Sprintf("a stop will end %s: see DISPLAY CONN(*)", mqwords.Count(count, "AMQP connection")))
	}
	v.Safe = v.Draining && len(v.Blockers) == 0
	return v.Drain, nil
}

func (j Judge) askOthers(ctx context.Context, v *verdict, roster []repository.Peer) {
	var others []remote.Target
	for _, p := range roster {
		if p.QMID != j.QMgr.QMID() {
			others = append(others, remote.Member(p))
		}
	}
	for _, a := range remote.AskAll(j.Relay, others, func(c *client.Client) (client.Ties, error) { return c.Ties(ctx, v.Cluster, j.QMgr.QMID()) }) {
		ties := a.Value
		if a.Err != nil {
			v.block(client.BlockerUnreachable, "%s cannot say whether it has messages for %s (%v): start it, or remove it by force", a.Name, v.Member, a.Err)
		}
		if ties.Unaware && v.Draining {
			v.block("unaware", "%s has not heard of the drain yet", a.Name)
		}
		if ties.InDoubt > 0 {
			v.block("doubt", "%s has %s in doubt with %s, which the channel's next connection settles", a.Name, mqwords.Count(ties.InDoubt, "message"), v.Member)
		} else if ties.Waiting > 0 {
			v.block("backlog", "%s has %s on the way to %s", a.Name, mqwords.Count(ties.Waiting, "message"), v.Member)
		}
		for _, address := range slices.Sorted(maps.Keys(ties.Handles)) {
			v.block("handles", "%s has %s to %s that only %s can serve: provide another instance, or end the application",
				a.Name, mqwords.Count(ties.Handles[address], "bound handle"), address, v.Member)
		}
		if ties.Groups > 0 {
			// Many applications never end a group, so waiting for that could last for ever.
			v.Notes = append(v.Notes, fmt.Sprintf("%s has begun %s for %s, whose further messages will wait while that is stopped", a.Name, mqwords.Count(ties.Groups, "group"), v.Member))
		}
	}
}

func (j Judge) checkQueues(ctx context.Context, v *verdict) {
	handovers, staying := j.Clusters.Handovers(), 0
	for _, def := range j.QMgr.Definitions(object.Queues) {
		status, isLocal := j.QMgr.QueueStatus(def.Name())
		if _, isBacklog := route.BacklogChannel(def); !isLocal || isBacklog {
			continue
		}
		if waiting.IsQueue(def) && status.Depth > 0 {
			v.Remaining += status.Depth
			v.block("backlog", "%s holds %s that cannot be delivered yet: see ferry doctor", def.Name(), mqwords.Count(status.Depth, "message"))
			continue
		}
		if !slices.Contains(def.Clusters(j.QMgr), v.Cluster) {
			staying += status.Depth
			continue
		}
		progress := handovers[def.Name()]
		v.Moved, v.Remaining = v.Moved+progress.Moved, v.Remaining+status.Depth
		if status.Depth > 0 {
			v.block("messages", "%s holds %s%s", def.Name(), mqwords.Count(status.Depth, "message"), whyStaying(status, progress))
		} else if v.Draining && !j.hasAlternative(ctx, def.Name()) {
			v.Notes = append(v.Notes, fmt.Sprintf("no other instance of %s can take messages now, so new ones will wait at their senders, or be refused if this member leaves", def.Name()))
		}
	}
	if staying > 0 {
		v.Notes = append(v.Notes, fmt.Sprintf("queues that are not in the cluster keep their %s", mqwords.Count(staying, "message")))
	}
}

func (j Judge) hasAlternative(ctx context.Context, queue string) bool {
	_, err := j.QMgr.Resolve(ctx, route.Request{Address: route.Address{Queue: queue}, Move: route.Move{FromDraining: true}, Trial: true})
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

func (j Judge) checkBacklogs(v *verdict) {
	troubles := make(map[string]string)
	for _, status := range j.Channels.Statuses() {
		if status.InDoubt > 0 {
			v.block("doubt", "channel %s has %s in doubt", status.Name, mqwords.Count(status.InDoubt, "message"))
		}
		if status.LastError != "" {
			troubles[status.Name] = fmt.Sprintf(", which is %s: %s", status.State, status.LastError)
		} else if status.InDoubt > 0 {
			troubles[status.Name] = "; if this lasts, a queue there is full: see DISPLAY CHSTATUS on that member"
		}
	}
	for _, def := range j.QMgr.Definitions(object.Queues) {
		channel, isBacklog := route.BacklogChannel(def)
		if status, _ := j.QMgr.QueueStatus(def.Name()); isBacklog && status.Depth > 0 {
			v.Remaining += status.Depth
			v.block("backlog", "%s has %s for channel %s%s", v.Member, mqwords.Count(status.Depth, "message"), channel, troubles[channel])
		}
	}
}

// Leave takes this queue manager out of a cluster, if its drain is safe.
func (j Judge) Leave(ctx context.Context, clusterName string, ignoreUnreachable bool) error {
	if err := j.Clusters.CheckLeave(ctx, clusterName); err != nil {
		return err
	}
	// An error means that it is no member, which the cluster package tells from one that has just left.
	if status, err := j.Status(ctx, clusterName); err == nil {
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
	return j.Clusters.Leave(ctx, clusterName)
}
