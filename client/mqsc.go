package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
)

// MQSCResult is the answer to one MQSC command.
type MQSCResult struct {
	// Reason is IBM MQ's reason code. Zero is success.
	Reason     int    `json:"reason"`
	ReasonName string `json:"reason_name"`
	// Text holds the lines that runmqsc would print.
	Text []string `json:"text"`
	// Objects are what DISPLAY found, by MQSC keyword in lower case.
	Objects []Attributes `json:"objects,omitempty"`
}

// Err returns an [*Error] with the command's reason and text if the command has failed, and otherwise nil.
func (r MQSCResult) Err() error {
	if r.Reason == 0 {
		return nil
	}
	lines := make([]string, len(r.Text))
	for i, line := range r.Text {
		lines[i] = strings.TrimSpace(line)
	}
	text := strings.TrimSuffix(strings.Join(lines, " "), fmt.Sprintf(" (%d %s)", r.Reason, r.ReasonName))
	return &Error{Status: http.StatusOK, Message: text, Reason: r.Reason, ReasonName: r.ReasonName}
}

// Exec runs one MQSC command. If the command fails, the error is the result's Err.
func (c *Client) Exec(ctx context.Context, command string) (MQSCResult, error) {
	result, err := c.MQSC(ctx, command)
	if err != nil {
		return result, err
	}
	return result, result.Err()
}

// MQSC is Exec, except that a command that fails returns no error: its result has a Reason.
func (c *Client) MQSC(ctx context.Context, command string) (MQSCResult, error) {
	return c.MQSCAt(ctx, command, 1)
}

// MQSCAt is MQSC for a command that starts on the given line of a script. Its error messages count lines from there.
func (c *Client) MQSCAt(ctx context.Context, command string, line int) (MQSCResult, error) {
	return c.MQSCInScript(ctx, command, line, false)
}

// MQSCInScript is MQSCAt, but more may say that the caller sends another command at once. A change to a cluster queue then
// returns before the other members know of it, and the next command without more waits for that.
func (c *Client) MQSCInScript(ctx context.Context, command string, line int, more bool) (MQSCResult, error) {
	return call[MQSCResult](ctx, c, request{method: http.MethodPost, path: "/v1/mqsc", query: query{"line": line}, text: command, continues: more})
}

// DumpOptions say what Dump leaves out.
type DumpOptions struct {
	// Brief leaves out the attributes and SYSTEM objects that still have their defaults.
	Brief bool
	// DefinitionsOnly leaves out the commands that start and stop channels and suspend the queue manager.
	DefinitionsOnly bool
}

// Dump returns the queue manager's definitions as an MQSC script that restores them.
func (c *Client) Dump(ctx context.Context, options DumpOptions) (string, error) {
	r := request{method: http.MethodGet, path: "/v1/dump", query: query{"brief": options.Brief, "definitions_only": options.DefinitionsOnly}}
	script, err := c.send(ctx, r)
	if err == nil && !bytes.HasPrefix(script, []byte("* ")) {
		return "", c.unreadable(r, errors.New("its dump is not MQSC"))
	}
	return string(script), err
}

// DumpHCL returns the queue manager as a configuration file, with its node's settings and without its secrets.
// It needs the role admin.
func (c *Client) DumpHCL(ctx context.Context) (string, error) {
	r := request{method: http.MethodGet, path: "/v1/dump", query: query{"format": "hcl"}}
	text, err := c.send(ctx, r)
	if err == nil && !bytes.HasPrefix(text, []byte("# ")) {
		return "", c.unreadable(r, errors.New("its dump is not HCL"))
	}
	return string(text), err
}
