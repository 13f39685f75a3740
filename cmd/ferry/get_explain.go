package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/ferrymq/ferry/client"
)

// explain describes a report or a dead letter, for --explain. It is empty for other messages.
func explain(m client.Message) string {
	var lines string
	if m.Type == client.TypeReport {
		feedback := fmt.Sprint("feedback ", m.Feedback)
		if m.FeedbackName != "" {
			feedback = fmt.Sprintf("%s (%d %s)", m.FeedbackMeaning, m.Feedback, m.FeedbackName)
		}
		lines = fmt.Sprintf("Report on %s: %s\n", m.CorrelationID, feedback)
	}
	if m.DeadLetter != nil {
		lines += "Dead letter " + explainDeadLetter(m.DeadLetter, "; ") + "\n"
	}
	return lines
}

func explainDeadLetter(h *client.DeadLetter, separator string) string {
	if h == nil {
		return "no dead-letter header: take it with 'ferry get'"
	}
	to := h.Queue
	if h.QMgr != "" {
		to += " on " + h.QMgr
	}
	parts := []string{fmt.Sprintf("for %s: %s (%d %s)", printable(to), h.Meaning, h.Reason, h.ReasonName)}
	if h.Cause != "" {
		parts = append(parts, printable(h.Cause))
	}
	if h.PutApplName != "" && !h.PutTime.IsZero() {
		parts = append(parts, fmt.Sprintf("given up by %s at %s", printable(h.PutApplName), h.PutTime.Local().Format(time.DateTime)))
	}
	return strings.Join(parts, separator)
}
