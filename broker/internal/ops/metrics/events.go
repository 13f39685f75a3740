package metrics

import "github.com/ferrymq/ferry/broker/internal/qmgr/event"

func (out samples) events(log *event.Log) {
	written, suppressed := log.Counts()
	out.counter("events_total", written, "Events that were written.")
	out.counter("events_suppressed_total", suppressed, "Events that a rate limit has left out.")
	out.counter("events_undelivered_total", log.Undelivered.Load(), "Copies of events that a subscriber could not take.")
}
