package amqp

import (
	"slices"

	"github.com/ferrymq/ferry/broker/internal/session"
	"github.com/ferrymq/ferry/internal/transport/amqpcodec"
)

// link is what producer links and consumer links share. Ferry answers with the handle that the peer chose.
type link struct {
	conn        *connection
	amqpSession *amqpSession
	name        linkName
	handle      uint32
	// One of these is set, unless the attach was refused.
	producer  *producerLink
	consumer  *consumerLink
	opened    *session.Handle      // Of its output, input or browser, if it has one.
	dynamic   session.DynamicQueue // The queue that was made for this link. A temporary one is deleted with it.
	exclusive bool

	// The connection's lock guards these.
	attached  bool             // The answer to the attach has been sent.
	failed    bool             // Ferry detached it, and does not wait for the peer before it releases messages.
	detached  bool             // Nothing more is sent or taken.
	withdrawn *amqpcodec.Error // Why it is about to be detached: it has lost its authority.
}

func (s *amqpSession) attach(a *amqpcodec.Attach) error {
	switch {
	case a.Handle > s.handleMax:
		return amqpcodec.CondFramingError.Errorf("handle %d is over handle-max, %d", a.Handle, s.handleMax)
	case s.handles[a.Handle] != nil:
		return amqpcodec.CondHandleInUse.Errorf("handle %d is attached already", a.Handle)
	case s.links >= maxLinks:
		return amqpcodec.CondResourceLimitExceeded.Errorf("a connection may have %d links: close some", maxLinks)
	}
	// Opening may wait on the cluster, and earlier messages should not wait with it.
	s.pipeline.submit()
	l := &link{conn: s.connection, amqpSession: s, name: linkName{s.client, a.Name, a.Role}, handle: a.Handle}
	s.handles[a.Handle] = l
	s.links++
	if before, taken := s.server.registry.links.Swap(l.name, l); taken {
		before.(*link).steal()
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
	err := l.conn.session.CheckHandles(s.links)
	if err != nil && a.Role == amqpcodec.RoleSender {
		answer.Target, answer.Coordinator = nil, nil
	} else if err != nil {
		answer.Source = nil
	} else if a.Role == amqpcodec.RoleSender {
		if l.producer, err = l.openTarget(a, &answer); err != nil {
			answer.Target, answer.Coordinator = nil, nil
		}
	} else if l.consumer, err = l.openSource(a, &answer); err != nil {
		answer.Source = nil
	}
	l.exclusive = a.Source != nil && slices.Contains(a.Source.Capabilities, exclusive)
	l.start(&answer, err)
	l.opened.AfterWithdrawal(l.withdraw)
	return nil
}

// start answers the attach. A link that is refused is attached and then detached at once, as the specification requires.
func (l *link) start(answer *amqpcodec.Attach, refusal error) {
	s := l.amqpSession
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sendFrame(answer)
	l.attached = true
	if refusal == nil {
		l.conn.addLink(l)
	}
	switch {
	case refusal != nil:
		s.logger.Debug("link refused", "error", refusal)
		l.fail(toAMQP(refusal))
	case l.producer != nil:
		l.producer.grantCredit()
	default:
		go l.consumer.run()
	}
}

// withdraw ends a link that has lost its authority. Its handle refuses all further work, and the link is detached once
// the peer has been told of the work that was done.
func (l *link) withdraw(cause error) {
	l.conn.mu.Lock()
	defer l.conn.mu.Unlock()
	l.withdrawn = toAMQP(cause)
	if l.producer != nil {
		l.producer.failIfWithdrawn()
	} else {
		l.consumer.interrupt()
		l.consumer.wake()
	}
}

// steal detaches a link, which may be another connection's, and waits until it has closed its queue.
func (l *link) steal() {
	l.conn.mu.Lock()
	attached := l.attached
	if attached {
		l.fail(amqpcodec.CondLinkStolen.Errorf("the link was attached again, by the same container and name: give each link a name of its own"))
	}
	l.conn.mu.Unlock()
	if attached && l.consumer != nil {
		<-l.consumer.closed
	}
}

// fail detaches the link from this end. The caller holds the lock. The peer's detach then closes it.
func (l *link) fail(cause *amqpcodec.Error) {
	if !l.detached {
		l.stopTraffic()
		l.amqpSession.sendFrame(&amqpcodec.Detach{Handle: l.handle, Closed: true, Error: truncated(cause, l.conn.peerFrameSize)})
		l.failed = true
		if l.consumer != nil {
			l.consumer.releaseAll()
		}
	}
}

// stopTraffic ends all sending and taking on the link. The caller holds the lock.
func (l *link) stopTraffic() {
	l.opened.Unlist()
	l.detached = true
	l.conn.removeLink(l)
	if l.consumer != nil {
		l.consumer.stopWaiting()
		l.consumer.stopPacing()
		l.consumer.wake()
	}
}

// detach answers once the puts and outcomes that came on the link are on disk.
func (s *amqpSession) detach(d *amqpcodec.Detach) error {
	l, err := s.link(d.Handle)
	if err != nil {
		return err
	}
	s.mu.Lock()
	answered := l.detached
	l.stopTraffic()
	s.mu.Unlock()
	s.closeLinks([]*link{l}, linkEndByPeer(d.Error))
	if !answered {
		answer := amqpcodec.Detach{Handle: l.handle, Closed: d.Closed}
		if d.Closed && d.Error == nil {
			answer.Error = l.unsubscribe()
		}
		s.lockAndSend(s.channel, &answer)
	}
	return nil
}

// closeLinks commits what the links have received, and frees all that they hold. Their traffic must all have been
// stopped, or a message that one releases would go out on the next. All messages are released together, so that they
// keep their order. Only the reader calls it.
func (c *connection) closeLinks(links []*link, how linkEnd) {
	c.pipeline.wait()
	for _, l := range links {
		l.collectMessages()
		if l.producer != nil && how == linkClosed {
			l.producer.forgetSendIDs()
		}
	}
	c.mu.Lock()
	c.pipeline.toRelease, c.pipeline.abandoned = appendAbandoned(c.pipeline.toRelease, c.pipeline.abandoned, how), nil
	c.mu.Unlock()
	c.pipeline.release()
	for _, l := range links {
		l.close()
	}
}

// collectMessages lists the link's messages for release. It also rolls back the link's transactions and deletes its
// temporary queue, before the release lets other consumers take anything.
func (l *link) collectMessages() {
	s := l.amqpSession
	if l.consumer != nil {
		<-l.consumer.stopped
		s.mu.Lock()
		s.pipeline.toRelease, s.pipeline.abandoned = l.consumer.collectMessages(s.pipeline.toRelease, s.pipeline.abandoned)
		s.mu.Unlock()
	}
	if l.producer != nil {
		l.producer.close()
	}
	l.dynamic.Close()
}

func (l *link) close() {
	s := l.amqpSession
	if l.consumer != nil && !l.failed {
		l.consumer.closeHandles()
	}
	s.server.registry.links.CompareAndDelete(l.name, l)
	delete(s.handles, l.handle)
	s.links--
}
