package session

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/channel"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/mq/topic"
	"github.com/ferrymq/ferry/internal/transport/certs"
)

// channelPlace is a login's relation to the channel that governs its door.
type channelPlace struct {
	door     auth.Door         // Zero for a relayed request, which no such channel governs.
	instance *channel.Instance // Nil, and so without limits, until the login has entered the channel.
	security certs.Security
}

// Enter makes a lasting connection an instance of its door's channel, until its login is closed. It fails if the channel
// is stopped or full. Connect calls it too, so a door needs it only to refuse in its own way.
func (m *Manager) Enter(login *Login, address string) error { return m.enter(login, address, nil) }

// EnterForRequest is Enter for a request that puts, gets or subscribes.
func (s *Session) EnterForRequest(r Request) error {
	s.request.Request = r
	return s.manager.enter(s.Login, r.Address, s.manager.backOutRequestWork)
}

func (m *Manager) enter(login *Login, address string, afterStop func()) (err error) {
	if m.config.Channels == nil || login.place.door.Channel == "" || login.place.instance != nil {
		return nil
	}
	login.place.instance, err = m.config.Channels.Join(login.Context(), channel.Client{
		Door: login.place.door, Address: address, User: login.Principal().Owner(), End: login.stop, AfterStop: afterStop,
		Application: clipLabel(login.request.Application), Security: login.place.security,
	})
	return err
}

// CheckChannel refuses an application's request for anything but messaging while its door's channel is stopped.
func (s *Session) CheckChannel() error {
	if s.manager.config.Channels == nil || s.place.door.Channel == "" {
		return nil
	}
	return s.manager.config.Channels.CheckAdministration(s.place.door, s.Principal())
}

// EndedHere reports whether the door's channel or STOP CONN has ended the login, which is no fault of its messages.
func (l *Login) EndedHere() bool {
	cause := l.stopped.Load()
	return l.wasStopped() || cause != nil && errors.Is(*cause, reason.ChannelNotAvailable)
}

// backOutRequestWork ends the units of work, holds, leases and unprepared XA branches, as the end of a connection would.
// It counts nothing against their messages, whereas their time-outs would.
func (m *Manager) backOutRequestWork() {
	m.work.mu.Lock()
	open := slices.Collect(maps.Values(m.work.open))
	m.work.mu.Unlock()
	for _, w := range open {
		m.work.lockAndEnd(w, Backout{})
	}
	if m.config.Resource != nil {
		m.config.Resource.RollBackOpen()
	}
}

// CheckHandles refuses if a connection has more handles than MAXHANDS. The door counts them, with the one being opened.
func (s *Session) CheckHandles(count int) error {
	if limit := object.MaxHandles.Of(s.qm.Catalog.QMgrDefinition()); count > limit {
		return reason.Errorf(reason.HandleNotAvailable, "the connection has as many handles as MAXHANDS(%d) allows: close some, or raise it with ALTER QMGR", limit)
	}
	return nil
}

// checkLength refuses a message that is longer than the channel's MAXMSGL, in either direction.
func (s *Session) checkLength(m *message.Message) error {
	name, limit := s.place.instance.MaxLength()
	if limit == 0 || len(m.Content) <= limit {
		return nil
	}
	if length := m.Content.Length(); length > limit {
		return reason.Errorf(reason.MessageTooBigForChannel, "the message has %d bytes, which is over MAXMSGL(%d) of channel %s: raise that with ALTER CHANNEL", length, limit, name)
	}
	return nil
}

// passDeliveries returns those of the deliveries that the channel carries, as its client is to see them. It releases a
// message that is too long, and all behind it, and counts no failure. With allOrNone it passes no part of them.
func (s *Session) passDeliveries(deliveries []qmgr.Delivery, allOrNone bool) ([]qmgr.Delivery, error) {
	for i := range deliveries {
		if err := s.checkLength(deliveries[i].Message); err != nil && (i == 0 || allOrNone) {
			qmgr.ReleaseUnseen(deliveries)
			return nil, err
		} else if err != nil {
			qmgr.ReleaseUnseen(deliveries[i:])
			return deliveries[:i], nil
		}
		deliveries[i].Message = s.withoutRoot(deliveries[i].Message)
	}
	return deliveries, nil
}

// passBrowsed is passDeliveries for copies. A browser cannot step back, so it keeps the error for its next call.
func (b *Browser) passBrowsed(found []queue.Browsed, err error) ([]queue.Browsed, error) {
	for i := range found {
		if b.tooLong = b.session.checkLength(found[i].Message); b.tooLong != nil && i == 0 {
			return nil, b.tooLong
		} else if b.tooLong != nil {
			return found[:i], err
		}
		found[i].Message = b.session.withoutRoot(found[i].Message)
	}
	return found, err
}

// underRoot puts a client's topic or pattern below its channel's TPROOT. A temporary topic keeps its name, by which the
// clients of other channels reply to it.
func (s *Session) underRoot(pattern topic.Pattern) (topic.Pattern, error) {
	if pattern.Text == "" {
		return pattern, nil
	}
	root, err := s.place.instance.TopicRoot()
	if root == "" {
		return pattern, err
	}
	if fixed, exact := pattern.Fixed(); exact && strings.HasPrefix(fixed, topic.TemporaryRoot+"/") {
		return pattern, nil
	}
	rooted := pattern.Under(root)
	return rooted, topic.Check(rooted.Text)
}

func (s *Session) addressUnderRoot(to route.Address) (route.Address, error) {
	rooted, err := s.underRoot(topic.Pattern{Text: to.Topic})
	to.Topic = rooted.Text
	return to, err
}

// clientTopic returns a topic as the client names it, and whether the client can name it at all.
func (s *Session) clientTopic(text string) (_ string, visible bool) {
	root, err := s.place.instance.TopicRoot()
	if root == "" {
		return text, err == nil
	}
	if rest, below := strings.CutPrefix(text, root+"/"); below {
		return rest, true
	}
	return text, strings.HasPrefix(text, topic.TemporaryRoot+"/")
}

// withoutRoot returns a message with its topic as the client names it. It leaves m unchanged.
func (s *Session) withoutRoot(m *message.Message) *message.Message {
	if m.Publication == nil {
		return m
	}
	text, _ := s.clientTopic(m.Publication.Topic)
	if text == m.Publication.Topic {
		return m
	}
	shown, publication := *m, *m.Publication
	publication.Topic, shown.Publication = text, &publication
	return &shown
}

// Topic returns the subscription's topic string as its client names it.
func (sub *Subscription) Topic() string {
	text, _ := sub.session.clientTopic(sub.Pattern.Text)
	return text
}

// withinRoot closes and refuses a resumed subscription whose topic is outside the channel's TPROOT.
func withinRoot(sub *Subscription, err error) (*Subscription, error) {
	if err != nil {
		return nil, err
	}
	if _, visible := sub.session.clientTopic(sub.Pattern.Text); !visible {
		sub.Close()
		return nil, reason.Errorf(reason.NoSubscription, "the subscription %s is to a topic outside the channel's TPROOT: subscribe afresh, or alter TPROOT", object.Quote(sub.Name()))
	}
	return sub, nil
}
