package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"
)

// Action is what a Step does.
type Action string

// The actions. A later release may add others.
const (
	ActionCreate  Action = "create"
	ActionChange  Action = "change"
	ActionReplace Action = "replace" // The object is deleted, and defined with another type.
	ActionDelete  Action = "delete"
	ActionStart   Action = "start"
	ActionStop    Action = "stop"
	ActionRun     Action = "run"     // A script's command runs.
	ActionLeave   Action = "leave"   // The file has dropped a cluster. The step fails until the queue manager has left it.
	ActionForget  Action = "forget"  // The object stays, and is the file's no longer.
	ActionRestart Action = "restart" // The setting changes at the next start.
)

// Step is one thing that a reload does, or fails to do.
type Step struct {
	Action Action `json:"action"`
	// Kind is the kind of thing, such as "queue", "shared topic", "authority record", "user", "setting" or "command".
	Kind string `json:"kind"`
	Name string `json:"name"`
	// Subject names the thing as MQSC or the file does, as in QLOCAL(ORDERS).
	Subject string `json:"subject"`
	// At is the place in the configuration, as FILE:LINE:COLUMN, if the step has one.
	At      string        `json:"at,omitempty"`
	Changes []ValueChange `json:"changes,omitempty"`
	// Note says what is lost or ended by the step, or what else one should know of it.
	Note string `json:"note,omitempty"`
	// Error says why the step fails. It is blank if it succeeds.
	Error string `json:"error,omitempty"`
}

// ValueChange is the change of one attribute or setting.
type ValueChange struct {
	Name string `json:"name"`
	Old  string `json:"old"`
	New  string `json:"new"`
	// Hidden is set if the values are, or may hold, secrets. Old and New are then blank.
	Hidden bool `json:"hidden,omitempty"`
}

// String is the step on one line.
func (s Step) String() string {
	switch {
	case s.Error != "":
		return fmt.Sprintf("cannot %s %s: %s", s.Action, s.Subject, s.Error)
	case s.Action == ActionRestart:
		return "change " + s.Subject + " at the next restart"
	}
	return fmt.Sprintf("%s %s", s.Action, s.Subject)
}

// Plan is what a reload would do.
type Plan struct {
	// Steps are in the order in which they are taken. Without any, a reload would change nothing.
	Steps []Step `json:"steps"`
	// NeedsRestart names the settings that differ from those with which the process started, and that only a start reads.
	NeedsRestart []string `json:"needs_restart"`
	// Drift says where the queue manager would still differ from the configuration, apart from the steps that fail.
	Drift []string `json:"drift"`
	// Unknown names the objects, attributes and security records that the configuration does not mention. No reload touches them.
	Unknown  []string `json:"unknown"`
	Warnings []string `json:"warnings"`
}

// Configuration is a candidate to plan, with all that it reads. The queue manager opens no file for it, and reads no variable,
// except those that its own configuration uses in the same way.
type Configuration struct {
	// Path names the file, or the directory, in messages.
	Path string `json:"path,omitempty"`
	// Sources has the text of the file, or of each file of the directory, by its name.
	Sources map[string]string `json:"sources"`
	// Files has the scripts and other files that the sources name, by their paths from the sources' directory, or absolute.
	Files map[string]string `json:"files,omitempty"`
	// Variables has the values of env().
	Variables map[string]string `json:"variables,omitempty"`
}

// ReloadOptions apply to a reload, and to its plan.
type ReloadOptions struct {
	// Force makes the configuration win over drift. It discards no message, and deletes nothing that the configuration never had.
	Force bool
}

func (o ReloadOptions) query() query {
	if o.Force {
		return query{"force": "true"}
	}
	return nil
}

// Plan shows what a reload of the candidate would do, and changes nothing. If candidate is nil, it plans the queue manager's
// own configuration, as that is on its disk.
func (c *Client) Plan(ctx context.Context, candidate *Configuration, options ReloadOptions) (Plan, error) {
	r := request{method: http.MethodPost, path: "/v1/plan", query: options.query(), repeatable: true}
	if candidate != nil {
		r.body = candidate
	}
	return call[Plan](ctx, c, r)
}

// Reloaded is the outcome of reading the configuration again.
type Reloaded struct {
	// Steps are those that were taken, and those that failed. A queue manager that is too old to list them leaves it nil.
	Steps []Step `json:"steps"`
	// NeedsRestart names the settings that have changed in the file, and that take effect only at a start.
	NeedsRestart []string `json:"needs_restart"`
	// Drift says where the queue manager still differs from the configuration, apart from the steps that failed.
	Drift []string `json:"drift"`
	// Warnings are those about the configuration, followed by the Drift.
	Warnings []string `json:"warnings"`
}

// Reload makes the queue manager read its configuration again. If a step fails, the others are still taken, and Reload returns
// them all with the error.
func (c *Client) Reload(ctx context.Context) (Reloaded, error) {
	return c.ReloadWith(ctx, ReloadOptions{})
}

// ReloadWith is Reload with options.
func (c *Client) ReloadWith(ctx context.Context, options ReloadOptions) (Reloaded, error) {
	outcome, err := call[Reloaded](ctx, c, request{method: http.MethodPost, path: "/v1/reload", query: options.query()})
	if refused, ok := errors.AsType[*Error](err); ok && refused.Status == http.StatusConflict {
		_ = json.Unmarshal([]byte(refused.answer), &outcome) // A configuration that was refused has no steps.
	}
	return outcome, err
}

// ReloadAttempt is the latest attempt to reload the configuration. It is zero if there has been none since the start.
type ReloadAttempt struct {
	At time.Time `json:"at"`
	// Error says why the configuration was refused, or which changes could not be applied. It is blank after a success.
	Error string `json:"error,omitempty"`
}
