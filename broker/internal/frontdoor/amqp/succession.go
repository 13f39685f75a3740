package amqp

import "github.com/ferrymq/ferry/broker/internal/qmgr"

// An application may open a consumer for each message, and commit after several. A group passes to another consumer only once its
// owner's messages are committed, so such an application would wait for itself. A new consumer therefore takes over the groups
// of those in its AMQP session that have ended within a transaction.

// withSuccession completes the options of a link that is being attached. Only the reader calls it.
func (l *consumerLink) withSuccession(options qmgr.InputOptions) qmgr.InputOptions {
	options.Label = l
	s := l.amqpSession
	ended := s.endedInTransaction()
	if len(ended) > 0 {
		options.Succeeds = func(label any, closed bool) bool {
			other, isLink := label.(*consumerLink)
			return isLink && other.amqpSession == s && (closed || ended[other])
		}
	}
	return options
}

// endedInTransaction returns the links with outcomes in an open transaction, and for each whether it has ended. Qpid JMS does not
// detach a closed consumer before the transaction ends. It withdraws the credit, and releases what it has prefetched.
func (s *amqpSession) endedInTransaction() map[*consumerLink]bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	outcomes := make(map[*consumerLink]int)
	for _, t := range s.transactions.open {
		for _, v := range t.outcomes {
			if v.link.amqpSession == s {
				outcomes[v.link]++
			}
		}
	}
	ended := make(map[*consumerLink]bool, len(outcomes))
	for l, count := range outcomes {
		ended[l] = l.detached || l.credit == 0 && l.holding == count
	}
	return ended
}
