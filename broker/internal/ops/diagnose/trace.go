package diagnose

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/cluster"
	"github.com/ferrymq/ferry/broker/internal/ops/remote"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/repository"
)

// The causes for which a queue manager gives no answer.
const (
	failureDown        = "down"
	failureUnreachable = "unreachable"
	failureRefused     = "refused"
	failureChannel     = "channel" // Its channel has no address at which to ask.
)

// search is one queue manager's part in a trace.
type search struct {
	Diagnoser
	trace    client.Trace
	onward   client.TraceOptions
	targets  []remote.Target // Those that have yet to be asked.
	down     map[string]bool // The QMIDs of the members that gossip sees as down.
	followed map[string]bool // The channels whose partners are among the targets, or have been asked.
}

// Trace gathers what is known of a message. The first queue manager asks all members of its clusters. Each one that
// has seen the message also asks its other clusters, and the partner of each channel that took the message.
func (d Diagnoser) Trace(ctx context.Context, id message.ID, options client.TraceOptions) (client.Trace, error) {
	here, err := d.traceHere(id, options.ByCorrelation)
	isFirst := len(options.Via) == 0
	if err != nil || !isFirst && len(here.Events)+len(here.Now) == 0 || slices.Contains(options.Via, d.QMgr.Name()) || len(options.Via) > maxVia {
		return here, err
	}
	clusters := slices.DeleteFunc(d.Clusters.Names(), func(name string) bool { return slices.Contains(options.Covered, name) })
	s := &search{Diagnoser: d, trace: here, down: map[string]bool{}, followed: map[string]bool{}, onward: client.TraceOptions{
		ByCorrelation: options.ByCorrelation, Via: append(options.Via, d.QMgr.Name()), Covered: append(options.Covered, clusters...),
	}}
	hasForgotten := here.Searched[0].History != historyWhole
	s.addMembers(ctx, clusters)
	s.addPartners(here)
	s.ask(ctx)
	if !isFirst {
		return s.trace, nil
	}
	// The message may have left by any channel. Only the first queue manager tries them all, which bounds the questions.
	if state, _ := conclude(s.trace); state == client.TraceUnknown && hasForgotten {
		for _, def := range d.QMgr.Catalog.Definitions(object.Channels) {
			if started, stopped := d.Channels.ControlState(def.Name()); started || stopped || object.ChannelType.Of(def) == object.Server {
				s.follow(def.Name())
			}
		}
		s.ask(ctx)
	}
	s.trace.State, s.trace.Gaps = conclude(s.trace)
	return s.trace, nil
}

func (s *search) addMembers(ctx context.Context, clusters []string) {
	if len(clusters) == 0 {
		return
	}
	rosters, listed := s.Clusters.Rosters(ctx), map[string]bool{s.QMgr.QMID(): true}
	for _, name := range clusters {
		roster := cluster.Roster{Complete: true}
		var err error
		if at := slices.IndexFunc(rosters, func(r cluster.Roster) bool { return r.Cluster == name }); at >= 0 {
			roster = rosters[at]
		} else { // This queue manager is not a member, or its repository did not open.
			roster.Members, err = s.Clusters.Roster(ctx, name)
		}
		if !roster.Complete {
			err = errors.New("no full repository answers, so the list of members may be incomplete")
		}
		if err != nil {
			s.fail("any other member of cluster "+name, failureUnreachable, err)
		}
		for _, p := range roster.Members {
			if !listed[p.QMID] {
				listed[p.QMID], s.down[p.QMID] = true, p.Liveness == repository.Down
				s.targets = append(s.targets, remote.Target{Name: p.Name, Identity: p.QMID, Addresses: []string{p.Address}})
			}
		}
	}
}

// addPartners follows the channels that have taken the message from here, or may be sending it.
func (s *search) addPartners(here client.Trace) {
	for _, event := range here.Events {
		if name, left := departure(event); left {
			s.follow(name)
		}
	}
	for _, event := range here.Now {
		if event.To != "" && event.Action == actionHeld {
			s.follow(s.Channels.SenderFor(event.Queue))
		}
	}
}

// follow adds the partner of a SDR or SVR to the targets. The partner of a cluster sender is asked as a member.
func (s *search) follow(channel string) {
	def, _ := s.QMgr.Catalog.Definition(object.Channels, channel)
	if !isSenderOrServer(def) || s.followed[channel] {
		return
	}
	s.followed[channel] = true
	name := "the partner of channel " + channel
	if addresses, _ := object.ParseConnName(object.ConnName.Of(def)); len(addresses) > 0 {
		s.targets = append(s.targets, remote.Target{Name: name, Addresses: addresses, Channel: channel})
	} else {
		s.fail(name, failureChannel, fmt.Errorf("the channel has no CONNAME on %s, so run the trace on the partner", s.QMgr.Name()))
	}
}

func (s *search) fail(name, failure string, cause error) {
	merge(&s.trace, client.Trace{Searched: []client.Searched{{QMgr: name, Failure: failure, Error: cause.Error()}}})
}

// ask adds the answers of the targets to the trace.
func (s *search) ask(ctx context.Context) {
	id := s.trace.MessageID.String()
	answers := remote.AskAll(s.Relay, s.targets, func(c *client.Client) (client.Trace, error) {
		trace, err := c.Trace(ctx, id, s.onward)
		if errors.Is(err, client.ErrTooOld) { // It can still find the request.
			return c.Trace(ctx, id, client.TraceOptions{Via: s.onward.Via, Covered: s.onward.Covered})
		}
		return trace, err
	})
	for _, a := range answers {
		switch {
		case a.Err == nil:
			merge(&s.trace, a.Value)
		case a.Refused:
			s.fail(a.Name, failureRefused, a.Err)
		case s.down[a.Identity]:
			s.fail(a.Name, failureDown, a.Err)
		default:
			s.fail(a.Name, failureUnreachable, a.Err)
		}
	}
	s.targets = nil
	slices.SortStableFunc(s.trace.Events, func(a, b client.TraceEvent) int { return a.Time.Compare(b.Time) })
	slices.SortFunc(s.trace.Searched, func(a, b client.Searched) int { return cmp.Compare(a.QMgr, b.QMgr) })
}

// merge adds one answer to a trace. A queue manager may be reached by several paths, and its first answer counts.
func merge(into *client.Trace, from client.Trace) {
	for _, searched := range from.Searched {
		switch at := slices.IndexFunc(into.Searched, func(s client.Searched) bool { return s.QMgr == searched.QMgr }); {
		case at < 0:
			into.Searched = append(into.Searched, searched)
		case into.Searched[at].Error != "" && searched.Error == "":
			into.Searched[at] = searched
		default:
			continue
		}
		into.Events = appendEventsOf(into.Events, from.Events, searched, from.MessageID)
		into.Now = appendEventsOf(into.Now, from.Now, searched, from.MessageID)
	}
}

// appendEventsOf appends one queue manager's events. An older release leaves out the id, and names the actor only in the text.
func appendEventsOf(to, events []client.TraceEvent, of client.Searched, id client.ID) []client.TraceEvent {
	for _, event := range events {
		if event.QMgr != of.QMgr {
			continue
		}
		if of.History == "" {
			event.MessageID = id
			if _, by, named := strings.Cut(event.Text, " by "); named && (event.Action == actionPut || event.Action == actionRemoved) {
				event.By, _, _ = strings.Cut(by, ",")
			}
		}
		to = append(to, event)
	}
	return to
}
