package amqp

import (
	"slices"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/internal/transport/amqpcodec"
)

// link is what both kinds of link share. Ferry answers with the handle that the peer chose.
type link struct {
	session *session
	name    linkName
	handle  uint32
	// One of these is set, unless the attach was refused.
	receiving *receiving
	sending   *sending
	opens     qmgr.Handle // Zero if it has no queue of its own.
	temporary string      // The queue that was made for this link, and goes with it.

	// The connection's lock guards these.
	attached bool // The answer to the attach has been sent.
	failed   bool // Ferry detached it, and does not wait for the peer before it gives messages back.
	detached bool // Nothing more is sent or taken.
}

func (s *session) attach(a *amqpcodec.Attach) error {
	switch {
	case a.Handle > s.handleMax:
		return errorf(amqpcodec.CondFramingError, "handle %d is over handle-max, %d", a.Handle, s.handleMax)
	case s.handles[a.Handle] != nil:
		return errorf(amqpcodec.CondHandleInUse, "handle %d is attached already", a.Handle)
	case s.links >= maxLinks:
		return errorf(amqpcodec.CondResourceLimitExceeded, "a connection may have %d links: close some", maxLinks)
	}
	// Opening may wait on the cluster, and earlier messages should not wait with it.
	s.work.submit()
	l := &link{session: s, name: linkName{s.scoped(s.container), a.Name, a.Role}, handle: a.Handle}
	s.handles[a.Handle] = l
	s.links++
	if before := s.server.registry.claim(l); before != nil {
		before.steal()
	}
	answer := amqpcodec.Attach{
		Name: a.Name, Handle: a.Handle, Role: !a.Role, Source: a.Source, Target: a.Target,
		SenderSettleMode: a.SenderSettleMode, ReceiverSettleMode: a.ReceiverSettleMode,
	}
	for _, capability := range []string{"DELAYED_DELIVERY", sharedSubs} {
		if slices.Contains(a.DesiredCapabilities, capability) {
			answer.OfferedCapabilities = append(answer.OfferedCapabilities, capability)
		}
	}
	var err error
	if a.Role == amqpcodec.RoleSender {
		if l.receiving, err = l.openTarget(a, &answer); err != nil {
			answer.Target, answer.Coordinator = nil, nil
		}
	} else if l.sending, err = l.openSource(a, &answer); err != nil {
		answer.Source = nil
	}
	l.start(&answer, err)
	return nil
}

func (l *link) start(answer *amqpcodec.Attach, refusal error) {
	s := l.session
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sendFrame(answer)
	l.attached = true
	if refusal == nil && l.opens.Queue != "" {
		s.opened[l] = l.opens
	}
	switch {
	case refusal != nil:
		s.logger.Debug("link refused", "error", refusal)
		l.fail(toAMQP(refusal))
	case l.receiving != nil:
		l.receiving.grant()
	default:
		go l.sending.run()
	}
}

// steal detaches a link, which may be another connection's, and waits until it has let go of its queue.
func (l *link) steal() {
	l.session.mu.Lock()
	attached := l.attached
	if attached {
		l.fail(errorf(amqpcodec.CondLinkStolen, "the link was attached again, by the same container and name: give each link a name of its own"))
	}
	l.session.mu.Unlock()
	if attached && l.sending != nil {
		<-l.sending.closed
	}
}

// fail detaches the link from this end. The caller holds the lock. The peer's detach then closes it.
func (l *link) fail(cause *amqpcodec.Error) {
	if !l.detached {
		l.silence()
		l.session.sendFrame(&amqpcodec.Detach{Handle: l.handle, Closed: true, Error: fitted(cause, l.session.peerFrameSize)})
		l.failed = true
		if l.sending != nil {
			l.sending.releaseAll()
		}
	}
}

// silence stops all traffic on the link. The caller holds the lock.
func (l *link) silence() {
	delete(l.session.opened, l)
	l.detached = true
	if l.sending != nil {
		l.sending.stopWaiting()
		l.sending.wake()
	}
}

// detach answers once what the link has received and settled is on disk.
func (s *session) detach(d *amqpcodec.Detach) error {
	l, err := s.link(d.Handle)
	if err != nil {
		return err
	}
	s.mu.Lock()
	answered := l.detached
	l.silence()
	s.mu.Unlock()
	s.closeLinks([]*link{l}, closing(d.Error))
	if !answered {
		answer := amqpcodec.Detach{Handle: l.handle, Closed: d.Closed}
		if d.Closed && d.Error == nil {
			answer.Error = l.unsubscribe()
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.sendFrame(&answer)
	}
	return nil
}

// closeLinks lets what has been received take effect, and frees all that the links have. They are all silenced,
// or what one gives back would go out on the next; and it all goes back at once, so that it keeps its order.
// Only the reader calls it.
func (c *connection) closeLinks(links []*link, how departure) {
	c.work.settle()
	for _, l := range links {
		l.surrender()
		if l.receiving != nil && how == linkClosed {
			l.receiving.forgetSendIDs()
		}
	}
	c.mu.Lock()
	c.work.returned, c.work.abandoned = returnAbandoned(c.work.returned, c.work.abandoned, how), nil
	c.mu.Unlock()
	c.work.release()
	for _, l := range links {
		l.close()
	}
}

// surrender lists the link's messages for release, and ends what would let others take them out of turn.
func (l *link) surrender() {
	s := l.session
	if l.sending != nil {
		<-l.sending.stopped
		s.mu.Lock()
		s.work.returned, s.work.abandoned = l.sending.surrender(s.work.returned, s.work.abandoned)
		s.mu.Unlock()
	}
	if l.receiving != nil {
		l.receiving.close()
	}
	if l.temporary != "" {
		s.server.QMgr.DeleteTemporary(l.temporary)
	}
}

func (l *link) close() {
	s := l.session
	if l.sending != nil && !l.failed {
		l.sending.closeHandles()
	}
	s.server.registry.drop(l)
	delete(s.handles, l.handle)
	s.links--
}
