// Package mqtext makes text for people. It converts between the numbers in a message descriptor and their names (message
// types, report options and feedback codes), and makes applications' text safe to print.
package mqtext

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// Count gives a number with its noun, whose plural ends in s.
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

var Types = map[message.Type]string{
	message.TypeRequest: "request", message.TypeReply: "reply", message.TypeReport: "report", message.TypeDatagram: "datagram",
}

type reportOption struct {
	word string
	bits message.Report
}

// reportOptions lists each option before those whose bits it includes.
var reportOptions = slices.Concat(
	withData("coa", message.ReportArrival), withData("cod", message.ReportDelivery),
	withData("expiry", message.ReportExpiry), withData("exception", message.ReportException),
	[]reportOption{
		{"pan", 0x1}, {"nan", 0x2},
		{"pass-message-id", message.ReportPassMessageID}, {"pass-correlation-id", message.ReportPassCorrelationID},
		{"pass-discard-and-expiry", message.ReportPassDiscardAndExpiry}, {"discard", message.ReportDiscard},
	})

func withData(word string, kind message.Report) []reportOption {
	return []reportOption{{word + "-full-data", 7 * kind}, {word + "-data", 3 * kind}, {word, kind}}
}

// Report names the options that are set.
func Report(bits message.Report) (words []string) {
	for _, option := range reportOptions {
		if bits&option.bits == option.bits {
			words, bits = append(words, option.word), bits&^option.bits
		}
	}
	return words
}

// ParseReport is the inverse of Report.
func ParseReport(words []string) (bits message.Report, err error) {
	for _, word := range words {
		i := slices.IndexFunc(reportOptions, func(o reportOption) bool { return strings.EqualFold(o.word, strings.TrimSpace(word)) })
		if i < 0 {
			var known []string
			for _, option := range reportOptions {
				known = append(known, option.word)
			}
			return 0, fmt.Errorf("there is no report option %q: use %s", word, strings.Join(known, ", "))
		}
		bits |= reportOptions[i].bits
	}
	return bits, nil
}

var feedbacks = map[int32]struct{ name, meaning string }{
	message.FeedbackExpiry:   {"MQFB_EXPIRATION", "the message expired"},
	message.FeedbackArrival:  {"MQFB_COA", "the message reached its queue"},
	message.FeedbackDelivery: {"MQFB_COD", "an application got the message"},
	275:                      {"MQFB_PAN", "the request succeeded"},
	276:                      {"MQFB_NAN", "the request failed"},
}

// Feedback gives IBM MQ's name for a report's feedback, and its meaning. Both are empty if it is not known.
func Feedback(code int32) (name, meaning string) {
	if known, found := feedbacks[code]; found || code == 0 || !slices.Contains(reason.All(), reason.Code(code)) {
		return known.name, known.meaning
	}
	return reason.Code(code).Name(), "the message was not delivered: " + reason.Code(code).Meaning()
}
