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

// Append encodes the state, or null if there is none.
func (s *DeliveryState) Append(dst []byte) []byte {
	if s.TxnID == nil {
		return s.appendBare(dst)
	}
	w := writeFields(dst, DescTransactionalState).bytes(KindBinary, s.TxnID)
	if s.Type != 0 {
		w = w.put(s.appendBare(w.buf))
	}
	return w.end()
}

func (s *DeliveryState) appendBare(dst []byte) []byte {
	if s.Type == 0 {
		return AppendNull(dst)
	}
	w := writeFields(dst, s.Type)
	switch s.Type {
	case DescReceived:
		w = w.uint(Some(s.SectionNumber))
		w = w.put(AppendUlong(w.buf, s.SectionOffset))
	case DescRejected:
		w = w.value(s.rejection)
	case DescModified:
		w = w.flag(s.DeliveryFailed).flag(s.UndeliverableHere).value(s.MessageAnnotations)
	case DescDeclared:
		w = w.put(AppendBinary(w.buf, s.DeclaredID))
	}
	return w.end()
}

func (w fieldWriter) state(s *DeliveryState) fieldWriter {
	if s.Type == 0 && s.TxnID == nil {
		return w.null()
	}
	return w.put(s.Append(w.buf))
}
