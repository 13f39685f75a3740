package federation

import (
	"sync"

	"github.com/ferrymq/ferry/internal/wake"
)

// tasks are what the announcer is to do in its next round, besides comparing what is wanted with what it has announced.
type tasks struct {
	rereadRosters bool              // The clusters' members may have changed.
	refresh       bool              // Tell every partner everything, and ask the same of each.
	resync        map[link]bool     // Tell these partners everything.
	replies       map[string]notice // Notices for queue managers that are not partners, by name.
	lateRetained  []string          // Topics whose retained publication was put before a new interest, and committed after it.
	done          []chan struct{}   // These are closed after the round.
}

func newTasks() tasks { return tasks{resync: make(map[link]bool), replies: make(map[string]notice)} }

// taskList is the state that the announcer shares with the other parts.
type taskList struct {
	wake wake.Signal

	mu         sync.RWMutex
	pending    tasks
	leaving    map[string]bool // The clusters that this member is about to leave.
	partners   map[link]bool   // The partners that are kept up to date even while nothing is wanted of them.
	sendErrors map[link]string // Why the last notice to a partner could not be sent.
}

func newTaskList() *taskList {
	return &taskList{wake: wake.NewSignal(), pending: newTasks(), leaving: map[string]bool{}, partners: map[link]bool{}, sendErrors: map[link]string{}}
}

// add calls change with mu held, and wakes the announcer.
func (l *taskList) add(change func(*tasks)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change(&l.pending)
	l.wake.Notify()
}

func (l *taskList) take() (due tasks) {
	l.mu.Lock()
	defer l.mu.Unlock()
	due, l.pending = l.pending, newTasks()
	return due
}

// recordSend records the outcome of sending notices to a partner, and reports whether it is an error not seen before.
func (l *taskList) recordSend(to link, err error) (newError bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.partners[to] = true
	previous := l.sendErrors[to]
	if err == nil {
		delete(l.sendErrors, to)
		return false
	}
	l.sendErrors[to] = err.Error()
	return previous != err.Error()
}
