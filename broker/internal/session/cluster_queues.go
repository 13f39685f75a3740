package session

import (
	"cmp"
	"context"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/cluster/through"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
)

// BrowsesCluster reports whether a browse needs OpenClusterBrowser: the name leads to no queue here or, if all instances
// are wanted, to a cluster queue.
func (s *Session) BrowsesCluster(name string, allInstances bool) bool {
	local, err := s.qm.ReadableQueue(name)
	return s.manager.config.Through != nil && (through.IsAbsent(err) || err == nil && allInstances && local.Definition.Clustered())
}

// ClusterBrowser reads the messages of all instances of a cluster queue, and leaves them there.
type ClusterBrowser struct {
	*Handle
	session *Session
	opened  *through.Browser
	tooLong error // Set once it has met a message that its channel does not carry.
}

// OpenClusterBrowser reads from after the cursor. Only the filter's Match and selector count.
func (s *Session) OpenClusterBrowser(name string, from through.Cursor, filter qmgr.InputOptions) (*ClusterBrowser, error) {
	p, err := s.permitReading(auth.Browse, name, nil)
	if err != nil {
		return nil, err
	}
	if s.manager.config.Through == nil {
		return nil, InvalidError("only local queues can be browsed here")
	}
	opened, err := s.manager.config.Through.OpenBrowser(s.ctx, name, from, filter)
	if err != nil {
		return nil, err
	}
	return &ClusterBrowser{s.newHandle(HandleStatus{Queue: name, Mode: ForBrowse}, p, func() {}), s, opened, nil}, nil
}

// Probe finds out which hosts can be browsed, and fails if none can.
func (b *ClusterBrowser) Probe() error { return b.opened.Probe(b.session.ctx) }

// Missed lists the hosts that the browse has had to leave out so far.
func (b *ClusterBrowser) Missed() []through.Missed { return b.opened.Missed() }

func (b *ClusterBrowser) Next(ctx context.Context, want queue.Want) ([]through.Browsed, error) {
	if err := cmp.Or(b.session.check(b.permit), b.tooLong); err != nil {
		return nil, err
	}
	found, err := b.opened.Next(ctx, want)
	if refusal := b.session.check(b.permit); refusal != nil {
		return nil, refusal
	}
	for i := range found {
		if b.tooLong = b.session.checkLength(found[i].Message); b.tooLong != nil && i == 0 {
			return nil, b.tooLong
		} else if b.tooLong != nil {
			return found[:i], nil
		}
		found[i].Message = b.session.withoutRoot(found[i].Message)
	}
	return found, err
}
