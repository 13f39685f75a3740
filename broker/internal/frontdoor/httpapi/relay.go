package httpapi

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/ferrymq/ferry/broker/internal/ops/remote"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

const (
	// memberHeader names the queue manager that is to answer.
	memberHeader = "Ferry-Member"
	// ibmGatewayHeader names the one that is to pass the request on to the one in the path.
	ibmGatewayHeader = "ibm-mq-rest-gateway-qmgr"
)

type relayedKey struct{}

// Relayed is the handler for requests that come from other queue managers. It serves no messaging.
func (s *Server) Relayed() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), relayedKey{}, true)))
	})
}

func (x *exchange) wasRelayed() bool { return x.r.Context().Value(relayedKey{}) != nil }

// addressee returns the other queue manager that a request is for, or "" if this one is to answer.
func (s *Server) addressee(x *exchange, e endpoint) (string, error) {
	if s.isStandby() {
		return "", nil
	}
	self, name := s.config.QMgr.Name(), x.r.Header.Get(memberHeader)
	switch gateway := x.r.Header.Get(ibmGatewayHeader); {
	case gateway != "" && gateway != self:
		return "", reason.Errorf(reason.QMgrNameError, "%s names %s, and this is %s", ibmGatewayHeader, object.Quote(gateway), self)
	case gateway != "":
		name = x.r.PathValue("qmgr")
	case e.traits&atMember != 0:
		name = x.r.PathValue("member")
	}
	here := name == "" || s.config.Relay.IsSelf(name)
	switch {
	case here && !x.wasRelayed():
		return "", nil
	case e.traits&(relayed|atMember|question) == 0:
		return "", badRequest("only administration is relayed: send this to the queue manager's own HTTP address, or name it in a put")
	case !x.wasRelayed():
		return name, nil
	case !here:
		return "", reason.Errorf(reason.QMgrNameError, "%s has the address at which %s was expected", self, object.Quote(name))
	case s.config.NoRemoteAdmin && e.traits&question == 0:
		return "", reason.Errorf(reason.NotAuthorized, "%s has remote_admin = false: send this to its own HTTP address", self)
	}
	return "", nil
}

func (s *Server) relayToName(x *exchange, name string) error {
	// The other may have no users, and would then do anything for anybody who has logged in here.
	check := admins
	if x.r.Method == http.MethodGet {
		check = readers
	}
	if err := check(x); err != nil {
		return err
	}
	target, err := s.config.Relay.Find(x.ctx, name)
	if err != nil {
		return err
	}
	return s.relayTo(x, target)
}

// relayTo answers with what another queue manager says to the same request.
func (s *Server) relayTo(x *exchange, target remote.Target) error {
	body, err := x.adminBody()
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(x.ctx, x.r.Method, remote.URL+x.r.URL.RequestURI(), bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set(csrfHeader, "1")
	request.Header.Set(userHeader, x.user.User())
	request.Header.Set(memberHeader, target.Identity)
	response, err := s.config.Relay.Transport(target).RoundTrip(request)
	switch {
	case err == nil:
	case errors.Is(err, reason.HostNotAvailable) || x.r.Method == http.MethodGet:
		return reason.Errorf(reason.HostNotAvailable, "%s must be running to do this, and %s gets no answer from it: %v", target.Name, s.config.QMgr.Name(), remote.Cause(err))
	default:
		return reason.Errorf(reason.OutcomePending, "%s got the request, and its answer was lost: %v", target.Name, err)
	}
	defer response.Body.Close()
	if kind := response.Header.Get("Content-Type"); kind != "" {
		x.w.Header().Set("Content-Type", kind)
	}
	x.w.WriteHeader(response.StatusCode)
	if _, err := io.Copy(x.w, response.Body); err != nil {
		panic(http.ErrAbortHandler) // A part of an answer must not pass for the whole.
	}
	return nil
}
