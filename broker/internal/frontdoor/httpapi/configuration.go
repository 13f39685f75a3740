package httpapi

import (
	"bytes"
	"encoding/json"
	"net/http"

	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/client"
)

const (
	planPath = "/v1/plan"
	// maxCandidate bounds a configuration with all its scripts.
	maxCandidate = 32 << 20
)

// failedReload is the answer to a reload of which some steps have failed.
type failedReload struct {
	client.Reloaded
	Error client.Error `json:"error"`
}

func (c ProcessConfig) reload(x *web.Exchange) error {
	options := client.ReloadOptions{Force: x.Query.Flag("force")}
	if x.Query.Err != nil {
		return x.Query.Err
	}
	outcome, err := c.Reload(x.Context(), options)
	if err != nil && outcome.Steps == nil {
		return err
	}
	outcome.Steps, outcome.NeedsRestart = orEmpty(outcome.Steps), orEmpty(outcome.NeedsRestart)
	outcome.Drift, outcome.Warnings = orEmpty(outcome.Drift), orEmpty(outcome.Warnings)
	if err != nil {
		return x.Reply(http.StatusConflict, failedReload{outcome, web.Describe(err)})
	}
	return x.ReplyOK(outcome)
}

func (h qmgrHandlers) plan(x *web.Exchange) error {
	options := client.ReloadOptions{Force: x.Query.Flag("force")}
	if x.Query.Err != nil {
		return x.Query.Err
	}
	candidate, err := readCandidate(x)
	if err != nil {
		return err
	}
	plan, err := h.Plan(candidate, options)
	plan.Steps, plan.NeedsRestart, plan.Drift = orEmpty(plan.Steps), orEmpty(plan.NeedsRestart), orEmpty(plan.Drift)
	plan.Unknown, plan.Warnings = orEmpty(plan.Unknown), orEmpty(plan.Warnings)
	return x.ReplyResult(http.StatusOK, plan, err)
}

func candidateBody(x *web.Exchange) ([]byte, error) {
	return x.Body(maxCandidate, web.Refuse(http.StatusRequestEntityTooLarge,
		"the candidate is longer than the limit of %d MiB: put it in place, and plan without a body", maxCandidate>>20))
}

// readCandidate returns nil if there is no body. It goes by the first character, with which no HCL file begins, since curl calls
// every body a form.
func readCandidate(x *web.Exchange) (*client.Configuration, error) {
	body, err := candidateBody(x)
	if err != nil || len(body) == 0 {
		return nil, err
	}
	if !bytes.HasPrefix(bytes.TrimSpace(body), []byte("{")) {
		return &client.Configuration{Sources: map[string]string{"candidate.hcl": string(body)}}, nil
	}
	decoder, candidate := json.NewDecoder(bytes.NewReader(body)), new(client.Configuration)
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(candidate); err != nil {
		return nil, web.BadRequest(`the body is the text of a file, or JSON such as {"sources": {"node.hcl": "TEXT"}}: %v`, err)
	}
	return candidate, nil
}
