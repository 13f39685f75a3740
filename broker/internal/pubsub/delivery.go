package pubsub

import (
	"context"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
)

// surveyWait is how long a survey waits for the clusters' directories, for all its subscriptions together.
const surveyWait = time.Second

// DeliveryType says where a subscription's queue is.
type DeliveryType string

const (
	ToLocalQueue DeliveryType = "LOCAL"
	// ToClusterQueue is for a cluster queue that has an instance here, and others elsewhere.
	ToClusterQueue DeliveryType = "CLUSTER"
	ToRemoteQueue  DeliveryType = "REMOTE"
	ToNoQueue      DeliveryType = "NONE"
)

// Delivery is where a subscription's copies go, after any aliases and remote queue definitions. A queue's figures count all
// its messages, whoever has put them.
type Delivery struct {
	Type DeliveryType
	// To has no QMgr if the queue is here, or if a cluster has several instances of it.
	To route.Address
	// Status is that of the queue, if IsHere.
	Status qmgr.QueueStatus
	// InTransit counts the messages on the transmission queues that lead to the queue. TransmissionQueue is the deepest of those.
	InTransit         int
	TransmissionQueue string
	// HeldBack counts the subscription's own copies on waiting queues.
	HeldBack int
	// Consumers counts those on this queue manager, whether they have opened the subscription or its queue.
	Consumers int
	// Problem says why the type is ToNoQueue.
	Problem error
}

func (d Delivery) IsHere() bool { return d.Type == ToLocalQueue || d.Type == ToClusterQueue }

// Survey returns a function that describes subscriptions as they are now, for one goroutine. It resolves each destination once.
func (e *Engine) Survey(ctx context.Context) func(*Subscription) Delivery {
	deadline, known := time.Now().Add(surveyWait), make(map[route.Address]Delivery)
	return func(s *Subscription) Delivery {
		to := s.Destination()
		d, isKnown := known[to]
		if s.Managed() {
			d = Delivery{Type: ToLocalQueue, To: to}
			d.Status, _ = e.shared.qm.QueueStatus(to.Queue)
		} else if !isKnown {
			ctx, cancel := context.WithDeadline(ctx, deadline)
			defer cancel()
			d = e.shared.deliveryTo(ctx, to)
			known[to] = d
		}
		d.Consumers = max(s.Handles(), d.Status.Inputs)
		if queues := e.Waiting.Queues; !queues.Empty() {
			d.HeldBack = queues.Find(s.waitingKey()).Depth + queues.Find(s.withheldKey()).Depth
		}
		return d
	}
}

func (c *shared) deliveryTo(ctx context.Context, to route.Address) Delivery {
	var instances []route.Candidate
	r, err := c.qm.Resolve(ctx, route.Request{Address: to, DryRun: true, Candidates: &instances})
	if err == nil && r.Topic != "" {
		err = qmgr.ErrRepublished
	}
	if err != nil {
		return Delivery{Type: ToNoQueue, To: to, Problem: err}
	}
	d := Delivery{Type: ToLocalQueue, To: route.Address{Queue: r.Queue}}
	transmissionQueues := make(map[string]bool)
	if r.Onward == nil {
		d.Status, _ = c.qm.QueueStatus(r.Queue)
	} else {
		d = Delivery{Type: ToRemoteQueue, To: route.Address{Queue: r.Onward.Queue, QMgr: r.Onward.QMgr}}
		transmissionQueues[r.Queue] = true
	}
	for _, instance := range instances {
		if instance.Local {
			continue
		}
		transmissionQueues[route.BacklogName(instance.Channel)] = true
		if r.Onward == nil {
			d.Type = ToClusterQueue
		} else if instance.QMgr != r.Member && r.Onward.QMgr == r.Member {
			d.To.QMgr = ""
		}
	}
	d.InTransit, d.TransmissionQueue = c.depthOfAll(transmissionQueues)
	return d
}

func (c *shared) depthOfAll(queues map[string]bool) (total int, deepest string) {
	most := -1
	for name := range queues {
		status, exists := c.qm.QueueStatus(name)
		total += status.Depth
		if exists && (status.Depth > most || status.Depth == most && name < deepest) {
			most, deepest = status.Depth, name
		}
	}
	return total, deepest
}
