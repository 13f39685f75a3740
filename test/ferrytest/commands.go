package ferrytest

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/testwait"
)

// Client returns a client that retries the calls that are safe to retry, for as long as a restart may take.
func (n *Node) Client() *client.Client {
	n.tb.Helper()
	config := n.ClientConfig()
	config.RetryFor = testwait.Timeout
	c, err := client.New(config)
	Must(n.tb, err)
	return c
}

// Run runs a client command against the node, and returns its output, standard error included, and its exit code.
func (n *Node) Run(input string, args ...string) (string, int) {
	n.tb.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), testwait.Timeout)
	defer cancel()
	cmd := n.command(ctx, args)
	var output bytes.Buffer
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(input), &output, &output
	cmd.Env = n.clientEnv()
	if err := cmd.Run(); cmd.ProcessState == nil {
		n.tb.Fatal(err)
	}
	return output.String(), cmd.ProcessState.ExitCode()
}

// MustRun is Run for a command that has to succeed.
func (n *Node) MustRun(input string, args ...string) string {
	n.tb.Helper()
	output, code := n.Run(input, args...)
	if code != 0 {
		n.tb.Fatalf("ferry %s on %s ended with %d:\n%s", strings.Join(args, " "), n.Name, code, output)
	}
	return output
}

// Expect runs a client command, which it splits at blanks, and checks its exit code and that its output has all the texts.
func (n *Node) Expect(input, command string, code int, texts ...string) string {
	n.tb.Helper()
	output, got := n.Run(input, strings.Fields(command)...)
	if got != code || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(output, text) }) {
		n.tb.Errorf("ferry %s on %s ended with %d, want %d and %q:\n%s", command, n.Name, got, code, texts, output)
	}
	return output
}

// Await repeats a client command until its output has all the texts, and returns that output.
func (n *Node) Await(input string, args []string, texts ...string) string {
	n.tb.Helper()
	return n.awaitOutput(func() (string, int) { return n.Run(input, args...) }, texts)
}

func (n *Node) awaitOutput(run func() (string, int), texts []string) (output string) {
	n.tb.Helper()
	testwait.UntilSlowly(n.tb, func() error {
		output, _ = run()
		for _, text := range texts {
			if !strings.Contains(output, text) {
				return fmt.Errorf("on %s, %q is missing from:\n%s", n.Name, text, output)
			}
		}
		return nil
	})
	return output
}

// AwaitLog waits until the node has logged the text.
func (n *Node) AwaitLog(text string) {
	n.tb.Helper()
	testwait.Until(n.tb, func() error {
		if !strings.Contains(n.Log(), text) {
			return fmt.Errorf("%s has not logged %q", n.Name, text)
		}
		return nil
	})
}

// AwaitDepth also waits until the puts have committed. The depth counts them earlier, when no get or browse sees them.
func (n *Node) AwaitDepth(queue string, want int) {
	n.tb.Helper()
	testwait.Until(n.tb, func() error {
		if s := n.queueStatus(queue); s.Depth != want || s.UncommittedPuts > 0 {
			return fmt.Errorf("%s on %s has %d messages, %d of them uncommitted; want %d", queue, n.Name, s.Depth, s.UncommittedPuts, want)
		}
		return nil
	})
}

// Background starts a client command that runs until the test ends, or until the returned function interrupts it.
func (n *Node) Background(args ...string) (interrupt func() (output string, code int)) {
	n.tb.Helper()
	cmd := n.command(context.Background(), args)
	var output bytes.Buffer
	cmd.Stdout, cmd.Stderr = &output, &output
	cmd.Env = n.clientEnv()
	Must(n.tb, cmd.Start())
	interrupt = sync.OnceValues(func() (string, int) {
		_ = cmd.Process.Signal(os.Interrupt)
		_ = cmd.Wait()
		return output.String(), cmd.ProcessState.ExitCode()
	})
	n.tb.Cleanup(func() { interrupt() })
	return interrupt
}

// Depth returns a local queue's depth.
func (n *Node) Depth(queue string) int {
	n.tb.Helper()
	return n.queueStatus(queue).Depth
}

func (n *Node) queueStatus(queue string) *client.QueueStatus {
	n.tb.Helper()
	found, err := n.Client().Queue(context.Background(), queue)
	if err != nil {
		n.tb.Fatalf("the depth of %s on %s: %v", queue, n.Name, err)
	}
	return found.Status
}
