package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/ferrymq/ferry/test/testport"
)

// waitLimit is how long a broker may take to start, or may make no progress.
const waitLimit = 2 * time.Minute

// process is a server that can be killed and started again.
type process struct {
	dir  string // Its working directory, which holds its log.
	line []string
	env  []string

	running *os.Process
	exited  chan struct{}
}

func (p *process) logPath() string { return filepath.Join(p.dir, filepath.Base(p.line[0])+".log") }

func (p *process) start() error {
	output, err := os.OpenFile(p.logPath(), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer output.Close()
	cmd := exec.Command(p.line[0], p.line[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = p.dir, p.env, output, output, childAttributes()
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	p.running, p.exited = cmd.Process, exited
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
	return nil
}

// end sends a signal, and waits for the process to exit. One that will not is killed.
func (p *process) end(signal os.Signal) {
	if p.running == nil {
		return
	}
	_ = p.running.Signal(signal)
	select {
	case <-p.exited:
	case <-time.After(10 * time.Second):
		_ = p.running.Kill()
		<-p.exited
	}
	p.running = nil
}

func (p *process) logTail() string {
	text, _ := os.ReadFile(p.logPath())
	return fmt.Sprintf("the log of %s ends:\n%s", filepath.Base(p.line[0]), text[max(len(text)-2000, 0):])
}

// await repeats try until it succeeds. The pauses stay near 1% of the time so far, so they add little to a measured wait.
func (p *process) await(ctx context.Context, try func() error) error {
	for began := time.Now(); ; {
		err := try()
		if err == nil || time.Since(began) > waitLimit {
			return err
		}
		select {
		case <-time.After(time.Millisecond + time.Since(began)/100):
		case <-p.exited:
			return fmt.Errorf("%s has exited: %w", filepath.Base(p.line[0]), err)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// freePort returns a loopback port that stays reserved until the program ends.
func freePort() int {
	port, _, err := testport.Reserve()
	if err != nil {
		log.Fatal(err) // The servers end with this program: see childAttributes.
	}
	return port
}

func loopback(port int) string { return fmt.Sprintf("127.0.0.1:%d", port) }
