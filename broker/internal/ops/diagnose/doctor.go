package diagnose

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ferrymq/ferry/broker/internal/channel"
	"github.com/ferrymq/ferry/broker/internal/cluster"
	"github.com/ferrymq/ferry/broker/internal/ops/remote"
	"github.com/ferrymq/ferry/broker/internal/pubsub/federation"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/waiting"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/mqtext"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/storage/diskwatch"
	"github.com/ferrymq/ferry/internal/storage/journal"
)

// defaultAge is how long a message or a transaction must have waited before it is reported.
const defaultAge = time.Minute

// examination gathers one queue manager's findings.
type examination struct {
	Diagnoser
	age      time.Duration
	channels []channel.Status
	senders  map[string][]sendingChannel // By XMITQ. It is built for the first transmission queue that holds messages.
	findings []client.Finding
}

func (x *examination) report(kind, subject, format string, args ...any) {
	x.findings = append(x.findings, client.Finding{QMgrs: []string{x.QMgr.Name()}, Kind: kind, Subject: subject, Text: fmt.Sprintf(format, args...)})
}

// Warnings describes the problems of this queue manager's disk, security, transactions and queues.
func (d Diagnoser) Warnings() []string {
	warnings := []string{}
	for _, finding := range d.examineLocal(defaultAge).findings {
		warnings = append(warnings, finding.Text)
	}
	return warnings
}

// Doctor examines this queue manager and, unless options.Local is set, the other members of its clusters.
func (d Diagnoser) Doctor(ctx context.Context, options client.DoctorOptions) client.Diagnosis {
	x := d.examineLocal(cmp.Or(options.Age, defaultAge))
	x.checkChannelsAndClusters()
	x.checkTopics()
	examined := []string{d.QMgr.Name()}
	if !options.Local {
		examined = append(examined, x.examineOthers(ctx, options)...)
	}
	slices.Sort(examined)
	return client.Diagnosis{Examined: examined, Findings: byUrgency(mergeRepeated(x.findings))}
}

// examineOthers adds the other members' findings, and returns the names of those that have answered.
func (x *examination) examineOthers(ctx context.Context, options client.DoctorOptions) (examined []string) {
	options.Local = true
	ask := func(c *client.Client) (client.Diagnosis, error) { return c.Doctor(ctx, options) }
	others, _ := x.OtherMembers(ctx, x.Clusters.Names()...) // A repository that did not open is among the findings.
	for _, a := range remote.AskAll(x.Relay, others, ask) {
		name := x.DistinctName(a.Target, others)
		switch {
		case a.Refused:
			x.report("member", name, "member %s refuses to be examined from here: %v", name, a.Err)
		case a.Err != nil && strings.Contains(a.Err.Error(), "the certificate of "): // The relay passes on only the text.
			x.report("member", name, "member %s cannot be examined, since it or this one needs another certificate: %v", name, a.Err)
		case a.Err != nil:
			x.report("member", name, "member %s does not answer (%v): start it or, if it is lost for good, run: ferry force-remove %[1]s", name, a.Err)
		}
		examined = append(examined, a.Value.Examined...)
		x.findings = append(x.findings, a.Value.Findings...)
	}
	return examined
}

func (d Diagnoser) examineLocal(age time.Duration) *examination {
	x := &examination{Diagnoser: d, age: age, channels: d.Channels.Statuses()}
	if err := d.QMgr.Err(); err != nil {
		x.report("disk", "", "the journal has failed: %v", err)
	}
	if problem := describeDisk(d.QMgr.JournalStats()); problem != "" {
		x.report("disk", "", "%s", problem)
	}
	if d.Replica != nil {
		for _, warning := range d.Replica.Status().Warnings {
			x.report("replication", "", "%s", warning)
		}
	}
	for _, warnings := range d.Auth.Warnings() {
		for _, text := range warnings.Texts {
			x.report("security", warnings.Subject, "%s", text)
		}
	}
	x.checkTransactions()
	x.checkHeld()
	for _, status := range x.channels {
		if status.InDoubt > 0 {
			x.report("doubt", status.Name, "%s", describeInDoubt(status))
		}
	}
	for _, def := range d.QMgr.Catalog.Definitions(object.Queues) {
		if status, _ := d.QMgr.QueueStatus(def.Name()); status.Depth > 0 {
			x.checkQueue(def, status)
		}
	}
	return x
}

func describeDisk(stats journal.Stats) string {
	room := fmt.Sprintf("%.1f MiB of room is left: get some messages or free some space", float64(stats.Room)/(1<<20))
	switch {
	case stats.HungFor > 0:
		return "commits are waiting, since the disk " + diskwatch.Describe(stats.HungFor)
	case stats.Refusing:
		return "the disk is full, so persistent messages are refused (2056); " + room
	case stats.LowOnRoom:
		return "the disk is nearly full, and then persistent messages will be refused; " + room
	}
	return ""
}

func describeInDoubt(c channel.Status) string {
	partner := cmp.Or(c.Partner, c.ConnName, "its partner")
	if c.State == channel.Running { // The handshake with the current partner has resolved any batch in doubt with it.
		partner = "an earlier partner"
	}
	return fmt.Sprintf("channel %[1]s has %[2]s in doubt with %[3]s, which their next handshake settles; "+
		"only if that queue manager is gone for good, run RESOLVE CHANNEL('%[1]s') with ACTION(BACKOUT) to send again, "+
		"which may double, or ACTION(COMMIT) to discard, which may lose", c.Name, mqtext.Count(c.InDoubt, "message"), partner)
}

func (x *examination) whyWaiting(queue string) string {
	for _, w := range x.Topics.Waiting() {
		if w.Queue == queue {
			return w.Cause.Error()
		}
	}
	for _, c := range x.channels {
		for _, w := range c.Waits {
			if w.Queue == queue {
				return w.Cause
			}
		}
	}
	return "see the last error of their channel or, if there is none, define and start it"
}

func (x *examination) checkQueue(def object.Definition, status qmgr.QueueStatus) {
	name, held := def.Name(), mqtext.Count(status.Depth, "message")
	if status.FullAt != "" {
		x.report("queue", name, "queue %s is full: get its messages, or raise %s", name, status.FullAt)
	}
	switch {
	case name == x.QMgr.BaseName(x.QMgr.DeadLetterQueue()):
		x.report("dead_letters", name, "there are dead letters: 'ferry dlq' says why")
	case waiting.IsQueue(def):
		x.report("backlog", name, "%s must wait on %s (%s), the oldest for %v: %s", held, name, object.Description.Of(def), status.OldestAge, x.whyWaiting(name))
	case object.Usage.Of(def) == object.UsageXmitQ:
		x.checkBacklog(def, status)
	case !def.Clustered() || cluster.HasConsumer(status) || status.UncommittedGets > 0:
	case object.Trigger.Of(def) && status.OldestAge < x.age:
	case def.FollowsConsumers():
		x.report("consumers", name, "cluster queue %s holds %s and has no consumer: start one on any instance, or here for messages that name this queue manager", name, held)
	default:
		x.report("consumers", name, "cluster queue %s holds %s and has no consumer here: start one, or ALTER each instance with CLWLCONS(YES) "+
			"so that messages go where the consumers are", name, held)
	}
}

func (x *examination) checkChannelsAndClusters() {
	for _, status := range x.channels {
		if status.LastError != "" {
			x.report("channel", status.Name, "%s", describeChannel(status))
		}
	}
	for _, status := range x.Clusters.Statuses() {
		for _, warning := range status.Warnings {
			x.report("cluster", status.Cluster, "cluster %s: %s", status.Cluster, warning)
		}
		if status.Draining {
			x.report("member", x.QMgr.Name(), "%s is draining in cluster %s: 'ferry drain %[1]s' says when it is safe to stop, and 'ferry resume %[1]s' ends the drain", x.QMgr.Name(), status.Cluster)
		} else if status.Suspended {
			x.report("member", x.QMgr.Name(), "%s is suspended from cluster %s: once that has served its purpose, run 'ferry resume %[1]s'", x.QMgr.Name(), status.Cluster)
		}
	}
}

// checkTransactions reports XA branches and units of work that have waited too long, and databases that fail.
func (x *examination) checkTransactions() {
	all := x.Transactions()
	for _, b := range all.Branches {
		switch age := time.Since(b.Since).Truncate(time.Second); {
		case b.State == client.BranchPrepared && age >= x.age:
			x.report("transaction", b.XID.String(), "branch %s has been prepared for %v, and holds %s: start its transaction manager; only if that is gone for good, decide with 'ferry tx'",
				b.XID, age, mqtext.Count(b.Messages, "message"))
		case b.State == client.BranchHeuristicCommit || b.State == client.BranchHeuristicRollback:
			x.report("transaction", b.XID.String(), "branch %s was decided by an operator, and its transaction manager has not heard yet: if it never will, run: ferry tx forget %[1]s", b.XID)
		}
	}
	for _, d := range all.Databases {
		if d.Error != "" {
			x.report("database", d.Name, "%s", d.Error)
		}
	}
	if len(all.Decisions) > 0 && time.Since(all.Decisions[0].Since) >= x.age { // The oldest comes first.
		x.report("transaction", all.Decisions[0].Unit, "%s committed here, and not yet in every database: see 'ferry tx'", mqtext.Count(len(all.Decisions), "unit"))
	}
}

// checkTopics reports broken links in the hierarchy, multicast problems, and durable subscriptions whose queue is full.
func (x *examination) checkTopics() {
	for _, r := range x.Topics.Hierarchy.Relations() {
		if r.State != federation.Active {
			x.report("topics", r.QMgr, "the link in the hierarchy to %s is %s: %s", r.QMgr, r.State, r.Why)
		}
	}
	for _, g := range x.Topics.Multicast.Groups() {
		switch {
		case g.Why != "":
			x.report("topics", g.CommInfo, "COMMINFO(%s) cannot multicast, so its publications go by channel: %s", g.CommInfo, g.Why)
		case g.Rejected > 0:
			x.report("topics", g.CommInfo, "datagrams on %s are rejected: give every member of cluster %s the same key", g.Address, g.Cluster)
		case g.Lost > 0:
			x.report("topics", g.CommInfo, "%s on %s could not be repaired: raise MSGHIST in the senders' COMMINFO(%s), or fix the network",
				mqtext.Count(int(g.Lost), "datagram"), g.Address, g.CommInfo)
		}
	}
	ctx, cancel := context.WithCancel(context.Background())
	cancel() // A queue that is here needs no answer from a cluster.
	deliveryOf := x.Topics.Engine.Survey(ctx)
	for _, s := range x.Topics.Engine.Index.All() {
		if d := deliveryOf(s); s.Durable && d.Status.FullAt != "" {
			x.report("topics", s.Name(), "the queue of subscription %s, %s, is full, which stops persistent publications on its topics: get its messages, or delete the subscription",
				object.Quote(s.Name()), d.To.Queue)
		}
	}
}
