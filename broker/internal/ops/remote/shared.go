package remote

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/cluster/shared"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/repository"
)

const (
	// forwardTimeout outlasts a full repository's own wait for a quorum, and then for the members.
	forwardTimeout  = 30 * time.Second
	maxForwardReply = 8 << 20
)

// Login is how a forwarded request shows whose it is. The zero value is nobody's.
type Login struct {
	// Prove adds to a request, once the target has shown its certificate.
	Prove func(*http.Request, auth.Target)
	// Wanted is called if the target has refused the request, and would take a login of its own.
	Wanted func()
}

// Forwarder returns a function that relays changes of shared definitions to a full repository.
func (r *Relay) Forwarder(login Login) shared.Forwarder {
	return func(ctx context.Context, full repository.Peer, cluster string, changes shared.Request) ([]shared.Outcome, error) {
		ctx, cancel := context.WithTimeout(ctx, forwardTimeout)
		defer cancel()
		body, _ := json.Marshal(changes) // It holds only text.
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, URL+"/v1/clusters/"+url.PathEscape(cluster)+"/definitions", bytes.NewReader(body))
		if err != nil {
			return nil, err
		}
		request.Header.Set("Ferry-CSRF", "1")
		response, err := r.Send(targetOf(full), request, func(to auth.Target) {
			if login.Prove != nil {
				login.Prove(request, to)
			}
		})
		if errors.Is(err, reason.HostNotAvailable) {
			return nil, err
		} else if err != nil {
			return nil, reason.Errorf(reason.OutcomePending, "%s got the change, and its answer was lost: display the definition, or repeat the change (%v)", full.Name, Cause(err))
		}
		defer response.Body.Close()
		if response.StatusCode == http.StatusForbidden && response.Header.Get(client.LoginWantedHeader) != "" && login.Wanted != nil {
			login.Wanted()
		}
		return readOutcomes(full.Name, response)
	}
}

func readOutcomes(from string, response *http.Response) ([]shared.Outcome, error) {
	var answer struct {
		Outcomes []shared.Outcome `json:"outcomes"`
		Error    client.Error     `json:"error"`
	}
	err := json.NewDecoder(io.LimitReader(response.Body, maxForwardReply)).Decode(&answer)
	switch {
	case response.StatusCode == http.StatusOK && err == nil:
		return answer.Outcomes, nil
	case answer.Error.Reason != 0:
		return nil, reason.Errorf(reason.Code(answer.Error.Reason), "%s", answer.Error.Message)
	case response.StatusCode == http.StatusNotFound:
		return nil, reason.Errorf(reason.CommandFailed, "shared definitions stay off until every full repository knows them: upgrade %s", from)
	case response.StatusCode == http.StatusOK:
		return nil, reason.Errorf(reason.OutcomePending, "%s has made the change, and its answer was lost: %v", from, err)
	}
	return nil, reason.Errorf(reason.CommandFailed, "%s answers %s: %s", from, response.Status, answer.Error.Message)
}
