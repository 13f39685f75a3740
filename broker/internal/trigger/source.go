package trigger

import (
	"context"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/internal/mq/mqtm"
	"github.com/ferrymq/ferry/internal/program/triggermonitor"
)

// Source is the triggermonitor.Source of a monitor that runs inside the queue manager.
type Source struct {
	*Engine
	Input *qmgr.Input // The initiation queue.
}

func (s *Source) Next(ctx context.Context) (triggermonitor.Message, error) {
	taken, err := s.Input.Take(ctx, qmgr.TakeOptions{Want: queue.Want{Wait: queue.Forever}, Unseen: true})
	if err != nil {
		return triggermonitor.Message{}, err
	}
	unit := s.QMgr.BeginUnlimited()
	unit.RemoveDelivered(taken[0].Hold)
	content := taken[0].Message.Content
	_, tentative := content.Property(mqtm.TentativeProperty)
	return triggermonitor.Message{Body: content.Body().Bytes, Tentative: tentative}, unit.Commit()
}

func (s *Source) TriggerAgain(_ context.Context, name string) error { return s.Retrigger(name) }

func (s *Source) IsEmpty(_ context.Context, name string) bool {
	status, found := s.QMgr.QueueStatus(name)
	return found && status.Depth == 0
}
