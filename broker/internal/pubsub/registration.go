package pubsub

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/rfh"
)

// Registration is what a subscriber of the queued interface has asked for.
type Registration struct {
	Stream    string   `json:"stream"`
	Topic     string   `json:"topic"` // As given, without the stream's root.
	Named     bool     `json:"named,omitempty"`
	Options   []string `json:"options,omitempty"`
	BigEndian bool     `json:"bigEndian,omitempty"`
	// Temporary says that its queue is, so that it ends when that has gone.
	Temporary bool `json:"temporary,omitempty"`
	// Identities have joined it. With Exclusive, no other may.
	Identities []string `json:"identities,omitempty"`
	Exclusive  bool     `json:"exclusive,omitempty"`
}

// Has reports whether it was registered with an option.
func (r *Registration) Has(option string) bool { return slices.Contains(r.Options, option) }

// Register makes a subscription of the queued interface, in place of the one named replaced, if any.
func (e *Engine) Register(ctx context.Context, def object.Definition, terms Terms, replaced string) error {
	e.changing.Lock()
	defer e.changing.Unlock()
	terms.API = true
	if err := checkOwnName(def); err != nil {
		return err
	}
	return e.redefine(ctx, cmp.Or(e.Subscription(def.Name()), e.Subscription(replaced)), def, terms)
}

// CarriedParameters are those of a Publish command that reach subscribers. Other interfaces see them as properties.
var CarriedParameters = []string{"MQPSPubTime", "MQPSSeqNum", "MQPSIntData", "MQPSStringData"}

const ccsidUTF8 = 1208

// wrap turns a copy into a Publish command, whose header holds the properties that fit.
func (r *Registration) wrap(m *message.Message, stream Stream) {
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
	if m.Publication.Retained && r.Has("InformIfRet") {
		h.Add("MQPSPubOpts", "IsRetainedPub")
	}
	if r.Has("InclStreamName") {
		h.Add("MQPSStreamName", stream.Name)
	}
	room := rfh.MaxLength / 2 // The rest holds any topic.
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
	case r.Has("Pers"):
		m.Persistence = message.Persistent
	case r.Has("PersAsQueue"):
		m.Persistence = message.PersistenceAsQueue
	case r.Has("NonPers"):
		m.Persistence = message.NotPersistent
	}
}
