package qmgr_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/qmgrtest"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/message"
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
			r.HasPast("Q", "0r 0r 0r 0")

			get(9, "a")
			get(9, "poison")
			lose(unit)
			r.HasPast("Q", "0r 0r 0r 0")

			get(9, "a")
			get(9, "")
			must(t, unit.Commit())
			get(9, "poison")
			get(9, "")
			lose(unit)
			r.HasPast("Q", "1r 0r 0")
		})
	}
}

func TestATakeStopsBeforeASuspect(t *testing.T) {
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
	r := qmgrtest.New(t, "QM1", "QLOCAL Q")
	for n := range int32(2) {
		r.Put("Q", text(fmt.Sprint(n), func(m *message.Message) {
			m.GroupID, m.SequenceNumber, m.Flags = message.ID{1}, n+1, message.FlagInGroup|message.FlagLastInGroup*message.Flags(n)
		}))
	}
	unit := r.Begin()
	getInto(t, unit, r.Input("Q"), qmgr.TakeOptions{WholeGroup: true})
	lose(unit)
	r.HasPast("Q", "1r 1r")
}

func TestALinksLatestSendIDsAreKeptAndNoMore(t *testing.T) {
	r := qmgrtest.New(t, "QM1", "QLOCAL Q MAXDEPTH=99999")
	repeats := func(connection, link string, from, to int) (count int) {
		unit := r.BeginUnlimited()
		for n := from; n < to; n++ {
			outcome, err := unit.Once(r.SendID(fmt.Sprint(n), []byte(connection), link), func() error {
				return unit.PutTo(t.Context(), route.Address{Queue: "Q"}, text("x"))
			})
			must(t, err)
			if outcome.Repeat {
				count++
			}
		}
		must(t, unit.Commit())
		return count
	}
	const sent = 2 * qmgr.MaxUnanswered
	repeats("quiet", "quiet link", -1, 0)
	repeats("closed", "closed link", -2, -1)
	r.ForgetSendIDs("closed link")
	repeats("busy", "busy link", 0, sent)
	repeats("busy", "busy link", sent, sent+100)
	r = r.AfterPowerLoss()
	for _, c := range []struct{ from, to, want int }{{sent + 100 - qmgr.MaxUnanswered, sent + 100, qmgr.MaxUnanswered}, {-1, 0, 1}, {-2, -1, 0}, {0, 100, 0}} {
		if got := repeats("next", "next link", c.from, c.to); got != c.want {
			t.Errorf("of the ids from %d to %d, %d are remembered, want %d", c.from, c.to, got, c.want)
		}
	}
}
