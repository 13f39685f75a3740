package amqpcodec

type Role bool

const (
	RoleSender   Role = false
	RoleReceiver Role = true
)

// SenderSettleMode says whether a sender settles deliveries as it sends them.
type SenderSettleMode uint8

// The sender's settle modes. A peer that states none means SenderMixed.
const (
	SenderUnsettled SenderSettleMode = iota
	SenderSettled
	SenderMixed
)

// ReceiverSettleMode says whether a receiver settles before the sender does, or after.
type ReceiverSettleMode uint8

const (
	ReceiverFirst ReceiverSettleMode = iota
	ReceiverSecond
)

// Attach begins a link.
type Attach struct {
	Name               string
	Handle             uint32
	Role               Role
	SenderSettleMode   SenderSettleMode
	ReceiverSettleMode ReceiverSettleMode
	Source             *Source
	// At most one of Target and Coordinator is set.
	Target               *Target
	Coordinator          *Coordinator
	Unsettled            Value // A map, or null.
	IncompleteUnsettled  bool
	InitialDeliveryCount uint32 // Only a sender's has meaning.
	MaxMessageSize       uint64 // Zero is no limit.
	OfferedCapabilities  []string
	DesiredCapabilities  []string
	Properties           Value // A map, or null.
}

func (a *Attach) Decode(v Value) error {
	r := readFields(v, DescAttach)
	*a = Attach{Name: r.require("name").text("name", KindString)}
	a.Handle = r.mandatoryUint("handle")
	a.Role = Role(r.require("role").flag("role"))
	a.SenderSettleMode = SenderSettleMode(r.choice("snd-settle-mode", uint8(SenderMixed)).Or(uint8(SenderMixed)))
	a.ReceiverSettleMode = ReceiverSettleMode(r.choice("rcv-settle-mode", uint8(ReceiverSecond)).Value)
	if source := r.next(); !source.IsNull() {
		a.Source = new(Source)
		r.check(a.Source.Decode(source))
	}
	target := r.next()
	if d, _ := target.Descriptor(); d == DescCoordinator {
		a.Coordinator = new(Coordinator)
		r.check(a.Coordinator.Decode(target))
	} else if !target.IsNull() {
		a.Target = new(Target)
		r.check(a.Target.Decode(target))
	}
	a.Unsettled = r.copyMap("unsettled")
	a.IncompleteUnsettled = r.flag("incomplete-unsettled")
	a.InitialDeliveryCount = r.uint("initial-delivery-count").Value
	a.MaxMessageSize, _ = r.typed("max-message-size", KindUlong).Uint()
	a.OfferedCapabilities = r.symbols("offered-capabilities")
	a.DesiredCapabilities = r.symbols("desired-capabilities")
	a.Properties = r.copyMap("properties")
	return r.err
}

// Append encodes the performative. It always states the settle modes, since some clients look for them in an answer.
func (a *Attach) Append(dst []byte) []byte {
	w := writeFields(dst, DescAttach)
	w = w.put(AppendString(w.buf, a.Name)).uint(Some(a.Handle))
	w = w.boolean(Some(bool(a.Role))).ubyte(Some(uint8(a.SenderSettleMode))).ubyte(Some(uint8(a.ReceiverSettleMode)))
	if a.Source != nil {
		w = w.put(a.Source.Append(w.buf))
	} else {
		w = w.null()
	}
	switch {
	case a.Coordinator != nil:
		w = w.put(a.Coordinator.Append(w.buf))
	case a.Target != nil:
		w = w.put(a.Target.Append(w.buf))
	default:
		w = w.null()
	}
	w = w.value(a.Unsettled).flag(a.IncompleteUnsettled).
		uint(Optional[uint32]{a.InitialDeliveryCount, a.Role == RoleSender || a.InitialDeliveryCount != 0})
	if a.MaxMessageSize != 0 {
		w = w.put(AppendUlong(w.buf, a.MaxMessageSize))
	} else {
		w = w.null()
	}
	return w.symbols(a.OfferedCapabilities).symbols(a.DesiredCapabilities).value(a.Properties).end()
}

// Detach ends a link, or only suspends it unless Closed is set.
type Detach struct {
	Handle uint32
	Closed bool
	Error  *Error
}

func (d *Detach) Decode(v Value) error {
	r := readFields(v, DescDetach)
	d.Handle = r.mandatoryUint("handle")
	d.Closed = r.flag("closed")
	d.Error = r.error()
	return r.err
}

func (d *Detach) Append(dst []byte) []byte {
	return writeFields(dst, DescDetach).uint(Some(d.Handle)).flag(d.Closed).error(d.Error).end()
}
