package diagnose

import (
	"fmt"
	"slices"

	"github.com/ferrymq/ferry/broker/internal/channel"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/broker/internal/trigger"
	"github.com/ferrymq/ferry/internal/mq/mqtext"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// backlog is all that decides whether a transmission queue's messages will leave.
type backlog struct {
	queue       string
	getDisabled bool
	hasReader   bool // A channel or an application has it open for input.
	trigger     trigger.Outlook
	senders     []sendingChannel
}

// sendingChannel is a channel whose XMITQ is the queue.
type sendingChannel struct {
	channel.Status      // Its State is INACTIVE if it has not run.
	started        bool // It connects whenever it has a message.
	canCall        bool // It is false for a SVR without a CONNAME.
}

func isSenderOrServer(def object.Definition) bool {
	kind := object.ChannelType.Of(def)
	return (kind == object.Sender || kind == object.Server) && !def.IsTemplate()
}

// checkBacklog reports a transmission queue whose messages nothing will move, or whose oldest message is old.
func (x *examination) checkBacklog(def object.Definition, status qmgr.QueueStatus) {
	depth := status.Depth - status.UncommittedPuts
	if depth == 0 {
		return
	}
	b := backlog{
		queue: def.Name(), getDisabled: !object.Get.Of(def), hasReader: status.Inputs > 0,
		trigger: trigger.Explain(x.QMgr, def, status), senders: x.sendersOf(def),
	}
	if advice, stalled := b.advise(); stalled || status.OldestAge >= x.age {
		x.report("backlog", b.queue, "%s holds %s, the oldest for %v; %s", b.queue, mqtext.Count(depth, "message"), status.OldestAge, advice)
	}
}

func (x *examination) sendersOf(xmitq object.Definition) []sendingChannel {
	if x.senders == nil {
		x.indexSenders()
	}
	if name, automatic := route.BacklogChannel(xmitq); automatic {
		return append(x.senders[xmitq.Name()], sendingChannel{Status: x.statusOf(name, object.ClusterSender), started: true, canCall: true})
	}
	return x.senders[xmitq.Name()]
}

func (x *examination) indexSenders() {
	x.senders = make(map[string][]sendingChannel)
	for _, def := range x.QMgr.Catalog.Definitions(object.Channels) {
		if isSenderOrServer(def) {
			s := sendingChannel{Status: x.statusOf(def.Name(), object.ChannelType.Of(def)), canCall: object.ConnName.Of(def) != ""}
			started, stopped := x.Channels.ControlState(def.Name())
			if s.started = started && s.canCall; stopped {
				s.State = channel.Stopped
			}
			x.senders[object.XmitQ.Of(def)] = append(x.senders[object.XmitQ.Of(def)], s)
		}
	}
}

func (x *examination) statusOf(name string, kind object.ChannelKind) channel.Status {
	if at := slices.IndexFunc(x.channels, func(c channel.Status) bool { return c.Name == name && !c.Receives() }); at >= 0 {
		return x.channels[at]
	}
	return channel.Status{Name: name, Type: kind, State: channel.Inactive}
}

func (s sendingChannel) isFailing() bool {
	return s.State == channel.Retrying || s.State == channel.Stopped
}

// isWorking reports whether the channel is sending, or is about to.
func (s sendingChannel) isWorking() bool {
	return !s.isFailing() && (s.started || s.State != channel.Inactive)
}

// isTriggerable reports whether a trigger would start the channel.
func (s sendingChannel) isTriggerable() bool { return s.canCall && s.State == channel.Inactive }

// advise says why the messages wait, and what to do. stalled says that waiting will not help, so their age does not matter.
func (b backlog) advise() (advice string, stalled bool) {
	if b.getDisabled {
		return fmt.Sprintf("no channel can read it: ALTER QLOCAL('%s') GET(ENABLED)", b.queue), true
	}
	if at := slices.IndexFunc(b.senders, sendingChannel.isWorking); at >= 0 {
		return describeChannel(b.senders[at].Status) + "; if it runs, see whether the partner's end is PAUSED on a full queue", false
	}
	obstacle, expected := b.triggerObstacle()
	if at := slices.IndexFunc(b.senders, sendingChannel.isFailing); at >= 0 && !expected {
		return "they leave once the channel runs, and " + describeChannel(b.senders[at].Status), true
	}
	switch {
	case len(b.senders) == 0:
		advice = "no channel serves it: define a SDR with that XMITQ, and start it"
	case slices.ContainsFunc(b.senders, sendingChannel.isTriggerable):
		name := b.senders[slices.IndexFunc(b.senders, sendingChannel.isTriggerable)].Name
		advice = fmt.Sprintf("channel %[1]s has not been started: START CHANNEL('%[1]s')", name)
	default:
		advice = fmt.Sprintf("channel %s is a SVR without a CONNAME, and waits to be called: START its requester on the partner", b.senders[0].Name)
	}
	if obstacle != "" {
		advice += ". Triggering does not start it, since " + obstacle
	}
	return advice, !expected && !b.hasReader
}

// triggerObstacle says why the queue's triggering starts none of its channels. expected says that it will, in time.
func (b backlog) triggerObstacle() (obstacle string, expected bool) {
	t := b.trigger
	willStart := func(s sendingChannel) bool { return s.isTriggerable() && (t.Channel == "" || t.Channel == s.Name) }
	switch {
	case !t.Due && !t.Gathering, !t.StartsChannel, slices.ContainsFunc(b.senders, willStart):
		return t.Obstacle, t.Due || t.Gathering
	case t.Channel != "" && !slices.ContainsFunc(b.senders, func(s sendingChannel) bool { return s.Name == t.Channel }):
		return fmt.Sprintf("its trigger names %s, which is not a channel with this XMITQ: correct TRIGDATA, or the USERDATA of its PROCESS", object.Quote(t.Channel)), false
	}
	return "", false
}
