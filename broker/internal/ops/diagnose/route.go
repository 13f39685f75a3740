// Package diagnose answers an operator's questions, across queue managers: where a put would go (route.go), where a
// message went (trace.go), and what is wrong (doctor.go). It changes nothing.
//
// trace_here.go describes what one queue manager knows of a message, and trace_gaps.go what all the answers leave open.
// backlog.go says why the messages on a transmission queue wait.
package diagnose

import (
	"context"
	"fmt"
	"slices"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/channel"
	"github.com/ferrymq/ferry/broker/internal/cluster/through"
	"github.com/ferrymq/ferry/broker/internal/ops/remote"
	"github.com/ferrymq/ferry/broker/internal/pubsub/federation"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/broker/internal/replication"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// maxVia bounds how often a question is passed on. No message crosses more channels than this.
const maxVia = 32

// Diagnoser answers the questions on one queue manager, and asks the others through its relay.
type Diagnoser struct {
	*remote.Relay
	Through      *through.Manager
	Topics       *federation.Federation
	Auth         *auth.Authority
	Transactions func() client.Transactions
	Replica      *replication.Node // Nil unless it is replicated.
}

// Route resolves an address here, and asks the next queue manager to continue from there.
func (d Diagnoser) Route(ctx context.Context, queue string, options client.RouteOptions) client.Route {
	request := route.Request{Address: route.Address{Queue: queue, QMgr: options.QMgr}, FromCluster: options.FromCluster, Explain: new(route.Explanation)}
	hop := client.Hop{QMgr: d.QMgr.Name(), Address: request.String(), Steps: []string{}}
	stop := func(cause string) client.Route {
		hop.Error = cause
		return client.Route{Hops: []client.Hop{hop}, Arrives: cause == ""}
	}
	place := hop.QMgr + ":" + hop.Address
	if slices.Contains(options.Via, place) || len(options.Via) > maxVia {
		return stop("the routes form a loop, so the message would end as a dead letter: correct them")
	}
	resolved, err := d.QMgr.Resolve(ctx, request)
	hop.Steps, hop.Candidates = append(hop.Steps, request.Explain.Steps...), candidatesOf(request.Explain)
	if err != nil {
		return stop(err.Error())
	}
	if resolved.Onward == nil {
		return stop("")
	}
	if state := d.describeChannelOf(resolved.Queue); state != "" {
		hop.Steps = append(hop.Steps, state)
	}
	next, found := d.PartnerOf(resolved.Queue)
	if resolved.Backlog {
		if next, err = d.Find(ctx, resolved.Member); err != nil {
			return stop(err.Error())
		}
	} else if !found {
		return stop(fmt.Sprintf("no channel calls a partner for %s: unless a requester fetches from it, define a SDR with that XMITQ", resolved.Queue))
	}
	onward := route.Address{Queue: resolved.Onward.Queue, QMgr: resolved.Onward.QMgr}
	rest, err := d.Client(next).Route(ctx, onward.Queue, client.RouteOptions{QMgr: onward.QMgr, Via: append(options.Via, place), FromCluster: resolved.Backlog})
	if err != nil {
		rest.Hops = []client.Hop{{QMgr: next.Name, Address: onward.String(), Steps: []string{}, Error: "it cannot be asked: " + remote.Cause(err).Error()}}
	}
	rest.Hops = slices.Insert(rest.Hops, 0, hop)
	return rest
}

func candidatesOf(explanation *route.Explanation) (candidates []client.Candidate) {
	for _, v := range explanation.Verdicts {
		c := client.Candidate{QMgr: v.QMgr, Cluster: v.Cluster, Weight: v.Weight, Chosen: v.Chosen, RemovedBy: string(v.RemovedBy)}
		if !v.Local {
			c.Channel = v.Channel
		}
		candidates = append(candidates, c)
	}
	return candidates
}

// describeChannelOf gives the state of the channel that serves a transmission or waiting queue, or blank if there is nothing to say.
func (d Diagnoser) describeChannelOf(xmitq string) string {
	for _, status := range d.Channels.Statuses() {
		if status.XmitQ == xmitq {
			return describeChannel(status)
		}
		for _, w := range status.Waits {
			if w.Queue == xmitq {
				return fmt.Sprintf("channel %s holds it back: %s", status.Name, w.Cause)
			}
		}
	}
	for _, w := range d.Topics.Waiting() {
		if w.Queue == xmitq {
			return fmt.Sprintf("it waits for %s: %v", w.Target, w.Cause)
		}
	}
	def, _ := d.QMgr.Catalog.Definition(object.Queues, xmitq)
	_, isBacklog := route.BacklogChannel(def)
	if name := d.Channels.SenderFor(xmitq); name != "" && !isBacklog {
		return fmt.Sprintf("channel %[1]s has not been started: START CHANNEL('%[1]s')", name)
	}
	return ""
}

func describeChannel(status channel.Status) string {
	text := fmt.Sprintf("channel %s is %s", status.Name, status.State)
	if status.LastError != "" {
		return text + ": " + status.LastError
	}
	if status.State == channel.Stopped {
		return fmt.Sprintf("%s: START CHANNEL('%s')", text, status.Name)
	}
	if status.State == channel.Inactive && status.Type == object.Server {
		return text + ": START its requester"
	}
	return text
}
