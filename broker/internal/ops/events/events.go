// Package events publishes a queue manager's events, and makes those that no other part does: its start and stop (events.go), and
// the changes among its clusters' members (members.go).
package events

import (
	"context"
	"encoding/json"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/cluster"
	"github.com/ferrymq/ferry/broker/internal/pubsub"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/event"
	"github.com/ferrymq/ferry/internal/background"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/mqtext"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/topic"
)

const (
	batchSize = 100
	// lookupTimeout bounds a batch's wait for a cluster to say where the subscribers' queues are.
	lookupTimeout = 2 * time.Second
	warnEvery     = time.Minute
)

// Service reads the log of events on a goroutine of its own, so that no operation waits for a subscriber or for the disk.
type Service struct {
	qm                   *qmgr.Manager
	topics               *pubsub.Engine
	lastRunFailed        bool
	logger               hclog.Logger
	publishing, watching *background.Group

	// Only the publishing goroutine uses these, and Close once that has ended.
	published event.Cursor
	warned    time.Time
}

// New returns a service that must be closed before the engine is. Events stay in the log until Start.
func New(qm *qmgr.Manager, topics *pubsub.Engine, lastRunFailed bool, logger hclog.Logger) *Service {
	return &Service{qm: qm, topics: topics, lastRunFailed: lastRunFailed, logger: logger, publishing: background.Start(), watching: background.Start()}
}

// Start is called once the configuration file has set the switches.
func (s *Service) Start(clusters *cluster.Manager) {
	started := event.Event{Kind: event.QMgrStarted, Object: s.qm.Name(), Text: "the queue manager has started", Details: event.Details{"recovered": s.lastRunFailed}}
	if s.lastRunFailed {
		started.Text += ", and its last run did not end cleanly"
	}
	s.qm.Events.Emit(started)
	s.qm.Catalog.Watch(func(before, after object.Definition) {
		if on := event.IsOn(after, event.QueueHigh); after.Type() == object.QMgr && on != event.IsOn(before, event.QueueHigh) {
			s.qm.ReportDepths(on)
		}
	})
	s.qm.ReportDepths(s.qm.Events.IsOn(event.QueueHigh))
	s.publishing.Go(s.keepPublishing)
	s.watching.Go(newMemberWatch(s.qm, clusters, s.logger).run)
}

// Stopping is called while readers are still connected. What the stop then does to the clusters is no news about their members.
func (s *Service) Stopping() {
	s.watching.Cancel()
	s.qm.Events.Flush()
	s.qm.Events.Emit(event.Event{Kind: event.QMgrStopping, Object: s.qm.Name(), Text: "the queue manager is stopping"})
}

// Close publishes what is left.
func (s *Service) Close() {
	s.qm.ReportDepths(false)
	s.watching.Stop()
	s.publishing.Stop()
	s.qm.Events.Flush()
	s.catchUp(s.publishing.Context())
}

func (s *Service) keepPublishing(ctx context.Context) {
	for {
		written := s.qm.Events.Written.Next()
		s.catchUp(ctx)
		select {
		case <-written:
		case <-ctx.Done():
			return
		}
	}
}

// catchUp publishes all that the log has. Once ctx has ended, it waits for no cluster.
func (s *Service) catchUp(ctx context.Context) {
	for more := true; more; {
		page := s.qm.Events.After(s.published, event.Filter{}, batchSize)
		s.published, more = page.Next, page.More
		batch := make([]pubsub.Event, len(page.Events))
		for i, e := range page.Events {
			batch[i] = publicationOf(e)
		}
		ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
		lost, cause := s.topics.Dispatcher.PublishEvents(ctx, batch, page.Missed)
		cancel()
		if total := s.qm.Events.Undelivered.Add(lost); lost > 0 && time.Since(s.warned) > warnEvery {
			s.warned = time.Now()
			s.logger.Warn("subscriptions have missed events", "since_start", total, "cause", cause)
		}
	}
}

func publicationOf(e event.Event) pubsub.Event {
	body, _ := json.Marshal(e) // It holds only text, numbers and booleans.
	properties := []message.Property{
		{Name: "kind", Value: message.StringValue(e.Kind)},
		{Name: "qmgr", Value: message.StringValue(e.QMgr)},
		{Name: "run", Value: message.StringValue(e.Run)},
		{Name: "sequence", Value: message.LongValue(int64(e.Sequence))},
	}
	if e.Reason != 0 {
		properties = append(properties, message.Property{Name: "reason", Value: message.LongValue(int64(e.Reason))})
	}
	if e.Object != "" {
		properties = append(properties, message.Property{Name: "object", Value: message.StringValue(e.Object)})
	}
	if e.User != "" {
		properties = append(properties, message.Property{Name: "user", Value: message.StringValue(e.User)})
	}
	return pubsub.Event{
		Topic: topic.Join(topic.Join(topic.EventsRoot, e.Kind), mqtext.Printable(e.Object)),
		Parts: message.Parts{Body: message.TextBody(string(body)), Properties: properties, ContentType: "application/json"},
	}
}
