package amqpcodec

import "math"

// The limits that apply when a peer states none. Decode fills them in, but Append does not.
const (
	DefaultMaxFrameSize uint32 = math.MaxUint32
	DefaultChannelMax   uint16 = math.MaxUint16
	DefaultHandleMax    uint32 = math.MaxUint32
)

// Open begins a connection.
type Open struct {
	ContainerID         string
	Hostname            string
	MaxFrameSize        uint32
	ChannelMax          uint16
	IdleTimeout         uint32 // Milliseconds; zero is none.
	OutgoingLocales     []string
	IncomingLocales     []string
	OfferedCapabilities []string
	DesiredCapabilities []string
	Properties          Value // A map, or null.
}

func (o *Open) Decode(v Value) error {
	r := readFields(v, DescOpen)
	o.ContainerID = r.require("container-id").text("container-id", KindString)
	o.Hostname = r.text("hostname", KindString)
	o.MaxFrameSize = r.uint("max-frame-size").Or(DefaultMaxFrameSize)
	if o.MaxFrameSize < MinMaxFrameSize {
		r.invalid("max-frame-size", "must be at least 512")
	}
	o.ChannelMax = r.ushort("channel-max").Or(DefaultChannelMax)
	o.IdleTimeout = r.uint("idle-time-out").Value
	o.OutgoingLocales = r.symbols("outgoing-locales")
	o.IncomingLocales = r.symbols("incoming-locales")
	o.OfferedCapabilities = r.symbols("offered-capabilities")
	o.DesiredCapabilities = r.symbols("desired-capabilities")
	o.Properties = r.copyMap("properties")
	return r.err
}

func (o *Open) Append(dst []byte) []byte {
	w := writeFields(dst, DescOpen)
	return w.put(AppendString(w.buf, o.ContainerID)).
		text(KindString, o.Hostname).
		uint(omitDefault(o.MaxFrameSize, DefaultMaxFrameSize)).
		ushort(omitDefault(o.ChannelMax, DefaultChannelMax)).
		uint(omitDefault(o.IdleTimeout, 0)).
		symbols(o.OutgoingLocales).symbols(o.IncomingLocales).
		symbols(o.OfferedCapabilities).symbols(o.DesiredCapabilities).
		value(o.Properties).end()
}

// Begin begins a session.
type Begin struct {
	RemoteChannel       Optional[uint16] // Set in an answer.
	NextOutgoingID      uint32
	IncomingWindow      uint32
	OutgoingWindow      uint32
	HandleMax           uint32
	OfferedCapabilities []string
	DesiredCapabilities []string
	Properties          Value // A map, or null.
}

func (b *Begin) Decode(v Value) error {
	r := readFields(v, DescBegin)
	b.RemoteChannel = r.ushort("remote-channel")
	b.NextOutgoingID = r.mandatoryUint("next-outgoing-id")
	b.IncomingWindow = r.mandatoryUint("incoming-window")
	b.OutgoingWindow = r.mandatoryUint("outgoing-window")
	b.HandleMax = r.uint("handle-max").Or(DefaultHandleMax)
	b.OfferedCapabilities = r.symbols("offered-capabilities")
	b.DesiredCapabilities = r.symbols("desired-capabilities")
	b.Properties = r.copyMap("properties")
	return r.err
}

func (b *Begin) Append(dst []byte) []byte {
	return writeFields(dst, DescBegin).
		ushort(b.RemoteChannel).
		uint(Some(b.NextOutgoingID)).uint(Some(b.IncomingWindow)).uint(Some(b.OutgoingWindow)).
		uint(omitDefault(b.HandleMax, DefaultHandleMax)).
		symbols(b.OfferedCapabilities).symbols(b.DesiredCapabilities).
		value(b.Properties).end()
}

// End ends a session.
type End struct{ Error *Error }

func (e *End) Decode(v Value) error {
	r := readFields(v, DescEnd)
	e.Error = r.error()
	return r.err
}

func (e *End) Append(dst []byte) []byte { return writeFields(dst, DescEnd).error(e.Error).end() }

// Close ends a connection.
type Close struct{ Error *Error }

func (c *Close) Decode(v Value) error {
	r := readFields(v, DescClose)
	c.Error = r.error()
	return r.err
}

func (c *Close) Append(dst []byte) []byte { return writeFields(dst, DescClose).error(c.Error).end() }
