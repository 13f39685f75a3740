package through

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ferrymq/ferry/broker/internal/cluster/demand"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/catalog"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/internal/wake"
)

// browseAgain is how often a browser that waits asks the hosts for new messages.
const browseAgain = time.Second

// Cursor is a message's place in a browse of all instances, which goes through the members in order of name.
type Cursor struct {
	QMgr string
	Key  queue.Key
}

func (c Cursor) String() string {
	if c.QMgr == "" {
		return strconv.FormatUint(uint64(c.Key), 16)
	}
	return fmt.Sprintf("%x@%s", uint64(c.Key), c.QMgr)
}

// ParseCursor reads what String has written. A cursor of a local browse names no queue manager.
func ParseCursor(text string) (c Cursor, ok bool) {
	key, qmgrName, _ := strings.Cut(cmp.Or(text, "0"), "@")
	number, err := strconv.ParseUint(key, 16, 64)
	return Cursor{qmgrName, queue.Key(number)}, err == nil
}

// Browsed is a copy of a message, and the member that has the message.
type Browsed struct {
	queue.Browsed
	QMgr string
}

// Missed is a host that could not be asked, or that has refused.
type Missed struct {
	QMgr string
	Err  error
}

// Browser reads the instances of a cluster queue one after another. It holds nothing, and needs no closing. One goroutine uses
// it at a time.
type Browser struct {
	manager *Manager
	name    string
	request browseRequest
	local   queue.Selector
	places  []*place
	begun   bool // Some member has answered, for this browser or for the one whose cursor it continues.
}

// place is a member in a browse. On this one, the browse reads the queue instance or, without one, the holding queue.
type place struct {
	demand.Host
	local string // The queue to read, if the member is this one.
	after queue.Key
	err   error // Why the member is left out for the rest of the browse.
}

// OpenBrowser browses all instances of the queue that a name leads to, from after the cursor.
func (m *Manager) OpenBrowser(ctx context.Context, name string, from Cursor, filter qmgr.InputOptions) (*Browser, error) {
	local, hosts, err := m.places(ctx, name, true)
	if err := cmp.Or(err, m.qm.CheckAlias(name)); err != nil {
		return nil, err
	}
	base := m.qm.BaseName(name)
	if !local && !slices.ContainsFunc(hosts, isOffered) {
		return nil, m.notOffered(base, hosts)
	}
	b := &Browser{
		manager: m, name: name, local: filter.Selector, begun: from.QMgr != "",
		request: browseRequest{Queue: base, Match: filter.Match, Selector: filter.SelectorText},
	}
	self := &place{local: base}
	self.Name = m.qm.Name()
	if !local {
		self.local = catalog.HoldingName(base)
	}
	b.places = []*place{self}
	for _, host := range hosts {
		p := &place{Host: host}
		if !host.Offered {
			p.err = m.notOffered(base, []demand.Host{host})
		}
		b.places = append(b.places, p)
	}
	b.places = slices.DeleteFunc(b.places, func(p *place) bool { return p.Name < from.QMgr })
	slices.SortFunc(b.places, func(a, b *place) int { return cmp.Compare(a.Name, b.Name) })
	if len(b.places) > 0 && b.places[0].Name == from.QMgr {
		b.places[0].after = from.Key
	}
	return b, nil
}

// Missed lists the hosts that the browse has left out so far.
func (b *Browser) Missed() (missed []Missed) {
	for _, p := range b.places {
		if p.err != nil {
			missed = append(missed, Missed{p.Name, p.err})
		}
	}
	return missed
}

// Probe finds out which hosts can be browsed, and reads no message. It fails if none can.
func (b *Browser) Probe(ctx context.Context) error {
	for _, p := range b.places {
		if p.err == nil {
			b.readOrMiss(ctx, p, 0, 0)
		}
	}
	return b.failure(ctx)
}

// Next returns the next messages, or none if the wait runs out or it has to leave out another host. It fails if no host at all
// could be browsed.
func (b *Browser) Next(ctx context.Context, want queue.Want) ([]Browsed, error) {
	missed := len(b.Missed())
	for wait := want.Wait; ; wait -= browseAgain {
		found := b.page(ctx, max(want.Max, 1), cmp.Or(want.MaxBytes, maxPageBytes))
		if len(found) > 0 {
			return found, nil
		}
		if err := b.failure(ctx); err != nil || wait <= 0 || len(b.Missed()) > missed {
			return nil, err
		}
		wake.Sleep(ctx, min(wait, browseAgain))
	}
}

func (b *Browser) failure(ctx context.Context) error {
	if missed := b.Missed(); ctx.Err() == nil && !b.begun && len(missed) > 0 {
		return missed[0].Err
	}
	return cmp.Or(ctx.Err(), b.manager.qm.CheckAlias(b.name))
}

// page goes on to the next member only when one has nothing more, since a cursor never goes back.
func (b *Browser) page(ctx context.Context, count, bytes int) (found []Browsed) {
	for _, p := range b.places {
		for p.err == nil && len(found) < count && bytes > 0 {
			next := b.readOrMiss(ctx, p, count-len(found), bytes)
			if len(next) == 0 {
				break
			}
			for _, browsed := range next {
				found = append(found, Browsed{browsed, p.Name})
				p.after, bytes = browsed.Key, bytes-len(browsed.Message.Content)
			}
		}
		if ctx.Err() != nil {
			break
		}
	}
	return found
}

func (b *Browser) readOrMiss(ctx context.Context, p *place, count, bytes int) []queue.Browsed {
	request := b.request
	request.After, request.Max, request.MaxBytes = p.after, count, bytes
	var found []queue.Browsed
	var err error
	if p.local == "" {
		found, err = b.manager.browseHost(ctx, p.Host, request)
	} else {
		found, err = b.manager.browseLocal(ctx, p.local, request, b.local)
	}
	switch {
	case ctx.Err() != nil:
	case p.local != "" && p.local != request.Queue: // A holding queue may not exist, and does not stand for a host.
	case err != nil:
		p.err = err
	default:
		b.begun = true
	}
	return found
}
