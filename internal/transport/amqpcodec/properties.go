package amqpcodec

// DefaultPriority is the priority of a message whose header gives none.
const DefaultPriority = 4

type Header struct {
	Durable       bool
	NotDurable    bool             // The field is there and false, which is not the same as leaving it out.
	Priority      Optional[uint8]  // DefaultPriority if not set.
	TTL           Optional[uint32] // Milliseconds.
	FirstAcquirer bool
	DeliveryCount uint32
}

// Decode reads the section, which may be absent.
func (h *Header) Decode(s Section) error {
	if len(s) == 0 {
		*h = Header{}
		return nil
	}
	return h.decode(s.described())
}

func (h *Header) decode(v Value) error {
	r := readFields(v, DescHeader)
	durable := r.boolean("durable")
	h.Durable, h.NotDurable = durable.Value, durable.Set && !durable.Value
	h.Priority = r.ubyte("priority")
	h.TTL = r.uint("ttl")
	h.FirstAcquirer = r.flag("first-acquirer")
	h.DeliveryCount = r.uint("delivery-count").Value
	return r.err
}

func (h *Header) Append(dst []byte) []byte {
	return writeFields(dst, DescHeader).
		boolean(Optional[bool]{h.Durable, h.Durable || h.NotDurable}).ubyte(h.Priority).uint(h.TTL).flag(h.FirstAcquirer).uint(omitDefault(h.DeliveryCount, 0)).end()
}

// Properties is a message's properties section. Its text fields are views, so that decoding allocates nothing;
// nil is "not set".
type Properties struct {
	MessageID          Value // A ulong, uuid, binary or string, or null.
	UserID             []byte
	To                 []byte
	Subject            []byte
	ReplyTo            []byte
	CorrelationID      Value // As MessageID.
	ContentType        []byte
	ContentEncoding    []byte
	AbsoluteExpiryTime Optional[Timestamp]
	CreationTime       Optional[Timestamp]
	GroupID            []byte
	GroupSequence      Optional[uint32]
	ReplyToGroupID     []byte
}

// Decode reads the section, which may be absent.
func (p *Properties) Decode(s Section) error {
	if len(s) == 0 {
		*p = Properties{}
		return nil
	}
	return p.decode(s.described())
}

func (p *Properties) decode(v Value) error {
	r := readFields(v, DescProperties)
	p.MessageID = r.messageID("message-id")
	p.UserID = r.bytes("user-id", KindBinary)
	p.To = r.bytes("to", KindString)
	p.Subject = r.bytes("subject", KindString)
	p.ReplyTo = r.bytes("reply-to", KindString)
	p.CorrelationID = r.messageID("correlation-id")
	p.ContentType = r.bytes("content-type", KindSymbol)
	p.ContentEncoding = r.bytes("content-encoding", KindSymbol)
	p.AbsoluteExpiryTime = r.timestamp("absolute-expiry-time")
	p.CreationTime = r.timestamp("creation-time")
	p.GroupID = r.bytes("group-id", KindString)
	p.GroupSequence = r.uint("group-sequence")
	p.ReplyToGroupID = r.bytes("reply-to-group-id", KindString)
	return r.err
}

func (r *fieldReader) messageID(name string) Value {
	switch v := r.next(); v.Kind() {
	case KindNull, KindUlong, KindUUID, KindBinary, KindString:
		return v
	default:
		r.wrongType(name, "ulong, uuid, binary or string", v)
		return Value{}
	}
}

func (p *Properties) Append(dst []byte) []byte {
	return writeFields(dst, DescProperties).
		value(p.MessageID).
		bytes(KindBinary, p.UserID).
		bytes(KindString, p.To).
		bytes(KindString, p.Subject).
		bytes(KindString, p.ReplyTo).
		value(p.CorrelationID).
		bytes(KindSymbol, p.ContentType).
		bytes(KindSymbol, p.ContentEncoding).
		timestamp(p.AbsoluteExpiryTime).
		timestamp(p.CreationTime).
		bytes(KindString, p.GroupID).
		uint(p.GroupSequence).
		bytes(KindString, p.ReplyToGroupID).
		end()
}

// PropertiesField is the position of a field in the properties section.
type PropertiesField uint8

// FieldReplyTo is the only field that Ferry replaces.
const FieldReplyTo PropertiesField = 4

// AppendWithField appends a message, checked before, with one field of its properties section replaced. It adds the
// section if there is none. Apart from that list's own head, every other byte stays as it was.
// dst must not overlap message, and is returned unchanged with any error.
func AppendWithField(dst, message []byte, field PropertiesField, value Value) ([]byte, error) {
	s, err := SplitMessage(message)
	if err != nil {
		return dst, err
	}
	var check Properties
	if err := check.Decode(s.Properties); err != nil {
		return dst, err
	}
	start := s.HopLen() + len(s.MessageAnnotations)
	out := append(dst, message[:start]...) //nolint:gocritic // dst is kept for the error return.
	if old := s.Properties.described(); old.IsNull() {
		out = AppendDescriptor(out, DescProperties)
	} else {
		out = append(out, old.ctor[:len(old.ctor)-1]...)
	}
	out = appendWithElement(out, s.Properties.Value(), int(field), value)
	if err := check.Decode(out[len(dst)+start:]); err != nil {
		return dst, err
	}
	return append(out, message[start+len(s.Properties):]...), nil
}

func appendWithElement(dst []byte, list Value, index int, element Value) []byte {
	dst, builder := BeginList(dst)
	count := 0
	for old := range list.Items() {
		if count == index {
			old = element
		}
		dst = old.Append(dst)
		count++
	}
	if count <= index {
		for ; count < index; count++ {
			dst = AppendNull(dst)
		}
		dst = element.Append(dst)
		count++
	}
	return builder.end(dst, count)
}
