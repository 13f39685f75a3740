package pubsub

import (
	"cmp"
	"context"
	"time"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

type keepingKey struct{}

// KeepingPublications returns a context in which a subscription is not deleted while publications wait for it.
func KeepingPublications(ctx context.Context) context.Context {
	return context.WithValue(ctx, keepingKey{}, true)
}

func keepsPublications(ctx context.Context) bool { return ctx.Value(keepingKey{}) == true }

func errPublicationsWait(s *Subscription) error {
	return reason.Errorf(reason.QueueNotEmpty, "publications wait for the subscription %s, and deleting it would discard them: get them first, or run DELETE SUB with ferry mqsc", object.Quote(s.Name()))
}

// holdsPublications reports whether deleting a subscription would discard any. The copies that wait for a DEST queue go there
// even without the subscription.
func (m *SubscriptionManager) holdsPublications(s *Subscription) bool {
	if !s.Managed() {
		return m.waiting.Holds(s.withheldKey())
	}
	status, _ := m.qm.QueueStatus(s.Destination().Queue)
	return status.Depth > 0 || m.waiting.Holds(s.waitingKey())
}

// checkDelete refuses the deletion of a subscription.
func (m *SubscriptionManager) checkDelete(ctx context.Context, s *Subscription) error {
	var err error
	switch {
	case s.Handles() > 0:
		err = reason.Errorf(reason.SubscriptionInUse, "the subscription %s has a consumer: close that first", object.Quote(s.Name()))
	case keepsPublications(ctx) && m.holdsPublications(s):
		err = errPublicationsWait(s)
	}
	return cmp.Or(s.Authorize(ctx, auth.Control), err)
}

// checkExpiry refuses an EXPIRY that has passed already, where that would discard publications.
func (m *SubscriptionManager) checkExpiry(ctx context.Context, old, s *Subscription) error {
	if expires := s.Expires(); keepsPublications(ctx) && !expires.IsZero() && time.Until(expires) <= 0 && m.holdsPublications(old) {
		return reason.Errorf(reason.QueueNotEmpty, "publications wait for the subscription %s, and that EXPIRY would end it at once: get them first", object.Quote(s.Name()))
	}
	return nil
}

// closeIfEmpty makes a managed queue take no more publications, unless one has arrived since checkDelete.
func (m *SubscriptionManager) closeIfEmpty(s *Subscription) error {
	managed := m.qm.Catalog.Find(object.Queues, s.Destination().Queue)
	if s.Managed() && managed != nil && managed.Queue != nil && managed.Queue.MarkRetired(false) != nil {
		return errPublicationsWait(s)
	}
	return nil
}
