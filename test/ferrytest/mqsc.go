package ferrytest

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/test/testwait"
)

// MQSC runs a script that has to succeed.
func (n *Node) MQSC(script string) string {
	n.tb.Helper()
	output, code := n.runScript(script)
	if code != mqsc.ExitOK {
		n.tb.Fatalf("a script on %s ended with %d:\n%s", n.Name, code, output)
	}
	return output
}

// AwaitMQSC is Await for a script.
func (n *Node) AwaitMQSC(script string, texts ...string) string {
	n.tb.Helper()
	return n.awaitOutput(func() (string, int) { return n.runScript(script) }, texts)
}

// runScript sends a script as `ferry mqsc` does, but from the test's own process: the tests run over a thousand scripts, and
// a process for each would cost more than the scripts do. To test the command itself, use Run or Expect.
func (n *Node) runScript(script string) (output string, exitCode int) {
	n.tb.Helper()
	if n.Wrapper != nil {
		return n.Run(script, "mqsc")
	}
	ctx, cancel := context.WithTimeout(context.Background(), testwait.Timeout)
	defer cancel()
	config := n.ClientConfig()
	transport := &http.Transport{TLSClientConfig: config.TLS}
	defer transport.CloseIdleConnections()
	config.HTTPClient = &http.Client{Transport: transport}
	c, err := client.New(config)
	Must(n.tb, err)

	var lines []string
	var tally mqsc.Tally
	for statements := mqsc.NewReader(strings.NewReader(script)); ; {
		statement, err := statements.Next()
		if errors.Is(err, io.EOF) {
			return strings.Join(append(lines, tally.Lines()...), "\n") + "\n", tally.ExitCode()
		}
		Must(n.tb, err)
		lines = append(lines, statement.Echo(tally.Read+1)...)
		result, err := c.MQSCAt(ctx, statement.Text, statement.Line)
		if err != nil {
			return strings.Join(append(lines, err.Error()), "\n"), mqsc.ExitNotRun
		}
		tally.Add(reason.Code(result.Reason))
		lines = append(lines, result.Text...)
	}
}
