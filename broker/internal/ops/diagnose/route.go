// Package diagnose answers an operator's questions, across queue managers: where a put would go, where a message
// went, and what is wrong. It changes nothing.
package diagnose

import (
	"context"
	"fmt"
	"slices"

	"github.com/ferrymq/ferry/broker/internal/channel"
	"github.com/ferrymq/ferry/broker/internal/ops/remote"
	"github.com/ferrymq/ferry/broker/internal/pubsub/federation"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// maxVia bounds how often a question is passed on. A message crosses no more channels.
const maxVia = 32

// Explainer speaks for the queue manager of its relay.
type Explainer struct {
	*remote.Relay
	Topics       *federation.Mesh
	Transactions func() client.Transactions // May be nil.
	Replication  []string                   // The warnings about its instances, if it has any.
}

// Route resolves an address here, and has the next queue manager go on from there.
func (e Explainer) Route(ctx context.Context, queue string, options client.RouteOptions) client.Route {
	request := route.Request{Address: route.Address{Queue: queue, QMgr: options.QMgr}, FromCluster: options.FromCluster, Explain: new(route.Explanation)}
	hop := client.Hop{QMgr: e.QMgr.Name(), Address: request.String(), Steps: []string{}}
	stop := func(cause string) client.Route {
		hop.Error = cause
		return client.Route{Hops: []client.Hop{hop}, Arrives: cause == ""}
	}
	place := hop.QMgr + ":" + hop.Address
	if slices.Contains(options.Via, place) || len(options.Via) > maxVia {
		return stop("the routes form a loop, so the message would end as a dead letter: correct them")
	}
	way, err := e.QMgr.Resolve(ctx, request)
	hop.Steps, hop.Candidates = append(hop.Steps, request.Explain.Steps...), candidatesOf(request.Explain)
	if err != nil {
		return stop(err.Error())
	}
	if way.Onward == nil {
		return stop("")
	}
	if state := e.describeChannelOf(way.Queue); state != "" {
		hop.Steps = append(hop.Steps, state)
	}
	next, found := e.Beyond(way.Queue)
	if way.Backlog {
		if next, err = e.Find(ctx, way.Member); err != nil {
			return stop(err.Error())
		}
	} else if !found {
		return stop(fmt.Sprintf("no channel calls a partner for %s: unless a requester fetches from it, define a SDR with that XMITQ", way.Queue))
	}
	onward := route.Address{Queue: way.Onward.Queue, QMgr: way.Onward.QMgr}
	rest, err := e.Client(next).Route(ctx, onward.Queue, client.RouteOptions{QMgr: onward.QMgr, Via: append(options.Via, place), FromCluster: way.Backlog})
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

// describeChannelOf is blank for a transmission queue whose channel has nothing to tell.
func (e Explainer) describeChannelOf(xmitq string) string {
	for _, status := range e.Channels.Statuses() {
		if status.XmitQ == xmitq {
			return describeChannel(status)
		}
	}
	if name := e.Channels.Serving(xmitq); name != "" {
		if def, _ := e.QMgr.Definition(object.Queues, xmitq); !isBacklog(def) {
			return fmt.Sprintf("channel %[1]s has not been started: START CHANNEL('%[1]s')", name)
		}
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

func isBacklog(def object.Definition) bool {
	_, is := route.BacklogChannel(def)
	return is
}
