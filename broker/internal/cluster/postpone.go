package cluster

import (
	"time"

	"github.com/ferrymq/ferry/internal/mq/object"
)

// longestPostponement is how late other members may learn of a queue that a script defines before its last command.
const longestPostponement = 250 * time.Millisecond

// postponement gathers a script's changes to queues into few declarations. A declaration takes time in proportion to all
// the cluster's definitions, and each is a commit of the Raft group. Manager.declaring guards it.
type postponement struct {
	timer      *time.Timer // It is set while changes to queues are not declared at once.
	undeclared map[*membership]bool
	unawaited  bool // A change has been postponed since EndPostponement was last called.
}

// covers reports that the membership's declaration is postponed, and notes that it is due.
func (p *postponement) covers(ms *membership) bool {
	if p.timer != nil {
		p.undeclared[ms], p.unawaited = true, true
	}
	return p.timer != nil
}

// inhibitsPuts reports a change that is never postponed. Until it is declared, routing chooses the instance, and the put
// fails although another instance would take it.
func inhibitsPuts(before, after object.Definition) bool {
	return before.Type() != "" && after.Type() != "" && object.Put.Of(before) && !object.Put.Of(after)
}

// Postpone says that more changes to queues are about to follow. They are declared together, shortly.
func (m *Manager) Postpone() {
	m.declaring.Lock()
	defer m.declaring.Unlock()
	if p := &m.postponed; p.timer == nil {
		p.undeclared, p.timer = make(map[*membership]bool), time.AfterFunc(longestPostponement, m.declarePostponed)
	}
}

// EndPostponement declares at once what has been postponed. It reports whether other members may have yet to learn of that.
func (m *Manager) EndPostponement() (unawaited bool) {
	m.declarePostponed()
	m.declaring.Lock()
	defer m.declaring.Unlock()
	unawaited, m.postponed.unawaited = m.postponed.unawaited, false
	return unawaited
}

func (m *Manager) declarePostponed() {
	m.declaring.Lock()
	defer m.declaring.Unlock()
	p := &m.postponed
	if p.timer == nil || m.closed {
		return
	}
	p.timer.Stop()
	for ms := range p.undeclared {
		m.declare(ms)
	}
	p.timer, p.undeclared = nil, nil
}
