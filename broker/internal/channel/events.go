package channel

import (
	"context"
	"errors"
	"fmt"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/qmgr/event"
	"github.com/ferrymq/ferry/internal/transport/certs"
)

// reporter makes the events of one channel instance. A channel that keeps failing is reported once, when it begins to, and again
// only if it gives up. One goroutine at a time uses it.
type reporter struct {
	running bool
	stopped string // The qualifier of the last stop that was reported.
	tls     bool   // A failure of TLS has been reported since the channel last ran.
}

func (r *reporter) started(log *event.Log, s Status) {
	*r = reporter{running: true}
	log.Emit(channelEvent(event.ChannelStarted, s, "is running"))
}

// ended reports that a channel which was running has stopped without a fault.
func (r *reporter) ended(log *event.Log, s Status, cause error) {
	if r.running {
		r.stop(log, s, event.StoppedOK, "has ended", cause)
	}
}

func (r *reporter) failed(log *event.Log, s Status, qualifier string, cause error) {
	if certs.IsRefusal(cause) && !r.tls {
		r.tls = true
		log.Emit(channelEvent(event.RefusedTLS, s, "has failed in TLS: "+cause.Error()))
	}
	switch qualifier {
	case r.stopped:
	case event.StoppedRetry:
		r.stop(log, s, qualifier, "is retrying", cause)
	case event.StoppedDisabled:
		r.stop(log, s, qualifier, "has stopped until it is started", cause)
	default:
		r.stop(log, s, qualifier, "has failed", cause)
	}
}

func (r *reporter) stop(log *event.Log, s Status, qualifier, outcome string, cause error) {
	r.running, r.stopped = false, qualifier
	e := channelEvent(event.ChannelStopped, s, outcome+": "+cause.Error())
	e.Qualifier, e.Details["cause"] = qualifier, cause.Error()
	log.Emit(e)
}

func channelEvent(kind string, s Status, what string) event.Event {
	e := event.Event{Kind: kind, Object: s.Name, Details: event.Details{}}
	for key, value := range map[string]string{"type": string(s.Type), "partner": s.Partner, "connection": s.ConnName, "xmitq": s.XmitQ, "cluster": s.Cluster} {
		if value != "" {
			e.Details[key] = value
		}
	}
	switch {
	case s.Partner == "":
	case s.Receives():
		what = "from " + s.Partner + " " + what
	default:
		what = "to " + s.Partner + " " + what
	}
	e.Text = fmt.Sprintf("channel %s %s", s.Name, what)
	return e
}

// reportFailure is for a channel that calls its partner.
func (al *attemptLoop) reportFailure() {
	qualifier := event.StoppedRetry
	if al.gaveUp {
		qualifier = event.StoppedDisabled
	}
	al.events.failed(al.manager.qm.Events, al.status.read(), qualifier, al.failure)
}

// reportEndOfCall is for a server channel that only answers a requester.
func (s *sender) reportEndOfCall(cause error) {
	if _, asked := errors.AsType[remoteCloseError](cause); asked {
		s.events.ended(s.manager.qm.Events, s.status.read(), cause)
	} else {
		s.events.failed(s.manager.qm.Events, s.status.read(), event.StoppedError, cause)
	}
}

func (r *receiver) reportEnd(cause error) {
	_, asked := errors.AsType[remoteCloseError](cause)
	if asked || errors.Is(cause, errClosing) || errors.Is(cause, errStopped) {
		r.events.ended(r.manager.qm.Events, r.status.read(), cause)
	} else if r.events.running {
		r.events.failed(r.manager.qm.Events, r.status.read(), event.StoppedError, cause)
	}
}

// endCause says why a sender has ended a connection of its own accord.
func (s *sender) endCause() error {
	switch {
	case s.idle:
		return errIdle
	case s.manager.tasks.Context().Err() != nil:
		return errClosing
	case s.manager.controls.of(s.name).Stopped || s.idleRequested():
		return errStopped
	}
	return errors.New("its partner has changed, is down or is suspended")
}

func (m *Manager) reportStopCommand(ctx context.Context, name string, options StopOptions) {
	e := event.Event{Kind: event.ChannelStoppedByUser, Object: name, Qualifier: event.StoppedDisabled, Text: "channel " + name + " was stopped by a command"}
	if options.Inactive {
		e.Qualifier, e.Text = event.StoppedOK, "channel "+name+" was made inactive by a command"
	}
	m.qm.Events.Emit(auth.Attributed(ctx, e))
}
