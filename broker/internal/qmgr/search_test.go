package qmgr_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/qmgrtest"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/internal/mq/message"
)

func TestASelectorSeesPropertiesOfAnyLengthAndAMatchComesWhole(t *testing.T) {
	t.Parallel()
	r, body := qmgrtest.New(t, "QM1", "QLOCAL Q"), strings.Repeat("x", 3<<20)
	for _, length := range []int{10, 100 << 10} {
		content, err := message.NewContent(message.TextBody(body), []message.Property{{Name: "p", Value: message.StringValue(strings.Repeat("y", length))}})
		must(t, err)
		r.Put("Q", text("", func(m *message.Message) { m.Content = content }))
	}
	for _, length := range []int{100 << 10, 10} {
		selector := func(m *message.Message) bool {
			seen := len(m.Content.Properties()[0].Value.String())
			if seen == 10 && len(m.Content) > 100 {
				t.Errorf("the search has read %d bytes of a message", len(m.Content))
			}
			m.FullCorrelationID = "noted"
			return seen == length
		}
		browsed, err := r.Browse("Q", 0, queue.Want{Max: 2}, selector)
		must(t, err)
		in, err := r.OpenInput("Q", qmgr.InputOptions{Selector: selector})
		must(t, err)
		taken := r.Take(in, queue.Want{Max: 2})
		if len(browsed) != 1 || len(taken) != 1 || bodyOf(browsed[0].Message) != body || bodyOf(taken[0].Message) != body {
			t.Fatalf("%d were browsed and %d taken, or one lacks its body", len(browsed), len(taken))
		}
		if note := taken[0].Message.FullCorrelationID; note != "noted" {
			t.Fatalf("the selector's note has become %q", note)
		}
	}
}

func TestASearchEndsWithItsContextAndLaterGoesOn(t *testing.T) {
	t.Parallel()
	r := qmgrtest.New(t, "QM1", "QLOCAL Q")
	r.Put("Q", text("a"), text("b"), text("c"))
	ctx, cancel := context.WithCancel(t.Context())
	seen := ""
	in, err := r.OpenInput("Q", qmgr.InputOptions{Selector: func(m *message.Message) bool {
		cancel()
		seen += bodyOf(m)
		return bodyOf(m) == "c"
	}})
	must(t, err)
	if _, err := in.Take(ctx, qmgr.TakeOptions{}); !errors.Is(err, context.Canceled) || seen != "a" {
		t.Fatalf("the search saw %q, and gave %v", seen, err)
	}
	if taken := r.Take(in, queue.Want{}); len(taken) != 1 || seen != "abc" {
		t.Fatalf("the search saw %q, and took %d", seen, len(taken))
	}
}

func TestAskingWhetherABrowserHasMoreSkipsNothing(t *testing.T) {
	t.Parallel()
	r := qmgrtest.New(t, "QM1", "QLOCAL Q")
	r.Put("Q", text("a"), text("b", asking(0)), text("c"), text("d", asking(0)))
	browser, err := r.OpenBrowser("Q", 0, queue.Match{CorrelationID: message.ID{9}}, nil)
	must(t, err)
	seen := ""
	for {
		more, err := browser.HasNext(t.Context(), queue.Want{Max: 9})
		must(t, err)
		if !more {
			break
		}
		found, err := browser.Next(t.Context(), queue.Want{})
		must(t, err)
		seen += bodyOf(found[0].Message)
	}
	if seen != "bd" {
		t.Fatalf("the browser showed %q", seen)
	}
}

func TestASelectorReadsEachMessageOnce(t *testing.T) {
	t.Parallel()
	r := qmgrtest.New(t, "QM1", "QLOCAL Q")
	r.Put("Q", text("yes", priority(4)))
	for range 200 {
		r.Put("Q", text("no", priority(4), volatile))
	}
	reads := 0
	in, err := r.OpenInput("Q", qmgr.InputOptions{Selector: func(m *message.Message) bool {
		reads++
		return bodyOf(m) == "yes"
	}})
	must(t, err)
	for range 50 {
		r.Put("Q", text("yes", priority(5)))
		taken := r.Take(in, queue.Want{Max: 9})
		unit := r.Begin()
		must(t, errors.Join(unit.Consume(taken[0]), unit.Commit()))
		taken[1].Release()
	}
	if reads != 200+2*50 {
		t.Fatalf("the selector read %d messages", reads)
	}
}
