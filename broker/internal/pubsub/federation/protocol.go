package federation

import (
	"encoding/json"

	"github.com/ferrymq/ferry/broker/internal/pubsub"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/topic"
)

// unitOwner names this package in units of work and dead letters.
const unitOwner = "publish/subscribe"

// partnerID identifies a partner: a member of a cluster or, with no cluster, the parent or a child.
type partnerID struct {
	Cluster string `json:"cluster,omitempty"`
	QMgr    string `json:"qmgr"`
}

func (l partnerID) address() route.Address {
	return route.Address{Queue: object.InterQMgrQueue, QMgr: l.QMgr}
}

// header is the JSON that every message between partners has in its message.Publication.
type header struct {
	Kind   messageKind   `json:"kind"`
	From   partnerID     `json:"from"` // The sender, as the receiver knows it.
	Source pubsub.Source `json:"source,omitzero"`
	// Via lists the queue managers and clusters that the message has been through, and so never goes to again.
	Via []string `json:"via,omitempty"`
	// ToTopicHost asks a topic host to pass the message on to the other members.
	ToTopicHost bool `json:"hub,omitempty"`
	// Except lists the members that must ignore a multicast, since they get the message by channel.
	Except []string `json:"except,omitempty"`
}

type messageKind string

const (
	kindPublication messageKind = "publication"
	kindCatchUp     messageKind = "catch-up"   // A retained publication, for an interest that came after it.
	kindRetraction  messageKind = "retraction" // It deletes what was retained on its topic up to Source.Stamp.
	kindNotice      messageKind = "notice"     // The body is a notice.
)

func viaCluster(cluster string) string { return "cluster " + cluster }

func (h header) encode() string {
	text, _ := json.Marshal(h) // It holds nothing that can fail.
	return string(text)
}

// headerOf returns the zero header for a publication that was made here.
func headerOf(m *message.Message) (h header, ok bool) {
	if m.Publication == nil || m.Publication.Forwarding == "" {
		return h, false
	}
	ok = json.Unmarshal([]byte(m.Publication.Forwarding), &h) == nil
	return h, ok
}

// IsNotice reports whether a message only keeps a partner up to date. Such a message can be discarded once the partner
// is gone, since one that returns is told everything again.
func IsNotice(m *message.Message) bool {
	h, ok := headerOf(m)
	return ok && (h.Kind == kindNotice || h.Kind == kindRetraction || h.Kind == kindCatchUp)
}

// interest is a pattern that a queue manager wants publications for.
type interest struct {
	topic.Pattern
	Relayed bool `json:"relayed,omitempty"` // A topic host wants it on behalf of other members.
}

type notice struct {
	Kind noticeKind `json:"kind"`

	// A whole set of interests has a new generation. Its last notice has Sweep, which removes those of any other.
	Generation  string     `json:"generation,omitempty"`
	Add         []interest `json:"add,omitempty"`
	Remove      []interest `json:"remove,omitempty"`
	Sweep       bool       `json:"sweep,omitempty"`
	Groups      []string   `json:"groups,omitempty"` // The multicast groups that the sender listens to.
	WantsResync bool       `json:"ask,omitempty"`    // The sender asks for the receiver's whole set.

	Path []string `json:"path,omitempty"` // From the root to the sender.
	Why  string   `json:"why,omitempty"`  // The reason for a refusal.
}

type noticeKind string

const (
	noticeInterests noticeKind = "interests"
	noticeJoin      noticeKind = "join"     // A child asks its parent for the link.
	noticeWelcome   noticeKind = "welcome"  // The parent accepts, and gives its path.
	noticePath      noticeKind = "path"     // The parent's path has changed.
	noticeRefuse    noticeKind = "refuse"   // The parent refuses or ends the link.
	noticeLeave     noticeKind = "leave"    // The child ends the link.
	noticeUnrelated noticeKind = "stranger" // The sender does not know the receiver as its parent or child.
)

func newMessage(qm *qmgr.Manager, priority message.Priority, text string, h header, body []byte) *message.Message {
	out := &message.Message{Content: message.BinaryContent(body), Publication: &message.Publication{Topic: text, Forwarding: h.encode()}}
	out.Priority, out.Persistence, out.PutApplName = priority, message.Persistent, qm.Name()
	qm.FillDescriptor(&out.Descriptor)
	return out
}
