package message

import (
	"regexp"
	"strings"
)

// The properties that hold W3C trace context, as OpenTelemetry's libraries name them. They are HTTP's headers too.
const (
	TraceParent = "traceparent"
	TraceState  = "tracestate"
)

// The lengths are checked in code, because long counted repeats make a regexp slow to compile.
const (
	maxParentLength = 55 + 1 + 128 // The four fields of version 00, and a hyphen and the fields of a later version.
	maxStateLength  = 512
)

var (
	parentForm = regexp.MustCompile(`^[0-9a-f]{2}-([0-9a-f]{32})-([0-9a-f]{16})-[0-9a-f]{2}(-[!-~]*)?$`)
	stateForm  = regexp.MustCompile(`^[ -~\t]+$`)
)

// TraceContext turns the two headers into properties. It ignores invalid values, as the standard requires.
func TraceContext(parent, state string) (properties []Property) {
	ids := parentForm.FindStringSubmatch(parent)
	if ids == nil || len(parent) > maxParentLength {
		return nil
	}
	version, traceID, spanID, extra := parent[:2], ids[1], ids[2], ids[3]
	if strings.Trim(traceID, "0") == "" || strings.Trim(spanID, "0") == "" || version == "ff" || version == "00" && extra != "" {
		return nil
	}
	properties = append(properties, Property{TraceParent, StringValue(parent)})
	if len(state) <= maxStateLength && stateForm.MatchString(state) {
		properties = append(properties, Property{TraceState, StringValue(state)})
	}
	return properties
}

func (c Content) Trace() []Property {
	parent, found := c.Property(TraceParent)
	if !found {
		return nil
	}
	state, _ := c.Property(TraceState)
	return TraceContext(parent.data, state.data)
}

// WithTrace adds a trace context to content that Parts has made, unless it has one already.
func (c Content) WithTrace(trace []Property) Content {
	if trace == nil {
		return c
	}
	if _, has := c.Property(TraceParent); has {
		return c
	}
	traced, err := Parts{Body: c.Body(), Properties: append(c.Properties(), trace...), ContentType: c.ContentType(), CorrelationText: c.CorrelationText()}.Encode()
	if err != nil { // A tracing problem must not fail the put.
		return c
	}
	return traced
}
