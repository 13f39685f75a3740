package amqpcodec

// MaxDeliveryTagLen is the most bytes that a delivery tag may have.
const MaxDeliveryTagLen = 32

// Flow updates a session's windows and, if Handle is set, a link's credit.
type Flow struct {
	NextIncomingID Optional[uint32]
	IncomingWindow uint32
	NextOutgoingID uint32
	OutgoingWindow uint32
	Handle         Optional[uint32]
	DeliveryCount  Optional[uint32]
	LinkCredit     Optional[uint32]
	Available      Optional[uint32]
	Drain          bool
	Echo           bool
	Properties     Value // A map, or null.
}

// Decode allocates nothing: Properties is a view of v.
func (f *Flow) Decode(v Value) error {
	r := readFields(v, DescFlow)
	f.NextIncomingID = r.uint("next-incoming-id")
	f.IncomingWindow = r.mandatoryUint("incoming-window")
	f.NextOutgoingID = r.mandatoryUint("next-outgoing-id")
	f.OutgoingWindow = r.mandatoryUint("outgoing-window")
	f.Handle = r.uint("handle")
	f.DeliveryCount = r.uint("delivery-count")
	f.LinkCredit = r.uint("link-credit")
	f.Available = r.uint("available")
	f.Drain = r.flag("drain")
	f.Echo = r.flag("echo")
	f.Properties = r.typed("properties", KindMap)
	return r.err
}

func (f *Flow) Append(dst []byte) []byte {
	return writeFields(dst, DescFlow).
		uint(f.NextIncomingID).uint(Some(f.IncomingWindow)).uint(Some(f.NextOutgoingID)).uint(Some(f.OutgoingWindow)).
		uint(f.Handle).uint(f.DeliveryCount).uint(f.LinkCredit).uint(f.Available).
		flag(f.Drain).flag(f.Echo).value(f.Properties).end()
}

// Transfer carries a message, or a part of one, in the payload that follows it.
type Transfer struct {
	Handle uint32
	// The id, tag and format must be set in a delivery's first transfer.
	DeliveryID    Optional[uint32]
	DeliveryTag   []byte // Nil is "not set".
	MessageFormat Optional[uint32]
	// Settled in any of a delivery's transfers holds for the rest of them.
	Settled            bool
	More               bool
	ReceiverSettleMode Optional[ReceiverSettleMode]
	State              DeliveryState
	Resume             bool
	Aborted            bool
	Batchable          bool
}

// Decode allocates nothing: DeliveryTag and State are views of v.
func (t *Transfer) Decode(v Value) error {
	r := readFields(v, DescTransfer)
	t.Handle = r.mandatoryUint("handle")
	t.DeliveryID = r.uint("delivery-id")
	t.DeliveryTag = r.bytes("delivery-tag", KindBinary)
	if len(t.DeliveryTag) > MaxDeliveryTagLen {
		r.invalid("delivery-tag", "may have at most 32 bytes")
	}
	t.MessageFormat = r.uint("message-format")
	t.Settled = r.flag("settled")
	t.More = r.flag("more")
	mode := r.choice("rcv-settle-mode", uint8(ReceiverSecond))
	t.ReceiverSettleMode = Optional[ReceiverSettleMode]{ReceiverSettleMode(mode.Value), mode.Set}
	r.check(t.State.Decode(r.next()))
	t.Resume = r.flag("resume")
	t.Aborted = r.flag("aborted")
	t.Batchable = r.flag("batchable")
	return r.err
}

// Append encodes the performative. Its length does not depend on More, so a sender can encode it once to learn how much
// payload fits in the frame.
func (t *Transfer) Append(dst []byte) []byte {
	return writeFields(dst, DescTransfer).
		uint(Some(t.Handle)).uint(t.DeliveryID).bytes(KindBinary, t.DeliveryTag).uint(t.MessageFormat).flag(t.Settled).
		boolean(Some(t.More)).
		ubyte(Optional[uint8]{uint8(t.ReceiverSettleMode.Value), t.ReceiverSettleMode.Set}).
		state(&t.State).flag(t.Resume).flag(t.Aborted).flag(t.Batchable).end()
}

// Disposition changes the state of the deliveries from First to Last.
type Disposition struct {
	Role      Role
	First     uint32
	Last      Optional[uint32] // First if not set.
	Settled   bool
	State     DeliveryState
	Batchable bool
}

// Decode allocates nothing: State is a view of v.
func (d *Disposition) Decode(v Value) error {
	r := readFields(v, DescDisposition)
	d.Role = Role(r.require("role").flag("role"))
	d.First = r.mandatoryUint("first")
	d.Last = r.uint("last")
	d.Settled = r.flag("settled")
	r.check(d.State.Decode(r.next()))
	d.Batchable = r.flag("batchable")
	return r.err
}

func (d *Disposition) Append(dst []byte) []byte {
	return writeFields(dst, DescDisposition).boolean(Some(bool(d.Role))).
		uint(Some(d.First)).uint(d.Last).flag(d.Settled).state(&d.State).flag(d.Batchable).end()
}
