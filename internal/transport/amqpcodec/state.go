package amqpcodec

// DeliveryState is any of the states of a delivery. It is one flat struct so that decoding it allocates nothing.
// The zero value is no state.
type DeliveryState struct {
	// Type is DescReceived, DescAccepted, DescRejected, DescReleased, DescModified or DescDeclared, or zero.
	Type Descriptor
	// TxnID, unless nil, makes this a transactional-state, whose outcome, if it has one, is Type.
	TxnID []byte

	SectionNumber uint32 // Of received.
	SectionOffset uint64 // Of received.

	rejection Value // Of rejected: an error, or null.

	DeliveryFailed     bool  // Of modified.
	UndeliverableHere  bool  // Of modified.
	MessageAnnotations Value // Of modified: a map, or null.

	DeclaredID []byte // Of declared: the new transaction's id.
}

func Rejected(cause *Error) DeliveryState {
	state := DeliveryState{Type: DescRejected}
	if cause != nil {
		state.rejection = ValueOf(cause.Append(nil))
	}
	return state
}

// Rejection returns a copy of the error in a rejected outcome, or nil if it has none.
func (s *DeliveryState) Rejection() *Error {
	if s.rejection.IsNull() {
		return nil
	}
	cause := new(Error)
	_ = cause.Decode(s.rejection) // DeliveryState.Decode has validated it.
	return cause
}

// Decode reads a state or null. The result is a view of v.
func (s *DeliveryState) Decode(v Value) error {
	*s = DeliveryState{}
	switch d, _ := v.Descriptor(); d {
	case DescReceived:
		r := readFields(v, d)
		s.Type = d
		s.SectionNumber = r.mandatoryUint("section-number")
		s.SectionOffset, _ = r.require("section-offset").typed("section-offset", KindUlong).Uint()
		return r.err
	case DescTransactionalState:
		r := readFields(v, d)
		s.TxnID = r.txnID()
		r.check(s.decodeOutcome(r.next()))
		return r.err
	default:
		return s.decodeOutcome(v)
	}
}

func (s *DeliveryState) decodeOutcome(v Value) error {
	if v.IsNull() {
		return nil
	}
	s.Type, _ = v.Descriptor()
	r := readFields(v, s.Type)
	switch s.Type {
	case DescAccepted, DescReleased:
	case DescRejected:
		s.rejection = r.next()
		if !s.rejection.IsNull() {
			_, _, _, err := viewError(s.rejection)
			r.check(err)
		}
	case DescModified:
		s.DeliveryFailed = r.flag("delivery-failed")
		s.UndeliverableHere = r.flag("undeliverable-here")
		s.MessageAnnotations = r.typed("message-annotations", KindMap)
	case DescDeclared:
		s.DeclaredID = r.txnID()
	default:
		return malformed("expected a delivery's outcome, not %s", v.typeName())
	}
	return r.err
}

// state writes a delivery's state: null if there is none.
func (w fieldWriter) state(s *DeliveryState) fieldWriter {
	if s.TxnID == nil {
		return w.bareState(s)
	}
	return w.put(writeFields(w.buf, DescTransactionalState).bytes(KindBinary, s.TxnID).bareState(s).end())
}

// bareState writes a state without the transaction around it.
func (w fieldWriter) bareState(s *DeliveryState) fieldWriter {
	if s.Type == 0 {
		return w.null()
	}
	fields := writeFields(w.buf, s.Type)
	switch s.Type {
	case DescReceived:
		fields = fields.uint(Some(s.SectionNumber))
		fields = fields.put(AppendUlong(fields.buf, s.SectionOffset))
	case DescRejected:
		fields = fields.value(s.rejection)
	case DescModified:
		fields = fields.flag(s.DeliveryFailed).flag(s.UndeliverableHere).value(s.MessageAnnotations)
	case DescDeclared:
		fields = fields.put(AppendBinary(fields.buf, s.DeclaredID))
	}
	return w.put(fields.end())
}
