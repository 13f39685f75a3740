package queue

import "time"

// WaitTimes are QTIME: averages of the time from a message's commit until a consumer takes it.
type WaitTimes struct {
	Short, Long time.Duration
	Known       bool // A message has been taken since the start.
}
