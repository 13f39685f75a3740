package amqpcodec

import "cmp"

// Durability says how much of a terminus outlives a restart.
type Durability uint32

const (
	DurableNone Durability = iota
	DurableConfiguration
	DurableUnsettledState
)

// ExpiryPolicy says when a terminus's time-out starts to run.
type ExpiryPolicy string

// The expiry policies. A peer that states none means ExpireOnSessionEnd.
const (
	ExpireOnLinkDetach      ExpiryPolicy = "link-detach"
	ExpireOnSessionEnd      ExpiryPolicy = "session-end"
	ExpireOnConnectionClose ExpiryPolicy = "connection-close"
	ExpireNever             ExpiryPolicy = "never"
)

// DistributionMode says whether a link takes messages or only browses them. Empty leaves that to the node.
type DistributionMode string

const (
	DistributeMove DistributionMode = "move"
	DistributeCopy DistributionMode = "copy"
)

// Terminus holds the fields that sources and targets share.
type Terminus struct {
	Address               string // Empty is none.
	Durable               Durability
	ExpiryPolicy          ExpiryPolicy
	Timeout               uint32 // Seconds.
	Dynamic               bool
	DynamicNodeProperties Value // A map, or null.
}

func (t *Terminus) read(r *fieldReader) {
	t.Address = r.text("address", KindString)
	t.Durable = Durability(r.uint("durable").Value)
	if t.Durable > DurableUnsettledState {
		r.invalid("durable", "must be 0, 1 or 2")
	}
	t.ExpiryPolicy = cmp.Or(ExpiryPolicy(r.text("expiry-policy", KindSymbol)), ExpireOnSessionEnd)
	switch t.ExpiryPolicy {
	case ExpireOnLinkDetach, ExpireOnSessionEnd, ExpireOnConnectionClose, ExpireNever:
	default:
		r.invalid("expiry-policy", "must be link-detach, session-end, connection-close or never")
	}
	t.Timeout = r.uint("timeout").Value
	t.Dynamic = r.flag("dynamic")
	t.DynamicNodeProperties = r.copyMap("dynamic-node-properties")
}

func (t *Terminus) write(w fieldWriter) fieldWriter {
	return w.text(KindString, t.Address).
		uint(omitDefault(uint32(t.Durable), 0)).
		text(KindSymbol, string(t.ExpiryPolicy)).
		uint(omitDefault(t.Timeout, 0)).
		flag(t.Dynamic).
		value(t.DynamicNodeProperties)
}

// Source is where a link's messages come from.
type Source struct {
	Terminus
	DistributionMode DistributionMode
	Filter           Value // A map from names to described filters, or null.
	DefaultOutcome   DeliveryState
	Outcomes         []string
	Capabilities     []string
}

func (s *Source) Decode(v Value) error {
	r := readFields(v, DescSource)
	s.read(&r)
	s.DistributionMode = DistributionMode(r.text("distribution-mode", KindSymbol))
	s.Filter = r.copyMap("filter")
	s.DefaultOutcome = DeliveryState{}
	r.check(s.DefaultOutcome.decodeOutcome(r.next().Clone()))
	s.Outcomes = r.symbols("outcomes")
	s.Capabilities = r.symbols("capabilities")
	return r.err
}

func (s *Source) Append(dst []byte) []byte {
	return s.write(writeFields(dst, DescSource)).
		text(KindSymbol, string(s.DistributionMode)).
		value(s.Filter).
		state(&s.DefaultOutcome).
		symbols(s.Outcomes).symbols(s.Capabilities).end()
}

// Target is where a link's messages go.
type Target struct {
	Terminus
	Capabilities []string
}

func (t *Target) Decode(v Value) error {
	r := readFields(v, DescTarget)
	t.read(&r)
	t.Capabilities = r.symbols("capabilities")
	return r.err
}

func (t *Target) Append(dst []byte) []byte {
	return t.write(writeFields(dst, DescTarget)).symbols(t.Capabilities).end()
}
