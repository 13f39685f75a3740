package qmgr

import (
	"crypto/rand"
	"fmt"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
)

// Agent is a part of the queue manager that counts in a queue's IPPROCS, such as a channel. DISPLAY CONN lists it.
type Agent struct {
	Application, Description string
	Channel, Address, User   string
	// Stop ends the agent, and must not block. If it is nil, HowToStop tells an administrator what ends it.
	Stop      func(cause error)
	HowToStop string

	// OpenInputFor sets these.
	ID    string
	Queue string
	Since time.Time
}

// NewConnectionID returns an id for DISPLAY CONN, in IBM MQ's form.
func NewConnectionID() string {
	var id [8]byte
	_, _ = rand.Read(id[:]) // It is documented never to fail.
	return fmt.Sprintf("%X", id)
}

// OpenInputFor is OpenInput for an agent, which is listed until the handle is closed.
func (m *Manager) OpenInputFor(agent Agent, name string, options InputOptions) (*Input, error) {
	in, err := m.OpenInput(name, options)
	if err != nil {
		return nil, err
	}
	agent.ID, agent.Queue, agent.Since = NewConnectionID(), m.BaseName(name), time.Now()
	in.agent = &agent
	m.agents.Store(in.agent, nil)
	return in, nil
}

// Agents lists those that have a queue open, in no order.
func (m *Manager) Agents() (all []Agent) {
	for agent := range m.agents.Range {
		all = append(all, *agent.(*Agent))
	}
	return all
}

// Tally brings a summary of the unit's puts and gets up to date.
func (u *Unit) Tally(t *queue.Tally) { t.Update(&u.changes) }
