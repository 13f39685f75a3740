package qmgr

import (
	"context"

	"github.com/ferrymq/ferry/broker/internal/qmgr/catalog"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// Relocation is a handle for putting messages that have been put before, as a load or a move does. They keep their descriptors,
// their headers and their backout counts. One goroutine uses it at a time.
type Relocation struct {
	RelocationOptions
	// Local is the queue that the address leads to, unless it may lead to another queue manager.
	Local *catalog.Object
	// SentAway is set once a message has been put for another queue manager.
	SentAway bool

	out Output
}

type RelocationOptions struct {
	To route.Address
	// From, unless nil, is the queue that the messages leave, to which none may return.
	From *catalog.Object
	// StreamedTo are the queues that need no STREAMQ copy, since they have had the messages already.
	StreamedTo [2]string
	// StripHeader removes dead-letter and transmission headers.
	StripHeader bool
}

// NewRelocation fails if the address leads to no queue, or back to From. The result needs no closing.
func (m *Manager) NewRelocation(ctx context.Context, options RelocationOptions) (*Relocation, error) {
	to := options.To
	if err := CheckAddress(to); err != nil {
		return nil, err
	}
	r := &Relocation{RelocationOptions: options, out: Output{manager: m, request: route.Request{Address: to}}}
	if r.Local = m.transmissionQueue(to); r.Local != nil {
		return r, r.checkNotSource(r.Local.Definition.Name())
	}
	found, err := m.resolver.Resolve(ctx, route.Request{Address: to, DryRun: true})
	switch {
	case err != nil:
		return nil, err
	case found.Topic != "":
		return nil, reason.Errorf(reason.OptionNotValidForType, "%s stands for a topic, which would drop the messages that nobody subscribes to: name a queue", to)
	case found.Clustered && to.QMgr == "":
		return r, r.checkNotSource(m.BaseName(to.Queue)) // The workload algorithm could choose the local instance at any time.
	case found.Onward == nil:
		if r.Local, err = m.Catalog.LocalQueue(found.Queue); err != nil {
			return nil, err
		}
	}
	return r, r.checkNotSource(found.Queue)
}

// transmissionQueue returns nil unless the address is the name of a transmission queue here.
func (m *Manager) transmissionQueue(to route.Address) *catalog.Object {
	local := m.Catalog.Find(object.Queues, to.Queue)
	if local == nil || local.Queue == nil || object.Usage.Of(local.Definition) != object.UsageXmitQ || to.QMgr != "" && to.QMgr != m.Name() {
		return nil
	}
	return local
}

func (r *Relocation) checkNotSource(queue string) error {
	if r.From != nil && r.From.Definition.Name() == queue {
		return reason.Errorf(reason.OptionsError,
			"%s leads back to %s: choose another queue or, for another instance of a cluster queue, name its queue manager", r.To, queue)
	}
	return nil
}

// Prepare gives a message the headers with which it is to be put. It fails if the target can never take the message.
func (r *Relocation) Prepare(m *message.Message) error {
	if m.Transmission == nil || r.StripHeader {
		r.readdress(m)
	}
	qm, length := r.out.manager, m.Content.Length()
	switch {
	case m.Transmission != nil && r.Local == nil:
		return reason.Errorf(reason.TransmissionHeaderError, "the message is on its way to %s, and only a local queue can keep that address: "+
			"name one, or send the message to %s with --strip-header, or strip_header=true", route.Address{Queue: m.Transmission.Queue, QMgr: m.Transmission.QMgr}, r.To)
	case m.Transmission == nil && qm.transmissionQueue(r.To) != nil:
		return reason.Errorf(reason.TransmissionHeaderError,
			"%s is a transmission queue, and the message has no transmission header: name a remote queue, or the queue manager", r.To.Queue)
	case r.Local != nil:
		if err := checkLength(r.Local, length); err != nil {
			return err
		}
	}
	return qm.checkLimits(m, length, nil)
}

// readdress removes what belongs to the message's earlier journey.
func (r *Relocation) readdress(m *message.Message) {
	arrived := true
	if t := m.Transmission; t != nil {
		arrived = m.Relocated || m.Moves > 0
		m.BackoutCount, m.Redelivered = t.Backouts, t.Redelivered
	}
	if d := m.DeadLetter; d != nil && r.StripHeader {
		arrived = d.Reason == reason.BackoutThresholdReached || d.Reason == reason.BackedOut
		m.DeadLetter = nil
	}
	if !arrived {
		m.BackoutCount = 0 // Only for a relocated message does the target keep the count below its BOTHRESH.
	}
	m.Relocated, m.Transmission, m.Drawn, m.Moves = arrived, nil, nil, 0
}

// Relocate adds a message that Prepare has passed to the unit. A refusal leaves the unit as it was.
func (u *Unit) Relocate(ctx context.Context, r *Relocation, m *message.Message) error {
	u.applicationPut = r.From == nil // A move frees as much of the disk as it takes.
	if m.Transmission != nil {
		return u.relocateInTransit(ctx, r, m)
	}
	request := r.out.request
	next, err := r.out.next(ctx, u, m)
	if err != nil {
		return err
	}
	to := *next
	if to.Topic != "" {
		return reason.Errorf(reason.OptionNotValidForType, "%s has been altered to stand for a topic: name a queue", r.To)
	}
	if err := r.checkNotSource(to.Queue); err != nil {
		return err
	}
	if to.Onward == nil && m.Addressed() {
		to.Addressing = message.ToQMgr // A reply goes on waiting for its own consumer.
	}
	u.manager.fillDefaults(&m.Descriptor, to.Defaults)
	carried := transitOf(m)
	carried.streamed = to.local.StreamQueue == r.StreamedTo[0] || to.local.StreamQueue == r.StreamedTo[1]
	refusal := u.deliverTo(ctx, &to, m, m.Content.Length(), carried)
	if refusal != nil {
		_, err = u.deliverElsewhere(ctx, &to, refusal, request, m, carried)
	}
	if err == nil && (to.Onward != nil || refusal != nil) {
		r.SentAway = true
	}
	return err
}

// relocateInTransit stores a message with its transmission header. It has not arrived, so there is no report and no STREAMQ copy.
func (u *Unit) relocateInTransit(ctx context.Context, r *Relocation, m *message.Message) error {
	name := r.Local.Definition.Name()
	local, err := u.manager.Catalog.LocalQueue(name)
	if err != nil {
		return err
	}
	named, _ := u.manager.Catalog.Definition(object.Queues, r.To.Queue)
	for _, def := range []object.Definition{named, local.Definition} {
		if !object.Put.Of(def) {
			return reason.Errorf(reason.PutInhibited, "puts to %s are disabled: ALTER it with PUT(ENABLED)", def)
		}
	}
	if err := checkNotHolding(local); err != nil {
		return err
	}
	u.manager.fillDefaults(&m.Descriptor, route.Defaults{})
	return u.PutWaiting(ctx, name, m, *m.Transmission)
}

// endRelocation returns a relocated message as its target queue is to store it. It has had its COA report. Its backout count
// stays below BOTHRESH, since no application has failed on it at this queue.
func endRelocation(to *destination, m *message.Message, carried transit) (*message.Message, transit) {
	arrived := *m
	arrived.Relocated, carried.confirmed = false, true
	if to.local != nil {
		if limit := object.BackoutThreshold.Of(to.local.Definition); limit > 0 && carried.past.Backouts >= limit {
			carried.past = message.History{Backouts: limit - 1, Redelivered: true}
		}
	}
	return &arrived, carried
}
