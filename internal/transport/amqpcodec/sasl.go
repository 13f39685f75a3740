package amqpcodec

import "bytes"

// SASLMechanisms lists what a server offers, the best first.
type SASLMechanisms struct{ Mechanisms []string }

func (m *SASLMechanisms) Decode(v Value) error {
	r := readFields(v, DescSASLMechanisms)
	m.Mechanisms = r.symbols("sasl-server-mechanisms")
	if len(m.Mechanisms) == 0 {
		r.invalid("sasl-server-mechanisms", "is mandatory")
	}
	return r.err
}

func (m *SASLMechanisms) Append(dst []byte) []byte {
	return writeFields(dst, DescSASLMechanisms).symbols(m.Mechanisms).end()
}

// SASLInit is a client's choice of mechanism.
type SASLInit struct {
	Mechanism       string
	InitialResponse []byte // Nil means none, which in SASL differs from empty.
	Hostname        string
}

func (i *SASLInit) Decode(v Value) error {
	r := readFields(v, DescSASLInit)
	i.Mechanism = r.require("mechanism").text("mechanism", KindSymbol)
	i.InitialResponse = bytes.Clone(r.bytes("initial-response", KindBinary))
	i.Hostname = r.text("hostname", KindString)
	return r.err
}

func (i *SASLInit) Append(dst []byte) []byte {
	w := writeFields(dst, DescSASLInit)
	return w.put(AppendSymbol(w.buf, i.Mechanism)).bytes(KindBinary, i.InitialResponse).text(KindString, i.Hostname).end()
}

// SASLChallenge is a server's step in the exchange.
type SASLChallenge struct{ Challenge []byte }

func (c *SASLChallenge) Append(dst []byte) []byte {
	w := writeFields(dst, DescSASLChallenge)
	return w.put(AppendBinary(w.buf, c.Challenge)).end()
}

// SASLResponse is a client's step in the exchange.
type SASLResponse struct{ Response []byte }

func (s *SASLResponse) Decode(v Value) error {
	r := readFields(v, DescSASLResponse)
	s.Response = bytes.Clone(r.require("response").bytes("response", KindBinary))
	return r.err
}

type SASLCode uint8

const (
	SASLOK SASLCode = iota
	SASLBadCredentials
	SASLSystemError
	SASLPermanentError
	SASLTransientError
)

// SASLOutcome ends the exchange.
type SASLOutcome struct {
	Code           SASLCode
	AdditionalData []byte // Nil is none.
}

func (o *SASLOutcome) Decode(v Value) error {
	r := readFields(v, DescSASLOutcome)
	o.Code = SASLCode(r.require("code").choice("code", uint8(SASLTransientError)).Value)
	o.AdditionalData = bytes.Clone(r.bytes("additional-data", KindBinary))
	return r.err
}

func (o *SASLOutcome) Append(dst []byte) []byte {
	return writeFields(dst, DescSASLOutcome).ubyte(Some(uint8(o.Code))).bytes(KindBinary, o.AdditionalData).end()
}
