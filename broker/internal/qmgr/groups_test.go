package qmgr_test

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/qmgrtest"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/message"
)

func groupMessage(group byte, sequence int32, last bool) *message.Message {
	return text(fmt.Sprintf("%c%d", group, sequence), func(m *message.Message) {
		m.GroupID, m.SequenceNumber, m.Flags = (message.ID{group}), sequence, message.FlagInGroup
		if last {
			m.Flags |= message.FlagLastInGroup
		}
	})
}

func TestAGroupIsTakenWholeAndInOrder(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		r := qmgrtest.New(t, "QM1", "QLOCAL Q")
		in, got := r.Input("Q"), make(chan string, 3)
		r.Put("Q", groupMessage('a', 3, true), groupMessage('b', 2, true), groupMessage('a', 1, false), groupMessage('b', 1, false), text("alone"))
		go func() {
			for range 3 {
				taken, _ := in.Take(t.Context(), qmgr.TakeOptions{WholeGroup: true, Want: queue.Want{Wait: time.Hour}})
				var bodies string
				for _, delivery := range taken {
					bodies += bodyOf(delivery.Message)
				}
				got <- bodies
			}
		}()
		time.Sleep(time.Minute)
		r.Put("Q", groupMessage('a', 2, false))
		if all := fmt.Sprint(<-got, " ", <-got, " ", <-got); all != "b1b2 alone a1a2a3" {
			t.Fatal(all)
		}
	})
}

type twoHosts struct{ route.NoClusters }

func (twoHosts) Instances(context.Context, string) ([]route.Candidate, error) {
	return []route.Candidate{{QMgr: "A", Channel: "A", BindOnGroup: true}, {QMgr: "B", Channel: "B", BindOnGroup: true}}, nil
}

func TestAGroupStaysWithItsInstanceAcrossARestart(t *testing.T) {
	t.Parallel()
	r := qmgrtest.New(t, "QM1")
	r.UseDirectory(twoHosts{})
	r.Put("Q", groupMessage('a', 1, false), groupMessage('b', 1, false), groupMessage('a', 2, false))
	r = r.AfterPowerLoss()
	r.UseDirectory(twoHosts{})
	r.Put("Q", groupMessage('b', 2, true), groupMessage('a', 3, true), text("x"), text("y"))
	r.Holds(route.BacklogName("A"), "a1 a2 a3 x")
	r.Holds(route.BacklogName("B"), "b1 b2 y")
}

func TestAWholeGroupAndAnIDAreFoundAmongTooManyGroupsToCount(t *testing.T) {
	t.Parallel()
	const orphans, batch = 140_000, 5000
	r := qmgrtest.New(t, "QM1", "QLOCAL Q MAXDEPTH=200000")
	groupMessage := func(group int, sequence int32, flags message.Flags) *message.Message {
		return text("", volatile, func(m *message.Message) {
			m.GroupID = message.ID{1, byte(group), byte(group >> 8), byte(group >> 16)}
			m.CorrelationID, m.SequenceNumber, m.Flags = m.GroupID, sequence, flags
		})
	}
	for first := 0; first < orphans; first += batch {
		messages := make([]*message.Message, batch)
		for i := range messages {
			messages[i] = groupMessage(first+i, 1, 0)
		}
		r.Put("Q", messages...)
	}
	in := r.Input("Q")
	if taken, err := in.Take(t.Context(), qmgr.TakeOptions{WholeGroup: true}); err != nil || len(taken) > 0 {
		t.Fatalf("took %d messages of incomplete groups: %v", len(taken), err)
	}
	for _, group := range []int{0, orphans - 1} {
		last := groupMessage(group, 2, message.FlagLastInGroup)
		r.Put("Q", last)
		byID := r.Take(in, queue.Want{Max: 3, Match: queue.Match{CorrelationID: last.GroupID}})
		qmgr.Release(byID)
		whole, err := in.Take(t.Context(), qmgr.TakeOptions{WholeGroup: true, Want: queue.Want{Wait: time.Minute}})
		if err != nil || len(byID) != 2 || len(whole) != 2 || whole[1].Message.MessageID != last.MessageID {
			t.Fatalf("group %d gave %d messages by id, and %d as a whole: %v", group, len(byID), len(whole), err)
		}
	}
}
