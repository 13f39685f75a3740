package through

import (
	"context"
	"encoding/binary"
	"time"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/cluster/demand"
	"github.com/ferrymq/ferry/broker/internal/cluster/peer"
	"github.com/ferrymq/ferry/broker/internal/qmgr/amqpmap"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/transport/wire"
)

const (
	browseCall = "browse"
	// A host's answer has at most this many messages, and none is added once their contents have this size.
	maxPageMessages, maxPageBytes = 1000, 4 << 20
	// maxPagesServed is how many answers to other members' browses may be in memory at once.
	maxPagesServed = 4
	// browseTimeout bounds the wait for one page, for which a selector may have to read a whole queue.
	browseTimeout = time.Minute
)

// browseRequest asks a host for a page. With a Max of zero, it asks only whether the browse is allowed.
type browseRequest struct {
	Queue    string      `json:"queue"`
	After    queue.Key   `json:"after"`
	Match    queue.Match `json:"match"`
	Selector string      `json:"selector,omitempty"`
	Max      int         `json:"max"`
	MaxBytes int         `json:"max_bytes"`
}

func (r browseRequest) want() queue.Want {
	return queue.Want{Max: min(r.Max, maxPageMessages), MaxBytes: min(max(r.MaxBytes, 1), maxPageBytes)}
}

// encodePage writes, for each message, its key, its backout count and redelivered flag, and its encoding.
func encodePage(found []queue.Browsed) []byte {
	page := []byte{}
	for _, browsed := range found {
		m, redelivered := browsed.Message, byte(0)
		if m.Redelivered {
			redelivered = 1
		}
		page = append(binary.AppendVarint(binary.AppendUvarint(page, uint64(browsed.Key)), int64(m.BackoutCount)), redelivered)
		header := m.AppendHeader(nil)
		page = append(append(binary.AppendUvarint(page, uint64(len(header)+len(m.Content))), header...), m.Content...)
	}
	return page
}

// decodePage requires the keys to rise from after, so that a browse always gets further.
func decodePage(page []byte, after queue.Key) (found []queue.Browsed, err error) {
	for r := wire.NewReader(page); r.More(); {
		key, backouts, redelivered, encoded := queue.Key(r.Uvarint()), r.Varint(), r.Byte(), r.Bytes()
		if r.Err() != nil || key <= after {
			return nil, wire.ErrMalformed
		}
		m, err := message.Decode(encoded)
		if err != nil {
			return nil, err
		}
		m.BackoutCount, m.Redelivered, after = int(backouts), redelivered != 0, key
		found = append(found, queue.Browsed{Key: key, Message: m})
	}
	return found, nil
}

func (m *Manager) browseLocal(ctx context.Context, name string, r browseRequest, selector queue.Selector) ([]queue.Browsed, error) {
	browser, err := m.qm.OpenBrowser(name, r.After, r.Match, selector)
	if err != nil || r.Max <= 0 {
		return nil, err
	}
	return browser.Next(ctx, r.want())
}

func (m *Manager) browseHost(ctx context.Context, host demand.Host, request browseRequest) ([]queue.Browsed, error) {
	ctx, cancel := context.WithTimeout(ctx, browseTimeout)
	defer cancel()
	var encoded []byte
	if err := m.ask(ctx, host, browseCall, request, &encoded); err != nil {
		return nil, err
	}
	found, err := decodePage(encoded, request.After)
	if err != nil {
		return nil, reason.Errorf(reason.Unexpected, "the answer of %s cannot be read: %v", host.Name, err)
	}
	return found, nil
}

func (m *Manager) serveBrowse(ctx context.Context, from peer.Caller, call *peer.Call) error {
	var r browseRequest
	if err := call.Receive(ctx, &r); err != nil {
		return err
	}
	selector, _, err := amqpmap.SelectForConsumer(r.Selector)
	if err != nil {
		return err
	}
	if _, err := m.clusters.Demand.Admit(from, r.Queue, auth.Browse); err != nil {
		return err
	}
	if def, _ := m.qm.Catalog.Definition(object.Queues, r.Queue); !def.OffersGets() {
		return reason.Errorf(reason.UnknownObjectName, "%s does not offer %s to other members: ALTER it with CLWLGET(YES)", m.qm.Name(), def)
	}
	browser, err := m.qm.OpenBrowser(r.Queue, r.After, r.Match, selector)
	if err != nil {
		return err
	}
	if r.Max <= 0 {
		return call.Send(encodePage(nil))
	}
	if _, err := browser.HasNext(ctx, r.want()); err != nil { // A long search must not keep others' pages waiting.
		return err
	}
	select {
	case m.pagesServed <- struct{}{}:
		defer func() { <-m.pagesServed }()
	case <-ctx.Done():
		return ctx.Err()
	}
	found, err := browser.Next(ctx, r.want())
	if err != nil {
		return err
	}
	return call.Send(encodePage(found))
}
