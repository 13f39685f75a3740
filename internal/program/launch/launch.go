// Package launch starts other programs, never through a shell, and ends them when their parent ends.
//
// launch.go starts and stops them, with the process and orphan files for each operating system. allow.go checks a
// command against the configuration, environment.go keeps secrets from them, and split.go parses a command line.
package launch

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"sync"
	"time"
)

// Grace is how long a program has to end after it is asked to.
const Grace = 5 * time.Second

// maxChildren limits how many programs a flood of commands or trigger messages can start.
const maxChildren = 256

// Command is a program with its arguments. Its standard input is empty, and an output that is nil is discarded.
type Command struct {
	Path           string
	Args           []string
	Secrets        []string // Variables, as NAME=VALUE, that only this program is given.
	Stdout, Stderr *os.File
}

// Launcher owns the programs that it starts. It is safe for concurrent use.
type Launcher struct {
	Dir string // The programs' working directory. Unset, it is this process's.
	URL string // The programs' FERRY_URL.
	CA  string // The programs' FERRY_CA, unless it is blank.
	// Programs inherit this process's environment, but no login variable and none of Secrets, unless Pass names it.
	Secrets *Secrets
	Pass    []string

	mu       sync.Mutex
	children map[*Child]bool
	closed   bool
}

type Child struct {
	process *os.Process
	done    chan struct{}
	err     error
}

// Start starts a program, and returns as soon as it is running.
func (l *Launcher) Start(command Command) (*Child, error) {
	cmd := exec.Command(command.Path, command.Args...)
	cmd.Dir = l.Dir
	if slices.ContainsFunc(os.Environ(), l.withholds) {
		hideOwnEnvironment()
	}
	cmd.Env = l.environment(cmd.Environ(), command)
	if command.Stdout != nil {
		cmd.Stdout = command.Stdout
	}
	if command.Stderr != nil {
		cmd.Stderr = command.Stderr
	}
	if err := prepare(cmd); err != nil {
		return nil, err
	}

	l.mu.Lock() // Held across the start, so that Close misses no child.
	defer l.mu.Unlock()
	switch {
	case l.closed:
		return nil, errors.New("its parent is ending")
	case len(l.children) >= maxChildren:
		return nil, fmt.Errorf("%d programs are running, which is the limit", maxChildren)
	case l.children == nil:
		l.children = make(map[*Child]bool)
	}
	child, started := &Child{done: make(chan struct{})}, make(chan error)
	go l.run(cmd, child, started)
	if err := <-started; err != nil {
		return nil, err
	}
	l.children[child] = true
	return child, nil
}

func (l *Launcher) run(cmd *exec.Cmd, child *Child, started chan<- error) {
	// Linux sends the parent-death signal when the thread that started the child ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	err := cmd.Start()
	child.process = cmd.Process
	started <- err
	if err != nil {
		return
	}
	child.err = cmd.Wait()
	close(child.done)
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.children, child)
}

// Close ends the programs that still run, and starts no more.
func (l *Launcher) Close() {
	var ending sync.WaitGroup
	l.mu.Lock()
	l.closed = true
	for child := range l.children {
		ending.Go(child.End)
	}
	l.mu.Unlock()
	ending.Wait()
}

func (c *Child) PID() int { return c.process.Pid }

func (c *Child) Running() bool {
	select {
	case <-c.done:
		return false
	default:
		return true
	}
}

// Wait waits for the program to end. It returns nil if the exit code was 0.
func (c *Child) Wait() error {
	<-c.done
	return c.err
}

func (c *Child) EndsWithin(limit time.Duration) bool {
	select {
	case <-c.done:
		return true
	case <-time.After(limit):
		return false
	}
}

// End asks the program and its children to end. Once the program has ended, or after Grace, it kills whatever is left.
func (c *Child) End() {
	if c.Running() {
		terminate(c.process)
		c.EndsWithin(Grace)
		kill(c.process)
		<-c.done
	}
}
