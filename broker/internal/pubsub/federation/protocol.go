package federation

import (
	"context"
	"encoding/json"

	"github.com/ferrymq/ferry/broker/internal/pubsub"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/topic"
)

// link is the way to one partner: a member of a cluster or, with no cluster, the parent or a child.
type link struct {
	Cluster string `json:"cluster,omitempty"`
	QMgr    string `json:"qmgr"`
}

func (l link) address() route.Address { return route.Address{Queue: object.BrokerQueue, QMgr: l.QMgr} }

// passage is the JSON in the Passage of every message between partners.
type passage struct {
	Kind   passageKind   `json:"kind"`
	From   link          `json:"from"` // The sender, as the receiver knows it.
	Source pubsub.Source `json:"source,omitzero"`
	// Via lists the queue managers and clusters that it has been through, to which it never returns.
	Via []string `json:"via,omitempty"`
	// Hub asks a topic host to pass it on to the other members.
	Hub bool `json:"hub,omitempty"`
	// Except lists the members that must ignore a multicast, since they get it by channel.
	Except []string `json:"except,omitempty"`
}

type passageKind string

const (
	publication passageKind = "publication"
	catchUp     passageKind = "catch-up"   // A retained publication, for an interest that came after it.
	retraction  passageKind = "retraction" // It deletes what was retained on its topic up to Source.Stamp.
	news        passageKind = "notice"     // The body is a notice.
)

func clusterMark(cluster string) string { return "cluster " + cluster }

func (p passage) encode() string {
	text, _ := json.Marshal(p) // It holds nothing that can fail.
	return string(text)
}

func passageOf(m *message.Message) (p passage, ok bool) {
	if m.Publication == nil || m.Publication.Passage == "" {
		return p, false
	}
	ok = json.Unmarshal([]byte(m.Publication.Passage), &p) == nil
	return p, ok
}

// IsNotice reports a message that only keeps a partner up to date. One that comes back is told everything anew.
func IsNotice(m *message.Message) bool {
	p, sound := passageOf(m)
	return sound && (p.Kind == news || p.Kind == retraction || p.Kind == catchUp)
}

// interest is a pattern that a partner wants.
type interest struct {
	topic.Pattern
	// Relayed says that a topic host wants it on behalf of other members.
	Relayed bool `json:"relayed,omitempty"`
}

// notice is news of interests or of the hierarchy.
type notice struct {
	Kind noticeKind `json:"kind"`

	// A whole set of interests has a new generation, and its last notice sweeps away those of any other.
	Generation string     `json:"generation,omitempty"`
	Add        []interest `json:"add,omitempty"`
	Remove     []interest `json:"remove,omitempty"`
	Sweep      bool       `json:"sweep,omitempty"`
	Groups     []string   `json:"groups,omitempty"` // The multicast groups that the sender listens to.
	Ask        bool       `json:"ask,omitempty"`    // For the receiver's whole set.

	Path []string `json:"path,omitempty"` // From the root to the sender.
	Why  string   `json:"why,omitempty"`
}

type noticeKind string

const (
	wants    noticeKind = "interests"
	join     noticeKind = "join"
	welcome  noticeKind = "welcome" // The answer to join, with a path.
	newPath  noticeKind = "path"
	refuse   noticeKind = "refuse"
	leave    noticeKind = "leave"
	stranger noticeKind = "stranger" // The sender does not know the receiver as its parent or child.
)

// send adds a notice to the unit. Notices share one priority, which keeps them in order.
func (m *Mesh) send(ctx context.Context, unit *qmgr.Unit, to link, n notice) error {
	body, _ := json.Marshal(n) // It holds nothing that can fail.
	out := m.newMessage(message.MaxPriority, body)
	out.Publication = &message.Publication{Passage: passage{Kind: news, From: link{to.Cluster, m.self}}.encode()}
	target := m.peerOf(to).target
	return unit.Spread(func(spread *qmgr.Spread) error { return spread.Put(ctx, target, out) })
}

func (m *Mesh) newMessage(priority message.Priority, body []byte) *message.Message {
	out := &message.Message{Content: message.BinaryContent(body)}
	out.Priority, out.Persistence, out.PutApplName = priority, message.Persistent, m.self
	m.QMgr.Complete(&out.Descriptor)
	return out
}
