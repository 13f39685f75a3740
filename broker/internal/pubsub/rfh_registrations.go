package pubsub

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/table"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/mq/rfh"
)

// RFHRegistration is what a subscriber of the queued interface asked for in its RegSub command.
type RFHRegistration struct {
	Stream     string   `json:"stream"`
	Topic      string   `json:"topic"`           // As given, without the stream's root.
	Named      bool     `json:"named,omitempty"` // The subscriber chose the subscription's name.
	Options    []string `json:"options,omitempty"`
	BigEndian  bool     `json:"bigEndian,omitempty"`
	Temporary  bool     `json:"temporary,omitempty"`  // Its queue is temporary, and the subscription ends with it.
	Identities []string `json:"identities,omitempty"` // The MQPSSubIdentity values that have joined it.
	Exclusive  bool     `json:"exclusive,omitempty"`  // No other identity may join.
}

func (r *RFHRegistration) has(option string) bool { return slices.Contains(r.Options, option) }

// CarriedParameters are the parameters of a Publish command that reach subscribers. Other interfaces see properties.
var CarriedParameters = []string{"MQPSPubTime", "MQPSSeqNum", "MQPSIntData", "MQPSStringData"}

const ccsidUTF8 = 1208

// wrap turns a copy into a Publish command, whose MQRFH header holds as many of the properties as fit.
func (r *RFHRegistration) wrap(m *message.Message, stream Stream) {
	body := m.Content.Body()
	h := rfh.Header{BigEndian: r.BigEndian, Encoding: m.Encoding, CCSID: m.CCSID}
	if len(m.Format) <= 8 {
		h.Format = m.Format
	}
	if body.Kind == message.BodyText {
		h.Format, h.CCSID = message.FormatString, ccsidUTF8
	}
	h.Add("MQPSCommand", "Publish")
	text := m.Publication.Topic
	if stream.Root != "" && text != stream.Root {
		text = strings.TrimPrefix(text, stream.Root+"/")
	}
	h.Add("MQPSTopic", text)
	if m.Publication.Retained && r.has("InformIfRet") {
		h.Add("MQPSPubOpts", "IsRetainedPub")
	}
	if r.has("InclStreamName") {
		h.Add("MQPSStreamName", stream.Name)
	}
	room := rfh.MaxLength / 2 // The other half is enough for any topic.
	for _, p := range m.Content.Properties() {
		value := p.Value.String()
		size := 2*(len(p.Name)+len(value)) + 6
		if size <= room && len(h.Pairs) < rfh.MaxPairs && !strings.Contains(p.Name+value, "\x00") &&
			(!strings.HasPrefix(p.Name, "MQPS") || slices.Contains(CarriedParameters, p.Name)) {
			h.Add(p.Name, value)
			room -= size
		}
	}
	wrapped, _ := h.Encode(body.Bytes) // Only what fits was added.
	m.Content = message.BinaryContent(wrapped)
	m.Format, m.Encoding, m.CCSID, m.Verbatim = rfh.Format, h.OwnEncoding(), ccsidUTF8, false
	switch {
	case r.has("Pers"):
		m.Persistence = message.Persistent
	case r.has("PersAsQueue"):
		m.Persistence = message.PersistenceAsQueue
	case r.has("NonPers"):
		m.Persistence = message.NotPersistent
	}
}

const maxPublishers = 100_000

// Publisher records that an application has registered, through the queued interface, to publish on one topic.
type Publisher struct {
	Topic    string    `json:"topic"`
	Stream   string    `json:"stream"`
	Queue    string    `json:"queue"`
	QMgr     string    `json:"qmgr"`
	CorrelID string    `json:"correlId,omitempty"`
	Options  []string  `json:"options,omitempty"`
	Since    time.Time `json:"since"`
}

// Identity is the same for all of one publisher's registrations on a stream.
func (p Publisher) Identity() string {
	return p.Stream + " " + p.Queue + " " + p.QMgr + " " + p.CorrelID
}

func (p Publisher) key() string { return p.Identity() + " " + p.Topic }

type PublisherRegistry struct {
	table table.Table[Publisher]
	mu    sync.Mutex
	byKey map[string]Publisher
}

// Find returns the registration that has the same identity and topic as p.
func (r *PublisherRegistry) Find(p Publisher) (Publisher, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	p, found := r.byKey[p.key()]
	return p, found
}

// Add takes effect when the unit commits.
func (r *PublisherRegistry) Add(unit *qmgr.Unit, p Publisher) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, found := r.byKey[p.key()]; !found && len(r.byKey) >= maxPublishers {
		return reason.Errorf(reason.ResourceProblem, "%d publishers are registered, which is the limit: deregister some", maxPublishers)
	}
	r.table.Set(unit.Entry(), p.key(), p)
	unit.AfterCommit(func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.byKey[p.key()] = p
	})
	return nil
}

// Remove takes effect when the unit commits.
func (r *PublisherRegistry) Remove(unit *qmgr.Unit, p Publisher) {
	r.table.Delete(unit.Entry(), p.key())
	unit.AfterCommit(func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.byKey, p.key())
	})
}

func (r *PublisherRegistry) All() []Publisher {
	r.mu.Lock()
	all := slices.Collect(maps.Values(r.byKey))
	r.mu.Unlock()
	slices.SortFunc(all, func(a, b Publisher) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Identity(), b.Identity()))
	})
	return all
}
