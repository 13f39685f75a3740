package auth

import (
	"cmp"
	"fmt"

	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/topic"
)

// StampRelocated is Stamp for a message that a load or a move puts. Such a message may have fields that no put can set, and each
// of those needs the authority that its effect would need otherwise. With a context authority the user id stays as it is.
func (p *Principal) StampRelocated(to route.Address, m *message.Message) error {
	if p == nil {
		return ErrNobody
	} else if p.IsAdmin() {
		return nil
	}
	publication := cmp.Or(m.Publication, &message.Publication{})
	if m.Transmission != nil || publication.Forwarding != "" || publication.Retain || publication.Local {
		return p.CheckRole(Admin, "put a message that is on its way to another queue manager")
	}
	if topic.IsEvent(publication.Topic) {
		return p.CheckRole(Admin, "put a copy of one of the queue manager's events")
	}
	noContext := p.checkAddress(contextRights, to)
	if noContext == nil {
		return cmp.Or(p.checkReports(m), p.checkOwnReports(to, m))
	}
	// An AMQP consumer takes the sender from the content, and not from the descriptor.
	for _, name := range [...]string{m.UserID, m.Content.UserID()} {
		if name != "" && name != p.Name && !p.isOwnName(name) {
			return fmt.Errorf("the message is from another user, %s: %w", object.Quote(name), noContext)
		}
	}
	if publication.Topic != "" && p.CheckTopic(Publish, publication.Topic) != nil {
		return fmt.Errorf("the message is a publication on a topic that is not the user's to publish on: %w", noContext)
	}
	return p.Stamp(to, m)
}
