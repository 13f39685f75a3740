package object

import (
	"cmp"
	"fmt"

	"github.com/ferrymq/ferry/internal/mq/reason"
)

// The channels that govern applications, unless the configuration file names others.
const (
	DefaultHTTPChannel = "SYSTEM.DEF.SVRCONN"
	DefaultAMQPChannel = "SYSTEM.DEF.AMQP"
)

// Doors names the channels that govern HTTP and AMQP clients. A blank name means the default.
type Doors struct{ HTTP, AMQP string }

func (doors Doors) http() string { return cmp.Or(doors.HTTP, DefaultHTTPChannel) }

func (doors Doors) amqp() string { return cmp.Or(doors.AMQP, DefaultAMQPChannel) }

// Governs reports whether the named channel governs a door.
func (doors Doors) Governs(channel string) bool {
	return channel == doors.http() || channel == doors.amqp()
}

// Channels lists the channels that govern a door, each once.
func (doors Doors) Channels() []string {
	if doors.http() == doors.amqp() {
		return []string{doors.http()}
	}
	return []string{doors.http(), doors.amqp()}
}

// ServesClients reports whether d is a channel of a kind that only applications connect to.
func (d Definition) ServesClients() bool { return d.schemaOrNone().form&doorChannels != 0 }

// whyNoEffect says why all of d's attributes do nothing. It is empty for an object of a type that works.
func (doors Doors) whyNoEffect(d Definition) string {
	switch {
	case d.Type() == ClientChannel:
		return noClients
	case d.ServesClients() && !doors.Governs(d.name):
		return fmt.Sprintf("%s governs HTTP clients and %s governs AMQP clients; the configuration file's http_channel and amqp_channel can name others",
			doors.http(), doors.amqp())
	}
	return ""
}

// NoEffectWarning returns the warning that the whole object is kept without effect. It is empty for an object that works.
func (doors Doors) NoEffectWarning(d Definition) string {
	if why := doors.whyNoEffect(d); why != "" {
		return fmt.Sprintf("a channel of %s is kept but has no effect: %s", d.TypeLabel(), why)
	}
	if why := d.whyUnused(); why != "" {
		return fmt.Sprintf("%s is kept but has no effect: %s", d, why)
	}
	return ""
}

// Warning returns the warning that the named attribute is kept without effect. It is empty if the attribute is honoured
// or has its default, or if NoEffectWarning covers the whole object.
func (doors Doors) Warning(d Definition, name string) string {
	a, v, ok := d.Lookup(name)
	if !ok || v == a.Default || doors.whyNoEffect(d) != "" {
		return ""
	}
	if support, why := a.SupportFor(v); support == Kept {
		return fmt.Sprintf("%s is kept but has no effect: %s", a.Format(v), why)
	}
	return ""
}

// CheckStop refuses STOP CHANNEL for a channel through which nobody connects, since it would keep nobody out.
func (doors Doors) CheckStop(d Definition) error {
	if why := doors.whyNoEffect(d); why != "" {
		return reason.Errorf(reason.NotSupported, "STOP %s is refused: it would keep nobody out, because %s", d, why)
	}
	return nil
}

// CheckDelete refuses to delete a channel that governs a door. In IBM MQ that would keep its clients out, and here it
// would lift their limits.
func (doors Doors) CheckDelete(d Definition) error {
	if d.Type() == Channel && doors.Governs(d.name) {
		return reason.Errorf(reason.NotSupported, "DELETE %s is refused: its clients would still get in, with no limits. "+
			"To keep them out, use STOP CHANNEL; to delete it, first name another in the configuration file's http_channel or amqp_channel", d)
	}
	return nil
}
