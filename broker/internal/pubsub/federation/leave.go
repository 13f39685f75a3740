package federation

import (
	"context"
	"slices"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// unsubscribeWait bounds the wait for the notices to go, since a member may be down.
const unsubscribeWait = 5 * time.Second

// unsubscribeFrom tells a cluster's members that nothing is wanted of them, until resume is called. They keep
// publications for a member that merely disappears, so one that leaves for good must say so while its channels work.
func (m *Mesh) unsubscribeFrom(ctx context.Context, cluster string) (resume func()) {
	told := make(chan struct{})
	m.note(func(c *chores) {
		m.leaving[cluster] = true
		c.whenDone = append(c.whenDone, told)
	})
	ctx, cancel := context.WithTimeout(ctx, unsubscribeWait)
	defer cancel()
	select {
	case <-told:
	case <-ctx.Done():
	}
	for m.hasBacklog() && ctx.Err() == nil {
		time.Sleep(20 * time.Millisecond)
	}
	return func() { m.note(func(*chores) { delete(m.leaving, cluster) }) }
}

func (m *Mesh) hasBacklog() bool {
	return slices.ContainsFunc(m.QMgr.Definitions(object.Queues), func(def object.Definition) bool {
		_, isBacklog := route.BacklogChannel(def)
		status, _ := m.QMgr.QueueStatus(def.Name())
		return isBacklog && status.Depth > 0
	})
}
