package ferrytest

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/ferrymq/ferry/test/testwait"
)

// Node is one `ferry serve` process, which can be stopped and started again. Its fields may be changed before Start.
type Node struct {
	Name     string
	Dir      string // The data directory.
	Port     int
	HTTPPort int
	AMQPPort int
	// Binary, if set, replaces the one that Main has built.
	Binary string
	// Args, if set, replace the flags that are made from the fields above.
	Args []string
	Env  []string
	// Wrapper, if set, is the command through which the node and its client commands run, such as nsenter.
	// Client and Depth do not go through it.
	Wrapper []string
	Login   Login
	// IsInstance marks an instance of a replicated queue manager. Start then waits only until the process answers,
	// since it may be a standby.
	IsInstance bool

	tb      testing.TB
	config  string
	logPath string
	process *os.Process
	exited  chan error
}

// crash matches what the Go runtime writes when a process races, panics or is asked for its stacks.
var crash = regexp.MustCompile(`DATA RACE|panic:|fatal error:|SIGQUIT:`)

// NewNode prepares a node on free ports. It is killed when the test ends, and its log is shown if the test failed.
func NewNode(tb testing.TB, name string) *Node {
	tb.Helper()
	dir := tb.TempDir()
	n := &Node{
		tb: tb, Name: name, Dir: filepath.Join(dir, "data"), logPath: filepath.Join(dir, "log"),
		Port: FreePort(tb), HTTPPort: FreePort(tb), AMQPPort: FreePort(tb),
	}
	tb.Cleanup(func() {
		n.Kill()
		if log := n.Log(); crash.MatchString(log) {
			at := crash.FindStringIndex(log)[0]
			tb.Errorf("%s crashed or raced:\n%s", name, log[max(at-2000, 0):min(at+40_000, len(log))])
		} else if tb.Failed() {
			tb.Logf("the log of %s ends:\n%s", name, log[max(len(log)-6000, 0):])
		}
	})
	return n
}

// URL returns the address of the node's HTTP API.
func (n *Node) URL() string { return n.scheme("http") + Loopback(n.HTTPPort) }

// AMQPURL returns the address for its AMQP clients.
func (n *Node) AMQPURL() string { return n.scheme("amqp") + Loopback(n.AMQPPort) }

// Address returns the address of the node's port between queue managers.
func (n *Node) Address() string { return Loopback(n.Port) }

// ConnName is Address as MQSC writes it.
func (n *Node) ConnName() string { return ConnName(n.Port) }

// Log returns all that the node has logged, over all its starts.
func (n *Node) Log() string {
	log, _ := os.ReadFile(n.logPath)
	return string(log)
}

// PID returns the process id of the running node.
func (n *Node) PID() int { return n.process.Pid }

// Start runs the node, and waits until it is ready.
func (n *Node) Start() *Node {
	n.tb.Helper()
	args := n.Args
	if args == nil {
		args = []string{"--name", n.Name, "--data", n.Dir, "--listen", n.Address(), "--http", Loopback(n.HTTPPort), "--amqp", Loopback(n.AMQPPort)}
	}
	if n.config != "" {
		args = append(slices.Clone(args), "--config", n.config)
	}
	log, err := os.OpenFile(n.logPath, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	Must(n.tb, err)
	defer log.Close()
	cmd := n.command(context.Background(), append([]string{"serve"}, args...))
	cmd.Stdout, cmd.Stderr, cmd.Env = log, log, append(os.Environ(), n.Env...)
	Must(n.tb, cmd.Start())
	exited := make(chan error, 1)
	n.process, n.exited = cmd.Process, exited
	go func() { exited <- cmd.Wait() }()
	testwait.Until(n.tb, func() error {
		if len(exited) > 0 {
			n.tb.Fatalf("%s ended as it started:\n%s", n.Name, n.Log())
		}
		return n.ready()
	})
	return n
}

func (n *Node) command(ctx context.Context, args []string) *exec.Cmd {
	line := slices.Concat(n.Wrapper, []string{cmp.Or(n.Binary, Binary())}, args)
	return exec.CommandContext(ctx, line[0], line[1:]...)
}

func (n *Node) ready() error {
	command, path := "mqsc", "/readyz"
	if n.IsInstance {
		command, path = "replication", "/healthz"
	}
	if n.Wrapper != nil {
		if output, code := n.Run("PING QMGR", command); code != 0 {
			return errors.New(output)
		}
		return nil
	}
	web := http.Client{Transport: &http.Transport{TLSClientConfig: n.ClientConfig().TLS, DisableKeepAlives: true}}
	response, err := web.Get(n.URL() + path)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return errors.New(response.Status)
	}
	return nil
}

// Kill ends the node as kill -9 does.
func (n *Node) Kill() {
	if n.process != nil {
		_ = n.process.Kill()
		<-n.exited
		n.process = nil
	}
}

// Stop sends SIGTERM, and fails the test unless the node ends cleanly.
func (n *Node) Stop() {
	n.tb.Helper()
	Must(n.tb, n.process.Signal(syscall.SIGTERM))
	select {
	case err := <-n.exited:
		n.process = nil
		if err != nil {
			n.tb.Fatalf("%s did not end cleanly: %v", n.Name, err)
		}
	case <-time.After(testwait.Timeout):
		_ = n.process.Signal(syscall.SIGQUIT)
		n.tb.Fatalf("%s does not end on SIGTERM", n.Name)
	}
}

// Configure gives the node an HCL file, in a directory of its own, and returns that directory.
func (n *Node) Configure(hcl string) string {
	n.tb.Helper()
	dir := filepath.Dir(n.Dir)
	n.config = filepath.Join(dir, "node.hcl")
	Must(n.tb, os.WriteFile(n.config, []byte(hcl), 0o600))
	return dir
}
