// Package triggermonitor is the trigger monitor: it reads an initiation queue, and starts the program that each message names.
package triggermonitor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"golang.org/x/sync/semaphore"

	"github.com/ferrymq/ferry/internal/mq/mqtm"
	"github.com/ferrymq/ferry/internal/program/launch"
)

// maxRunning is how many programs a monitor runs at once. Further triggers wait on the initiation queue.
const maxRunning = 64

// retryPause is the wait before a queue whose program could not start is triggered again.
const retryPause = 3 * time.Second

type Message struct {
	Body      []byte
	Tentative bool // It has mqtm.TentativeProperty: the queue may not need a program.
}

// Source is a monitor's connection to its queue manager. It is safe for concurrent use.
type Source interface {
	// Next waits for a message, and removes it.
	Next(ctx context.Context) (Message, error)
	// IsEmpty reports whether a queue is known to be empty.
	IsEmpty(ctx context.Context, queue string) bool
	// TriggerAgain asks for a new trigger message, if the queue still meets its trigger conditions.
	TriggerAgain(ctx context.Context, queue string) error
}

// Monitor serves one initiation queue.
type Monitor struct {
	Source   Source
	QMgr     string
	Launcher *launch.Launcher
	Allowed  *launch.AllowList // Nil allows any program, and looks for it in PATH.
	Logger   hclog.Logger

	mu       sync.Mutex
	serving  map[string]*queuePrograms // By triggered queue.
	retrying sync.Map                  // The queues that are due to be triggered again.
}

type queuePrograms struct {
	running int
	again   *mqtm.Trigger // A tentative trigger that arrived while they ran.
}

// Run serves until the source fails or ctx ends. It leaves running programs for the launcher to end.
func (m *Monitor) Run(ctx context.Context) error {
	running := semaphore.NewWeighted(maxRunning)
	for {
		if err := running.Acquire(ctx, 1); err != nil {
			return err
		}
		message, err := m.Source.Next(ctx)
		if err != nil {
			return err
		}
		m.handle(ctx, message, func() { running.Release(1) })
	}
}

// handle starts the program for a message, and calls done when that has ended. It waits for a program that runs in the
// foreground, unless ctx ends first.
func (m *Monitor) handle(ctx context.Context, message Message, done func()) {
	trigger, err := mqtm.Decode(message.Body)
	if err != nil {
		m.Logger.Error("discarded a message from the initiation queue", "error", err)
	}
	if err != nil || message.Tentative && m.Source.IsEmpty(ctx, trigger.Queue) || !m.begin(trigger, message.Tentative) {
		done()
		return
	}
	_, background := cutAmpersand(trigger.EnvironmentData)
	child, over := m.start(trigger), make(chan struct{})
	go func() {
		defer close(over)
		defer done()
		for {
			m.await(ctx, trigger, child)
			again := m.end(trigger.Queue)
			if again == nil || ctx.Err() != nil || m.Source.IsEmpty(ctx, again.Queue) || !m.begin(*again, true) {
				return
			}
			trigger, child = *again, m.start(*again)
		}
	}()
	if !background {
		select {
		case <-over:
		case <-ctx.Done():
		}
	}
}

// begin counts a program for the trigger's queue. If the trigger is tentative and a program is already running for that
// queue, it saves the trigger for later and returns false.
func (m *Monitor) begin(trigger mqtm.Trigger, tentative bool) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	programs := m.serving[trigger.Queue]
	switch {
	case programs != nil && tentative:
		programs.again = &trigger
		return false
	case programs != nil:
		programs.running++
	case m.serving == nil:
		m.serving = map[string]*queuePrograms{trigger.Queue: {running: 1}}
	default:
		m.serving[trigger.Queue] = &queuePrograms{running: 1}
	}
	return true
}

// end undoes begin, and returns the trigger that was waiting for it, if any.
func (m *Monitor) end(queue string) *mqtm.Trigger {
	m.mu.Lock()
	defer m.mu.Unlock()
	programs := m.serving[queue]
	programs.running--
	if programs.running > 0 {
		return nil
	}
	delete(m.serving, queue)
	return programs.again
}

// start returns nil if the program could not be started.
func (m *Monitor) start(trigger mqtm.Trigger) *launch.Child {
	var child *launch.Child
	command, err := m.command(trigger)
	if err == nil {
		child, err = m.Launcher.Start(command)
	}
	if err != nil {
		// The error goes in the message, because the log would escape the quotes of the line that it suggests.
		m.Logger.Error("cannot start a program: "+strings.Map(controlToSpace, err.Error()), "queue", trigger.Queue, "process", trigger.Process)
		return nil
	}
	m.Logger.Info("started a program", "queue", trigger.Queue, "process", trigger.Process, "pid", child.PID())
	return child
}

// retry asks for a new trigger after a pause, since the process definition may have been corrected. Otherwise a
// TRIGTYPE(EVERY) queue would wait for its next message, and a DEPTH queue for ever.
func (m *Monitor) retry(ctx context.Context, queue string) {
	if _, due := m.retrying.LoadOrStore(queue, true); due {
		return
	}
	time.AfterFunc(retryPause, func() {
		m.retrying.Delete(queue)
		if ctx.Err() != nil {
			return
		}
		if err := m.Source.TriggerAgain(ctx, queue); err != nil {
			m.Logger.Warn("cannot have a queue triggered again", "queue", queue, "error", err)
		}
	})
}

func controlToSpace(r rune) rune { return max(r, ' ') }

func (m *Monitor) await(ctx context.Context, trigger mqtm.Trigger, child *launch.Child) {
	if child == nil {
		m.retry(ctx, trigger.Queue)
		return
	}
	if err := child.Wait(); err != nil && ctx.Err() == nil {
		m.Logger.Warn("a program failed", "queue", trigger.Queue, "process", trigger.Process, "pid", child.PID(), "error", err)
	}
}

// command builds the program's command line: APPLICID, the trigger's data, then ENVRDATA.
func (m *Monitor) command(trigger mqtm.Trigger) (launch.Command, error) {
	program, err := launch.Split(trigger.ApplicationID)
	if err != nil {
		return launch.Command{}, fmt.Errorf("APPLICID %w", err)
	}
	if len(program) == 0 {
		return launch.Command{}, errors.New("the process has no APPLICID")
	}
	environment, _ := cutAmpersand(trigger.EnvironmentData)
	further, err := launch.Split(environment)
	if err != nil {
		return launch.Command{}, fmt.Errorf("ENVRDATA %w", err)
	}
	command := launch.Command{
		Path: program[0], Args: slices.Concat(program[1:], []string{launch.TriggerData}, further), Stdout: os.Stdout, Stderr: os.Stderr,
	}
	if m.Allowed != nil {
		command.Path, command.Secrets, err = m.Allowed.Program(command.Path, command.Args)
	}
	command.Args[len(program)-1] = trigger.Text(m.QMgr)
	return command, err
}

// cutAmpersand removes a final & from ENVRDATA. As in IBM MQ, that asks for a background program.
func cutAmpersand(environment string) (string, bool) {
	return strings.CutSuffix(strings.TrimSpace(environment), "&")
}
