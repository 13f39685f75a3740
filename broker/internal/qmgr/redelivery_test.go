package qmgr_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/qmgrtest"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// getInto adds what one take gives to a unit, and returns the bodies.
func getInto(t *testing.T, unit *qmgr.Unit, in *qmgr.Input, options qmgr.TakeOptions) string {
	t.Helper()
	options.For = unit
	taken, err := in.Take(t.Context(), options)
	must(t, err)
	var bodies []string
	for _, delivery := range taken {
		must(t, unit.Consume(delivery))
		bodies = append(bodies, bodyOf(delivery.Message))
	}
	return strings.Join(bodies, " ")
}

func lose(unit *qmgr.Unit) {
	unit.MarkLost()
	unit.Backout()
}

func TestAConsumerThatGetsInBatchesIsLeftWithTheMessageThatEndsIt(t *testing.T) {
	t.Parallel()
	for name, selector := range map[string]queue.Selector{"in order": nil, "by selector": func(*message.Message) bool { return true }} {
		t.Run(name, func(t *testing.T) {
			r := qmgrtest.New(t, "QM1", "QLOCAL Q")
			r.Put("Q", text("a"), text("poison"), text("c"), text("d"))
			in, err := r.OpenInput("Q", qmgr.InputOptions{Selector: selector})
			must(t, err)
			unit := r.Begin()
			get := func(most int, want string) {
				t.Helper()
				if got := getInto(t, unit, in, qmgr.TakeOptions{Want: queue.Want{Max: most}}); got != want {
					t.Fatalf("got %q, want %q", got, want)
				}
			}
			get(3, "a poison c")
			lose(unit)
			r.HasBackoutCounts("Q", "0r 0r 0r 0")

			get(9, "a")
			get(9, "poison")
			lose(unit)
			r.HasBackoutCounts("Q", "0r 0r 0r 0")

			get(9, "a")
			get(9, "")
			must(t, unit.Commit())
			get(9, "poison")
			get(9, "")
			lose(unit)
			r.HasBackoutCounts("Q", "1r 0r 0")
		})
	}
}

func TestATakeStopsBeforeASuspect(t *testing.T) {
	t.Parallel()
	r := qmgrtest.New(t, "QM1", "QLOCAL Q")
	r.Put("Q", text("suspect"), text("last"))
	in, unit := r.Input("Q"), r.Begin()
	getInto(t, unit, in, qmgr.TakeOptions{})
	lose(unit)
	r.Put("Q", text("urgent", priority(9)))
	for _, want := range []string{"urgent", "suspect", "last"} {
		if got := getInto(t, unit, in, qmgr.TakeOptions{Want: queue.Want{Max: 9}}); got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	}
}

func TestAWholeGroupSharesTheBlameForALostConsumer(t *testing.T) {
	t.Parallel()
	r := qmgrtest.New(t, "QM1", "QLOCAL Q")
	for n := range int32(2) {
		r.Put("Q", text(fmt.Sprint(n), func(m *message.Message) {
			m.GroupID, m.SequenceNumber, m.Flags = message.ID{1}, n+1, message.FlagInGroup|message.FlagLastInGroup*message.Flags(n)
		}))
	}
	unit := r.Begin()
	getInto(t, unit, r.Input("Q"), qmgr.TakeOptions{WholeGroup: true})
	lose(unit)
	r.HasBackoutCounts("Q", "1r 1r")
}

func TestAPoisonMessageIsRequeuedOrAtLeastNotDelivered(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		r := qmgrtest.New(t, "QM1", "QLOCAL Q BOTHRESH=2 BOQNAME=ASIDE", "QLOCAL ASIDE")
		backOutTwice := func(body string) {
			r.Put("Q", text(body))
			in := r.Input("Q")
			r.Take(in, queue.Want{})[0].Failed().Release()
			r.SaveFailures()
			r = r.AfterPowerLoss()
			r.Take(r.Input("Q"), queue.Want{})[0].Lost(true).Release()
			if again := r.Take(r.Input("Q"), queue.Want{Wait: time.Second}); len(again) > 0 {
				t.Fatalf("%s came a third time", body)
			}
		}
		backOutTwice("a")
		r.Holds("ASIDE", "a")
		r.Set("QLOCAL ASIDE PUT=DISABLED")
		backOutTwice("b")
		if dead := r.Messages(object.DeadLetterQueue); len(dead) != 1 || dead[0].DeadLetter.Reason != reason.BackoutThresholdReached {
			t.Fatalf("the dead letters are %+v", dead)
		}
		r.Set("QMGR QM1 DEADQ=")
		backOutTwice("c")
		r.Set("QLOCAL ASIDE PUT=ENABLED")
		time.Sleep(time.Minute)
		r.Holds("ASIDE", "a c")
	})
}
