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

var (
	parentForm = regexp.MustCompile(`^[0-9a-f]{2}-([0-9a-f]{32})-([0-9a-f]{16})-[0-9a-f]{2}(-[!-~]{0,128})?$`)
	stateForm  = regexp.MustCompile(`^[ -~\t]{1,512}$`)
)

// TraceContext turns the two headers into properties. What is not valid is passed over, as the standard demands.
func TraceContext(parent, state string) (properties []Property) {
	ids := parentForm.FindStringSubmatch(parent)
	if ids == nil || strings.Trim(ids[1], "0") == "" || strings.Trim(ids[2], "0") == "" || parent[:2] == "ff" || parent[:2] == "00" && ids[3] != "" {
		return nil
	}
	properties = append(properties, Property{TraceParent, StringValue(parent)})
	if stateForm.MatchString(state) {
		properties = append(properties, Property{TraceState, StringValue(state)})
	}
	return properties
}

// Trace returns the content's trace context, if it has one.
func (c Content) Trace() []Property {
	parent, found := c.Property(TraceParent)
	if !found {
		return nil
	}
	state, _ := c.Property(TraceState)
	return TraceContext(parent.data, state.data)
}

// WithTrace adds a trace context to content that Parts has made, unless that has its own.
func (c Content) WithTrace(trace []Property) Content {
	if trace == nil {
		return c
	}
	if _, has := c.Property(TraceParent); has {
		return c
	}
	traced, err := Parts{Body: c.Body(), Properties: append(c.Properties(), trace...), ContentType: c.ContentType(), CorrelationText: c.CorrelationText()}.Encode()
	if err != nil { // Tracing never costs a message.
		return c
	}
	return traced
}
